//! The integration tests: the real executables and the real Gemini CLI, one module a topic.
#![cfg(unix)]

pub mod support;

mod agent;
mod bridge;
mod irc;
mod migrate;
mod plain;
mod rig;
