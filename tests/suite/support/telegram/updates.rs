//! The queue of updates, and the rules of `getUpdates`.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::params::Params;
use super::state::{Refusal, State, require};

const TAP_LIFETIME: Duration = Duration::from_secs(150);
const REPEAT_DELAY: Duration = Duration::from_secs(3);

#[derive(Default)]
pub struct Updates {
    pub next_id: i64,
    /// Not yet acknowledged.
    pub queue: VecDeque<(Instant, Value)>,
    /// Empty for all kinds.
    allowed: Vec<Value>,
    polls: u64,
    last_poll: Option<(i64, Instant)>,
}

pub struct Poll {
    number: u64,
    limit: usize,
    pub timeout: Duration,
}

impl Updates {
    /// Queues `update`, unless the bot has asked only for other kinds.
    pub fn push(&mut self, update: Value) {
        let is_kind = |kind: &Value| kind.as_str().is_some_and(|kind| update.get(kind).is_some());
        if self.allowed.is_empty() || self.allowed.iter().any(is_kind) {
            self.push_unfiltered(update);
        }
    }

    pub fn push_unfiltered(&mut self, mut update: Value) {
        update["update_id"] = self.next_id.into();
        self.next_id += 1;
        self.queue.push_back((Instant::now(), update));
    }

    fn acknowledge(&mut self, offset: i64) {
        if offset < 0 {
            self.queue.drain(..self.queue.len().saturating_sub(offset.unsigned_abs() as usize));
        } else if offset <= self.next_id + 10 {
            self.queue.retain(|(_, update)| update["update_id"].as_i64() >= Some(offset));
        }
        self.queue.retain(|(queued, update)| update["callback_query"].is_null() || queued.elapsed() < TAP_LIFETIME);
    }
}

impl State {
    pub fn begin_poll(&mut self, params: &Params) -> Result<Poll, Refusal> {
        self.refuse_under_webhook()?;
        let allowed = params["allowed_updates"].as_array();
        let allowed = allowed.ok_or_else(|| Refusal::mistake("without allowed_updates an earlier choice applies"))?;
        let limit = params["limit"].as_u64().unwrap_or(100) as usize;
        require((1..=100).contains(&limit), "limit is not 1 to 100")?;
        let offset = params["offset"].as_i64().unwrap_or(0);
        let mut timeout = Duration::from_secs(params["timeout"].as_u64().unwrap_or(0).min(50));

        let updates = &mut self.updates;
        if updates.last_poll.is_some_and(|(last, at)| last == offset && at.elapsed() < REPEAT_DELAY) {
            timeout = timeout.max(REPEAT_DELAY);
        }
        updates.last_poll = Some((offset, Instant::now()));
        updates.allowed.clone_from(allowed);
        updates.acknowledge(offset);
        updates.polls += 1;
        Ok(Poll { number: updates.polls, limit, timeout })
    }

    /// `None` while the poll has to wait.
    pub fn poll_outcome(&self, poll: &Poll) -> Option<Result<Value, Refusal>> {
        if poll.number != self.updates.polls {
            let why =
                "Conflict: terminated by other getUpdates request; make sure that only one bot instance is running";
            return Some(Err(Refusal::new(409, why)));
        }
        if let Err(refusal) = self.refuse_under_webhook() {
            return Some(Err(refusal));
        }
        let queue = &self.updates.queue;
        (!queue.is_empty()).then(|| Ok(queue.iter().take(poll.limit).map(|(_, update)| update.clone()).collect()))
    }

    fn refuse_under_webhook(&self) -> Result<(), Refusal> {
        let why = "Conflict: can't use getUpdates method while webhook is active; \
                   use deleteWebhook to delete the webhook first";
        if self.webhook.is_empty() { Ok(()) } else { Err(Refusal::new(409, why)) }
    }
}
