//! The background tasks, and which of them may start. It runs nothing itself.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::progress::Usage;
use crate::config::TaskLimits;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    #[default]
    Queued,
    Running,
    Succeeded,
    Failed,
    Cancelled,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Task {
    pub id: String,
    pub chat: i64,
    pub text: String,
    pub folder: PathBuf,
    pub state: State,
    pub started: Option<DateTime<Utc>>,
    pub finished: Option<DateTime<Utc>>,
    pub response: Option<String>,
    pub error: Option<String>,
    pub usage: Usage,
    /// Whether it runs in its chat's session.
    #[serde(skip)]
    pub in_chat: bool,
    #[serde(skip)]
    pub cancel: CancellationToken,
}

#[derive(Default)]
pub struct Board {
    /// Oldest first.
    pub tasks: Vec<Task>,
    pub paused: bool,
    /// The highest number that an id has had.
    pub counter: u64,
}

impl State {
    pub fn is_over(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub fn word(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

/// The number in an id such as `t-000a`, which is in base 36.
pub fn number_of(id: &str) -> Option<u64> {
    u32::from_str_radix(id.strip_prefix("t-")?, 36).ok().map(u64::from)
}

impl Board {
    pub fn new_id(&mut self) -> String {
        self.counter += 1;
        let rests = std::iter::successors(Some(self.counter), |rest| Some(rest / 36).filter(|rest| *rest > 0));
        let digits: Vec<char> = rests.filter_map(|rest| char::from_digit((rest % 36) as u32, 36)).collect();
        format!("t-{:0>4}", digits.iter().rev().collect::<String>())
    }

    pub fn get_mut(&mut self, id: &str) -> Option<&mut Task> {
        self.tasks.iter_mut().find(|task| task.id == id)
    }

    pub fn of_chat(&self, chat: i64) -> impl DoubleEndedIterator<Item = &Task> {
        self.tasks.iter().filter(move |task| task.chat == chat)
    }

    /// In one chat, or in all.
    pub fn count(&self, state: State, chat: Option<i64>) -> usize {
        self.tasks.iter().filter(|task| task.state == state && chat.is_none_or(|chat| chat == task.chat)).count()
    }

    pub fn holds_session_of(&self, chat: i64) -> bool {
        self.of_chat(chat).any(|task| task.in_chat && task.state == State::Running)
    }

    /// Gives the task its id.
    pub fn add(&mut self, task: Task, limits: &TaskLimits) -> Result<Task> {
        let TaskLimits { queued, chat_queued, .. } = *limits;
        ensure!(
            self.count(State::Queued, Some(task.chat)) < chat_queued,
            "this chat's queue is full, with {chat_queued} waiting (GEMINI_MAX_CHAT_QUEUED_TASKS)"
        );
        ensure!(
            self.count(State::Queued, None) < queued,
            "the queue of all chats is full, with {queued} waiting (GEMINI_MAX_QUEUED_TASKS)"
        );
        let task = Task { id: self.new_id(), ..task };
        self.tasks.push(task.clone());
        Ok(task)
    }

    /// Marks as running the oldest task whose chat has room.
    pub fn start_next(&mut self, limits: &TaskLimits) -> Option<Task> {
        if self.paused || self.count(State::Running, None) >= limits.workers {
            return None;
        }
        let room = if limits.share_chat_session { 1 } else { limits.chat_workers };
        let running: Vec<i64> = self.tasks.iter().filter(|it| it.state == State::Running).map(|it| it.chat).collect();
        let has_room = |chat| running.iter().filter(|&&busy| busy == chat).count() < room;
        let task = self.tasks.iter_mut().find(|task| task.state == State::Queued && has_room(task.chat))?;
        (task.state, task.started, task.in_chat) = (State::Running, Some(Utc::now()), limits.share_chat_session);
        Some(task.clone())
    }

    /// Drops the tasks that finished longest ago, and returns their ids.
    pub fn forget_beyond(&mut self, history: usize) -> Vec<String> {
        let mut over: Vec<&Task> = self.tasks.iter().filter(|task| task.state.is_over()).collect();
        over.sort_by_key(|task| task.finished);
        let old: Vec<String> = over.iter().rev().skip(history).map(|task| task.id.clone()).collect();
        self.tasks.retain(|task| !old.contains(&task.id));
        old
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn ids_count_in_base_36() {
        let ids = [8, 9, 35, 1_679_615].map(|counter| Board { counter, ..Board::default() }.new_id());
        assert_eq!(ids, ["t-0009", "t-000a", "t-0010", "t-10000"]);
        assert_eq!(number_of("t-0010"), Some(36));
    }

    proptest! {
        #![proptest_config(crate::seeded(256))]

        #[test]
        fn no_limit_is_passed_and_no_task_waits_without_cause(
            steps in prop::collection::vec((0..6, 0..3_i64), 0..80),
            share_chat_session: bool,
        ) {
            let limits = TaskLimits { workers: 3, chat_workers: 2, queued: 4, chat_queued: 2, history: 3, share_chat_session };
            let room = if share_chat_session { 1 } else { 2 };
            let mut board = Board::default();
            for (step, chat) in steps {
                match step {
                    0 => board.paused = !board.paused,
                    1 | 2 => {
                        let running = board.tasks.iter_mut().find(|it| it.chat == chat && it.state == State::Running);
                        running.into_iter().for_each(|task| task.state = State::Succeeded);
                    }
                    _ => _ = board.add(Task { chat, ..Task::default() }, &limits),
                }
                while let Some(started) = board.start_next(&limits) {
                    prop_assert!(!board.paused);
                    prop_assert!(board.of_chat(started.chat).all(|it| it.state != State::Queued || it.id > started.id));
                }
                board.forget_beyond(limits.history);
                let count = |state, chat| board.count(state, chat);
                prop_assert!(count(State::Running, None) <= 3 && count(State::Queued, None) <= 4);
                prop_assert!(count(State::Succeeded, None) <= 3);
                for chat in (0..3).map(Some) {
                    let is_full = board.paused || count(State::Running, None) == 3 || count(State::Running, chat) == room;
                    prop_assert!(count(State::Running, chat) <= room && count(State::Queued, chat) <= 2);
                    prop_assert!(is_full || count(State::Queued, chat) == 0);
                }
            }
        }
    }
}
