//! The integration tests: the real executables and the real Gemini CLI, one module a topic.
#![cfg(unix)]

pub mod support;

mod agent;
mod bridge;
mod cards;
mod chat;
mod daemon;
mod docs;
mod doctor;
mod fail_safe;
mod fuzz;
mod hooks;
mod irc;
mod local;
mod manuals;
mod migrate;
mod operator;
mod outages;
mod picture;
mod plain;
mod relay;
mod relay_terminal;
mod rig;
mod rules;
mod scene;
mod scuttlebot;
mod scuttlebot_relay;
mod secrets;
mod service;
mod setup;
#[cfg(target_os = "linux")]
mod soak;
mod stamp;
