//! The requests on show in a chat: posts them, posts them again after an outage, and takes their answers.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::Instant;

use super::card;
use crate::hub::commands::Reply;
use crate::hub::{self, Answer, Card, Link, Person};
use crate::irc::{Event, Lane, Outbox, names, wrap};
use crate::text::{self, Block};

const MAX_REPLY_LINES: usize = 60;

pub struct Rules {
    /// Where cards go.
    pub channels: Vec<String>,
    pub operators: Vec<String>,
    pub max_card_lines: usize,
    /// How long a request waits for the chat to come back.
    pub patience: Duration,
    /// What to report for as long as nothing else is wrong.
    pub standing_fault: Option<String>,
}

pub struct Board {
    pub nick: String,
    link: Link,
    outbox: Arc<Outbox>,
    rules: Rules,
    open: Vec<Open>,
    joined: HashSet<String>,
    /// What is wrong with a channel.
    faults: HashMap<String, String>,
    /// While no card can be posted: why, and until when requests wait all the same.
    outage: Option<(String, Instant)>,
}

struct Open {
    card: Arc<Card>,
    fits: bool,
    /// By channel or nick, in lower case.
    copies: HashMap<String, Posting>,
    is_given_up: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Posting {
    Begun,
    Whole,
    /// A part of it may have been refused or lost.
    Broken,
}

impl Open {
    fn show(&mut self, outbox: &Outbox, nick: &str, target: &str) {
        let copy = self.copies.entry(target.to_ascii_lowercase()).or_insert(Posting::Begun);
        if *copy == Posting::Broken {
            *copy = Posting::Begun;
        }
        outbox.show(&self.card.id, target, &card::render(&self.card, nick, self.fits));
    }

    /// Someone who answers where no copy went must have read it elsewhere.
    fn was_seen_whole_in(&self, origin: &str) -> bool {
        let anywhere = || self.copies.values().any(|copy| *copy == Posting::Whole);
        self.copies.get(&origin.to_ascii_lowercase()).map_or_else(anywhere, |copy| *copy == Posting::Whole)
    }
}

impl Board {
    pub fn new(link: Link, outbox: Arc<Outbox>, nick: String, rules: Rules) -> Self {
        let outage =
            Some(("no connection yet".to_owned(), Instant::now() + rules.patience.max(Duration::from_secs(30))));
        Self { nick, link, outbox, rules, open: Vec::new(), joined: HashSet::new(), faults: HashMap::new(), outage }
    }

    /// Takes in what concerns cards.
    pub fn follow_hub(&mut self, event: &hub::Event) {
        match event {
            hub::Event::Opened(card) => {
                let fits = card::fits(card, self.rules.max_card_lines);
                let mut open = Open { card: card.clone(), fits, copies: HashMap::new(), is_given_up: false };
                self.joined.iter().for_each(|channel| open.show(&self.outbox, &self.nick, channel));
                self.open.push(open);
            }
            hub::Event::Closed(card, outcome) => {
                self.open.retain(|open| open.card.id != card.id);
                self.outbox.withdraw(|line| line.tag.as_deref() == Some(&card.id));
                self.tell(Lane::Replies, &format!("Request {}: {outcome}", card.id));
            }
            hub::Event::Stuck(id) => {
                self.tell(Lane::Replies, &format!("Request {id}: approved, but Gemini asks again at the desk"));
            }
            _ => {}
        }
        self.link.report_queue(self.outbox.waiting());
    }

    /// Takes in what concerns the connection.
    pub fn follow_chat(&mut self, event: &Event) {
        match event {
            Event::Named(nick) => return self.nick.clone_from(nick),
            Event::Joined(channel) => {
                self.faults.remove(channel);
                if self.gets_cards(channel) {
                    self.joined.insert(channel.clone());
                    self.outage = None;
                    self.show_all(channel);
                }
            }
            // An operator who returns after us has missed what we posted, and the start of what we are posting.
            Event::Arrived { channel, account } => {
                if self.joined.contains(channel) && names::is_listed(account, &self.rules.operators) {
                    self.break_copies(channel);
                    self.show_all(channel);
                }
            }
            Event::Sent { tag, target } => {
                let open = self.open.iter_mut().find(|open| open.card.id == **tag);
                if let Some(copy @ Posting::Begun) =
                    open.and_then(|open| open.copies.get_mut(&target.to_ascii_lowercase()))
                {
                    *copy = Posting::Whole;
                }
                if self.joined.contains(target) {
                    self.faults.remove(target);
                }
            }
            Event::Muted { channel: nick, .. } if !names::is_channel(nick) => self.break_copies(nick),
            Event::Muted { channel, cause } => {
                self.break_copies(channel);
                self.faults.insert(channel.clone(), cause.clone());
                if self.rules.channels.iter().all(|channel| self.faults.contains_key(channel)) {
                    self.give_up(cause);
                }
            }
            Event::Out { channel, cause, lasting } => {
                // A kick may have come between two lines that had both gone out.
                if *lasting {
                    self.break_copies(channel);
                } else {
                    self.withdraw_cards(channel);
                }
                self.lose(std::slice::from_ref(channel), cause, *lasting);
            }
            Event::Down { cause, lasting, .. } => {
                self.outbox.withdraw(|line| line.tag.is_some());
                self.open.iter_mut().flat_map(|open| open.copies.values_mut()).for_each(|copy| *copy = Posting::Broken);
                self.lose(&self.rules.channels.clone(), cause, *lasting);
            }
            Event::Heard(_) | Event::Alive => {}
        }
        match self.faults.values().min().or(self.rules.standing_fault.as_ref()) {
            Some(fault) => _ = self.link.report_fault(fault),
            None => self.link.report_contact(),
        }
        self.link.report_queue(self.outbox.waiting());
    }

