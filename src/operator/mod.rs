//! The operator: each chat's own Gemini session, and background tasks.
//!
//! It knows no messenger. A channel hands it each [`Input`], and shows each [`Output`]. Output waits while no channel
//! takes it, so work goes on through a channel's restart.

mod about;
mod approval;
mod attachment;
mod board;
mod chat;
mod commands;
mod diff;
pub mod import;
mod manage;
mod progress;
mod routing;
mod session;
mod tasks;
mod turn;
mod workspace;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, mpsc, watch};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use attachment::{Attachment, MAX_ATTACHMENT_BYTES};
pub use commands::menu;
pub use routing::is_own;

use crate::gemini::stamp::Stamps;
use crate::hub::Hub;
use crate::hub::commands::{Reply, Sender};
use crate::paths::Paths;
use crate::text::{self, Block};

/// How many commands may have a program running at once.
const MAX_ERRANDS: usize = 6;

/// What an allowed person sent, in their own words and not long ago.
pub struct Input {
    pub chat: i64,
    pub sender: Sender,
    pub text: String,
    pub attachment: Option<Attachment>,
}

pub enum Output {
    Reply(Reply),
    /// A file, and a reply that goes with it.
    File {
        name: String,
        bytes: Vec<u8>,
        reply: Reply,
    },
    Typing,
    /// A quiet message about a session, kept up to date until the sender is dropped.
    Progress {
        session: String,
        content: watch::Receiver<Vec<Block>>,
    },
}

pub type Outbox = mpsc::UnboundedReceiver<(i64, Output)>;

pub struct Operator {
    hub: Arc<Hub>,
    stamps: Arc<Stamps>,
    paths: Paths,
    /// Where the user started the daemon, if they did.
    started_in: Option<PathBuf>,
    lines: Mutex<HashMap<i64, Arc<chat::Line>>>,
    board: Mutex<board::Board>,
    /// Counts the changes that a running Gemini would not notice, such as a new skill.
    generation: AtomicU64,
    outputs: mpsc::UnboundedSender<(i64, Output)>,
    /// Each output with its chat. The channel holds the lock while it runs.
    pub outbox: tokio::sync::Mutex<Outbox>,
    /// Held while a card asks about the folder.
    trust_questions: Mutex<HashMap<PathBuf, Arc<tokio::sync::Mutex<()>>>>,
    errands: Arc<Semaphore>,
    introduction: std::sync::Once,
    work: TaskTracker,
    stopping: CancellationToken,
}

impl Operator {
    pub fn start(hub: Arc<Hub>, stamps: Arc<Stamps>, paths: Paths, started_in: Option<PathBuf>) -> Result<Arc<Self>> {
        let (outputs, outbox) = mpsc::unbounded_channel();
        let operator = Arc::new(Self {
            board: Mutex::new(tasks::load(&hub.store)?),
            hub,
            stamps,
            paths,
            started_in,
            lines: Mutex::default(),
            generation: AtomicU64::new(0),
            outputs,
            outbox: tokio::sync::Mutex::new(outbox),
            trust_questions: Mutex::default(),
            errands: Arc::new(Semaphore::new(MAX_ERRANDS)),
            introduction: std::sync::Once::new(),
            work: TaskTracker::new(),
            stopping: CancellationToken::new(),
        });
        operator.end_leftovers()?;
        operator.report_interrupted_tasks();
        Ok(operator)
    }

    /// To be called whenever the hub has a new config.
    pub fn follow_settings(self: &Arc<Self>) {
        if self.hub.config().telegram.is_some() {
            self.introduction.call_once(|| self.introduce());
            self.import_once();
        }
        self.dismiss_strangers();
        self.start_tasks();
    }

    /// Ends every process. What was cut short stays on record, for the next daemon to report.
    pub fn stop(&self) -> impl Future<Output = ()> {
        self.stopping.cancel();
        self.work.close();
        self.work.wait()
    }

    /// Whoever is taken off the allowlist leaves no work running.
    fn dismiss_strangers(self: &Arc<Self>) {
        let config = self.hub.config();
        let allowed = config.telegram.as_ref().filter(|_| config.enabled).map(|telegram| &telegram.allowed_user_ids);
        let mut chats: Vec<i64> = self.lines.lock().keys().copied().collect();
        chats.extend(self.board.lock().tasks.iter().map(|task| task.chat));
        for chat in chats.into_iter().filter(|chat| allowed.is_none_or(|allowed| !allowed.contains(chat))) {
            self.stop_turns(chat);
            self.cancel_all(chat);
        }
    }

    fn emit(&self, chat: i64, output: Output) {
        let _ = self.outputs.send((chat, output));
    }

    fn tell(&self, chat: i64, blocks: Vec<Block>) {
        self.emit(chat, Output::Reply(Reply::of(blocks)));
    }
}

/// A labelled value that is not our own text.
fn field(label: &str, value: impl AsRef<str>) -> Block {
    Block::Field { label: label.into(), value: text::visible_line(&text::redact_output(value.as_ref())) }
}

fn listed(names: &[String], otherwise: &str) -> String {
    if names.is_empty() { otherwise.into() } else { names.join(", ") }
}
