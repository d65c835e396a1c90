//! Follows one channel over HTTP: by its event stream, and by reading its history after any gap.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::account::Account;
use super::api::{Api, Message, status_of};
use crate::irc::{Backoff, Event, Heard, Lines, Wires, names, wrap};

/// The server sends a heartbeat every 25 seconds.
const LONGEST_SILENCE: Duration = Duration::from_secs(65);
const MAX_EVENT_BYTES: usize = 1 << 20;
/// The server drops messages without a sign once 64 are queued for a stream. Those 64 still arrive, so a look at the
/// history after fewer than that finds whatever was dropped, before anything later is delivered.
const CHECK_EVERY: usize = 32;
/// Well over the 200 messages that the server keeps.
const REMEMBERED: usize = 1024;

pub struct Follower {
    api: Api,
    account: Arc<Account>,
    wires: Wires,
    channel: String,
    /// The channels in which a post would now be kept.
    joined: watch::Sender<HashSet<String>>,
    seen: Seen,
    has_been_in: bool,
}

impl Follower {
    pub fn new(
        api: Api,
        account: Arc<Account>,
        wires: Wires,
        channel: String,
        joined: watch::Sender<HashSet<String>>,
    ) -> Self {
        let seen = Seen { floor: account.cursor(&channel), ..Seen::default() };
        Self { api, account, wires, channel, joined, seen, has_been_in: false }
    }

    pub async fn run(mut self) {
        let mut backoff = Backoff::default();
        loop {
            let began = Instant::now();
            if let Err(error) = self.follow().await {
                self.joined.send_if_modified(|joined| joined.remove(&self.channel));
                let lasting = !self.has_been_in || matches!(status_of(&error), Some(401 | 403 | 404));
                let cause = format!("cannot read {}: {error:#}", self.channel);
                self.wires.tell(Event::Out { channel: self.channel.clone(), cause, lasting }).await;
            }
            backoff.held_for(began.elapsed());
            // While the history can be read and the stream cannot, this is plain polling.
            let is_in = self.joined.borrow().contains(&self.channel);
            sleep(backoff.pause().min(if is_in { self.account.settings.poll_interval } else { Duration::MAX })).await;
        }
    }

    /// Returns when the stream ends or cannot be had. An error is a failure to read the history.
    async fn follow(&mut self) -> Result<()> {
        self.catch_up().await?;
        let (api, channel) = (self.api.clone(), self.channel.clone());
        let mut opening = std::pin::pin!(timeout(LONGEST_SILENCE, api.stream(&channel)));
        // A server or proxy may hold the headers back until there is an event.
        let opened = loop {
            tokio::select! {
                opened = &mut opening => break opened,
                () = sleep(self.account.settings.poll_interval) => self.catch_up().await?,
            }
        };
        let Ok(Ok(mut stream)) = opened else { return Ok(()) };
        self.catch_up().await?;

        let (mut lines, mut count) = (Lines::new(MAX_EVENT_BYTES), 0usize);
        while let Ok(Ok(Some(chunk))) = timeout(LONGEST_SILENCE, stream.chunk()).await {
            lines.feed(&chunk);
            while let Some(line) = lines.pop() {
                let Some(data) = line.strip_prefix("data:") else { continue };
                if let Ok(message) = serde_json::from_str(data) {
                    self.take(message).await;
                }
                count += 1;
                if count.is_multiple_of(CHECK_EVERY) {
                    self.catch_up().await?;
                }
            }
            self.wires.tell(Event::Alive).await;
        }
        Ok(())
    }

    async fn catch_up(&mut self) -> Result<()> {
        let messages = self.api.messages(&self.channel, self.seen.floor).await?;
        if !std::mem::replace(&mut self.has_been_in, true) && self.seen.floor.is_none() {
            // What was said before the session began is not for it.
            self.account.remember(
                &self.channel,
                messages.iter().map(|message| message.at).max().unwrap_or(DateTime::UNIX_EPOCH),
            );
            messages.iter().for_each(|message| _ = self.seen.insert(message));
        }
        let is_back = self.joined.send_if_modified(|joined| joined.insert(self.channel.clone()));
        self.wires.tell(if is_back { Event::Joined(self.channel.clone()) } else { Event::Alive }).await;
        for message in messages {
            self.take(message).await;
        }
        Ok(())
    }

    async fn take(&mut self, message: Message) {
        if !self.seen.insert(&message) || !names::is_nick(&message.nick) || message.nick == self.account.nick {
            return;
        }
        let text = wrap::one_line(&message.text);
        let at = (text.contains('@') || names::mentions(&text, &self.account.nick)).then_some(message.at);
        let heard = Heard { channel: Some(self.channel.clone()), nick: message.nick, account: None, text, at };
        self.wires.tell(Event::Heard(heard)).await;
    }
}

/// Times alone cannot tell what is new: they come from two clocks, and two messages may share one.
#[derive(Default)]
struct Seen {
    /// All up to this time counts as seen.
    floor: Option<DateTime<Utc>>,
    order: VecDeque<(DateTime<Utc>, u64)>,
    hashes: HashSet<u64>,
}

impl Seen {
    /// Returns whether it is new.
    fn insert(&mut self, message: &Message) -> bool {
        let hash = std::hash::BuildHasher::hash_one(self.hashes.hasher(), message);
        if Some(message.at) <= self.floor || !self.hashes.insert(hash) {
            return false;
        }
        self.order.push_back((message.at, hash));
        if self.order.len() > REMEMBERED
            && let Some((at, hash)) = self.order.pop_front()
        {
            self.hashes.remove(&hash);
            self.floor = self.floor.max(Some(at));
        }
        true
    }
}
