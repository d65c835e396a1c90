//! Fits text on IRC lines.

use std::sync::LazyLock;

use regex::Regex;

use super::names::MAX_NICK;
use crate::text;

/// Starts a line that continues the one before, so that the rest of someone's text cannot pass for a line of ours.
const CONTINUED: &str = "↪";
const MAX_LINE: usize = 512;
/// `!user@host` at its longest. The server may change both at any time.
const MAX_MASK: usize = 1 + 21 + 1 + 64;
/// What is left beside the longest channel name.
pub const NARROWEST: usize = room(super::names::MAX_CHANNEL);

const fn room(target: usize) -> usize {
    MAX_LINE - ":".len() - MAX_NICK - MAX_MASK - " PRIVMSG ".len() - target - " :\r\n".len()
}

/// The bytes of text that reach `target` uncut. Servers count the prefix that they add.
pub fn width_for(target: &str) -> usize {
    room(target.len().min(super::names::MAX_CHANNEL))
}

/// The lines of `text` in pieces of at most `width` bytes. Only blank lines and control characters are lost.
pub fn exactly(text: &str, width: usize) -> Vec<String> {
    let mut lines = Vec::new();
    for mut rest in text::without_controls(text).replace('\t', " ").lines().filter(|line| !line.trim().is_empty()) {
        let mut mark = "";
        while !rest.is_empty() {
            let (piece, after) = cut(rest, width - mark.len());
            lines.push(format!("{mark}{piece}"));
            (rest, mark) = (after, CONTINUED);
        }
    }
    lines
}

/// The words of `text`, in pieces of at most `width` bytes.
pub fn words(text: &str, width: usize) -> Vec<String> {
    let line = text::without_controls(text).split_whitespace().collect::<Vec<_>>().join(" ");
    let (mut pieces, mut rest) = (Vec::new(), line.as_str());
    while !rest.is_empty() {
        let (piece, after) = cut(rest, width);
        pieces.push(piece.to_owned());
        rest = after.trim_start();
    }
    pieces
}

/// The first `most` lines as one text, and `note` if there were more.
pub fn at_most(mut lines: Vec<String>, most: usize, note: &str) -> String {
    if lines.len() > most {
        lines.truncate(most);
        lines.push(note.to_owned());
    }
    lines.join("\n")
}

/// Cuts before a run of spaces where one is near: at the end of a line, nobody would see it.
fn cut(text: &str, width: usize) -> (&str, &str) {
    if text.len() <= width {
        return (text, "");
    }
    let end = text.floor_char_boundary(width).max(text.ceil_char_boundary(1));
    let space = if text[end..].starts_with(' ') { Some(end) } else { text[..end].rfind(' ') };
    text.split_at(space.map(|at| text[..at].trim_end_matches(' ').len()).filter(|&at| at > end / 2).unwrap_or(end))
}

/// Someone's message as one line that no terminal obeys.
pub fn one_line(text: &str) -> String {
    text::without_controls(text).trim().replace('\n', " ⏎ ").replace('\t', " ")
}

/// Without this, a colour's number would stay behind when its control character is removed.
pub(super) fn without_colours(text: &str) -> std::borrow::Cow<'_, str> {
    static COLOUR: LazyLock<Regex> = LazyLock::new(|| Regex::new("\x03[0-9]{1,2}(,[0-9]{1,2})?").expect("it is valid"));
    if text.contains('\x03') { COLOUR.replace_all(text, "") } else { text.into() }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn pieces_fit_and_add_up_to_the_line(line in "a[a é語🦀]{0,120}", width in 8..40usize) {
            let pieces = exactly(&line, width);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= width));
            prop_assert_eq!(pieces.join("\n").replace("\n↪", ""), line.clone());
            let pieces = words(&line, width);
            prop_assert!(pieces.iter().all(|piece| piece.len() <= width));
            prop_assert_eq!(pieces.concat().replace(' ', ""), line.replace(' ', ""));
        }

        #[test]
        fn no_control_character_survives(text in "[a \r\n\t\x00\x01\x03\x1b\u{85}\u{9b}\u{2028}]{0,60}") {
            let all = [exactly(&text, 20), words(&text, 20), vec![one_line(&text)]].concat().concat();
            prop_assert!(all.chars().all(|c| "a ↪⏎".contains(c)), "{:?}", all);
        }
    }
}
