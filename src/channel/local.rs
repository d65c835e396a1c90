//! The local channel: `gemini-shadow watch` in any terminal, with no account.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::hub::{Answer, Card, Event, Hub, Notice};
use crate::text::{self, Block};
use crate::wire::Peer;

/// A watcher that takes no output for this long is dropped, so that its events do not pile up.
const STALL: std::time::Duration = std::time::Duration::from_secs(30);
/// So is one that reads too slowly to catch up.
const MAX_BACKLOG: usize = 5000;

/// A request as the command line gets it.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    pub id: String,
    pub session: String,
    pub project: String,
    pub tool: String,
    pub summary: String,
    /// The whole card.
    pub shown: String,
    /// Those of `approve`, `always`, `answer` and `deny` that it takes.
    pub answers: Vec<String>,
    pub deadline: DateTime<Utc>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Update {
    Attached,
    Opened(Request),
    Closed { id: String, text: String },
    Note(String),
}

impl From<&Card> for Request {
    fn from(card: &Card) -> Self {
        let answers = [
            ("approve", card.offers(&Answer::Approve)),
            ("always", card.offers(&Answer::Always)),
            ("answer", card.question.is_some()),
            ("deny", true),
        ];
        Self {
            id: card.id.clone(),
            session: card.session.id.clone(),
            project: card.session.project.root.to_string_lossy().into_owned(),
            tool: card.call.tool.clone(),
            summary: card.call.summary.clone(),
            shown: text::plain(&card.blocks()),
            answers: answers.iter().filter(|(_, offered)| *offered).map(|(word, _)| (*word).to_owned()).collect(),
            deadline: card.deadline,
        }
    }
}

/// Is a channel for as long as the client stays.
pub async fn watch(hub: &Arc<Hub>, peer: &mut Peer) {
    let (link, mut events) = hub.attach("gemini-shadow watch", true);
    link.report_contact();
    let mut update = Some(Update::Attached);
    loop {
        if let Some(update) = update
            && tokio::time::timeout(STALL, peer.answer(&update)).await != Ok(true)
        {
            return;
        }
        update = tokio::select! {
            Some(event) = events.next() => if events.backlog() < MAX_BACKLOG { describe(event) } else { return },
            () = peer.gone() => return,
        };
    }
}

fn describe(event: Event) -> Option<Update> {
    Some(match event {
        Event::Opened(card) => Update::Opened(Request::from(&*card)),
        Event::Closed(card, outcome) => Update::Closed { id: card.id.clone(), text: outcome.to_string() },
        Event::TerminalOpened(_) | Event::TerminalClosed(..) => return None,
        Event::Stuck(id) => Update::Note(format!("{id}: approved, but stuck at the desk")),
        Event::Announcement(blocks) => Update::Note(text::plain(&blocks)),
        Event::Notice(session, Notice::Activity { line, changes: true }) => {
            Update::Note(format!("{}: {line}", session.label))
        }
        Event::Notice(session, notice) => {
            Update::Note(text::plain(&notice.blocks(&session)?.into_iter().map(Block::quoted).collect::<Vec<_>>()))
        }
    })
}
