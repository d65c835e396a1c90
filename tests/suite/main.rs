//! The integration tests: the real executables and the real Gemini CLI, one module a topic.
#![cfg(unix)]

pub mod support;

mod irc;
mod plain;
mod rig;
