//! Tells people who are not operators why nothing happened, seldom enough that it cannot flood a channel.

use std::time::{Duration, Instant};

use crate::feed;
use crate::irc::{Lane, Outbox, names};

const QUIET: Duration = Duration::from_secs(600);
const MOST_IN_QUIET: usize = 10;

#[derive(Default)]
pub struct Strangers(Vec<(String, Instant)>);

impl Strangers {
    pub fn turn_away(&mut self, nick: &str, origin: &str, outbox: &Outbox, why: &str) {
        self.0.retain(|(_, told)| told.elapsed() < QUIET);
        if self.0.len() == MOST_IN_QUIET || self.0.iter().any(|(told, _)| told == nick) {
            return;
        }
        self.0.push((nick.to_owned(), Instant::now()));
        feed::info("chat_refused").with("nick", nick).with("why", why).emit();
        // A bot might answer, and so might a person's own agent.
        if !names::is_agent(nick) && !names::is_service(nick) {
            outbox.say(Lane::Notices, origin, &format!("Ignored a message from {nick}: {why}."));
        }
    }
}
