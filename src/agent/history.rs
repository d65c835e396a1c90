//! The latest lines of each conversation, and the prompt made from them.

use std::collections::VecDeque;

const LINES: usize = 20;
const CONVERSATIONS: usize = 256;

/// The conversation that was last added to comes last.
#[derive(Default)]
pub struct History(VecDeque<(String, VecDeque<String>)>);

impl History {
    /// `role` is `User` or `Assistant`.
    pub fn add(&mut self, conversation: &str, role: &str, nick: &str, text: &str) {
        let known = self.0.iter().position(|(name, _)| name == conversation).and_then(|at| self.0.remove(at));
        let (name, mut lines) = known.unwrap_or_else(|| (conversation.to_owned(), VecDeque::new()));
        lines.push_back(format!("[{role}] {nick}: {}\n", crate::irc::wrap::one_line(text)));
        lines.drain(..lines.len().saturating_sub(LINES));
        self.0.push_back((name, lines));
        self.0.drain(..self.0.len().saturating_sub(CONVERSATIONS));
    }

    pub fn prompt(&self, conversation: &str, nick: &str) -> String {
        let lines = self.0.iter().filter(|(name, _)| name == conversation).flat_map(|(_, lines)| lines);
        format!(
            "You are {nick}, a friendly assistant in an IRC chat. IRC shows plain text, so use no Markdown.\n\n\
             The conversation so far:\n{}\nAnswer the last message, in a few short lines.",
            lines.map(String::as_str).collect::<String>()
        )
    }
}
