//! A chat's own session: one turn at a time, on a process that is kept warm.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use anyhow::{Result, ensure};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::session::Worker;
use super::turn::Turn;
use super::{Attachment, Operator, Output, field};
use crate::feed;
use crate::gemini::acp::Part;
use crate::hub::commands::{self, Reply};
use crate::text::{self, Block};

const MEMORY: &str = "operator:chat";
/// The chats that wait for an answer.
const UNANSWERED: &str = "operator:unanswered";
const MAX_WAITING: usize = 10;
const IDLE_CHECK: Duration = Duration::from_secs(1);

/// What is kept of a chat across restarts.
#[derive(Default, Serialize, Deserialize)]
pub struct Memory {
    pub folder: Option<PathBuf>,
    /// Gemini's id for the chat's session.
    pub session: Option<String>,
    /// The terminal session that gets plain messages instead.
    pub target: Option<String>,
}

pub struct Line {
    /// The lock is fair, so it is also the queue.
    worker: tokio::sync::Mutex<Option<Worker>>,
    /// Messages that are being answered, or wait to be.
    unanswered: AtomicUsize,
    /// Cancels those, and is then replaced.
    cancel: Mutex<CancellationToken>,
    /// Ends the watch on the idle worker.
    idle_watch: Mutex<CancellationToken>,
}

/// Ends the name under which a chat's commands ask, so that their cards outlast the chat's own session.
pub(super) const ASIDE: &str = "-command";

/// The id of the chat's session in the hub.
pub fn name(chat: i64) -> String {
    format!("chat-{chat}")
}

impl Operator {
    pub(super) fn memory(&self, chat: i64) -> Result<Memory> {
        Ok(self.hub.store.note(MEMORY, &chat.to_string())?.unwrap_or_default())
    }

    pub(super) fn remember(&self, chat: i64, change: impl FnOnce(&mut Memory)) -> Result<()> {
        let mut memory = self.memory(chat)?;
        change(&mut memory);
        self.hub.store.put_note(MEMORY, &chat.to_string(), &memory, None)
    }

    fn line(&self, chat: i64) -> Arc<Line> {
        let new = || Line {
            worker: Default::default(),
            unanswered: AtomicUsize::new(0),
            cancel: Mutex::new(self.stopping.child_token()),
            idle_watch: Mutex::default(),
        };
        self.lines.lock().entry(chat).or_insert_with(|| Arc::new(new())).clone()
    }

    pub(super) fn unanswered(&self, chat: i64) -> usize {
        self.line(chat).unanswered.load(Ordering::Relaxed)
    }

    /// Queues a message. `context` is what it answers, where the session would not know.
    pub(super) fn chat(
        self: &Arc<Self>,
        chat: i64,
        text: String,
        context: Option<String>,
        attachment: Option<Attachment>,
    ) -> Result<Reply> {
        let (line, ahead, folder) = (self.line(chat), self.unanswered(chat), self.folder(chat)?);
        ensure!(ahead <= MAX_WAITING, "{MAX_WAITING} messages already wait for Gemini; /stop drops them");
        let waits = ahead > 0 || self.board.lock().holds_session_of(chat);
        self.hub.store.put_note(UNANSWERED, &chat.to_string(), &chat, None)?;
        line.unanswered.fetch_add(1, Ordering::Relaxed);
        let entry = feed::info("chat_request").with("chat", chat).with("user", chat);
        entry.with("chars", text.chars().count()).content("preview", &text).emit();

        let (operator, cancel, began) = (self.clone(), line.cancel.lock().clone(), Instant::now());
        self.work.spawn(async move {
            let extras = async {
                let mut extras = Vec::from_iter(context.map(Part::Text));
                if let Some(attachment) = attachment {
                    extras.push(attachment.into_part().await?);
                }
                Ok(extras)
            };
            let turn =
                Turn { chat, task: None, in_chat: true, folder: &folder, text: &text, extras: vec![], cancel: &cancel };
            let ending = operator.take_turn(turn, extras).await;
            if ending.is_none() && operator.stopping.is_cancelled() {
                return;
            }
            let is_last = line.unanswered.fetch_sub(1, Ordering::Relaxed) == 1;
            if is_last {
                feed::or_report("store_error", operator.hub.store.remove_note(UNANSWERED, &chat.to_string()));
            }
            ending.into_iter().for_each(|ending| operator.answer(chat, &folder, ending, began));
        });
        Ok(if waits { Reply::text("Queued behind what Gemini is doing in this chat.") } else { Reply::default() })
    }

