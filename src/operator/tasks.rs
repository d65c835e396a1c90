//! Runs background tasks, and keeps their records.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use chrono::Utc;

use super::board::{self, Board, State, Task};
use super::chat::{answer_block, cause};
use super::turn::Turn;
use super::{Operator, Output, field};
use crate::feed;
use crate::hub::commands::Reply;
use crate::store::Store;
use crate::text::{self, Block};

const TASKS: &str = "operator:task";
const BOARD: &str = "operator:board";
/// The chat gets the whole result; the record is for a reminder.
const KEPT_RESULT_BYTES: usize = 16_000;
pub const INTERRUPTED: &str = "it was interrupted when the daemon stopped, and was not run again";

pub fn load(store: &Store) -> Result<Board> {
    let mut tasks: Vec<Task> = store.notes(TASKS)?.into_iter().map(|(_, task)| task).collect();
    tasks.sort_by_key(|task| board::number_of(&task.id));
    let (counter, paused) = store.note(BOARD, "state")?.unwrap_or_default();
    Ok(Board { tasks, paused, counter })
}

impl Operator {
    pub(super) fn save_task(&self, task: &Task) -> Result<()> {
        self.hub.store.put_note(TASKS, &task.id, &Task { text: text::safe_prose(&task.text), ..task.clone() }, None)
    }

    /// Also drops the history that is past its limit.
    pub(super) fn save_board(&self, board: &mut Board) -> Result<()> {
        let old = board.forget_beyond(self.hub.config().operator.limits.history);
        old.iter().try_for_each(|id| self.hub.store.remove_note(TASKS, id))?;
        self.hub.store.put_note(BOARD, "state", &(board.counter, board.paused), None)
    }

    pub(super) fn queue_task(self: &Arc<Self>, chat: i64, text: &str) -> Result<Reply> {
        let (folder, cancel) = (self.folder(chat)?, self.stopping.child_token());
        let mut board = self.board.lock();
        let added = board.add(
            Task { chat, text: text.into(), folder, cancel, ..Task::default() },
            &self.hub.config().operator.limits,
        );
        let task = added.inspect_err(|full| {
            feed::info("task_rejected").with("chat", chat).with("reason", full.to_string()).emit();
        })?;
        if let Err(error) = self.save_board(&mut board).and_then(|()| self.save_task(&task)) {
            board.tasks.pop();
            return Err(error.context("cannot save the task"));
        }
        self.log_load("task_queued", &task, &board);
        let held = if board.paused { " Tasks are paused until /resume." } else { "" };
        drop(board);
        self.start_tasks();
        let blocks = vec![
            Block::Text(format!("Task {} is queued.{held}", task.id)),
            field("Folder", task.folder.to_string_lossy()),
        ];
        Ok(Reply { session: Some(task.id), ..Reply::of(blocks) })
    }

    fn log_load(&self, event: &'static str, task: &Task, board: &Board) {
        let workers = format!("{}/{}", board.count(State::Running, None), self.hub.config().operator.limits.workers);
        let entry = feed::info(event).with("id", &*task.id).with("chat", task.chat);
        entry.with("queued", board.count(State::Queued, None)).with("workers", workers).emit();
    }

    pub(super) fn start_tasks(self: &Arc<Self>) {
        let mut board = self.board.lock();
        while !self.stopping.is_cancelled()
            && let Some(task) = board.start_next(&self.hub.config().operator.limits)
        {
            feed::or_report("store_error", self.save_task(&task));
            self.log_load("task_running", &task, &board);
            self.work.spawn(self.clone().run_task(task));
        }
    }

    async fn run_task(self: Arc<Self>, task: Task) {
        let Task { id, chat, text, folder, in_chat, cancel, .. } = task;
        let turn =
            Turn { chat, task: Some(&id), in_chat, folder: &folder, text: &text, extras: vec![], cancel: &cancel };
        let mut worker = None;
        let ending = match in_chat {
            true => self.take_turn(turn, async { Ok(Vec::new()) }).await,
            false => self.run_turn(&mut worker, turn).await,
        };
        if ending.is_some() || !self.stopping.is_cancelled() {
            self.finish_task(&id, ending);
        }
        self.start_tasks();
        self.dismiss(worker).await;
    }

