//! Untrusted text, fit to be shown or stored. Redaction always comes first, while secrets are still whole.

use super::{preview, redact, redact_output, visible, visible_line, without_controls};

/// What someone is asked to approve: whole, with hidden characters spelt out.
pub fn safe_code(text: &str) -> String {
    visible(&redact(text))
}

/// Like [`safe_code`], on one line.
pub fn safe_line(text: &str) -> String {
    visible_line(&redact(text))
}

/// What a person, a model or a program wrote, and nobody approves.
pub fn safe_prose(text: &str) -> String {
    without_controls(&redact_output(text))
}

/// The start of such a text, on one line.
pub fn safe_preview(text: &str, chars: usize) -> String {
    preview(&redact_output(text), chars)
}
