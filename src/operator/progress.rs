//! What a turn has done so far, and the quiet message that shows it.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use tokio::sync::watch;

use super::{Operator, Output};
use crate::hub::Session;
use crate::text::{self, Block};

const SHOWN_CALLS: usize = 8;
const SHOWN_ANSWER_BYTES: usize = 2400;

/// Each name once, in the order of first use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Usage {
    pub tools: Vec<String>,
    pub failed_tools: Vec<String>,
    /// Only those that Gemini reported as started.
    pub subagents: Vec<String>,
}

#[derive(Default)]
pub struct Progress {
    pub answer: String,
    pub usage: Usage,
    /// Where the text since the last tool call starts.
    paragraph: usize,
    calls: usize,
    latest: VecDeque<(char, String)>,
    changed: bool,
    message: Option<watch::Sender<Vec<Block>>>,
}

impl Progress {
    pub fn add_text(&mut self, text: &str, retry: bool) {
        if retry {
            self.answer.truncate(self.paragraph);
        }
        self.answer += text;
        self.changed = true;
    }

    pub fn start_tool(&mut self, tool: &str, line: String, subagent: Option<&str>) {
        if self.answer.len() > self.paragraph {
            self.answer += "\n\n";
            self.paragraph = self.answer.len();
        }
        add_once(&mut self.usage.tools, tool);
        subagent.into_iter().for_each(|name| add_once(&mut self.usage.subagents, name));
        if self.latest.len() == SHOWN_CALLS {
            self.latest.pop_front();
        }
        self.latest.push_back(('…', line));
        (self.calls, self.changed) = (self.calls + 1, true);
    }

    /// Gemini runs calls one at a time, so this ends the latest.
    pub fn end_tool(&mut self, tool: &str, success: bool) {
        if self.latest.back().is_none_or(|(sign, _)| *sign != '…') {
            self.start_tool(tool, tool.into(), None);
        }
        if let Some((sign, _)) = self.latest.back_mut() {
            *sign = if success { '✓' } else { '✗' };
        }
        if !success {
            add_once(&mut self.usage.failed_tools, tool);
        }
        self.changed = true;
    }

    /// Posts or updates the message, if there is news.
    pub fn show(&mut self, operator: &Operator, chat: i64, session: &Session, title: &str) {
        if !std::mem::take(&mut self.changed) {
            return;
        }
        // A secret that has only half arrived would not be recognised.
        let answer = text::safe_prose(&self.answer[..self.answer.rfind(char::is_whitespace).unwrap_or(0)]);
        let tail = &answer[answer.floor_char_boundary(answer.len().saturating_sub(SHOWN_ANSWER_BYTES))..];
        let mut blocks = self.blocks(&format!("{title} is working"));
        blocks.extend((!tail.trim().is_empty()).then(|| Block::Markdown(format!("{tail} …"))));
        match &self.message {
            Some(message) => _ = message.send_replace(blocks),
            None => {
                let (message, content) = watch::channel(blocks);
                self.message = Some(message);
                operator.emit(chat, Output::Progress { session: session.id.clone(), content });
            }
        }
    }

    /// The answer leaves the message, as it comes whole in one of its own.
    pub fn finish(&mut self, title: &str) {
        if let Some(message) = self.message.take() {
            message.send_replace(self.blocks(&format!("{title} has stopped working")));
        }
    }

    fn blocks(&self, headline: &str) -> Vec<Block> {
        let lines: Vec<String> = self.latest.iter().map(|(sign, line)| format!("{sign} {line}")).collect();
        match self.calls {
            0 => vec![Block::Text(headline.into())],
            calls => vec![
                Block::Text(format!("{headline}: {}", text::counted(calls, "tool call"))),
                Block::Code { language: "", text: lines.join("\n") },
            ],
        }
    }
}

fn add_once(names: &mut Vec<String>, name: &str) {
    if names.iter().all(|known| known != name) {
        names.push(name.into());
    }
}
