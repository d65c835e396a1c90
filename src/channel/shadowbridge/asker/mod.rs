//! Puts requests to the phone one at a time, since an answer need not say which request it is for.

mod answers;
mod queue;

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::{Instant, sleep, sleep_until};

use self::answers::{Asked, Verdict};
use self::queue::Queue;
use super::connection::{Connection, Fault, PATIENCE};
use super::heard::Heard;
use super::message::Message;
use super::outbox::Outbox;
use super::request::Request;
use super::unanswered::Unanswered;
use crate::config::{Bridge, BridgeProtocol};
use crate::hub::{Event, Link};
use crate::paths::Paths;

/// Only closing gives the slot up, and a closed connection keeps one of the relay's ten places for half a second.
/// So requests that come this close together share a connection.
const LINGER: Duration = Duration::from_millis(200);
/// Another plugin takes the slot without a word, and answers are lost until our next handshake takes it back.
const RECLAIM: Duration = Duration::from_secs(1);
const PING: Duration = Duration::from_secs(10);
/// A relay that has acked no handshake for this long is gone.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);
/// How long a relay that restarts, and then its phone, get to come back while a request waits.
const COMEBACK: Duration = Duration::from_secs(5);
const FIRST_RETRY: Duration = Duration::from_millis(100);
const SLOWEST_RETRY: Duration = Duration::from_secs(1);

pub struct Asker<'a> {
    bridge: &'a Bridge,
    link: &'a Link,
    paths: Paths,
    outbox: Outbox,
    queue: Queue<'a>,
    unanswered: Unanswered,
}

impl<'a> Asker<'a> {
    pub fn new(
        bridge: &'a Bridge,
        link: &'a Link,
        paths: Paths,
        outbox: Outbox,
        events: mpsc::UnboundedReceiver<Event>,
    ) -> Self {
        let queue = Queue::new(link, bridge.protocol, outbox.clone(), events);
        Self { bridge, link, paths, outbox, queue, unanswered: Unanswered::load(link.hub.clone()) }
    }

    pub async fn run(mut self) {
        // Either one also shows `status` how the relay is.
        let left_over = self.unanswered.latest().map(|id| Message::dismissal(None, id, "withdrawn"));
        self.outbox.post(left_over.or_else(|| self.is_relay().then(Message::probe)));
        let mut kept: Option<Connection> = None;
        loop {
            let linger = if self.is_relay() { LINGER } else { Duration::ZERO };
            let request = tokio::select! {
                biased;
                request = self.queue.next(), if self.is_relay() || kept.is_none() => request,
                () = sleep(linger), if kept.is_some() => {
                    if let Some(connection) = kept.take() {
                        tokio::spawn(connection.close());
                    }
                    continue;
                }
            };
            let Some(request) = request else { break };
            kept = self.ask(Asked::new(request), kept.and_then(Connection::drained)).await;
        }
        if let Some(connection) = kept {
            connection.close().await;
        }
    }

    fn is_relay(&self) -> bool {
        self.bridge.protocol == BridgeProtocol::Relay
    }

    /// Sees a request through, over new connections if need be. Returns the last, if it is still good.
    async fn ask(&mut self, mut asked: Asked, mut kept: Option<Connection>) -> Option<Connection> {
        let (mut give_up_at, mut pause) = (None, FIRST_RETRY);
        loop {
            let began = Instant::now();
            let fault = match self.attempt(&mut asked, kept.take()).await {
                Ok(connection) => return Some(connection),
                Err(fault) => fault,
            };
            let cause = fault.describe(self.bridge);
            self.link.report_fault(&cause);
            if matches!(fault, Fault::Lost(_)) && (give_up_at.is_none() || began.elapsed() > COMEBACK) {
                (give_up_at, pause) = (Some(Instant::now() + COMEBACK), FIRST_RETRY);
            }
            if give_up_at.is_none_or(|limit| Instant::now() >= limit) {
                self.link.cannot_show(&asked.request.card, &cause);
                self.queue.refuse_all(&cause);
                return None;
            }
            tokio::select! {
                () = sleep(pause) => pause = SLOWEST_RETRY.min(pause * 2),
                reason = self.queue.end_of(&asked.request) => {
                    self.outbox.post([asked.request.dismissal(reason)]);
                    return None;
                }
            }
        }
    }

