//! The local protocol between the daemon and its clients: hooks, the relay and the command line.

pub mod client;
mod connection;
pub mod frame;
mod hook;
mod message;
mod peer;
pub mod relay;

pub use connection::{Connection, SILENT};
pub use hook::HookRequest;
pub use message::*;
pub use peer::Peer;
