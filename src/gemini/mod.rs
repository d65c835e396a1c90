//! Everything that is particular to Gemini CLI.

pub mod plain_read;
