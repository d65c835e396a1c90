//! Shows a tool call whole: what a person approves is what they saw.

use std::path::Path;

use serde_json::Value;

use super::call::{Change, Effect, ToolCall, one_line};
use crate::files;
use crate::text::{self, Block};

impl ToolCall {
    /// A card's title and details. Reads the file that an edit would change.
    pub fn present_blocking(&self) -> (String, Vec<Block>) {
        let (title, mut details) = match &self.effect {
            Effect::Shell { command, dir } => {
                ("Run a command?", vec![field("Directory", &dir.to_string_lossy()), code("bash", command)])
            }
            Effect::Edit { path, change } => {
                let title = if path.exists() { "Edit a file?" } else { "Create a file?" };
                (title, [vec![field("File", &path.to_string_lossy())], show_change(path, change)].concat())
            }
            Effect::Fetch { urls } => ("Fetch from the web?", urls.iter().map(|url| field("Address", url)).collect()),
            Effect::Mcp { server, tool } => ("Call an MCP tool?", vec![field("Server", server), field("Tool", tool)]),
            Effect::Plan(plan) => ("Start on this plan?", vec![code("markdown", plan.trim_end())]),
            Effect::Other => ("Use a tool?", vec![field("Tool", &self.tool)]),
        };
        for (name, value) in &self.other_arguments {
            let is_comment = matches!(self.effect, Effect::Shell { .. } | Effect::Edit { .. })
                && matches!(name.as_str(), "description" | "instruction");
            details.push(match value {
                Value::String(comment) if is_comment => field("The model says", comment),
                Value::String(line) if is_plain_name(name) && !line.contains('\n') => {
                    // Redacted with its name, which may be all that marks it as a secret.
                    let pair = text::redact(&format!("{name}={line}")).into_owned();
                    let value = pair.strip_prefix(&format!("{name}=")).unwrap_or(&pair);
                    Block::Field { label: name.clone(), value: text::visible_line(value) }
                }
                _ => code("json", &format!("{}: {value:#}", Value::from(name.as_str()))),
            });
        }
        details.extend(self.doubt.as_ref().map(|doubt| Block::Text(format!("⚠ {doubt}"))));
        (title.to_owned(), details)
    }

    /// [`ToolCall::present_blocking`], off the daemon's thread where it may take a while.
    pub async fn present(self) -> anyhow::Result<(String, Vec<Block>)> {
        if matches!(&self.effect, Effect::Shell { command, .. } if command.len() < 4096) {
            return Ok(self.present_blocking());
        }
        Ok(tokio::task::spawn_blocking(move || self.present_blocking()).await?)
    }
}

fn show_change(path: &Path, change: &Change) -> Vec<Block> {
    let noted = |note: String, before: &str, after: &str| vec![Block::Text(note), diff(before, after)];
    // Gemini edits with line ends as `\n`, and gives the file its own back afterwards.
    let unix = |text: &str| text.replace("\r\n", "\n");
    let present = || {
        let text = files::read_text(path).map_err(|error| one_line(&error.root_cause().to_string(), 200));
        text.map(Option::unwrap_or_default)
    };
    match change {
        Change::Between { before, after } => vec![diff(before, after)],
        Change::Write(content) => match present() {
            Ok(before) if before.contains("\r\n") => vec![diff(&unix(&before), &unix(content))],
            Ok(before) => vec![diff(&before, content)],
            Err(cause) => noted(format!("This replaces what is there, which cannot be shown: {cause}."), "", content),
        },
        Change::Replace { old, new, .. } if old.is_empty() => vec![diff("", new)],
        Change::Replace { old, new, everywhere } => {
            let (old, new) = (&unix(old), &unix(new));
            let before = match present() {
                Ok(before) => unix(&before),
                Err(cause) => return noted(format!("The rest of the file cannot be shown: {cause}."), old, new),
            };
            match before.matches(old).count() {
                // A short text replaced many times by a long one could fill the memory.
                count if (count == 1 || count > 1 && *everywhere) && count.saturating_mul(new.len()) < 32 << 20 => {
                    vec![diff(&before, &before.replace(old, new))]
                }
                0 => noted("The old text is not in the file as given. Gemini may match it loosely.".into(), old, new),
                count => noted(format!("The old text is in the file {count} times."), old, new),
            }
        }
    }
}

fn diff(before: &str, after: &str) -> Block {
    match text::unified_diff(before, after) {
        hunks if hunks.is_empty() => Block::Text("The content does not change.".into()),
        hunks => {
            // A removed line will never run, so even a token that stands alone in it can be hidden.
            let hide = |line: &str| match line.strip_prefix('-') {
                Some(removed) if !removed.contains(char::is_whitespace) => format!("-{}", text::redact_output(removed)),
                _ => line.to_owned(),
            };
            code("diff", &hunks.split_terminator('\n').map(hide).collect::<Vec<_>>().join("\n"))
        }
    }
}

/// A name that cannot pass for one of the card's own labels, which start with a capital.
fn is_plain_name(name: &str) -> bool {
    name.len() <= 40
        && name.starts_with(|first: char| first.is_ascii_lowercase())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

fn field(label: &str, value: &str) -> Block {
    Block::Field { label: label.to_owned(), value: text::safe_line(value) }
}

fn code(language: &'static str, text: &str) -> Block {
    Block::Code { language, text: text::safe_code(text) }
}
