//! Gemini Shadow keeps Gemini CLI working while its user is away from the desk.

pub mod gemini;
pub mod policy;
pub mod text;