    /// Records how the task ended, `None` for cancelled, and tells its chat.
    fn finish_task(&self, id: &str, ending: Option<Result<String>>) {
        let mut board = self.board.lock();
        let Some(task) = board.get_mut(id) else { return };
        let (state, entry, detail) = match &ending {
            Some(Ok(answer)) => {
                let kept = text::safe_prose(answer);
                task.response = Some(kept[..kept.floor_char_boundary(KEPT_RESULT_BYTES)].into());
                let entry = feed::info("task_completed").with("chars", answer.chars().count());
                (State::Succeeded, entry, Some(answer_block(answer)))
            }
            Some(Err(error)) => {
                task.error = Some(cause(error));
                (State::Failed, feed::error("task_failed", error), Some(field("Cause", cause(error))))
            }
            None => (State::Cancelled, feed::info("task_cancelled"), None),
        };
        (task.state, task.finished) = (state, Some(Utc::now()));
        (entry.with("id", id).with("chat", task.chat))
            .with("duration_ms", task.started.map_or(0, |started| (Utc::now() - started).num_milliseconds()))
            .with("tools", task.usage.tools.join(","))
            .with("subagents", task.usage.subagents.join(","))
            .emit();
        feed::or_report("store_error", self.save_task(task));
        let mut blocks = vec![Block::Title(format!("Task {id} {}", state.word())), prompt_of(task, 60)];
        blocks.extend(detail);
        self.emit(task.chat, Output::Reply(Reply { session: Some(id.into()), ..Reply::of(blocks) }));
        // Until the config is read, the limit on history is not known.
        if self.hub.config().telegram.is_some() {
            feed::or_report("store_error", self.save_board(&mut board));
        }
    }

    pub(super) fn report_interrupted_tasks(&self) {
        let tasks = self.board.lock().tasks.clone();
        for task in tasks.iter().filter(|task| !task.state.is_over()) {
            self.finish_task(&task.id, Some(Err(anyhow::anyhow!(INTERRUPTED))));
        }
    }

    /// A chat sees only its own tasks.
    pub(super) fn task(&self, chat: i64, id: &str) -> Result<Task> {
        let found = self.board.lock().of_chat(chat).find(|task| task.id.eq_ignore_ascii_case(id)).cloned();
        found.with_context(|| format!("this chat has no task {}; /tasks lists them", text::preview(id, 40)))
    }

    /// The chat hears of it once the task's processes are gone.
    pub(super) fn cancel_task(&self, task: &Task) -> Result<()> {
        ensure!(!task.state.is_over(), "task {} is already over: {}", task.id, task.state.word());
        task.cancel.cancel();
        if task.state == State::Queued {
            self.finish_task(&task.id, None);
        }
        Ok(())
    }

    pub(super) fn cancel_all(&self, chat: i64) -> usize {
        let tasks: Vec<Task> = self.board.lock().of_chat(chat).filter(|it| !it.state.is_over()).cloned().collect();
        tasks.iter().filter(|task| self.cancel_task(task).is_ok()).count()
    }

    pub(super) fn pause(self: &Arc<Self>, paused: bool) -> Result<Reply> {
        let mut board = self.board.lock();
        board.paused = paused;
        self.save_board(&mut board)?;
        drop(board);
        self.start_tasks();
        Ok(Reply::text(match paused {
            true => "Paused for all chats: running tasks go on, and no other starts until /resume.",
            false => "Resumed: waiting tasks start again.",
        }))
    }
}

pub fn prompt_of(task: &Task, chars: usize) -> Block {
    field("Prompt", text::safe_preview(&task.text, chars))
}
