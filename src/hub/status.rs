//! A snapshot of the hub, for `status` in a terminal or a chat.

use std::path::PathBuf;

use chrono::Utc;
use serde::{Deserialize, Serialize};

use super::{Health, Hub, Mode, SessionKind};
use crate::text::Block;

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Status {
    pub pid: u32,
    pub version: String,
    pub host: String,
    pub enabled: bool,
    #[serde(flatten)]
    pub mode: Mode,
    pub config_fault: Option<String>,
    pub pending: usize,
    pub channels: Vec<ChannelStatus>,
    pub sessions: Vec<SessionStatus>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ChannelStatus {
    pub name: String,
    pub takes_cards: bool,
    #[serde(flatten)]
    pub health: Health,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct SessionStatus {
    pub id: String,
    pub label: String,
    pub kind: SessionKind,
    pub project: String,
    pub cwd: PathBuf,
    pub busy: bool,
    pub pending: usize,
    pub queued_messages: usize,
}

impl Hub {
    pub fn status(&self) -> Status {
        let (sessions, pending) = (self.sessions(), self.pending());
        let sessions = sessions.iter().filter_map(|session| {
            self.with_live(&session.id, |live| SessionStatus {
                id: session.id.clone(),
                label: session.label.clone(),
                kind: session.kind,
                project: session.project_name(),
                cwd: session.cwd.to_string_lossy().into_owned().into(),
                busy: live.busy,
                pending: pending.iter().filter(|card| card.session.id == session.id).count(),
                queued_messages: live.inbox.len(),
            })
        });
        let channels = self.state.lock().links.status();
        Status {
            pid: std::process::id(),
            version: env!("CARGO_PKG_VERSION").into(),
            host: self.host.clone(),
            enabled: self.config().enabled,
            mode: self.mode(),
            config_fault: self.config_fault(),
            pending: pending.len(),
            channels,
            sessions: sessions.collect(),
        }
    }
}

impl Status {
    pub fn blocks(&self) -> Vec<Block> {
        let mut blocks =
            vec![Block::Title(format!("Gemini Shadow {} on {}, pid {}", self.version, self.host, self.pid))];
        let mut say = |line: String| blocks.push(Block::Text(line));
        if let Some(fault) = &self.config_fault {
            say(format!("⚠ Every call is left to the desk: {fault}"));
        }
        if !self.enabled {
            say("⚠ Switched off by `enabled` in the config".into());
        }
        say(format!("Mode: {}", self.mode));
        say(format!("Pending requests: {}", self.pending));
        if self.channels.is_empty() {
            say("Channels: none, so Gemini asks in its own terminal".into());
        }
        self.channels.iter().for_each(|channel| say(format!("{}: {}", channel.name, channel.describe())));
        if self.sessions.is_empty() {
            say("Sessions: none".into());
        }
        blocks.extend(self.sessions.iter().map(SessionStatus::describe));
        blocks
    }
}

impl ChannelStatus {
    pub fn describe(&self) -> String {
        let mut parts = vec![match &self.health.fault {
            Some(fault) => format!("⚠ {fault}"),
            None if self.takes_cards => "on".into(),
            None => "on, but nobody may decide there".into(),
        }];
        if let Some(contact) = self.health.last_contact {
            parts.push(format!("last good contact {} s ago", (Utc::now() - contact).num_seconds().max(0)));
        }
        if self.health.queued > 0 {
            parts.push(format!("{} to send", self.health.queued));
        }
        parts.join(", ")
    }
}

impl SessionStatus {
    fn describe(&self) -> Block {
        let kind = match self.kind {
            SessionKind::Plain => "plain gemini",
            SessionKind::Relay => "gemini-relay",
            SessionKind::Bot => "bot",
        };
        let doing = match (self.pending, self.busy) {
            (0, true) => "working",
            (0, false) => "idle",
            _ => "waiting for an answer",
        };
        let queued =
            if self.queued_messages > 0 { format!(" · {} queued", self.queued_messages) } else { String::new() };
        Block::Field {
            label: format!("Session {}", self.label),
            value: format!("{} · {kind} · {doing}{queued}", self.project),
        }
    }
}
