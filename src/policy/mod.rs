//! Decides whether a rule covers a call, and which rule Always Allow would make.
//!
//! Nothing here stores a rule or knows how long it lasts. The only outside thing that it consults is the file
//! system, to see where a path leads.

mod arguments;
mod cover;
mod grant;
mod offer;
mod paths;
mod prefix;
mod project;
pub mod shell;
#[cfg(all(test, unix))]
pub(crate) mod tests;

pub use cover::{Uncovered, covering};
pub use grant::{Action, Grant};
pub use offer::{Offers, offers};
pub(crate) use paths::follow;
pub use paths::resolve;
pub use prefix::Refusal;
pub use project::Project;
pub(crate) use project::mentions_our_executable;
