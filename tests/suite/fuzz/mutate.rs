//! Seeded changes to good input.

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use serde_json::{Value, json};

/// What means something to a terminal, a shell, JSON, HTML, Markdown or IRC. No path among them leaves its folder.
#[rustfmt::skip]
const FRAGMENTS: &[&str] = &[
    "\0", "\r", "\n", "\t", " ", "\x1b", "\x1b[", "\x1b[2J", "\x1b[999;999H", "\x1b[65535@", "\x1b[9L", "\x1b[9P", "\x1b[2;1r",
    "\x1b[?1049h", "\x1b]0;", "\x1b7", "\x1b8", "\x1bM", "\x07", "\x08", "\x01", "\x03", "\u{9b}", "\u{202e}", "\u{200b}",
    "\u{feff}", "\u{301}", "\u{fe0f}", "é", "İ", "語", "🦀", "│", "╭", "╰", "●", "⚠", "\"", "'", "\\", "\\u", "\\ud800", "`", "```",
    "$(", "${", "<<E\n", "&&", ";", "|", "{", "}", "[", "]", "(", ")", ",", ":", "=", "@", "!", "#", "*", "**", "_", "~", "<", ">",
    "&", "&amp;", "</pre>", "<a href=\"", "](", "> ", "- ", "1. ", "|-|", "-1", "0", "1e999", "18446744073709551616", "null",
    "token=", "Bearer ", "-----BEGIN PRIVATE KEY-----", "gs-ok-",
];

pub struct Mutator(pub StdRng);

impl Mutator {
    pub fn new() -> Self {
        Self(StdRng::seed_from_u64(1))
    }

    pub fn pick<'a, T>(&mut self, choices: &'a [T]) -> &'a T {
        choices.choose(&mut self.0).unwrap()
    }

    pub fn bytes(&mut self, good: &[u8]) -> Vec<u8> {
        let mut bytes = good.to_vec();
        for _ in 0..self.0.random_range(1..6) {
            let start = self.0.random_range(0..=bytes.len());
            let end = bytes.len().min(start + self.0.random_range(0..12));
            let (gone, new) = match self.0.random_range(0..20) {
                0 => (start..bytes.len(), Vec::new()),
                1 => (start..start, self.pick(FRAGMENTS).repeat(self.0.random_range(2..2000)).into()),
                2 | 3 => (start..start, bytes[start..end].repeat(self.0.random_range(1..20))),
                4..7 => (start..end, Vec::new()),
                7..9 => (start..end, vec![self.0.random()]),
                _ => (start..start, self.pick(FRAGMENTS).as_bytes().into()),
            };
            bytes.splice(gone, new);
        }
        bytes
    }

    /// Changes one value at any depth.
    pub fn json(&mut self, value: &mut Value) {
        let goes_deeper = self.0.random_bool(0.93);
        let mut parts: Vec<&mut Value> = match value {
            Value::String(text) if goes_deeper => {
                return *text = String::from_utf8_lossy(&self.bytes(text.as_bytes())).into();
            }
            Value::Object(object) if goes_deeper && !object.is_empty() => object.values_mut().collect(),
            Value::Array(items) if goes_deeper && !items.is_empty() => items.iter_mut().collect(),
            _ => {
                return *value =
                    self.pick(&[json!(null), json!(""), json!(-1), json!([[]]), json!({}), json!(true)]).clone();
            }
        };
        let index = self.0.random_range(0..parts.len());
        self.json(parts.swap_remove(index));
    }
}
