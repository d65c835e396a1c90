//! The sessions that are alive. Their events may come twice, late or never, and still leave no ghost.

use std::collections::{HashMap, VecDeque};
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Call, Hub, Instruction, Notice, Ruling};
use crate::feed;
use crate::platform::process::ProcessId;
use crate::policy::{self, Project};
use crate::store::{Speaker, Subject};
use crate::text::{self, Block};

const TOPIC: &str = "session";
const REMEMBERED_ENDINGS: usize = 1024;
/// A session whose process is unknown is taken to have ended after this much silence.
const LONGEST_SILENCE: Duration = Duration::from_secs(86_400);

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum SessionKind {
    /// Reached through hooks alone.
    Plain,
    /// Its terminal belongs to `gemini-relay`.
    Relay,
    /// Started by the daemon, for a chat or a task.
    Bot,
}

/// What identifies a session.
#[derive(Debug)]
pub struct Session {
    pub id: String,
    /// The start of the id, safe to show and short enough to type.
    pub label: String,
    pub kind: SessionKind,
    /// Resolved through links.
    pub cwd: PathBuf,
    pub project: Project,
    pub host: String,
    pub process: Option<ProcessId>,
    /// The process of the relay that owns its terminal.
    pub terminal: Option<u32>,
}

impl Session {
    pub(super) fn label_of(id: &str) -> String {
        let label: String = id.chars().filter(|c| c.is_ascii_alphanumeric() || "-_".contains(*c)).collect();
        if label.len() > 20 { label[..8].to_owned() } else { label }
    }

    pub fn project_name(&self) -> String {
        text::visible_line(&self.project.name())
    }

    /// Short enough for a button.
    pub fn short_name(&self) -> String {
        format!("{} · {}", text::preview(&self.project_name(), 40), self.label)
    }

    /// Project, host and session, as every message about the session names them.
    pub fn heading(&self) -> Block {
        let value = format!("{} · {} · {}", self.project_name(), self.host, self.label);
        Block::Field { label: "Session".into(), value }
    }

    pub(super) fn subject<'a>(&'a self, call: &'a Call) -> Subject<'a> {
        Subject { project: &self.project.root, session: &self.id, tool: &call.tool, summary: &call.summary }
    }
}

pub(super) struct Live {
    pub session: Arc<Session>,
    pub busy: bool,
    pub inbox: Vec<Instruction>,
    announced: bool,
    last_heard: Instant,
}

#[derive(Default)]
pub(super) struct Sessions {
    pub live: HashMap<String, Live>,
    /// The hashes of the latest ids. As texts, they would lie scattered over the heap.
    ended: VecDeque<u64>,
}

/// What outlasts the daemon.
#[derive(Serialize, Deserialize)]
struct Saved {
    kind: SessionKind,
    cwd: PathBuf,
    process: Option<ProcessId>,
    terminal: Option<u32>,
    inbox: Vec<Instruction>,
}

impl Hub {
    /// Describes a session, without making it known.
    pub fn describe_session(
        &self,
        id: &str,
        kind: SessionKind,
        cwd: &Path,
        process: Option<ProcessId>,
    ) -> Arc<Session> {
        self.describe(id, kind, cwd, process, None)
    }

    /// Describes a session in the terminal of the relay with this process number.
    pub fn describe_relayed_session(
        &self,
        id: &str,
        cwd: &Path,
        process: Option<ProcessId>,
        relay: u32,
    ) -> Arc<Session> {
        self.describe(id, SessionKind::Relay, cwd, process, Some(relay))
    }

    fn describe(
        &self,
        id: &str,
        kind: SessionKind,
        cwd: &Path,
        process: Option<ProcessId>,
        terminal: Option<u32>,
    ) -> Arc<Session> {
        let label = Session::label_of(id);
        let cwd = policy::resolve(&self.home, cwd);
        let (project, host) = (self.project(&cwd), self.host.clone());
        Arc::new(Session { id: id.to_owned(), label, kind, cwd, project, host, process, terminal })
    }

    /// Makes the session known, unless it has ended and this is only a late event of it.
    pub fn join(&self, session: &Arc<Session>) {
        let mut state = self.state.lock();
        if state.sessions.ended.contains(&hash(&session.id)) {
            return;
        }
        let live = state.sessions.live.entry(session.id.clone()).or_insert_with(|| Live::new(session.clone()));
        live.session = session.clone();
        feed::or_report("store_error", self.save(live));
    }

    /// Lets a session that has ended [`Hub::join`] again.
    pub fn revive(&self, id: &str) {
        let revived = hash(id);
        self.state.lock().sessions.ended.retain(|ended| *ended != revived);
    }

