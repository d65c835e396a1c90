//! Makes untrusted text safe to show, and renders it.
//!
//! The order matters: [`redact`] first, while secrets are still whole, then [`visible`] or [`preview`], then a
//! renderer ([`plain`] or [`html::pieces`]).

mod block;
mod diff;
mod encoding;
pub mod html;
mod redact;
mod secret;
mod visible;

pub use block::{Block, plain};
pub use diff::unified_diff;
pub use encoding::decode;
pub use redact::{holds_our_secret, redact, redact_output, remember_secret};
pub use secret::Secret;
pub use visible::{preview, visible, visible_line, without_controls};

/// Strings made of up to `most` of the given fragments.
#[cfg(test)]
fn mixture(fragments: &'static [&'static str], most: usize) -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    prop::collection::vec(prop::sample::select(fragments), 0..most).prop_map(|parts| parts.concat())
}
