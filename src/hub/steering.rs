//! Messages from people to sessions.

use anyhow::{Context, Result, anyhow, ensure};
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot};

use super::{Hub, Person, Session};
use crate::feed;
use crate::text::{self, Block};

const MAX_QUEUED: usize = 50;
const MAX_CHARS: usize = 16_000;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Instruction {
    /// Tells the model where the text comes from, when a hook carries it.
    pub origin: String,
    pub text: String,
}

impl Instruction {
    pub fn new(from: &Person, text: &str) -> Self {
        Self { origin: format!("[Instruction from the user, {from}]"), text: text::without_controls(text) }
    }
}

impl std::fmt::Display for Instruction {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} {}", self.origin, self.text)
    }
}

/// What can be asked of whoever owns a session's terminal.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Control {
    Say(Instruction),
    /// Interrupts the turn, then says it.
    SayNow(Instruction),
    Stop,
    Screen,
}

/// Each control is answered with words for its sender.
pub type Driver = mpsc::UnboundedSender<(Control, oneshot::Sender<Result<String, String>>)>;

impl Hub {
    /// Returns what to tell the sender. Without a relay, a message waits for the session's next hook.
    pub async fn control(&self, session: &Session, control: Control) -> Result<String> {
        if let Control::Say(instruction) | Control::SayNow(instruction) = &control {
            let chars = instruction.text.chars().count();
            ensure!(!instruction.text.trim().is_empty(), "the message is empty");
            ensure!(chars <= MAX_CHARS, "the message is over {MAX_CHARS} characters; send it in parts");
            let entry = feed::info("steer").with("session", &*session.label).with("chars", chars);
            entry.content("preview", &instruction.text).emit();
        }
        let ended = || format!("session {} has ended", session.label);
        match (session.terminal.and_then(|pid| self.terminal(pid)), control) {
            (Some(terminal), control) => terminal.control(control).await,
            (None, Control::Say(instruction) | Control::SayNow(instruction)) => {
                self.queue(session, instruction).with_context(ended)?.map(str::to_owned)
            }
            (None, _) if session.terminal.is_some() => Err(anyhow!("the session's relay is not attached; try again")),
            (None, _) => Err(anyhow!("that needs a session started with gemini-relay, and this one is plain gemini")),
        }
    }

    fn queue(&self, session: &Session, instruction: Instruction) -> Option<Result<&'static str>> {
        let asking = self.pending().iter().any(|card| card.session.id == session.id);
        self.with_live(&session.id, |live| {
            ensure!(live.inbox.len() < MAX_QUEUED, "{MAX_QUEUED} messages already wait for this session");
            live.inbox.push(instruction);
            if let Err(error) = self.save(live) {
                live.inbox.pop();
                return Err(error.context("cannot save the message"));
            }
            Ok(if asking {
                "Queued. The session waits on a card; answer that, and Gemini reads this at its next step."
            } else if live.busy {
                "Queued. Gemini reads it at its next tool call, or when its turn ends."
            } else {
                "Queued for the next prompt at the desk. The session is idle, and only gemini-relay can wake one."
            })
        })
    }

    /// Empties the session's queue.
    pub fn take_instructions(&self, id: &str) -> Vec<Instruction> {
        let taken = self.with_live(id, |live| {
            let taken = std::mem::take(&mut live.inbox);
            if !taken.is_empty() {
                feed::or_report("store_error", self.save(live));
            }
            taken
        });
        taken.unwrap_or_default()
    }

    /// For messages that were taken for a hook which had gone.
    pub fn put_back_instructions(&self, id: &str, instructions: Vec<Instruction>) {
        self.with_live(id, |live| {
            live.inbox.splice(..0, instructions);
            feed::or_report("store_error", self.save(live));
        });
    }

    pub fn report_undelivered(&self, session: &Session, instructions: Vec<Instruction>) {
        if !instructions.is_empty() {
            let texts = instructions.iter().map(|lost| Block::Quote(text::redact_output(&lost.text).into_owned()));
            let details = std::iter::once(session.heading()).chain(texts).collect();
            self.announce("a session ended before it read these messages", details);
        }
    }
}
