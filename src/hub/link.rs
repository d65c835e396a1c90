//! How a channel joins the hub: it receives [`Event`]s, and reports through a [`Link`].

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use tokio::sync::mpsc;

use super::{Card, ChannelStatus, Event, Hub, Notice, Session};
use crate::text::{self, Block};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// What is wrong and how to fix it.
    pub fault: Option<String>,
    /// When the other side last answered well.
    pub last_contact: Option<DateTime<Utc>>,
    /// Messages that wait to be sent.
    pub queued: usize,
}

/// What a link is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Remit {
    Everything,
    /// Hears what happens, and is no channel.
    Observer,
    /// The cards of this session, and nothing else.
    Session(String),
    /// The cards of the sessions in this relay's terminal, and nothing else.
    Terminal(u32),
}

impl Remit {
    fn covers(&self, session: &Session) -> bool {
        match self {
            Self::Everything | Self::Observer => true,
            Self::Session(id) => *id == session.id,
            Self::Terminal(pid) => Some(*pid) == session.terminal,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct LinkId(u64);

#[derive(Default)]
pub(super) struct Links {
    attached: Vec<Attached>,
    issued: u64,
}

struct Attached {
    id: LinkId,
    name: &'static str,
    remit: Remit,
    takes_cards: bool,
    health: Health,
    events: mpsc::UnboundedSender<Event>,
}

impl Links {
    pub fn broadcast(&self, event: &Event) {
        let wants = |link: &&Attached| match event {
            Event::Opened(card) | Event::Closed(card, _) => link.takes_cards && link.remit.covers(&card.session),
            Event::Stuck(_) => link.takes_cards && link.remit == Remit::Everything,
            _ => matches!(link.remit, Remit::Everything | Remit::Observer),
        };
        for link in self.attached.iter().filter(wants) {
            let _ = link.events.send(event.clone());
        }
    }

    /// Those that take this session's cards, or with `None` every session's.
    pub fn taking_cards(&self, session: Option<&Session>) -> impl Iterator<Item = (LinkId, &'static str)> {
        let covers = move |remit: &Remit| session.map_or(*remit == Remit::Everything, |session| remit.covers(session));
        self.attached
            .iter()
            .filter(move |link| link.takes_cards && covers(&link.remit))
            .map(|link| (link.id, link.name))
    }

    pub fn status(&self) -> Vec<ChannelStatus> {
        let status = |link: &Attached| ChannelStatus {
            name: link.name.into(),
            takes_cards: link.takes_cards,
            health: link.health.clone(),
        };
        self.attached.iter().filter(|link| link.remit != Remit::Observer).map(status).collect()
    }
}

/// A channel's handle on the hub.
#[derive(Clone)]
pub struct Link {
    pub hub: Arc<Hub>,
    id: LinkId,
    name: &'static str,
}

/// A channel takes each event at once and does its own queueing. Dropping this detaches the channel.
pub struct Events {
    link: Link,
    receiver: mpsc::UnboundedReceiver<Event>,
}

impl Hub {
    /// A channel on which nobody may decide does not take cards. One that does first gets those already pending.
    pub fn attach(self: &Arc<Self>, name: &'static str, takes_cards: bool) -> (Link, Events) {
        self.attach_for(Remit::Everything, name, takes_cards)
    }

    pub fn attach_for(self: &Arc<Self>, remit: Remit, name: &'static str, takes_cards: bool) -> (Link, Events) {
        let (events, receiver) = mpsc::unbounded_channel();
        let mut state = self.state.lock();
        for pending in state.undecided().filter(|pending| takes_cards && remit.covers(&pending.card.session)) {
            let _ = events.send(Event::Opened(pending.card.clone()));
        }
        state.links.issued += 1;
        let id = LinkId(state.links.issued);
        state.links.attached.push(Attached { id, name, remit, takes_cards, health: Health::default(), events });
        self.reach.send_replace(());
        let link = Link { hub: self.clone(), id, name };
        (link.clone(), Events { link, receiver })
    }

    /// Whether a channel shows this session's cards, or with `None` every session's.
    pub fn has_channel(&self, session: Option<&Session>) -> bool {
        self.state.lock().links.taking_cards(session).next().is_some()
    }

    /// The names of the channels that do.
    pub fn channels(&self, session: Option<&Session>) -> Vec<&'static str> {
        let mut names: Vec<_> = self.state.lock().links.taking_cards(session).map(|(_, name)| name).collect();
        names.sort_unstable();
        names.dedup();
        names
    }

    pub fn publish(&self, event: &Event) {
        self.state.lock().links.broadcast(event);
    }

    pub fn notify(&self, session: &Arc<Session>, notice: Notice) {
        self.publish(&Event::Notice(session.clone(), notice));
    }

    pub fn announce(&self, headline: &str, details: Vec<Block>) {
        let headline = Block::Text(format!("{}: {headline}", self.host));
        self.publish(&Event::Announcement(std::iter::once(headline).chain(details).collect()));
    }
}

impl Link {
    /// Once every channel has said this of a request, it ends as unreachable.
    pub fn cannot_show(&self, card: &Card, cause: &str) {
        self.hub.report_failure(self.id, &card.id, format!("{}: {cause}", self.name));
    }

    /// The other side answers as it should.
    pub fn report_contact(&self) {
        self.update(|health| (health.fault, health.last_contact) = (None, Some(Utc::now())));
    }

    /// Logs the fault, unless it is the one already reported. Returns whether it is new.
    pub fn report_fault(&self, fault: &str) -> bool {
        let fault = text::safe_preview(fault, 400);
        let mut is_new = false;
        self.update(|health| is_new = health.fault.replace(fault.clone()).as_ref() != Some(&fault));
        if is_new {
            crate::feed::error("channel_error", &fault).with("channel", self.name).emit();
        }
        is_new
    }

    pub fn report_queue(&self, queued: usize) {
        self.update(|health| health.queued = queued);
    }

    fn update(&self, change: impl FnOnce(&mut Health)) {
        if let Some(link) = self.hub.state.lock().links.attached.iter_mut().find(|link| link.id == self.id) {
            change(&mut link.health);
        }
    }

    /// Ends the channel's events, after those already sent.
    pub fn detach(&self) {
        let mut state = self.hub.state.lock();
        state.links.attached.retain(|link| link.id != self.id);
        self.hub.release_unreachable(&mut state);
        self.hub.reach.send_replace(());
    }
}

impl Events {
    /// `None` tells the channel to send what it still holds, and stop.
    pub async fn next(&mut self) -> Option<Event> {
        self.receiver.recv().await
    }

    pub fn backlog(&self) -> usize {
        self.receiver.len()
    }

    #[cfg(test)]
    pub(super) fn ready(&mut self) -> Vec<Event> {
        std::iter::from_fn(|| self.receiver.try_recv().ok()).collect()
    }
}

impl Drop for Events {
    fn drop(&mut self) {
        self.link.detach();
    }
}
