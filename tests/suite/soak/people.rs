//! A person on each channel. What they do with a card follows from its job's name, so a verdict that reaches the wrong
//! call shows.

use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::Write;
use std::sync::mpsc::{Receiver, channel};
use std::time::Duration;

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::Value;

use crate::scene::Scene;
use crate::support::bridge::{self, FakeBridge};
use crate::support::home::merge;
use crate::support::irc::{IrcServer, IrcUser, card_id};
use crate::support::telegram::USER;
use crate::support::{Message, Running, until};

/// As the audit trail names them.
const PLACES: [&str; 4] = ["Telegram", "ShadowBridge", "IRC", "local"];

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verdict {
    Approve,
    Always,
    Deny,
}

pub struct Plan {
    pub place: &'static str,
    pub verdict: Verdict,
    /// The opposite answer follows at once, in the same place.
    double: bool,
    /// The opposite answer follows everywhere, once the request has closed.
    late: bool,
}

impl Plan {
    pub fn of(job: &str) -> Self {
        let mut hasher = DefaultHasher::new();
        (super::seed(), job).hash(&mut hasher);
        let mut random = StdRng::seed_from_u64(hasher.finish());
        let verdict = match random.random_range(0..10) {
            0 => Verdict::Always,
            1..5 => Verdict::Approve,
            _ => Verdict::Deny,
        };
        let place = PLACES[random.random_range(0..PLACES.len())];
        Self { place, verdict, double: random.random_bool(0.2), late: random.random_bool(0.1) }
    }

    fn opposite(&self) -> Verdict {
        if self.verdict == Verdict::Deny { Verdict::Always } else { Verdict::Deny }
    }
}

/// The first `job s1.2` in the text.
pub fn job_in(text: &str) -> Option<String> {
    let number = text.split_once("job s")?.1.split(|c: char| !c.is_ascii_digit() && c != '.').next()?;
    Some(format!("job s{}", number.trim_end_matches('.')))
}

/// A card, with what it takes to answer it.
enum Seen {
    Telegram(Box<Message>),
    Bridge(Value),
    Irc(String),
    Local(String),
}

pub struct People<'a> {
    scene: &'a Scene,
    pub bridge: FakeBridge,
    pub server: IrcServer,
    pub alice: IrcUser,
    watch: Running,
    bridge_requests: Receiver<Value>,
    newest_message: i64,
    watch_read: usize,
    irc_job: Option<String>,
    watch_job: String,
    /// By job.
    to_answer_late: HashMap<String, Vec<Seen>>,
    jobs_by_id: HashMap<String, String>,
    /// Every job that any card has shown.
    pub jobs: HashSet<String>,
    pub second_answers: usize,
}

impl<'a> People<'a> {
    pub fn gather(scene: &'a Scene, mut config: Value) -> Self {
        let (bridge, server, (sender, bridge_requests)) = (FakeBridge::start(), IrcServer::start(), channel());
        bridge.respond(move |request| sender.send(request.clone()).ok().and(None));
        merge(&mut config, bridge.config());
        config["irc"] = server.config("box");
        let alice = server.user("alice", "#ops");
        scene.configure(config);
        let watch = scene.home.spawn("gemini-shadow", &["watch"]);
        watch.wait_for("Watching");
        alice.wait("JOIN");
        let (irc_job, watch_job, to_answer_late, jobs_by_id, jobs) = Default::default();
        let (newest_message, watch_read, second_answers) = (0, 0, 0);
        Self {
            scene,
            bridge,
            server,
            alice,
            watch,
            bridge_requests,
            newest_message,
            watch_read,
            irc_job,
            watch_job,
            to_answer_late,
            jobs_by_id,
            jobs,
            second_answers,
        }
    }

