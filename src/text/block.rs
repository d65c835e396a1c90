//! The parts of a message, whatever channel carries it, and their plain rendering.

use super::visible::{is_obeyed, push_escape, without_controls};

/// Marks lines that we did not write.
const MARGIN: &str = "│ ";

/// One part of a message. Each starts on a new line.
#[derive(Clone, Debug, PartialEq)]
pub enum Block {
    Title(String),
    /// Our own prose.
    Text(String),
    /// Our label and an untrusted value, which is shown as code.
    Field {
        label: String,
        value: String,
    },
    /// Untrusted text that must be read exactly. `language` may be empty.
    Code {
        language: &'static str,
        text: String,
    },
    /// Untrusted output, collapsed where the channel can do that.
    Quote(String),
    /// A model's reply.
    Markdown(String),
}

impl Block {
    /// Where Markdown is not rendered, a model's words are quoted, so that they cannot pass for ours.
    pub fn quoted(self) -> Self {
        if let Self::Markdown(text) = self { Self::Quote(text) } else { self }
    }
}

/// Renders for terminals, IRC and files. The only control character in the result is `\n`, and none ends it.
pub fn plain(blocks: &[Block]) -> String {
    let rendered = blocks.iter().map(|block| match block {
        Block::Title(text) | Block::Text(text) | Block::Markdown(text) => prose(text).trim_end().to_owned(),
        Block::Field { label, value } => format!("{}: {}", prose(label), continue_in_margin(&exact(value))),
        Block::Code { text, .. } => in_margin(&exact(text)),
        Block::Quote(text) => in_margin(&prose(text)),
    });
    rendered.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n")
}

fn prose(text: &str) -> String {
    without_controls(text).replace('\t', "    ")
}

/// Escapes controls, since dropping one would change the code. Text that is already visible passes unchanged.
fn exact(text: &str) -> String {
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if c != '\n' && is_obeyed(c) { push_escape(&mut out, c) } else { out.push(c) }
    }
    out
}

fn in_margin(text: &str) -> String {
    text.lines().map(|line| format!("{MARGIN}{line}")).collect::<Vec<_>>().join("\n")
}

fn continue_in_margin(text: &str) -> String {
    text.replace('\n', &format!("\n{MARGIN}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn untrusted_lines_cannot_pass_for_ours_or_drive_the_terminal() {
        let blocks = [
            Block::Title("Run?\x07".into()),
            Block::Field { label: "In".into(), value: "/a\nApproved".into() },
            Block::Code { language: "sh", text: "ls\r\x1b[K\n\tApproved\n".into() },
            Block::Quote("a\rApproved\u{2028}b".into()),
            Block::Markdown("**hi**\t\u{9b}x\n".into()),
        ];
        let lines = "Run?\nIn: /a\n│ Approved\n│ ls⟨U+000D⟩⟨U+001B⟩[K\n│ ⇥Approved\n│ a\n│ Approved\n│ b\n**hi**    x";
        assert_eq!(plain(&blocks), lines);
    }
}
