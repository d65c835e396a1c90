//! The test rig. The benchmark includes it too, so its modules name each other only through `super`.

pub mod acp;
pub mod bridge;
pub mod gemini;
pub mod home;
pub mod hook;
pub mod http;
pub mod irc;
pub mod model;
pub mod process;
pub mod scuttlebot;
pub mod telegram;
pub mod terminal;
pub mod wait;

pub use acp::Acp;
pub use home::Home;
pub use hook::{Payloads, RunningHook};
pub use model::{DONE, Model, eight_calls, shell, text, tool};
pub use process::{Output, Running};
pub use telegram::{FakeTelegram, Fault, Message};
pub use terminal::Terminal;
pub use wait::until;