    async fn attempt(&mut self, asked: &mut Asked, kept: Option<Connection>) -> Result<Connection, Fault> {
        let mut connection = match kept {
            Some(connection) => connection,
            None => Connection::open(self.bridge).await?,
        };
        let result = self.converse(asked, &mut connection).await;
        match result {
            Err(Fault::NoPhone) if asked.times == 1 => {
                self.unanswered.remove(&asked.request.id);
                self.link.report_fault(&Fault::NoPhone.describe(self.bridge));
                self.link.cannot_show(&asked.request.card, &Fault::NoPhone.describe(self.bridge));
                Ok(connection)
            }
            Err(Fault::Frozen) => {
                // A relay that is only full reads all this later, and must not leave the request on the phone.
                let dismissal = asked.request.dismissal("unreachable");
                tokio::spawn(async move { connection.send(&dismissal).await });
                Err(Fault::Frozen)
            }
            result => result.map(|()| connection),
        }
    }

    /// Nothing here waits for an ack before it sends, so that a quick phone costs one round trip.
    async fn converse(&mut self, asked: &mut Asked, connection: &mut Connection) -> Result<(), Fault> {
        connection.send(&Message::handshake()).await?;
        self.show(asked, connection).await?;
        let (is_relay, mut last_heard) = (self.is_relay(), Instant::now());
        let (beat, keepalive) = if is_relay { (RECLAIM, Message::handshake()) } else { (PING, Message::ping()) };
        let mut next_beat = last_heard + beat;
        let mut ack_due = is_relay.then(|| last_heard + PATIENCE);
        loop {
            let heard = tokio::select! {
                biased;
                reason = self.queue.end_of(&asked.request) => return self.dismiss(&asked.request, reason, connection).await,
                heard = connection.next() => heard?,
                () = sleep_until(ack_due.unwrap_or(next_beat)), if ack_due.is_some() => return Err(Fault::Frozen),
                () = sleep_until(next_beat) => {
                    if is_relay && last_heard.elapsed() > LONGEST_SILENCE {
                        return Err(Fault::Lost("the relay went silent".into()));
                    }
                    next_beat = Instant::now() + beat;
                    connection.send(&keepalive).await?;
                    continue;
                }
            };
            last_heard = Instant::now();
            match heard {
                Heard::Ack(false) if is_relay => return Err(Fault::NoPhone),
                Heard::Ack(_) => {
                    ack_due = None;
                    self.link.report_contact();
                }
                Heard::Answer(said) => {
                    self.link.report_contact();
                    match self.judge(asked, &said).await {
                        Verdict::Wait => {}
                        Verdict::Done => {
                            // The answer may have been to an earlier copy.
                            if asked.times > 1 {
                                let _ = connection.send(&asked.request.dismissal("answered")).await;
                            }
                            return Ok(());
                        }
                        Verdict::Dismiss(reason) => return self.dismiss(&asked.request, reason, connection).await,
                        Verdict::AskAgain => self.show(asked, connection).await?,
                    }
                }
                Heard::Other => {}
            }
        }
    }

    async fn show(&mut self, asked: &mut Asked, connection: &mut Connection) -> Result<(), Fault> {
        // The relay acks no request, so a dismissal goes first and its ack tells whether a phone is there.
        // Behind the request, it might close it in an app that looks at no ids.
        if self.is_relay() {
            connection
                .send(&if asked.times == 0 { Message::probe() } else { asked.request.dismissal("resent") })
                .await?;
        }
        asked.times += 1;
        self.unanswered.add(&asked.request.id);
        connection.send(&asked.request.message).await
    }

    /// On the request's own connection, so that it reaches the phone before the next request.
    async fn dismiss(&mut self, request: &Request, reason: &str, connection: &mut Connection) -> Result<(), Fault> {
        self.unanswered.add(&request.id);
        if connection.send(&request.dismissal(reason)).await.is_err() {
            self.outbox.post([request.dismissal(reason)]);
        }
        Ok(())
    }
}
