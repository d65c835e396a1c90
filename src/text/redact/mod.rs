//! Hides secret values, never code.
//!
//! People approve what they see, so where a word could be either, it stays. What is hidden never holds a space, a
//! quote or a shell operator.

mod context;
mod named;
mod shapes;
#[cfg(test)]
mod tests;
mod value;

use std::{
    borrow::Cow,
    ops::Range,
    sync::{PoisonError, RwLock},
};

use context::Context;

const SHORTEST_REMEMBERED: usize = 6;

static REMEMBERED: RwLock<Vec<String>> = RwLock::new(Vec::new());

type Span = Range<usize>;

/// Makes every later redaction in this process hide one of our own tokens or passwords.
pub fn remember_secret(value: &str) {
    let value = value.trim();
    let mut remembered = REMEMBERED.write().unwrap_or_else(PoisonError::into_inner);
    if value.chars().count() >= SHORTEST_REMEMBERED && !remembered.iter().any(|known| known == value) {
        remembered.push(value.to_owned());
    }
}

/// Whether a variable's value gives away one of our own tokens or passwords.
pub fn holds_our_secret(value: &str) -> bool {
    let remembered = REMEMBERED.read().unwrap_or_else(PoisonError::into_inner);
    remembered.iter().any(|secret| value.trim() == secret || is_unmistakable(secret) && value.contains(secret))
}

/// A password such as `docker` is also a program; a long one with digits is nothing but itself.
fn is_unmistakable(secret: &str) -> bool {
    secret.len() >= 12 && secret.contains(|c: char| c.is_ascii_digit())
}

/// Replaces secrets with `[redacted]` in text that may be run, such as a command or a diff.
pub fn redact(text: &str) -> Cow<'_, str> {
    hide(Context::of_code(text))
}

/// Like [`redact`] for text that nobody is asked to approve: output, replies and logs.
///
/// It also hides a token that stands where a command or path could, such as alone on a line.
pub fn redact_output(text: &str) -> Cow<'_, str> {
    hide(Context::of_output(text))
}

fn hide(context: Context<'_>) -> Cow<'_, str> {
    let text = context.text;
    let mut spans = Vec::new();
    shapes::find(&context, &mut spans);
    named::find(&context, &mut spans);
    if !spans.is_empty() && context.runs_decoded_text() {
        // Any of them could be the encoded program.
        spans.clear();
    }
    find_remembered(&context, &mut spans);
    if spans.is_empty() {
        return Cow::Borrowed(text);
    }
    spans.sort_unstable_by_key(|span| span.start);
    let mut out = String::with_capacity(text.len());
    let mut done = 0;
    for span in spans {
        if span.start >= done {
            out += &text[done..span.start];
            out += "[redacted]";
        }
        done = done.max(span.end);
    }
    Cow::Owned(out + &text[done..])
}

fn find_remembered(context: &Context, spans: &mut Vec<Span>) {
    for secret in REMEMBERED.read().unwrap_or_else(PoisonError::into_inner).iter() {
        let unmistakable = is_unmistakable(secret);
        for (start, _) in context.text.match_indices(secret.as_str()) {
            if unmistakable || context.is_data(&(start..start + secret.len())) {
                let mut at = start;
                // What is split at is ASCII, so one byte wide, and stays on show.
                for part in secret.split(|c: char| c.is_ascii() && !value::is_token_char(c)) {
                    spans.extend((!part.is_empty()).then_some(at..at + part.len()));
                    at += part.len() + 1;
                }
            }
        }
    }
}
