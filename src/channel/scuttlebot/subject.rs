//! What a nick stands for: a plain session, or a relay's terminal with all the sessions that run in it.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use anyhow::Result;

use crate::config::Variables;
use crate::config::scuttlebot::Settings;
use crate::hub::{Control, Hub, Instruction, Remit, Session, Terminal};

#[derive(Clone)]
pub enum Subject {
    /// With the variables of the relay that started it, if one did so without a terminal.
    Session(Arc<Session>, Option<Variables>),
    Terminal(Arc<Terminal>),
}

impl Subject {
    pub fn plain(hub: &Hub, session: Arc<Session>) -> Self {
        let variables = hub.left_variables(&session);
        Self::Session(session, variables)
    }

    pub fn remit(&self) -> Remit {
        match self {
            Self::Session(session, _) => Remit::Session(session.id.clone()),
            Self::Terminal(terminal) => Remit::Terminal(terminal.pid),
        }
    }

    pub fn dir(&self) -> &Path {
        match self {
            Self::Session(session, _) => &session.cwd,
            Self::Terminal(terminal) => &terminal.cwd,
        }
    }

    /// The same under the next daemon.
    pub fn own_id(&self) -> String {
        match self {
            Self::Session(session, _) => session.label.clone(),
            Self::Terminal(terminal) => terminal.pid.to_string(),
        }
    }

    /// The id for its nick.
    pub fn id(&self) -> String {
        let given = self.variables().and_then(|variables| variables.get(super::SESSION_VARIABLE));
        given.cloned().unwrap_or_else(|| self.own_id())
    }

    fn variables(&self) -> Option<&HashMap<String, String>> {
        match self {
            Self::Session(_, variables) => variables.as_ref().map(|variables| &variables.0),
            Self::Terminal(terminal) => Some(&terminal.variables.0),
        }
    }

    /// As they are now. `None` if scuttlebot is off for it.
    pub fn settings(&self, hub: &Hub) -> Result<Option<Settings>> {
        let config = hub.config();
        if config.enabled { config.scuttlebot.resolve(hub.home(), self.variables()) } else { Ok(None) }
    }

    /// A message in the form in which scuttlebot's hook, or its relay, gave it to the model.
    pub fn instruction(&self, channel: &str, sender: &str, text: &str, is_from_agent: bool) -> Instruction {
        let from = if is_from_agent { "agent" } else { "operator" };
        let origin = format!("[IRC instruction from {from}]");
        let text = match self {
            Self::Session(..) => format!("[{channel}] {sender}: {text}"),
            Self::Terminal(_) => {
                format!("[IRC {from} messages]\n[{}] {sender}: {text}", channel.trim_start_matches('#'))
            }
        };
        Instruction { origin, text }
    }

    /// Returns what to tell the sender.
    pub async fn control(&self, hub: &Hub, control: Control) -> Result<String> {
        match self {
            Self::Session(session, _) => hub.control(session, control).await,
            Self::Terminal(terminal) => match hub.live_session_of(terminal.pid) {
                Some(session) => hub.control(&session, control).await,
                // Gemini is still starting, or runs without our hooks.
                None => terminal.control(control).await,
            },
        }
    }
}
