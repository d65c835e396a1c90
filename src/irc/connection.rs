//! Keeps one connection up: joins channels, paces what is sent, and notices a dead server.

use std::collections::{HashSet, VecDeque};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use irc_proto::{Command, Message};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::lines::{Socket, tag};
use super::login::{Rejected, log_in};
use super::{Backoff, Event, Heard, Settings, Wires, names, wrap};
use crate::text;

const LOGIN_PATIENCE: Duration = Duration::from_secs(20);
/// After this much silence the server is pinged, and after twice as much it is given up.
const QUIET: Duration = Duration::from_secs(30);
/// Lines that may go out at once before the pace applies.
const BURST: u32 = 5;
/// Services that are just starting may reject a good password.
const REJECTIONS_FORGIVEN: u32 = 2;

/// Runs until the outbox is closed. `settings` is asked before each attempt, and told if the last login was rejected.
pub async fn keep_connected<F>(mut wires: Wires, mut settings: impl FnMut(bool) -> F)
where
    F: Future<Output = Result<Settings>>,
{
    let (mut backoff, mut has_been_up, mut rejections) = (Backoff::default(), false, 0);
    loop {
        let began = Instant::now();
        let attempt = async {
            let settings = settings(rejections > 0).await?;
            let serve = async {
                let (socket, nick) = timeout(LOGIN_PATIENCE, log_in(&settings)).await.context("no answer")??;
                (has_been_up, rejections) = (true, 0);
                Connection::new(socket, nick, &settings, &mut wires).run().await
            };
            serve.await.with_context(|| format!("IRC server {}", settings.endpoint))
        };
        let Err(error) = attempt.await else { return };
        let rejected = error.is::<Rejected>();
        rejections = if rejected { rejections + 1 } else { 0 };
        let lasting = !has_been_up || rejections > REJECTIONS_FORGIVEN;
        let cause = text::safe_preview(&format!("{error:#}"), 300);
        wires.tell(Event::Down { cause, lasting, rejected }).await;
        backoff.held_for(began.elapsed());
        // Servers ban a client that keeps trying a wrong password.
        let pause = backoff.pause() * if rejections > REJECTIONS_FORGIVEN { 10 } else { 1 };
        tokio::select! {
            () = sleep(pause) => {}
            () = wires.outbox.closed() => return,
        }
    }
}

struct Connection<'a> {
    socket: Socket,
    wires: &'a mut Wires,
    nick: String,
    joined: HashSet<String>,
    /// Joins and parts, which go before any text.
    commands: VecDeque<String>,
    line_time: Duration,
    next_line_at: Instant,
}

impl<'a> Connection<'a> {
    fn new(socket: Socket, nick: String, settings: &Settings, wires: &'a mut Wires) -> Self {
        let line_time = Duration::from_secs(1) / settings.lines_per_second;
        let (joined, commands) = Default::default();
        Self { socket, wires, nick, joined, commands, line_time, next_line_at: Instant::now() }
    }

    async fn run(mut self) -> Result<()> {
        self.wires.tell(Event::Named(self.nick.clone())).await;
        let (mut last_heard, mut checks) = (Instant::now(), tokio::time::interval(QUIET));
        checks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
        let mut is_pinged = false;
        loop {
            let may_send_at = self.next_line_at.checked_sub(self.line_time * (BURST - 1)).unwrap_or(last_heard);
            let (outbox, joined, commands) = (&self.wires.outbox, &self.joined, &mut self.commands);
            let next = async {
                if may_send_at > Instant::now() {
                    sleep_until(may_send_at).await;
                }
                match commands.pop_front() {
                    Some(command) => Some((command, None)),
                    None => {
                        let line = outbox.next(|target| !names::is_channel(target) || joined.contains(target)).await?;
                        Some((format!("PRIVMSG {} :{}", line.target, line.text), Some(line)))
                    }
                }
            };
            tokio::select! {
                message = self.socket.read() => {
                    (last_heard, is_pinged) = (Instant::now(), false);
                    self.receive(message?).await?;
                }
                next = next => {
                    let Some((command, line)) = next else { return self.quit().await };
                    self.next_line_at = self.next_line_at.max(Instant::now()) + self.line_time;
                    if let Some(line) = line {
                        self.wires.sending(&line).await;
                    }
                    self.socket.write(&command).await?;
                }
                Ok(()) = self.wires.channels.changed() => self.follow_channels(),
                // Also tries again where we were kicked or refused.
                _ = checks.tick() => self.follow_channels(),
                () = sleep_until(last_heard + QUIET * if is_pinged { 2 } else { 1 }) => {
                    ensure!(!is_pinged, "it has stopped answering");
                    is_pinged = true;
                    self.socket.write("PING :alive").await?;
                }
            }
        }
    }

