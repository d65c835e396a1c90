//! Turns a model's Markdown into styled text, using only what Telegram can show.

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use unicode_width::UnicodeWidthStr;

use super::styled::{BOLD, CODE, ITALIC, PLAIN, QUOTED, STRUCK, Style, Styled};
use crate::text::without_controls;

/// Deeper lists are indented no further.
const DEEPEST_INDENT: usize = 6;
/// A wider cell sticks out, so that it cannot pad every other row.
const WIDEST_COLUMN: usize = 40;

pub fn append(out: &mut Styled, markdown: &str) {
    let options = Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut writer =
        Writer { out, styles: vec![], lists: vec![], links: vec![], rows: vec![], pre: None, bullet: false };
    Parser::new_ext(markdown, options).for_each(|event| writer.event(event));
}

struct Writer<'a> {
    out: &'a mut Styled,
    /// The style in force inside each open element.
    styles: Vec<Style>,
    /// The next number of each open list, if it has numbers.
    lists: Vec<Option<u64>>,
    /// The address of each open link or image, and how much text came before its label.
    links: Vec<(String, usize)>,
    /// The cells of the open table.
    rows: Vec<Vec<String>>,
    /// The language and text of the open code block.
    pre: Option<(String, String)>,
    /// Whether the line holds just a list marker so far.
    bullet: bool,
}

impl Writer<'_> {
    fn event(&mut self, event: Event) {
        match event {
            Event::Start(tag) => self.start(tag),
            Event::End(tag) => self.end(tag),
            Event::Text(text) | Event::InlineHtml(text) => self.write(&text, PLAIN),
            Event::Html(line) => {
                self.write(line.trim_end(), PLAIN);
                self.out.separate(1);
            }
            Event::Code(text) => self.write(&text, CODE),
            Event::SoftBreak | Event::HardBreak => {
                self.out.separate(1);
                self.indent(self.lists.len());
            }
            Event::Rule => {
                self.paragraph();
                self.write("———", PLAIN);
                self.paragraph();
            }
            Event::TaskListMarker(done) => {
                self.write(if done { "☑ " } else { "☐ " }, PLAIN);
                self.bullet = true;
            }
            // These need parser options that are off.
            Event::InlineMath(_) | Event::DisplayMath(_) | Event::FootnoteReference(_) => {}
        }
    }

    fn start(&mut self, tag: Tag) {
        let added = match tag {
            Tag::Heading { .. } | Tag::Strong => BOLD,
            Tag::Emphasis => ITALIC,
            Tag::Strikethrough => STRUCK,
            Tag::BlockQuote(_) => QUOTED,
            _ => PLAIN,
        };
        self.styles.push(self.style() | added);
        match tag {
            Tag::Paragraph | Tag::Heading { .. } | Tag::HtmlBlock if !self.bullet => {
                self.paragraph();
                self.indent(self.lists.len());
            }
            Tag::List(first) => {
                self.paragraph();
                self.lists.push(first);
            }
            Tag::Item => self.item(),
            Tag::CodeBlock(CodeBlockKind::Fenced(info)) => {
                self.pre = Some((info.split([' ', ',']).next().unwrap_or_default().to_owned(), String::new()));
            }
            Tag::CodeBlock(CodeBlockKind::Indented) => self.pre = Some(Default::default()),
            Tag::TableHead | Tag::TableRow => self.rows.push(Vec::new()),
            Tag::TableCell => self.rows.last_mut().into_iter().for_each(|row| row.push(String::new())),
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                self.links.push((without_controls(&dest_url), self.written().len()));
            }
            _ => {}
        }
    }

    fn end(&mut self, tag: TagEnd) {
        self.styles.pop();
        match tag {
            TagEnd::Heading(_) => self.paragraph(),
            TagEnd::List(_) => {
                self.lists.pop();
                self.bullet = false;
                self.paragraph();
            }
            TagEnd::CodeBlock => {
                let (language, text) = self.pre.take().unwrap_or_default();
                self.preformatted(&text, &language);
            }
            TagEnd::Table => {
                let table = aligned(&std::mem::take(&mut self.rows));
                self.preformatted(&table, "");
            }
            TagEnd::Link | TagEnd::Image => self.address(tag == TagEnd::Link),
            _ => {}
        }
    }

    fn style(&self) -> Style {
        self.styles.last().copied().unwrap_or(PLAIN)
    }

    /// The text that [`Self::write`] is adding to.
    fn written(&self) -> &str {
        self.rows.last().and_then(|row| row.last()).map_or(self.out.text(), String::as_str)
    }

    fn write(&mut self, text: &str, style: Style) {
        // A reference such as `&#x202E;` only becomes a control once it is parsed.
        let text = without_controls(text);
        let cell = self.rows.last_mut().and_then(|row| row.last_mut());
        match self.pre.as_mut().map(|(_, code)| code).or(cell) {
            Some(buffer) => buffer.push_str(&text),
            None => self.out.push(&text, self.style() | style),
        }
        self.bullet = false;
    }

    fn paragraph(&mut self) {
        self.out.separate(if self.lists.is_empty() { 2 } else { 1 });
    }

    fn indent(&mut self, depth: usize) {
        self.write(&"  ".repeat(depth.min(DEEPEST_INDENT)), PLAIN);
    }

    fn item(&mut self) {
        self.out.separate(1);
        self.indent(self.lists.len().saturating_sub(1));
        let marker = match self.lists.last_mut() {
            Some(Some(number)) => format!("{}. ", std::mem::replace(number, *number + 1)),
            _ => "• ".to_owned(),
        };
        self.write(&marker, PLAIN);
        self.bullet = true;
    }

    fn preformatted(&mut self, text: &str, language: &str) {
        self.paragraph();
        self.out.push_pre(text, language);
        self.paragraph();
        self.bullet = false;
    }

    /// A label can lie about where it leads, so it stays text and the address follows it.
    fn address(&mut self, tappable: bool) {
        let Some((address, label_start)) = self.links.pop() else { return };
        let label = self.written()[label_start..].trim_start();
        if address.is_empty() || label == address {
            return;
        }
        let open = if label.is_empty() { "(" } else { " (" };
        self.write(open, PLAIN);
        if tappable && self.rows.is_empty() {
            self.out.push_address(&address, self.style());
        } else {
            self.write(&address, CODE);
        }
        self.write(")", PLAIN);
    }
}

fn aligned(rows: &[Vec<String>]) -> String {
    let widest = |column| rows.iter().filter_map(|row| row.get(column)).map(|cell: &String| cell.width()).max();
    let columns = 0..rows.first().map_or(0, Vec::len);
    let widths: Vec<usize> = columns.map(|column| widest(column).unwrap_or(0).min(WIDEST_COLUMN)).collect();
    let rule: Vec<String> = widths.iter().map(|&width| "-".repeat(width)).collect();
    let line = |row: &Vec<String>| {
        let padded =
            row.iter().zip(&widths).map(|(cell, width)| cell.clone() + &" ".repeat(width.saturating_sub(cell.width())));
        padded.collect::<Vec<_>>().join(" | ").trim_end().to_owned()
    };
    rows.iter().take(1).chain([&rule]).chain(rows.iter().skip(1)).map(line).collect::<Vec<_>>().join("\n")
}
