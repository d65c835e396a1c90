//! Reveals or removes the characters that a screen would hide or obey.

use unicode_general_category::{GeneralCategory as Category, get_general_category};

const MOST_SPACES: usize = 40;
const MOST_BLANK_LINES: usize = 3;

/// Spells out invisible characters and long padding. Different inputs always give different outputs.
pub fn visible(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    let mut rest = text;
    while !rest.is_empty() {
        let indented = rest.len() - rest.trim_start_matches([' ', '\n']).len();
        let (blank, after) = rest.split_at(rest[..indented].rfind('\n').map_or(0, |at| at + 1));
        push_blank_lines(&mut out, blank);
        let line = after.split_inclusive('\n').next().unwrap_or_default();
        push_line(&mut out, line);
        rest = &after[line.len()..];
    }
    out
}

/// Like [`visible`], with each newline shown as `⏎`.
pub fn visible_line(text: &str) -> String {
    visible(text).replace('\n', "⏎")
}

/// Prose that is safe to print or paste: keeps newlines, tabs and emoji sequences, and drops what a terminal obeys.
pub fn without_controls(text: &str) -> String {
    let mut out = text.replace("\r\n", "\n").replace(['\r', '\u{2028}', '\u{2029}'], "\n");
    out.retain(|c| matches!(c, '\n' | '\t') || !is_obeyed(c));
    out
}

/// The start of `text` on one line of at most `chars` characters, the last being `…` if there was more.
pub fn preview(text: &str, chars: usize) -> String {
    // Without a bound on what is read, a megabyte of spaces would cost a megabyte.
    let end = text.floor_char_boundary(chars.saturating_mul(16).saturating_add(1024));
    let line = without_controls(&text[..end]).split_whitespace().collect::<Vec<_>>().join(" ");
    if end == text.len() && line.chars().count() <= chars {
        return line;
    }
    let Some(kept) = chars.checked_sub(1) else { return String::new() };
    format!("{}…", line.chars().take(kept).collect::<String>().trim_end())
}

