//! The IRC client that the IRC channel, the scuttlebot drop-in and `gemini-agent` share.
//!
//! Its owner queues text in an [`Outbox`] and reads [`Event`]s, while a task keeps the connection up.

mod backoff;
mod connection;
mod endpoint;
mod lines;
mod login;
pub mod names;
mod outbox;
pub mod wrap;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{mpsc, watch};
use tokio_util::task::AbortOnDropHandle;

pub use backoff::Backoff;
pub use connection::keep_connected;
pub use endpoint::{Endpoint, is_loopback};
pub use lines::Lines;
pub use outbox::{Lane, Line, Outbox};

use crate::text::Secret;

/// When the owner is this far behind, reading waits for it.
const MAX_UNREAD_EVENTS: usize = 256;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub endpoint: Endpoint,
    pub nick: String,
    pub login: Option<Login>,
    /// Whether a server that does not say who is logged in is of no use.
    pub needs_accounts: bool,
    pub lines_per_second: u32,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Login {
    pub account: String,
    pub password: Secret,
}

/// Channel names are in lower case.
#[derive(Debug)]
pub enum Event {
    /// The nick in use, which is not the wanted one if that was taken.
    Named(String),
    Joined(String),
    /// Someone who is logged in has joined a channel.
    Arrived {
        channel: String,
        account: String,
    },
    Heard(Heard),
    /// The text with this tag is out, but for its last line. An answer to it can only come after this.
    Sent {
        tag: Arc<str>,
        target: String,
    },
    /// The other side has answered.
    Alive,
    /// We are not in this channel, or not any more. `lasting` if there is no point in waiting for it.
    Out {
        channel: String,
        cause: String,
        lasting: bool,
    },
    /// What we said was refused, in a channel that we are in, or on its way to a nick.
    Muted {
        channel: String,
        cause: String,
    },
    /// There is no connection. `rejected` if the server turned the login down.
    Down {
        cause: String,
        lasting: bool,
        rejected: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Heard {
    /// `None` for a direct message.
    pub channel: Option<String>,
    pub nick: String,
    /// The only proof of who is speaking.
    pub account: Option<String>,
    /// One line, with no control characters.
    pub text: String,
    /// Its place in a history that can be read again, if there is one.
    pub at: Option<chrono::DateTime<chrono::Utc>>,
}

impl Heard {
    /// Where an answer goes.
    pub fn origin(&self) -> &str {
        self.channel.as_deref().unwrap_or(&self.nick)
    }

    /// The name and text of `[name] text`, if scuttlebot's bridge passed it on. Anyone can take that nick.
    pub fn bridged(&self) -> Option<(&str, &str)> {
        self.account.as_ref().filter(|account| account.eq_ignore_ascii_case("bridge"))?;
        self.text.strip_prefix('[')?.split_once("] ").filter(|(name, _)| names::is_nick(name))
    }
}

/// Dropping it cuts the connection.
pub struct Client {
    pub outbox: Arc<Outbox>,
    /// The channels to be in.
    pub channels: watch::Sender<Vec<String>>,
    events: mpsc::Receiver<Event>,
    task: AbortOnDropHandle<()>,
}

/// The other end of a [`Client`], held by the task that carries its traffic.
#[derive(Clone)]
pub struct Wires {
    pub outbox: Arc<Outbox>,
    pub channels: watch::Receiver<Vec<String>>,
    events: mpsc::Sender<Event>,
}

impl Client {
    pub fn start(settings: Settings, channels: Vec<String>) -> Self {
        Self::over(channels, |wires| keep_connected(wires, move |_| std::future::ready(Ok(settings.clone()))))
    }

    /// A client whose traffic `carrier` carries. The carrier ends once the outbox is closed and empty.
    pub fn over<F>(channels: Vec<String>, carrier: impl FnOnce(Wires) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let (outbox, channels) = (Arc::<Outbox>::default(), watch::Sender::new(channels));
        let (sender, events) = mpsc::channel(MAX_UNREAD_EVENTS);
        let wires = Wires { outbox: outbox.clone(), channels: channels.subscribe(), events: sender };
        Self { outbox, channels, events, task: AbortOnDropHandle::new(tokio::spawn(carrier(wires))) }
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Event {
        match self.events.recv().await {
            Some(event) => event,
            None => std::future::pending().await,
        }
    }

    /// Sends what is still queued, for as long as `patience` lasts, and leaves.
    pub async fn close(mut self, patience: Duration) {
        self.events.close();
        self.outbox.close();
        let _ = tokio::time::timeout(patience, &mut self.task).await;
    }
}

impl Wires {
    pub async fn tell(&self, event: Event) {
        let _ = self.events.send(event).await;
    }

    /// Reports that a line is about to go out.
    pub async fn sending(&self, line: &Line) {
        if let Some(tag) = line.tag.clone().filter(|_| line.is_last) {
            self.tell(Event::Sent { tag, target: line.target.clone() }).await;
        }
    }
}
