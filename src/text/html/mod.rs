//! Renders blocks as Telegram HTML, in pieces that each fit one message.
//!
//! Text is styled first, then cut, and only then given tags, so a cut can never unbalance them.

mod markdown;
mod styled;
#[cfg(test)]
mod tests;

use std::ops::Range;

use super::{Block, visible::is_hidden};
use styled::{BOLD, CODE, COLLAPSED, PLAIN, Styled, Tag};

/// Telegram takes 32768 bytes; the rest is room for one more character, with its link and all closing tags.
const MOST_BYTES: usize = 28_000;
/// Telegram ignores styles after about a hundred.
const MOST_ENTITIES: usize = 88;

/// One message.
#[derive(Clone, Debug, PartialEq)]
pub struct Piece {
    pub html: String,
    /// The same text with no markup.
    pub plain: String,
}

/// Escapes text for use between tags or in a quoted attribute.
pub fn escape(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    text.chars().for_each(|c| push_escaped(&mut out, c));
    out
}

/// Renders `blocks` as messages that show at most `limit` UTF-16 units each.
///
/// All that is left out is the newline at a cut, and a piece that would be wholly blank, which Telegram refuses.
pub fn pieces(blocks: &[Block], limit: usize) -> Vec<Piece> {
    // One character can take two units.
    let limit = limit.max(2);
    let styled = style(blocks);
    let text = styled.text();
    let mut pieces = Vec::new();
    let mut start = 0;
    while start < text.len() {
        let (mut html, mut end) = render(&styled, start..text.len(), limit);
        if end < text.len() {
            end = best_cut(&styled, start..end);
            html = render(&styled, start..end, limit).0;
        }
        let plain = &text[start..end];
        if plain.contains(|c| c != ' ' && !is_hidden(c)) {
            pieces.push(Piece { html, plain: plain.to_owned() });
        }
        start = end + usize::from(text[end..].starts_with('\n'));
    }
    pieces
}

fn style(blocks: &[Block]) -> Styled {
    let mut out = Styled::default();
    for block in blocks {
        let start = out.start_block();
        match block {
            Block::Title(text) => out.push(text, BOLD),
            Block::Text(text) => out.push(text, PLAIN),
            Block::Field { label, value } => {
                out.push(&format!("{label}: "), PLAIN);
                out.push(value, CODE);
            }
            Block::Code { language, text } => out.push_pre(text, language),
            Block::Quote(text) => out.push(text.trim_end_matches('\n'), COLLAPSED),
            Block::Markdown(text) => markdown::append(&mut out, text),
        }
        if matches!(block, Block::Quote(_) | Block::Markdown(_)) {
            out.disarm_commands(start);
        }
    }
    out
}

/// The HTML for as much of `range` as fits one message, and where it stopped.
fn render(styled: &Styled, range: Range<usize>, limit: usize) -> (String, usize) {
    let mut html = String::new();
    let mut open: Vec<Tag> = Vec::new();
    let (mut style, mut units, mut entities, mut end) = (PLAIN, 0, 0, range.start);
    for c in styled.text()[range].chars() {
        units += c.len_utf16();
        if units > limit || html.len() > MOST_BYTES {
            break;
        }
        if styled.style_at(end) != style {
            let wanted = styled.tags_at(end);
            let shared = open.iter().zip(&wanted).take_while(|(a, b)| a == b).count();
            entities += wanted.len() - shared;
            if entities > MOST_ENTITIES {
                break;
            }
            html.extend(open[shared..].iter().rev().map(|tag| tag.close));
            html.extend(wanted[shared..].iter().map(|tag| tag.open.as_str()));
            (open, style) = (wanted, styled.style_at(end));
        }
        push_escaped(&mut html, c);
        end += c.len_utf8();
    }
    html.extend(open.iter().rev().map(|tag| tag.close));
    (html, end)
}

/// Where to end a piece that has room for `fits`: at a block, paragraph, line or word, unless that leaves a scrap.
fn best_cut(styled: &Styled, fits: Range<usize>) -> usize {
    let text = styled.text();
    let earliest = text.ceil_char_boundary(fits.start + fits.len() / 4 + 1);
    // A newline just past the end is a cut too, because it is dropped.
    let window = &text[earliest..fits.end + usize::from(text[fits.end..].starts_with('\n'))];
    let boundary = || window.rfind("\n\n").or_else(|| window.rfind('\n')).or_else(|| Some(window.rfind(' ')? + 1));
    // Cut just before its slash, `and/stop` would start the next message with a command.
    let inside_word = || (earliest..=fits.end).rfind(|&at| text.is_char_boundary(at) && !text[at..].starts_with('/'));
    (styled.last_block_end(fits.end).filter(|&end| end >= earliest))
        .or_else(|| Some(earliest + boundary()?))
        .or_else(inside_word)
        .unwrap_or(fits.end)
}

fn push_escaped(out: &mut String, c: char) {
    match c {
        '&' => out.push_str("&amp;"),
        '<' => out.push_str("&lt;"),
        '>' => out.push_str("&gt;"),
        '"' => out.push_str("&quot;"),
        _ => out.push(c),
    }
}
