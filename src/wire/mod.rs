//! The local protocol between the daemon and its clients: hooks, the relay and the command line.

pub mod client;
pub mod frame;
mod message;
mod peer;
pub mod relay;

pub use message::*;
pub use peer::Peer;
