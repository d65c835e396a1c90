//! The scuttlebot drop-in: each session gets a nick of its own, over HTTP or IRC.
//!
//! The [`Fleet`] starts and stops one presence for each session whose settings turn scuttlebot on.

mod account;
mod api;
mod audience;
mod follow;
mod inbound;
pub mod nick;
mod presence;
mod subject;
mod transport;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use tokio::sync::{Notify, OnceCell, mpsc};
use tokio::task::JoinHandle;

pub use api::Api;

use self::account::Account;
use self::presence::{News, Presence};
use self::subject::Subject;
use crate::config::scuttlebot::Settings;
use crate::hub::{Event, Events, Hub, Link, Notice, Remit, Session, SessionKind};
use crate::{feed, http};

pub const NAME: &str = "scuttlebot";
/// Holds the id for a relay's nick, unless `SCUTTLEBOT_SESSION_ID` does.
pub const SESSION_VARIABLE: &str = "GEMINI_SESSION_ID";

pub struct Fleet {
    hub: Arc<Hub>,
    members: HashMap<Remit, Member>,
    /// By nick. A presence waits until the last one of its nick has left.
    tasks: HashMap<String, JoinHandle<()>>,
    http: Arc<OnceCell<reqwest::Client>>,
    outdated: Arc<Notify>,
}

struct Member {
    subject: Subject,
    settings: Result<Option<Settings>, String>,
    /// Its nick and its news, while it is in the chat.
    presence: Option<(String, mpsc::UnboundedSender<News>)>,
    /// Shows in `status` why it is not.
    _fault: Option<Events>,
}

impl Fleet {
    /// The sessions that are already known are attached on return. Detaching the link ends the task.
    pub fn start(hub: Arc<Hub>) -> (Link, JoinHandle<()>) {
        let (link, events) = hub.attach_for(Remit::Observer, NAME, false);
        let (members, tasks, http, outdated) = Default::default();
        let mut fleet = Self { hub, members, tasks, http, outdated };
        for session in fleet.hub.sessions().into_iter().filter(|session| session.kind == SessionKind::Plain) {
            fleet.admit(Subject::plain(&fleet.hub, session));
        }
        (link, tokio::spawn(fleet.run(events)))
    }

    async fn run(mut self, mut events: Events) {
        let (mut config, mut reach, outdated) = (self.hub.config(), self.hub.watch_reach(), self.outdated.clone());
        loop {
            tokio::select! {
                event = events.next() => match event {
                    Some(Event::Notice(session, notice)) => self.pass_on(session, notice),
                    Some(Event::TerminalOpened(terminal)) => self.admit(Subject::Terminal(terminal)),
                    Some(Event::TerminalClosed(terminal, code)) => {
                        self.dismiss(&Remit::Terminal(terminal.pid), code.map(|_| News::Over(code)));
                    }
                    Some(_) => {}
                    None => break,
                },
                Ok(()) = reach.changed() => {
                    if !Arc::ptr_eq(&std::mem::replace(&mut config, self.hub.config()), &config) {
                        outdated.notify_one();
                    }
                }
                () = outdated.notified() => {
                    let subjects: Vec<_> = self.members.values().map(|member| member.subject.clone()).collect();
                    subjects.into_iter().for_each(|subject| self.admit(subject));
                }
            }
        }
        self.members.clear();
        for task in self.tasks.into_values() {
            let _ = task.await;
        }
    }

    fn pass_on(&mut self, session: Arc<Session>, notice: Notice) {
        let remit = session.terminal.map_or_else(|| Remit::Session(session.id.clone()), Remit::Terminal);
        if session.kind == SessionKind::Plain {
            if matches!(notice, Notice::Ended) {
                return self.dismiss(&remit, Some(News::Over(None)));
            }
            if !self.members.contains_key(&remit) && self.hub.is_live(&session.id) {
                self.admit(Subject::plain(&self.hub, session));
            }
        }
        if let Some((_, news)) = self.members.get(&remit).and_then(|member| member.presence.as_ref()) {
            let _ = news.send(News::Notice(notice));
        }
    }