    /// There is no telling which line did not arrive, so no card counts as shown there until it is posted again.
    fn break_copies(&mut self, target: &str) {
        self.withdraw_cards(target);
        self.open.iter_mut().filter_map(|open| open.copies.get_mut(target)).for_each(|copy| *copy = Posting::Broken);
    }

    /// Half a card is of no use after an outage; it is posted anew.
    fn withdraw_cards(&self, target: &str) {
        self.outbox.withdraw(|line| line.tag.is_some() && line.target.eq_ignore_ascii_case(target));
    }

    fn lose(&mut self, channels: &[String], cause: &str, lasting: bool) {
        for channel in channels {
            self.joined.remove(channel);
            self.faults.insert(channel.clone(), cause.to_owned());
        }
        if self.joined.is_empty() && self.rules.channels.iter().all(|channel| self.faults.contains_key(channel)) {
            let until = self.outage.take().map_or(Instant::now() + self.rules.patience, |(_, until)| until);
            self.outage = Some((cause.to_owned(), if lasting { Instant::now() } else { until }));
        }
    }

    /// Gives the waiting requests up when an outage has lasted too long, and otherwise never ends. Safe to cancel.
    pub async fn watch_outage(&mut self) {
        let is_anyone_waiting = self.open.iter().any(|open| !open.is_given_up);
        let Some((cause, until)) = self.outage.clone().filter(|_| is_anyone_waiting) else {
            return std::future::pending().await;
        };
        tokio::time::sleep_until(until).await;
        self.give_up(&cause);
    }

    fn give_up(&mut self, cause: &str) {
        for open in &mut self.open {
            open.is_given_up = true;
            self.link.cannot_show(&open.card, cause);
        }
    }

    /// Returns whether there was any card to show.
    pub fn show_all(&mut self, target: &str) -> bool {
        self.open.iter_mut().for_each(|open| open.show(&self.outbox, &self.nick, target));
        !self.open.is_empty()
    }

    /// Says it wherever cards go.
    pub fn tell(&self, lane: Lane, text: &str) {
        self.rules.channels.iter().for_each(|channel| self.outbox.say(lane, channel, text));
    }

    /// For a channel that was left on purpose.
    pub fn forget(&mut self, channel: &str) {
        self.faults.remove(channel);
        self.outbox.withdraw(|line| line.target == channel);
    }

    /// Whether `message` answers a request that is on show here. Such a message needs no address.
    pub fn is_answered_by(&self, message: &str) -> bool {
        self.is_named_in(message) && card::parse_answer(message).is_some()
    }

    fn gets_cards(&self, target: &str) -> bool {
        self.rules.channels.iter().any(|channel| channel == target)
    }

    fn is_named_in(&self, message: &str) -> bool {
        message.split_whitespace().nth(1).is_some_and(|id| self.find(id).is_some())
    }

    fn find(&self, id: &str) -> Option<&Open> {
        self.open.iter().find(|open| open.card.id.eq_ignore_ascii_case(id))
    }

    /// Takes an operator's message if it is an answer, or an attempt at one, which must not reach a model instead.
    pub fn take_answer(&self, message: &str, by: &Person, origin: &str) -> bool {
        let words: Vec<String> = message.split_whitespace().take(3).map(str::to_ascii_lowercase).collect();
        let has_verb =
            words.first().is_some_and(|verb| ["approve", "always", "deny", "allow"].contains(&verb.as_str()));
        let result = match card::parse_answer(message) {
            Some((id, answer)) => self.answer(&id, answer, by, origin),
            None if has_verb && (words.len() == 1 || self.is_named_in(message)) => {
                Err(anyhow::anyhow!("answer with just `approve ID`, `always ID` or `deny ID reason`"))
            }
            None => return false,
        };
        match result {
            Err(error) => reply(&self.outbox, origin, &self.nick, Reply::refusal(&error)),
            Ok(outcome) if !self.gets_cards(origin) => {
                self.outbox.say(Lane::Replies, origin, &outcome.to_string());
            }
            Ok(_) => {}
        }
        true
    }

    fn answer(&self, id: &str, answer: Answer, by: &Person, origin: &str) -> Result<hub::Outcome> {
        let hub = &self.link.hub;
        let open = self.find(id).with_context(|| {
            if hub.is_pending(id) { format!("request {id} was not asked here") } else { hub.why_closed(id).to_string() }
        })?;
        let is_reason = matches!(answer, Answer::Reply(_)) && open.card.question.is_none();
        if !is_reason && !matches!(answer, Answer::Deny(_) | Answer::Desk) {
            ensure!(open.fits, "request {id} is too long to show here, so it cannot be approved here");
            ensure!(
                open.was_seen_whole_in(origin),
                "request {id} has not been posted whole here; wait for all of it, or ask for /pending"
            );
        }
        hub.answer(id, answer, by.clone())
    }
}

/// Sends the reply to a command. Its buttons become commands to type.
pub fn reply(outbox: &Outbox, target: &str, nick: &str, reply: Reply) {
    let offers = reply.buttons.iter().map(|button| Block::Field {
        label: button.label.clone(),
        value: format!("{nick}: {}", text::redact_output(&button.command)),
    });
    let blocks: Vec<Block> = reply.blocks.into_iter().chain(offers).collect();
    outbox.say(Lane::Replies, target, &bounded(blocks, MAX_REPLY_LINES));
}

/// Blocks on at most `most` lines.
pub fn bounded(blocks: Vec<Block>, most: usize) -> String {
    let text = text::plain(&blocks.into_iter().map(Block::quoted).collect::<Vec<_>>());
    let mut lines = wrap::exactly(&text, wrap::NARROWEST);
    lines.retain(|line| line.trim_end() != "│");
    wrap::at_most(lines, most, "[truncated]")
}