/// Controls, line separators and direction overrides: they act on the text around them.
pub(super) fn is_obeyed(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// Characters that draw nothing, pass for a plain space, or do not survive Telegram.
pub(super) fn is_hidden(c: char) -> bool {
    match c {
        ' '..='~' => false,
        // Variation selectors.
        '\u{180B}'..='\u{180F}' | '\u{FE00}'..='\u{FE0F}' | '\u{E0100}'..='\u{E01EF}' => true,
        // Fillers and blanks that Unicode files under letters, marks or symbols.
        '\u{34F}' | '\u{115F}' | '\u{1160}' | '\u{17B4}' | '\u{17B5}' | '\u{2800}' | '\u{3164}' => true,
        '\u{FFA0}' | '\u{FFFC}' | '\u{16FE4}' | '\u{1D159}' => true,
        // Combining marks that Telegram deletes.
        '\u{30A}' | '\u{333}' | '\u{33F}' => true,
        _ => {
            c.is_whitespace()
                || matches!(
                    get_general_category(c),
                    Category::Control | Category::Format | Category::PrivateUse | Category::Unassigned
                )
        }
    }
}

pub(super) fn push_escape(out: &mut String, c: char) {
    match c {
        '\t' => out.push('⇥'),
        _ => *out += &format!("⟨U+{:04X}⟩", u32::from(c)),
    }
}

/// Our own marks, and the brackets that fonts draw like ours.
fn is_mark(c: char) -> bool {
    matches!(c, '⟨' | '⇥' | '⏎' | '\u{2329}' | '\u{3008}')
}

fn push_line(out: &mut String, mut rest: &str) {
    while let Some(c) = rest.chars().next() {
        let mut length = c.len_utf8();
        if c == ' ' {
            length = rest.bytes().take_while(|&byte| byte == b' ').count();
            if length > MOST_SPACES {
                *out += &format!("⟨{length} spaces⟩");
            } else {
                *out += &rest[..length];
            }
        } else if c != '\n' && (is_hidden(c) || is_mark(c)) {
            push_escape(out, c);
        } else {
            out.push(c);
        }
        rest = &rest[length..];
    }
}

/// Lines of spaces pad as well as empty ones do, so they count too, and the mark says how wide they were.
fn push_blank_lines(out: &mut String, blank: &str) {
    let mut lines = blank.split_inclusive('\n').peekable();
    if lines.clone().nth(MOST_BLANK_LINES).is_none() {
        return lines.for_each(|line| push_line(out, line));
    }
    while let Some(line) = lines.next() {
        let count = 1 + std::iter::from_fn(|| lines.next_if_eq(&line)).count();
        *out += &match line.len() - 1 {
            0 => format!("⟨{count} blank lines⟩"),
            width => format!("⟨{count} blank lines of {width} spaces⟩"),
        };
    }
    out.push('\n');
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::mixture;
    use proptest::prelude::*;

    #[test]
    fn hidden_characters_are_spelled_out() {
        for c in "\0\r\x1b\x7f\u{9b}\u{a0}\u{200B}\u{202E}\u{2028}\u{30A}\u{3164}\u{E000}\u{E0041}\u{E0100}⟨⇥⏎".chars()
        {
            assert_eq!(visible(&format!("a{c}b")), format!("a⟨U+{:04X}⟩b", c as u32));
        }
        assert_eq!(visible("é 日本 👍🏽\n\n\n\n\tx"), "é 日本 👍🏽\n\n\n\n⇥x");
        assert_eq!(visible_line("a\nb"), "a⏎b");
    }

    #[test]
    fn padding_is_counted() {
        assert_eq!(visible(&format!("ls{};rm", " ".repeat(120))), "ls⟨120 spaces⟩;rm");
        assert_eq!(visible(&format!("ls\n{}rm", "\n".repeat(30))), "ls\n⟨30 blank lines⟩\nrm");
        assert_eq!(visible(&format!("ls\n{}rm", "  \n".repeat(30))), "ls\n⟨30 blank lines of 2 spaces⟩\nrm");
        assert_eq!(visible(&" ".repeat(10_000_000)), "⟨10000000 spaces⟩");
    }

    #[test]
    fn prose_loses_controls_and_keeps_emoji() {
        assert_eq!(without_controls("a\r\nb\rc\x1b[201~\u{9b}\u{202E}\t👩‍💻❤️"), "a\nb\nc[201~\t👩‍💻❤️");
    }

    #[test]
    fn a_preview_is_one_short_line() {
        assert_eq!(preview(" a\n\tb\x07 ", 3), "a b");
        assert_eq!(preview("ééééé", 4), "ééé…");
        assert_eq!(preview("abc", 0), "");
        assert_eq!(preview(&format!("a{}b", " ".repeat(100_000)), 9), "a…");
    }

    /// Having an inverse is what proves that no two inputs share an output.
    fn restore(shown: &str) -> String {
        let shown = shown.replace('⇥', "\t").replace('⏎', "\n");
        let mut parts = shown.split('⟨');
        let mut out = parts.next().unwrap().to_owned();
        for part in parts {
            let (mark, mut rest) = part.split_once('⟩').unwrap();
            let numbers: Vec<usize> = mark.split(' ').filter_map(|word| word.parse().ok()).collect();
            if let Some(hex) = mark.strip_prefix("U+") {
                out.push(char::from_u32(u32::from_str_radix(hex, 16).unwrap()).unwrap());
            } else if mark.contains("blank") {
                out += &(" ".repeat(*numbers.get(1).unwrap_or(&0)) + "\n").repeat(numbers[0]);
                rest = rest.strip_prefix('\n').unwrap_or(rest);
            } else {
                out += &" ".repeat(numbers[0]);
            }
            out += rest;
        }
        out
    }

    const PARTS: &[&str] =
        &["a", " ", "                     ", "\n", "\n\n\n", "\t", "\r", "⇥", "⏎", "⟩", "⟨U+000D⟩", "⟨4 blank lines⟩"];

    proptest! {
        #![proptest_config(crate::seeded(256))]
        #[test]
        fn the_input_can_be_read_back(text in prop_oneof![mixture(PARTS, 40), any::<String>()]) {
            prop_assert_eq!(&restore(&visible(&text)), &text);
            prop_assert_eq!(&restore(&visible_line(&text)), &text);
            prop_assert!(!visible_line(&text).contains(is_hidden));
        }
    }
}
