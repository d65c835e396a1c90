//! What the hub tells its channels.

use std::sync::Arc;

use super::{Card, Outcome, Session, Terminal};
use crate::text::Block;

#[derive(Clone, Debug)]
pub enum Event {
    Opened(Arc<Card>),
    /// Comes once for each request, whatever ended it.
    Closed(Arc<Card>, Outcome),
    /// The request of this id was approved, and the agent asks at the desk all the same.
    Stuck(String),
    Notice(Arc<Session>, Notice),
    /// Rules, allowlists or the mode have changed, or something needs the user's attention.
    Announcement(Arc<[Block]>),
    TerminalOpened(Arc<Terminal>),
    /// With Gemini's exit code, unless only the connection ended.
    TerminalClosed(Arc<Terminal>, Option<u8>),
}

/// What happens in a session. The texts are redacted.
#[derive(Clone, Debug)]
pub enum Notice {
    Started,
    Ended,
    Prompt(Arc<str>),
    /// A tool has run. `changes` is false for reads and searches.
    Activity {
        line: String,
        changes: bool,
    },
    /// The agent shows a dialog that only the desk can answer; the blocks say for what.
    Waiting(Arc<[Block]>),
    /// The final reply of a turn, in Markdown. It may be empty.
    Reply(Arc<str>),
}

impl Notice {
    /// The notice as a message, if it is worth one of its own.
    pub fn blocks(&self, session: &Session) -> Option<Vec<Block>> {
        let (title, rest) = match self {
            Self::Started => ("Session started", Vec::new()),
            Self::Ended => ("Session ended", Vec::new()),
            Self::Waiting(details) => ("Gemini is waiting at the desk", details.to_vec()),
            Self::Reply(reply) if reply.trim().is_empty() => ("Gemini finished its turn", Vec::new()),
            Self::Reply(reply) => ("Gemini replied", vec![Block::Markdown(reply.to_string())]),
            Self::Prompt(_) | Self::Activity { .. } => return None,
        };
        Some([Block::Title(title.into()), session.heading()].into_iter().chain(rest).collect())
    }
}
