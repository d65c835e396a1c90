//! One session's stay in the chat, from `online` to `offline`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::{Notify, mpsc};
use tokio_util::task::AbortOnDropHandle;

use super::account::Account;
use super::audience::Handoffs;
use super::subject::Subject;
use super::transport;
use crate::channel::irc::board::{Board, Rules};
use crate::channel::irc::strangers::Strangers;
use crate::config::Irc;
use crate::config::scuttlebot::Level;
use crate::hub::{Events, Hub, Link, Notice};
use crate::irc::{Client, Event, Lane, wrap};
use crate::{feed, files, text};

/// How long the last words may take when the session is over, and when it is the daemon that has to go.
const FAREWELL: Duration = Duration::from_secs(10);
const HASTY_FAREWELL: Duration = Duration::from_secs(1);
const LIFE_CHECK: Duration = Duration::from_secs(60);

/// The end of these, with no `Over`, means that the session lives on without this presence.
pub enum News {
    Notice(Notice),
    /// With Gemini's exit code, where that is known.
    Over(Option<u8>),
}

pub struct Presence {
    pub hub: Arc<Hub>,
    pub subject: Subject,
    pub account: Arc<Account>,
    pub client: Client,
    pub board: Board,
    pub strangers: Strangers,
    pub handoffs: Handoffs,
    /// Told when the settings turn out to have changed.
    pub outdated: Arc<Notify>,
    /// The channels of which we do not know yet whether we can get in.
    untried: HashSet<String>,
}

impl Presence {
    pub fn new(link: Link, subject: Subject, account: Account, outdated: Arc<Notify>) -> Self {
        let (hub, account) = (link.hub.clone(), Arc::new(account));
        let (client, settings) = (transport::connect(account.clone()), &account.settings);
        let rules = Rules {
            channels: settings.channels[..1].to_vec(),
            operators: settings.operators.clone(),
            max_card_lines: Irc::MAX_CARD_LINES,
            patience: Irc::PATIENCE,
            standing_fault: settings.lack_of_operators().map(str::to_owned),
        };
        let board = Board::new(link, client.outbox.clone(), account.nick.clone(), rules);
        let (strangers, handoffs, untried) =
            (Strangers::default(), Handoffs::default(), HashSet::from_iter(account.channels()));
        Self { hub, subject, account, client, board, strangers, handoffs, outdated, untried }
    }

    pub async fn run(mut self, mut cards: Events, mut news: mpsc::UnboundedReceiver<News>) {
        let folder = text::preview(&self.subject.dir().file_name().unwrap_or_default().to_string_lossy(), 80);
        let nick = &self.account.nick;
        self.post(
            Level::Minimal,
            &match self.account.settings.lack_of_operators() {
                None => format!("online in {folder}; mention {nick} to interrupt before the next action"),
                Some(lack) => format!("online in {folder}; {lack}"),
            },
        );
        feed::or_report("scuttlebot_error", self.write_state_file());
        let heartbeat = AbortOnDropHandle::new(tokio::spawn(beat(self.hub.clone(), self.account.clone())));
        let over = loop {
            tokio::select! {
                // Cards first: a session's last verdicts come before its end.
                biased;
                Some(event) = cards.next() => self.board.follow_hub(&event),
                news = news.recv() => match news {
                    Some(News::Notice(notice)) => self.report(&notice),
                    Some(News::Over(code)) => break Some(code),
                    None => break None,
                },
                event = self.client.next() => {
                    self.follow(&event);
                    if let Event::Heard(heard) = event {
                        self.hear(&heard).await;
                        // Only now: a mention that was still queued at a stop is read again by the next daemon.
                        let channel = heard.channel.filter(|channel| self.account.channels().contains(channel));
                        channel.zip(heard.at).inspect(|(channel, at)| self.account.remember(channel, *at));
                    }
                }
                () = self.board.watch_outage() => {}
            }
        };
        drop((cards, heartbeat));
        let farewell = over.flatten().map_or_else(|| "offline".to_owned(), |code| format!("offline (exit {code})"));
        self.post(Level::Minimal, &farewell);
        self.leave(over.is_some()).await;
    }

    fn follow(&mut self, event: &Event) {
        self.board.follow_chat(event);
        match event {
            Event::Joined(channel) | Event::Out { channel, .. } => _ = self.untried.remove(channel),
            Event::Down { .. } => self.untried.clear(),
            _ => {}
        }
    }

    async fn leave(mut self, is_over: bool) {
        let deadline = tokio::time::Instant::now() + if is_over { FAREWELL } else { HASTY_FAREWELL };
        // A short run can be over before we are in, and its reply is still worth posting.
        while !self.untried.is_empty()
            && let Ok(event) = tokio::time::timeout_at(deadline, self.client.next()).await
        {
            self.follow(&event);
        }
        self.client.close(deadline - tokio::time::Instant::now()).await;
        if let Some(path) = &self.account.settings.state_file {
            let _ = std::fs::remove_file(path);
        }
        feed::or_report("scuttlebot_error", self.account.unregister().await);
        if is_over {
            self.account.forget();
        }
    }

    fn report(&self, notice: &Notice) {
        match notice {
            Notice::Activity { line, .. } => self.post(Level::Actions, line),
            Notice::Waiting(details) => {
                self.post(
                    Level::Actions,
                    &format!("waiting at the desk: {}", text::preview(&text::plain(details), 200)),
                );
            }
            Notice::Reply(reply) => {
                let settings = &self.account.settings;
                for channel in self.channels_at(Level::Full) {
                    let parts = wrap::words(reply, settings.post_width.min(wrap::width_for(&channel)));
                    let text = wrap::at_most(parts, settings.max_posts, "[reply truncated]");
                    self.client.outbox.say(Lane::Notices, &channel, &text);
                }
            }
            Notice::Started | Notice::Ended | Notice::Prompt(_) => {}
        }
    }

    fn post(&self, level: Level, text: &str) {
        self.channels_at(level).for_each(|channel| self.client.outbox.say(Lane::Notices, &channel, text));
    }

    fn channels_at(&self, level: Level) -> impl Iterator<Item = String> {
        self.account.channels().into_iter().filter(move |channel| self.account.level(channel) >= level)
    }

    /// For the user's own scripts, which may run it as shell.
    pub fn write_state_file(&self) -> Result<()> {
        let Some(path) = &self.account.settings.state_file else { return Ok(()) };
        let line =
            |(name, value): (&str, String)| format!("{name}={}\n", crate::config::scuttlebot::env_file::quoted(&value));
        files::write_private(path, super::channel_variables(&self.account.channels()).map(line).concat().as_bytes())
    }
}

/// Also notices a Gemini that was killed, which sends no word of its end.
async fn beat(hub: Arc<Hub>, account: Arc<Account>) {
    let interval = Some(account.settings.heartbeat).filter(|interval| !interval.is_zero());
    loop {
        if interval.is_some() {
            account.touch().await;
        }
        tokio::time::sleep(interval.unwrap_or(LIFE_CHECK)).await;
        hub.sessions();
    }
}
