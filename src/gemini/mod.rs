//! Everything that is particular to Gemini CLI.

pub mod acp;
pub mod call;
mod card;
pub mod env_file;
pub mod gate;
pub mod launch;
pub mod output;
pub mod payload;
pub mod plain_read;
pub mod program;
pub mod questions;
pub mod screen;
pub mod shim;
pub mod stamp;
pub mod subcommand;
pub mod tools;
pub mod trust;
