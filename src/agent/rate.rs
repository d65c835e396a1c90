//! Limits how often the model is asked, so that nobody can run up a bill or shut the others out.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

const WINDOW: Duration = Duration::from_secs(60);

pub struct Rate {
    most: usize,
    taken: VecDeque<(Instant, String)>,
    last_refusal: Option<Instant>,
}

#[derive(Debug, PartialEq)]
pub enum Turn {
    Granted,
    /// The first refusal in a minute is worth saying.
    Refused {
        is_news: bool,
    },
}

impl Rate {
    pub fn new(most: usize) -> Self {
        Self { most, taken: VecDeque::new(), last_refusal: None }
    }

    pub fn take(&mut self, sender: &str, now: Instant) -> Turn {
        self.taken.retain(|(at, _)| now - *at < WINDOW);
        let by_sender = self.taken.iter().filter(|(_, name)| name.eq_ignore_ascii_case(sender)).count();
        if self.taken.len() < self.most && by_sender < self.most.div_ceil(2) {
            self.taken.push_back((now, sender.to_owned()));
            return Turn::Granted;
        }
        self.last_refusal.take_if(|at| now - *at >= WINDOW);
        let is_news = self.last_refusal.is_none();
        self.last_refusal.get_or_insert(now);
        Turn::Refused { is_news }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_sender_gets_half_and_a_minute_restores_all() {
        let (mut rate, start) = (Rate::new(2), Instant::now());
        let turns = ["a", "A", "b", "c"].map(|sender| rate.take(sender, start));
        let (told, quiet) = (Turn::Refused { is_news: true }, Turn::Refused { is_news: false });
        assert_eq!(turns, [Turn::Granted, told, Turn::Granted, quiet]);
        assert_eq!(rate.take("a", start + WINDOW), Turn::Granted);
    }
}