    fn dismiss(&mut self, remit: &Remit, last: Option<News>) {
        if let Some(((_, news), last)) = self.members.remove(remit).and_then(|member| member.presence).zip(last) {
            let _ = news.send(last);
        }
    }

    /// Brings the subject's presence into line with its settings.
    fn admit(&mut self, subject: Subject) {
        let (remit, settings) = (subject.remit(), subject.settings(&self.hub).map_err(|fault| format!("{fault:#}")));
        if self.members.get(&remit).is_some_and(|member| member.settings == settings) {
            return;
        }
        feed::or_report("store_error", self.announce_file());
        // Dropped only after the new one is attached, so that no pending request finds nobody there.
        let _predecessor = self.members.remove(&remit);
        let presence = settings.clone().ok().flatten().map(|settings| self.launch(subject.clone(), settings));
        let fault = settings.as_ref().err().map(|fault| {
            let (link, events) = self.hub.attach_for(remit.clone(), NAME, false);
            link.report_fault(fault);
            events
        });
        self.members.insert(remit, Member { subject, settings, presence, _fault: fault });
    }

    fn launch(&mut self, subject: Subject, settings: Settings) -> (String, mpsc::UnboundedSender<News>) {
        let mut nick = nick::choose(&settings, subject.dir(), &subject.id());
        let mut others = self.members.values().filter_map(|member| member.presence.as_ref());
        if others.any(|(other, _)| other.eq_ignore_ascii_case(&nick)) {
            nick = nick::vary(&nick, &subject.own_id());
        }
        feed::info("scuttlebot").with("nick", &*nick).emit();
        settings.warning.iter().for_each(|warning| feed::error("scuttlebot_error", warning).emit());
        let (link, cards) = self.hub.attach_for(subject.remit(), NAME, settings.lack_of_operators().is_none());
        let (sender, news) = mpsc::unbounded_channel();
        self.tasks.retain(|_, task| !task.is_finished());
        let (predecessor, client, outdated) = (self.tasks.remove(&nick), self.http.clone(), self.outdated.clone());
        let own_nick = nick.clone();
        let task = tokio::spawn(async move {
            if let Some(predecessor) = predecessor {
                let _ = predecessor.await;
            }
            let client = client.get_or_try_init(|| http::client(None)).await.cloned();
            let Some(http) = feed::or_report("scuttlebot_error", client) else { return };
            let api = settings.token.clone().map(|token| Api { http, base: settings.url.clone(), token });
            let account = Account::new(link.hub.clone(), settings, api, own_nick, &subject.own_id());
            Presence::new(link, subject, account, outdated).run(cards, news).await;
        });
        self.tasks.insert(nick.clone(), task);
        (nick, sender)
    }

    /// The config's allowlists are watched elsewhere. This tells the phone of a change to those in scuttlebot's file.
    fn announce_file(&self) -> Result<()> {
        let config = self.hub.config();
        let resolve = |relay| config.scuttlebot.resolve(self.hub.home(), relay);
        let (Ok(plain), Ok(relayed)) = (resolve(None), resolve(Some(&HashMap::new()))) else { return Ok(()) };
        let mut lines = plain.or(relayed).map(|settings| settings.authority()).unwrap_or_default();
        lines.retain(|line| !config.authority().contains(line));
        if self.hub.store.note::<Vec<String>>(NAME, "authority")?.unwrap_or_default() != lines {
            self.hub.store.put_note(NAME, "authority", &lines, None)?;
            let text = lines.iter().map(|line| crate::text::visible_line(line) + "\n").collect();
            self.hub.announce(
                "scuttlebot's file changed an allowlist",
                vec![crate::text::Block::Code { language: "", text }],
            );
        }
        Ok(())
    }
}

/// The channels as scuttlebot's variables hold them. The control channel comes first.
pub fn channel_variables(channels: &[String]) -> [(&'static str, String); 2] {
    let bare: Vec<&str> = channels.iter().map(|channel| channel.trim_start_matches('#')).collect();
    [("SCUTTLEBOT_CHANNEL", bare.iter().take(1).copied().collect()), ("SCUTTLEBOT_CHANNELS", bare.join(","))]
}
