//! A chat's outbound queue: three lanes, each in order, with retries and pacing. Notices wait for the other two.

use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::{MutexGuard, watch};
use tokio::time::{Instant, sleep, sleep_until};

use super::api::Failure;
use crate::hub::Link;

/// Telegram allows about one message a second in a chat, and short bursts.
const SPACING: Duration = Duration::from_secs(1);
const BURST: u32 = 8;
/// In each lane. Cards need no limit, as they leave with their request.
const MAX_WAITING: [usize; 3] = [usize::MAX, 1000, 200];

#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    /// New requests. A session waits on each, so these give up soonest.
    Cards,
    /// What a person is looking at: a card's ending, a command's reply.
    Answers,
    /// All else, and the only lane that is paced.
    Notices,
}

impl Lane {
    /// How long after it was queued a message is still tried again.
    fn patience(self, failure: &Failure) -> Duration {
        Duration::from_secs(match (self, failure) {
            (Self::Cards, Failure::Offline(_)) => 2,
            (Self::Cards, Failure::Transient(_)) => 25,
            (Self::Cards, Failure::RateLimited(_)) => 600,
            (_, Failure::Offline(_) | Failure::Transient(_) | Failure::RateLimited(_)) => 3600,
            _ => 0,
        })
    }
}

pub struct Queue {
    link: Link,
    lanes: [tokio::sync::Mutex<()>; 3],
    waiting: watch::Sender<[usize; 3]>,
    pace: Mutex<Pace>,
}

struct Pace {
    /// Set by a 429, for every lane.
    paused_until: Instant,
    /// When the messages sent so far would have been through at the steady rate.
    caught_up: Instant,
}

/// The head of a lane. Several calls in one turn stay together.
pub struct Turn<'a> {
    place: Place<'a>,
    _head: MutexGuard<'a, ()>,
}

/// Counts a message as waiting until it is dropped.
struct Place<'a> {
    queue: &'a Queue,
    lane: Lane,
    since: Instant,
}

impl Queue {
    pub fn new(link: Link) -> Self {
        let pace = Mutex::new(Pace { paused_until: Instant::now(), caught_up: Instant::now() });
        Self { link, lanes: Default::default(), waiting: watch::Sender::default(), pace }
    }

    pub async fn turn(&self, lane: Lane) -> Result<Turn<'_>, Failure> {
        let most = MAX_WAITING[lane as usize];
        if self.waiting.borrow()[lane as usize] >= most {
            let failure = Failure::Rejected(format!("{most} messages wait to be sent; newer ones are dropped"));
            self.link.report_fault(&failure.to_string());
            return Err(failure);
        }
        self.count(lane, 1);
        let place = Place { queue: self, lane, since: Instant::now() };
        Ok(Turn { _head: self.lanes[lane as usize].lock().await, place })
    }

    fn count(&self, lane: Lane, change: isize) {
        self.waiting
            .send_modify(|waiting| waiting[lane as usize] = waiting[lane as usize].saturating_add_signed(change));
        self.link.report_queue(self.waiting.borrow().iter().sum());
    }

    async fn clear_to_send(&self, lane: Lane) {
        loop {
            // Answers do not wait for cards, or a steady flow of those would leave every old card with its buttons.
            if lane == Lane::Notices {
                let _ = self.waiting.subscribe().wait_for(|waiting| waiting[..lane as usize] == [0, 0]).await;
            }
            let ready = {
                let (mut pace, now) = (self.pace.lock(), Instant::now());
                let paced = pace.caught_up.checked_sub(SPACING * BURST).filter(|_| lane == Lane::Notices);
                let ready = pace.paused_until.max(paced.unwrap_or(now));
                if ready <= now {
                    // Capped, so that a flurry of cards holds notices back for a second and no longer.
                    pace.caught_up = (pace.caught_up.max(now) + SPACING).min(now + SPACING * (BURST + 1));
                    return;
                }
                ready
            };
            sleep_until(ready).await;
        }
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.queue.count(self.lane, -1);
    }
}

impl Turn<'_> {
    /// Makes the call, again and again if that may help.
    pub async fn send<F>(&self, call: impl Fn() -> F) -> Result<Value, Failure>
    where
        F: Future<Output = Result<Value, Failure>>,
    {
        let Place { queue, lane, since } = self.place;
        let mut backoff = Duration::from_millis(250);
        loop {
            let pause = queue.pace.lock().paused_until.saturating_duration_since(Instant::now());
            if !pause.is_zero() && since.elapsed() + pause > lane.patience(&Failure::RateLimited(pause)) {
                return Err(Failure::RateLimited(pause));
            }
            queue.clear_to_send(lane).await;
            let failure = match call().await {
                Ok(result) => return Ok(result),
                Err(failure) => failure,
            };
            let wait = if let Failure::RateLimited(wait) = failure {
                queue.pace.lock().paused_until = Instant::now() + wait;
                wait
            } else {
                backoff
            };
            if since.elapsed() + wait > lane.patience(&failure) {
                return Err(failure);
            }
            sleep(wait).await;
            backoff = (backoff * 2).min(Duration::from_secs(8));
        }
    }
}
