//! Text with a style for each byte. Styles are flags, so nothing can nest in a way that Telegram refuses.

use std::collections::BTreeMap;

use super::escape;

pub type Style = u8;
pub const PLAIN: Style = 0;
pub const BOLD: Style = 1;
pub const ITALIC: Style = 1 << 1;
pub const STRUCK: Style = 1 << 2;
pub const CODE: Style = 1 << 3;
pub const QUOTED: Style = 1 << 4;
pub const COLLAPSED: Style = 1 << 5;
const PRE: Style = 1 << 6;
const LINK: Style = 1 << 7;

/// Every piece of a link repeats its address, so a longer one is shown as code.
const LONGEST_LINK: usize = 600;
const LONGEST_LANGUAGE: usize = 32;

#[derive(PartialEq)]
pub struct Tag {
    pub open: String,
    pub close: &'static str,
}

#[derive(Default)]
pub struct Styled {
    text: String,
    styles: Vec<Style>,
    /// The language of each `PRE` run and the address of each `LINK` run, by where it starts.
    attributes: BTreeMap<usize, String>,
    block_ends: Vec<usize>,
    /// Newlines owed before the next text. Holding them back keeps empty parts from leaving gaps.
    owed_newlines: usize,
    block_start: usize,
}

impl Styled {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn style_at(&self, at: usize) -> Style {
        self.styles[at]
    }

    pub fn last_block_end(&self, latest: usize) -> Option<usize> {
        self.block_ends[..self.block_ends.partition_point(|&end| end <= latest)].last().copied()
    }

    /// Moves to a new line and returns where the previous block ended.
    pub fn start_block(&mut self) -> usize {
        self.block_start = self.text.len();
        self.block_ends.push(self.block_start);
        self.owed_newlines = usize::from(!self.text.is_empty());
        self.block_start
    }

    /// Puts at least `count` newlines before any further text of this block.
    pub fn separate(&mut self, count: usize) {
        if self.text.len() > self.block_start {
            self.owed_newlines = self.owed_newlines.max(count);
        }
    }

    pub fn push(&mut self, text: &str, style: Style) {
        if text.is_empty() {
            return;
        }
        // A quote goes on across its own line breaks, but not into the next block.
        let before = self.styles[self.block_start..].last().copied().unwrap_or(PLAIN);
        self.text.extend(std::iter::repeat_n('\n', std::mem::take(&mut self.owed_newlines)));
        self.styles.resize(self.text.len(), before & style & QUOTED);
        self.text.push_str(text);
        self.styles.resize(self.text.len(), style);
    }

    pub fn push_pre(&mut self, text: &str, language: &str) {
        let sound = language.len() <= LONGEST_LANGUAGE
            && language.chars().all(|c| c.is_ascii_alphanumeric() || "+#-_".contains(c));
        self.push_with(text.strip_suffix('\n').unwrap_or(text), PRE, if sound { language } else { "" });
    }

    /// Shows an address as itself. Only a web address can be tapped.
    pub fn push_address(&mut self, address: &str, style: Style) {
        let web = address.starts_with("https://") || address.starts_with("http://");
        if !web || address.len() > LONGEST_LINK || !address.chars().all(|c| c.is_ascii_graphic()) {
            return self.push(address, style | CODE);
        }
        self.push_with(address, style | LINK, address);
    }

    fn push_with(&mut self, text: &str, style: Style, attribute: &str) {
        self.push(text, style);
        self.attributes.insert(self.text.len() - text.len(), attribute.to_owned());
    }

    /// Turns each `/word` from `start` on into code, since one tap on it would send it as the user's command.
    pub fn disarm_commands(&mut self, start: usize) {
        let is_word = |c: char| c.is_ascii_alphanumeric() || c == '_';
        let mut next = start;
        while let Some(found) = self.text[next..].find('/') {
            let at = next + found;
            let (before, after) = (&self.text[..at], &self.text[at + 1..]);
            next = at + 1;
            let inside_word = before.ends_with(|c: char| c.is_ascii_alphanumeric()) || before.ends_with(":/");
            if !inside_word && after.starts_with(is_word) {
                next += after.find(|c| !is_word(c) && c != '/').unwrap_or(after.len());
                self.styles[at..next].iter_mut().filter(|style| **style & (PRE | LINK) == 0).for_each(|s| *s |= CODE);
            }
        }
    }

    /// The tags around the byte at `at`, outermost first.
    pub fn tags_at(&self, at: usize) -> Vec<Tag> {
        let tag = |open: &str, close| Tag { open: open.to_owned(), close };
        let attribute = || self.attributes.range(..=at).next_back().map(|(_, value)| escape(value)).unwrap_or_default();
        let mut style = self.styles[at];
        if style & PRE != 0 {
            return vec![match attribute().as_str() {
                "" => tag("<pre>", "</pre>"),
                language => tag(&format!("<pre><code class=\"language-{language}\">"), "</code></pre>"),
            }];
        }
        if style & CODE != 0 {
            style &= CODE | QUOTED | COLLAPSED;
        }
        let simple = [
            (COLLAPSED, "<blockquote expandable>", "</blockquote>"),
            (QUOTED, "<blockquote>", "</blockquote>"),
            (BOLD, "<b>", "</b>"),
            (ITALIC, "<i>", "</i>"),
            (STRUCK, "<s>", "</s>"),
            (CODE, "<code>", "</code>"),
        ];
        let link = (style & LINK != 0).then(|| tag(&format!("<a href=\"{}\">", attribute()), "</a>"));
        simple
            .iter()
            .filter(|(flag, ..)| style & flag != 0)
            .map(|(_, open, close)| tag(open, close))
            .chain(link)
            .collect()
    }
}
