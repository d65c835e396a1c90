//! Waiting for a condition, with one deadline that is generous enough for a loaded machine.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

pub const DEADLINE: Duration = Duration::from_secs(60);

/// What a condition returns: a `bool`, or an `Option` of the thing waited for.
pub trait Outcome {
    type Value;
    fn value(self) -> Option<Self::Value>;
}

impl Outcome for bool {
    type Value = ();
    fn value(self) -> Option<()> {
        self.then_some(())
    }
}

impl<T> Outcome for Option<T> {
    type Value = T;
    fn value(self) -> Option<T> {
        self
    }
}

#[track_caller]
pub fn until<O: Outcome>(what: &str, condition: impl FnMut() -> O) -> O::Value {
    let Some(value) = within(DEADLINE, condition) else { panic!("timed out waiting for {what}") };
    value
}

/// Polls `condition`, and gives up quietly after `limit`.
pub fn within<O: Outcome>(limit: Duration, mut condition: impl FnMut() -> O) -> Option<O::Value> {
    let start = Instant::now();
    loop {
        let value = condition().value();
        if value.is_some() || start.elapsed() >= limit {
            return value;
        }
        thread::sleep((start.elapsed() / 8).clamp(Duration::from_millis(1), Duration::from_millis(25)));
    }
}

/// State shared between threads, whose waiters wake as soon as it changes.
#[derive(Default)]
pub struct Watched<T> {
    state: Mutex<T>,
    changed: Condvar,
}

impl<T> Watched<T> {
    pub const fn new(state: T) -> Self {
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    /// Ignores poisoning, so that a failed test can still clean up.
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn update<R>(&self, change: impl FnOnce(&mut T) -> R) -> R {
        let result = change(&mut self.lock());
        self.changed.notify_all();
        result
    }

    pub fn within<O: Outcome>(&self, limit: Duration, mut condition: impl FnMut(&mut T) -> O) -> Option<O::Value> {
        let mut value = None;
        drop(self.changed.wait_timeout_while(self.lock(), limit, |state| {
            value = condition(state).value();
            value.is_none()
        }));
        value
    }

    #[track_caller]
    pub fn until<O: Outcome>(&self, what: &str, condition: impl FnMut(&mut T) -> O) -> O::Value {
        let Some(value) = self.within(DEADLINE, condition) else { panic!("timed out waiting for {what}") };
        value
    }
}
