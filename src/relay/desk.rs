//! Tells a person's keys from the rest of a terminal's input: its replies to queries, and focus and mouse events.

use std::time::Instant;

/// Far more than a dialog needs to be told of.
const MAX_UNREAD_KEYS: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Key {
    Digit(usize),
    Enter,
    Space,
    Escape,
    Other,
}

/// What the person at the desk has been doing.
#[derive(Default)]
pub struct Desk {
    parser: vte::Parser,
    reader: Reader,
    /// Keys that went to Gemini and that the pilot has not looked at.
    pub unread: Vec<Key>,
    pub last_key: Option<(Instant, Key)>,
    /// Any input at all: a reply from the terminal must not be cut in two either.
    pub last_input: Option<Instant>,
    /// Input waits while the relay is in the middle of typing.
    pub hold_until: Option<Instant>,
    /// Whether the pilot wants to hear of keys as they come.
    pub is_watched: bool,
    /// A key that answers a dialog is dropped while the relay's own answer is taking effect.
    pub drop_answers_until: Option<Instant>,
}

impl Desk {
    /// Returns whether the input goes on to Gemini.
    pub fn admit(&mut self, input: &[u8], now: Instant) -> bool {
        if input == b"\x1b" {
            self.reader.keys.push(Key::Escape);
        } else {
            self.parser.advance(&mut self.reader, input);
        }
        let keys = std::mem::take(&mut self.reader.keys);
        let is_too_late = self.drop_answers_until.is_some_and(|until| now < until);
        if is_too_late && !keys.is_empty() && !keys.contains(&Key::Other) {
            return false;
        }
        self.last_input = Some(now);
        self.last_key = keys.last().map(|&key| (now, key)).or(self.last_key);
        self.unread.extend(keys.into_iter().take(MAX_UNREAD_KEYS.saturating_sub(self.unread.len())));
        true
    }

    pub fn is_pasting(&self) -> bool {
        self.reader.in_paste
    }
}

#[derive(Default)]
struct Reader {
    keys: Vec<Key>,
    in_paste: bool,
}

impl Reader {
    fn key(&mut self, code: u32) {
        self.keys.push(match code {
            _ if self.in_paste => Key::Other,
            0x31..=0x39 => Key::Digit(code as usize - 0x30),
            0x0a | 0x0d => Key::Enter,
            0x20 => Key::Space,
            0x1b => Key::Escape,
            _ => Key::Other,
        });
    }
}

impl vte::Perform for Reader {
    fn print(&mut self, character: char) {
        self.key(character.into());
    }

    fn execute(&mut self, byte: u8) {
        self.key(byte.into());
    }

    fn csi_dispatch(&mut self, parameters: &vte::Params, marks: &[u8], _: bool, action: char) {
        let number = |index: usize| parameters.iter().nth(index).map_or(0, |parameter| u32::from(parameter[0]));
        match (marks, action) {
            // Replies and mouse reports have a mark, or one of these endings. `I` and `O` are the focus.
            ([_, ..], _) | (_, 'I' | 'O' | 'R' | 'c' | 'n' | 't') => {}
            (_, '~') if matches!(number(0), 200 | 201) => {
                self.in_paste = number(0) == 200;
                self.keys.push(Key::Other);
            }
            // The kitty keyboard protocol.
            (_, 'u') if number(1) <= 1 => self.key(number(0)),
            _ => self.keys.push(Key::Other),
        }
    }

    fn esc_dispatch(&mut self, _: &[u8], _: bool, byte: u8) {
        // This one only ends a reply.
        if byte != b'\\' {
            self.keys.push(Key::Other);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(chunks: &[&str]) -> Vec<Key> {
        let mut desk = Desk::default();
        chunks.iter().for_each(|chunk| assert!(desk.admit(chunk.as_bytes(), Instant::now())));
        desk.unread
    }

    #[test]
    fn replies_and_focus_events_are_not_typing() {
        let replies = ["\x1b]11;rgb:00", "00/0000/0000\x1b\\", "\x1b]11;rgb:1/1/1\x07", "\x1b[I\x1b[O", "\x1b[?62;22c"];
        assert_eq!(keys(&replies), []);
        assert_eq!(keys(&["\x1b[12;1R", "\x1bP>|XTerm(390)\x1b\\", "\x1b[?1u", "\x1b[<35;1;1M"]), []);
    }

    #[test]
    fn keys_are_known_in_each_encoding() {
        use Key::*;
        assert_eq!(
            keys(&["1", "\x1b", "\r", "\x1b[27u", "\x1b[13u", "\x1b[A"]),
            [Digit(1), Escape, Enter, Escape, Enter, Other]
        );
        assert_eq!(keys(&["\x1b[200~1\x1b[201~", "\x7f"]), [Other; 4]);
    }
}
