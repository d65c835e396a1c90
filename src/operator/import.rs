//! Takes over Gemini Claw's sessions and tasks, once for each file. The files stay as they are.

use std::path::Path;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use super::board::{self, State, Task};
use super::progress::Usage;
use super::{Operator, tasks};
use crate::text::{self, Block};
use crate::{feed, files};

const IMPORTED: &str = "operator:imported";
/// Where Claw keeps them, from its folder.
pub const USUAL_SESSIONS: &str = ".data/sessions.json";
pub const USUAL_TASKS: &str = ".data/tasks.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClawTask {
    id: String,
    chat_id: String,
    text: String,
    status: State,
    started_at: Option<DateTime<Utc>>,
    finished_at: Option<DateTime<Utc>>,
    response: Option<String>,
    error: Option<String>,
    #[serde(default)]
    tools: Vec<String>,
    #[serde(default)]
    failed_tools: Vec<String>,
    #[serde(default)]
    possible_subagents: Vec<String>,
}

impl Operator {
    pub(super) fn import_once(&self) {
        let settings = &self.hub.config().operator;
        let beside_env_file = |usual| settings.env_file.as_ref().map(|_| usual);
        if let Some(path) = settings.session_store.as_deref().or(beside_env_file(USUAL_SESSIONS)) {
            self.import(&self.locate(path), "sessions", Self::import_sessions);
        }
        if let Some(path) = settings.task_store.as_deref().or(beside_env_file(USUAL_TASKS)) {
            self.import(&self.locate(path), "tasks", Self::import_tasks);
        }
    }

    fn import(&self, path: &Path, kind: &str, take: fn(&Self, &Value) -> Result<usize>) {
        let key = crate::policy::resolve(self.paths.home(), path).to_string_lossy().into_owned();
        let import = || {
            if self.hub.store.note::<usize>(IMPORTED, &key)?.is_none()
                && let Some(json) = files::read_text(path)?
            {
                let count = take(self, &serde_json::from_str(&json).context("it is not valid JSON")?)?;
                self.hub.store.put_note(IMPORTED, &key, &count, None)?;
                feed::info("imported").with(kind, count).with("from", &*key).emit();
            }
            anyhow::Ok(())
        };
        if let Err(error) = import().with_context(|| format!("cannot import Claw's {kind} from {key}")) {
            feed::error("import_failed", &error).emit();
            for &chat in self.hub.config().telegram.iter().flat_map(|telegram| &telegram.allowed_user_ids) {
                self.tell(chat, vec![Block::Quote(super::chat::cause(&error))]);
            }
        }
    }

    /// A chat that has a session of ours keeps it.
    fn import_sessions(&self, sessions: &Value) -> Result<usize> {
        let mut count = 0;
        for (chat, record) in sessions.as_object().context("it does not hold an object")? {
            if let (Ok(chat), Some(session)) = (chat.parse(), record["geminiSessionId"].as_str()) {
                self.remember(chat, |memory| _ = memory.session.get_or_insert_with(|| session.into()))?;
                count += 1;
            }
        }
        Ok(count)
    }

    /// A task keeps its id, unless we have given that out ourselves.
    fn import_tasks(&self, records: &Value) -> Result<usize> {
        let records = records.as_array().context("it does not hold a list")?;
        let mut tasks: Vec<Task> = records.iter().filter_map(read).collect();
        if tasks.len() < records.len() {
            let skipped = records.len() - tasks.len();
            feed::error("import_incomplete", "some of Claw's records are no whole task")
                .with("skipped", skipped)
                .emit();
        }
        tasks.sort_by_key(|task| board::number_of(&task.id));
        tasks.dedup_by(|a, b| a.id == b.id);
        let (mut board, count) = (self.board.lock(), tasks.len());
        for mut task in tasks {
            match board::number_of(&task.id) {
                Some(number) if number > board.counter => board.counter = number,
                _ => task.id = board.new_id(),
            }
            self.save_task(&task)?;
            board.tasks.push(task);
        }
        self.save_board(&mut board).map(|()| count)
    }
}

fn read(record: &Value) -> Option<Task> {
    let old = ClawTask::deserialize(record).ok()?;
    let is_over = old.status.is_over();
    Some(Task {
        id: old.id,
        chat: old.chat_id.parse().ok()?,
        text: old.text,
        state: if is_over { old.status } else { State::Failed },
        started: old.started_at,
        finished: old.finished_at.or(old.started_at),
        response: old.response.as_deref().map(text::safe_prose),
        error: if is_over { old.error.as_deref().map(text::safe_prose) } else { Some(tasks::INTERRUPTED.into()) },
        usage: Usage { tools: old.tools, failed_tools: old.failed_tools, subagents: old.possible_subagents },
        ..Task::default()
    })
}
