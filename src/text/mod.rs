//! Makes untrusted text safe to show, and renders it.
//!
//! One of the `safe_…` functions comes first, then a renderer: [`plain`] or [`html::pieces`].

mod block;
mod diff;
mod encoding;
pub mod html;
mod redact;
mod safe;
mod secret;
mod visible;

pub use block::{Block, plain};
pub use diff::unified_diff;
pub use encoding::{decode, decode_lossy};
pub use redact::{holds_our_secret, redact, redact_output, remember_secret};
pub use safe::{safe_code, safe_line, safe_preview, safe_prose};
pub use secret::Secret;
pub use visible::{preview, visible, visible_line, without_controls};

/// Such as `1 task` or `2 tasks`.
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Strings made of up to `most` of the given fragments.
#[cfg(test)]
fn mixture(fragments: &'static [&'static str], most: usize) -> impl proptest::strategy::Strategy<Value = String> {
    use proptest::prelude::*;
    prop::collection::vec(prop::sample::select(fragments), 0..most).prop_map(|parts| parts.concat())
}