    /// Runs the turn in the chat's session, once those before it are over.
    pub(super) async fn take_turn(
        self: &Arc<Self>,
        mut turn: Turn<'_>,
        extras: impl Future<Output = Result<Vec<Part>>>,
    ) -> Option<Result<String>> {
        let (chat, line) = (turn.chat, self.line(turn.chat));
        let mut worker = turn.cancel.run_until_cancelled(line.worker.lock()).await?;
        turn.extras = match turn.cancel.run_until_cancelled(extras).await? {
            Ok(extras) => extras,
            Err(error) => return Some(Err(error)),
        };
        let ending = self.run_turn(&mut worker, turn).await;
        let watch = CancellationToken::new();
        std::mem::replace(&mut *line.idle_watch.lock(), watch.clone()).cancel();
        self.work.spawn(self.clone().reap_when_idle(chat, line.clone(), watch));
        ending
    }

    fn answer(&self, chat: i64, folder: &Path, ending: Result<String>, began: Instant) {
        let mut blocks = Vec::new();
        if !commands::terminals(&self.hub).is_empty() {
            blocks.push(field("This chat's own session, not a terminal", folder.to_string_lossy()));
        }
        match ending {
            Ok(answer) => {
                let entry = feed::info("chat_reply").with("chat", chat).with("chars", answer.chars().count());
                entry.with("duration_ms", began.elapsed().as_millis() as u64).content("preview", &answer).emit();
                blocks.push(answer_block(&answer));
            }
            Err(error) => {
                feed::error("chat_error", &error).with("chat", chat).emit();
                blocks.extend([Block::Text("That did not work.".into()), field("Cause", cause(&error))]);
            }
        }
        self.emit(chat, Output::Reply(Reply { session: Some(name(chat)), ..Reply::of(blocks) }));
    }

    /// Whether the worker can take the chat's next turn.
    pub(super) fn serves_chat(&self, worker: &Worker, chat: i64, folder: &Path) -> bool {
        self.hub.config().operator.resume_sessions
            && self.is_current(worker, folder)
            && self.memory(chat).is_ok_and(|memory| memory.session.as_ref() == Some(&worker.agent.session))
    }

    async fn reap_when_idle(self: Arc<Self>, chat: i64, line: Arc<Line>, watch: CancellationToken) {
        let since = Instant::now();
        loop {
            self.stopping.run_until_cancelled(tokio::time::sleep(IDLE_CHECK)).await;
            let Some(mut slot) = watch.run_until_cancelled(line.worker.lock()).await else { return };
            let is_wanted = |worker: &Worker| {
                !self.stopping.is_cancelled()
                    && since.elapsed() < self.hub.config().operator.idle
                    && self.folder(chat).is_ok_and(|folder| self.serves_chat(worker, chat, &folder))
                    && !self.hinders_a_terminal(worker)
            };
            if !slot.as_ref().is_some_and(is_wanted) {
                return self.dismiss(slot.take()).await;
            }
        }
    }

    /// Cancels the chat's turn and drops the messages that wait. Returns how many there were in all.
    pub(super) fn stop_turns(&self, chat: i64) -> usize {
        std::mem::replace(&mut *self.line(chat).cancel.lock(), self.stopping.child_token()).cancel();
        self.unanswered(chat)
    }

    pub(super) fn stop_chat(&self, chat: i64) -> Reply {
        match self.stop_turns(chat) {
            0 => Reply::text("Gemini is not working on a message of this chat. /stop_all cancels its tasks."),
            1 => Reply::text("Stopped this chat's turn."),
            count => Reply::text(format!("Stopped this chat's turn, and dropped {} waiting behind it.", count - 1)),
        }
    }

    pub(super) fn reset(&self, chat: i64) -> Result<Reply> {
        self.stop_turns(chat);
        self.remember(chat, |memory| memory.session = None)?;
        feed::info("reset").with("chat", chat).emit();
        Ok(Reply::text("Your next message starts a new session. /sessions still lists the old one."))
    }

    pub(super) fn report_interrupted_turns(&self) -> Result<()> {
        for (key, chat) in self.hub.store.notes::<i64>(UNANSWERED)? {
            self.hub.store.remove_note(UNANSWERED, &key)?;
            let news = "The daemon stopped before Gemini had answered you. Send your message again if it still holds.";
            self.tell(chat, vec![Block::Text(news.into())]);
        }
        Ok(())
    }
}

pub fn answer_block(answer: &str) -> Block {
    match text::safe_prose(answer).trim() {
        "" => Block::Text("Gemini finished without a word.".into()),
        answer => Block::Markdown(answer.into()),
    }
}

pub fn cause(error: &anyhow::Error) -> String {
    text::safe_preview(&format!("{error:#}"), 1500)
}