    fn follow_channels(&mut self) {
        let wanted = self.wires.channels.borrow_and_update();
        let parts = self.joined.iter().filter(|name| !wanted.contains(name)).map(|name| format!("PART {name}"));
        let joins = wanted.iter().filter(|name| !self.joined.contains(*name)).map(|name| format!("JOIN {name}"));
        self.commands = parts.chain(joins).collect();
    }

    /// Waits for the server to hang up: closing first could discard what it has not read yet.
    async fn quit(mut self) -> Result<()> {
        self.socket.write("QUIT :offline").await?;
        while self.socket.read().await.is_ok() {}
        Ok(())
    }

    async fn receive(&mut self, message: Message) -> Result<()> {
        if let Command::PING(token, _) = &message.command {
            self.socket.write(&format!("PONG :{token}")).await?;
        }
        if let Some(event) = self.interpret(&message) {
            self.wires.tell(event).await;
        }
        Ok(())
    }

    fn interpret(&mut self, message: &Message) -> Option<Event> {
        if tag(message, "batch").is_some() {
            return None;
        }
        let sender = message.source_nickname().unwrap_or_default();
        let is_own = sender.eq_ignore_ascii_case(&self.nick);
        // A relayed message bears the account of the relay, not of its author.
        let account = tag(message, "account").filter(|_| tag(message, "draft/relaymsg").is_none()).map(str::to_owned);
        Some(match &message.command {
            Command::PING(..) | Command::PONG(..) => Event::Alive,
            Command::NICK(nick) if is_own => {
                self.nick.clone_from(nick);
                Event::Named(nick.clone())
            }
            Command::JOIN(channel, ..) if is_own => {
                let channel = channel.to_ascii_lowercase();
                // A server may forward us elsewhere, where nothing is to be said or obeyed.
                if !self.wires.channels.borrow().contains(&channel) {
                    self.commands.push_back(format!("PART {channel}"));
                    return None;
                }
                self.joined.insert(channel.clone()).then_some(Event::Joined(channel))?
            }
            Command::JOIN(channel, ..) => Event::Arrived { channel: channel.to_ascii_lowercase(), account: account? },
            Command::PART(channel, _) if is_own => self.lose(channel, "made to leave")?,
            Command::KICK(channel, nick, _) if nick.eq_ignore_ascii_case(&self.nick) => self.lose(channel, "kicked")?,
            // A text that starts with \x01 is a request to the client program.
            Command::PRIVMSG(target, text) if !is_own && names::is_nick(sender) && !text.starts_with('\x01') => {
                let channel = (!target.eq_ignore_ascii_case(&self.nick)).then(|| target.to_ascii_lowercase());
                let is_for_us = channel.as_ref().is_none_or(|channel| self.joined.contains(channel));
                let text = wrap::one_line(&wrap::without_colours(text));
                is_for_us.then(|| Event::Heard(Heard { channel, nick: sender.to_owned(), account, text, at: None }))?
            }
            Command::Response(code, words) => self.refusal(*code as u16, words)?,
            Command::Raw(code, words) => self.refusal(code.parse().ok()?, words)?,
            _ => return None,
        })
    }

    fn refusal(&mut self, code: u16, words: &[String]) -> Option<Event> {
        let ([_, channel, .., why], 400..600) = (words, code) else { return None };
        let (channel, why) = (channel.to_ascii_lowercase(), text::preview(why, 200));
        if names::is_channel(&channel) && !self.joined.contains(&channel) {
            return self.lose(&channel, &why);
        }
        Some(Event::Muted { cause: format!("cannot speak in {channel}: {why}"), channel })
    }

    fn lose(&mut self, channel: &str, why: &str) -> Option<Event> {
        let channel = channel.to_ascii_lowercase();
        self.joined.remove(&channel);
        let is_wanted = self.wires.channels.borrow().contains(&channel);
        is_wanted.then(|| Event::Out { cause: format!("cannot be in {channel}: {why}"), channel, lasting: true })
    }
}