    /// Tells the channels of a session that has joined, once.
    pub fn announce_start(&self, session: &Arc<Session>) {
        if self.with_live(&session.id, |live| !std::mem::replace(&mut live.announced, true)) == Some(true) {
            let entry = feed::info("session_start").with("session", &*session.label);
            entry.showing("project", &session.project_name()).emit();
            self.notify(session, Notice::Started);
        }
    }

    pub fn is_live(&self, id: &str) -> bool {
        self.state.lock().sessions.live.contains_key(id)
    }

    pub fn live_session(&self, id: &str) -> Option<Arc<Session>> {
        self.with_live(id, |live| live.session.clone())
    }

    /// The session that now runs in a relay's terminal.
    pub fn live_session_of(&self, terminal: u32) -> Option<Arc<Session>> {
        let state = self.state.lock();
        let in_terminal = state.sessions.live.values().filter(|live| live.session.terminal == Some(terminal));
        in_terminal.max_by_key(|live| live.last_heard).map(|live| live.session.clone())
    }

    pub fn begin_turn(&self, session: &Arc<Session>, prompt: &str) {
        let prompt = self.record_line(session, Speaker::User, prompt);
        self.notify(session, Notice::Prompt(prompt));
    }

    pub fn end_turn(&self, session: &Arc<Session>, reply: &str) {
        let reply = self.record_line(session, Speaker::Model, reply);
        self.notify(session, Notice::Reply(reply));
    }

    /// Returns whether it was busy before.
    pub fn set_busy(&self, id: &str, busy: bool) -> bool {
        let was_busy = self.with_live(id, |live| {
            live.last_heard = Instant::now();
            std::mem::replace(&mut live.busy, busy)
        });
        was_busy == Some(true)
    }

    fn record_line(&self, session: &Session, speaker: Speaker, line: &str) -> Arc<str> {
        self.set_busy(&session.id, speaker == Speaker::User);
        let line = text::safe_prose(line);
        if self.config().history_days > 0 && !line.trim().is_empty() {
            feed::or_report("store_error", self.store.add_history(&session.id, speaker, &line));
        }
        line.into()
    }

    /// Withdraws the session's requests and ends its grants. A second call does nothing.
    pub fn end_session(&self, id: &str) {
        let live = {
            let sessions = &mut self.state.lock().sessions;
            if !sessions.ended.contains(&hash(id)) {
                sessions.ended.drain(..(sessions.ended.len() + 1).saturating_sub(REMEMBERED_ENDINGS));
                sessions.ended.push_back(hash(id));
            }
            sessions.live.remove(id)
        };
        self.release(&Ruling::Withdrawn("the session ended".into()).into(), |card| card.session.id == id);
        let Some(live) = live else { return };
        feed::or_report("store_error", self.store.remove_session_rules(id).and(self.store.remove_note(TOPIC, id)));
        feed::info("session_end").with("session", &*live.session.label).emit();
        self.notify(&live.session, Notice::Ended);
        self.report_undelivered(&live.session, live.inbox);
    }

    /// The living sessions, in a steady order. Those whose process has died are ended first.
    pub fn sessions(&self) -> Vec<Arc<Session>> {
        let known: Vec<_> =
            self.state.lock().sessions.live.values().map(|live| (live.session.clone(), live.last_heard)).collect();
        let mut living = Vec::new();
        for (session, last_heard) in known {
            if session.process.map_or(last_heard.elapsed() < LONGEST_SILENCE, ProcessId::is_alive) {
                living.push(session);
            } else {
                self.end_session(&session.id);
            }
        }
        living.sort_by(|a, b| (&a.project.root, &a.id).cmp(&(&b.project.root, &b.id)));
        living
    }

    pub(super) fn with_live<T>(&self, id: &str, change: impl FnOnce(&mut Live) -> T) -> Option<T> {
        self.state.lock().sessions.live.get_mut(id).map(change)
    }

    pub(super) fn save(&self, live: &Live) -> Result<()> {
        let Session { id, kind, cwd, process, terminal, .. } = &*live.session;
        let saved =
            Saved { kind: *kind, cwd: cwd.clone(), process: *process, terminal: *terminal, inbox: live.inbox.clone() };
        self.store.put_note(TOPIC, id, &saved, None)
    }

    pub(super) fn restore_sessions(&self) -> Result<()> {
        for (id, saved) in self.store.notes::<Saved>(TOPIC)? {
            let session = self.describe(&id, saved.kind, &saved.cwd, saved.process, saved.terminal);
            let live = Live { inbox: saved.inbox, announced: true, ..Live::new(session) };
            self.state.lock().sessions.live.insert(id, live);
        }
        Ok(())
    }
}

fn hash(id: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(id)
}

impl Live {
    fn new(session: Arc<Session>) -> Self {
        Self { session, busy: false, inbox: Vec::new(), announced: false, last_heard: Instant::now() }
    }
}
