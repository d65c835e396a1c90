//! Waits that grow while a server stays away.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(250);
const LONGEST: Duration = Duration::from_secs(30);

#[derive(Default)]
pub struct Backoff {
    failures: u32,
}

impl Backoff {
    /// The next wait, spread so that a fleet does not return in one wave.
    pub fn pause(&mut self) -> Duration {
        let pause = (FIRST * 2u32.pow(self.failures.min(10))).min(LONGEST);
        self.failures = self.failures.saturating_add(1);
        pause.mul_f64(rand::random_range(0.75..=1.0))
    }

    /// Starts afresh after a connection that held. One that drops at once does not earn quick retries.
    pub fn held_for(&mut self, time: Duration) {
        if time > LONGEST {
            self.failures = 0;
        }
    }
}