    /// Answers the cards that have come, or rests for a moment if none has. Returns which.
    pub fn act(&mut self) -> bool {
        let cards = self.look();
        let is_busy = !cards.is_empty();
        for (job, place, card) in cards {
            let plan = Plan::of(&job);
            if plan.place == place {
                self.answer(&job, &card, plan.verdict);
                if plan.double {
                    self.contradict(&job, &card);
                }
            }
            if plan.late {
                self.to_answer_late.entry(job.clone()).or_default().push(card);
            }
            self.jobs.insert(job);
        }
        if !is_busy {
            std::thread::sleep(Duration::from_millis(5));
        }
        is_busy
    }

    pub fn wait_until_quiet(&mut self) {
        let has_cards = |all: &[Message]| Some(all.iter().any(|message| !message.buttons.is_empty()));
        until("every card to close", || !self.act() && !self.scene.phone.wait_until("the phone", has_cards));
    }

    fn look(&mut self) -> Vec<(String, &'static str, Seen)> {
        let [telegram, bridge, irc, local] = PLACES;
        let mut cards = Vec::new();
        let messages = self.scene.phone.wait_until("messages", |all| {
            Some(all[all.partition_point(|message| message.id <= self.newest_message)..].to_vec())
        });
        for message in messages {
            self.newest_message = message.id;
            let job = job_in(&message.text).filter(|_| !message.buttons.is_empty());
            cards.extend(job.map(|job| (job, telegram, Seen::Telegram(message.into()))));
        }
        for request in self.bridge_requests.try_iter() {
            cards.push((job_in(&request.to_string()).unwrap(), bridge, Seen::Bridge(request)));
        }
        for line in self.alice.take_lines() {
            if line.contains(": Run a command?") {
                self.irc_job = None;
            } else if line.contains(":│ job") {
                self.irc_job = job_in(&line);
            } else if line.contains("Answer by ") {
                // She does not answer a card of which she has seen only the end.
                cards.extend(self.irc_job.take().map(|job| (job, irc, Seen::Irc(card_id(&line)))));
            }
        }
        for line in self.watched().lines() {
            if line.starts_with("│ job") {
                self.watch_job = job_in(line).unwrap();
            } else if let Some((_, rest)) = line.split_once("gemini-shadow deny ") {
                self.jobs_by_id.insert(rest[..8].into(), self.watch_job.clone());
                cards.push((self.watch_job.clone(), local, Seen::Local(rest[..8].into())));
            } else if let Some(job) = line.split_once(": ").and_then(|(id, _)| self.jobs_by_id.remove(id)) {
                self.to_answer_late.remove(&job).into_iter().flatten().for_each(|card| self.contradict(&job, &card));
            }
        }
        cards
    }

    /// The new lines of `watch`, which is started again whenever it has ended with its daemon.
    fn watched(&mut self) -> String {
        if !self.watch.is_running() {
            (self.watch, self.watch_read) = (self.scene.home.spawn("gemini-shadow", &["watch"]), 0);
        }
        let lines = self.watch.stdout_lines_after(self.watch_read);
        self.watch_read += lines.len();
        lines
    }

    fn contradict(&mut self, job: &str, card: &Seen) {
        self.second_answers += 1;
        self.answer(job, card, Plan::of(job).opposite());
    }

    fn answer(&mut self, job: &str, card: &Seen, verdict: Verdict) {
        let (label, verb, reason) = match verdict {
            Verdict::Approve => ("Approve", "approve", ""),
            Verdict::Always => ("Always Allow", "always", ""),
            Verdict::Deny => ("Deny", "deny", job),
        };
        match card {
            Seen::Telegram(card) => _ = self.scene.phone.start_tap(USER, card, &card.button(label).data),
            Seen::Bridge(request) if verdict == Verdict::Deny => self.bridge.send(bridge::answer(request, false, job)),
            Seen::Bridge(request) => self.bridge.send(bridge::answer(request, true, label)),
            Seen::Irc(id) => self.alice.say("#ops", &format!("{verb} {id} {reason}")),
            Seen::Local(id) => _ = writeln!(self.watch.stdin(), "{verb} {id} {reason}"),
        }
    }
}
