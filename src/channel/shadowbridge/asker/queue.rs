//! The requests that wait for their turn on the bridge.

use std::collections::VecDeque;

use tokio::sync::mpsc;

use super::super::notices;
use super::super::outbox::Outbox;
use super::super::request::Request;
use crate::config::BridgeProtocol;
use crate::hub::{Event, Link};

const TOO_LARGE: &str = "the request is over the relay's limit of 1 MB, so it cannot be shown whole";

/// Its waiting methods are safe to cancel.
pub struct Queue<'a> {
    link: &'a Link,
    protocol: BridgeProtocol,
    outbox: Outbox,
    events: mpsc::UnboundedReceiver<Event>,
    waiting: VecDeque<Request>,
}

impl<'a> Queue<'a> {
    pub fn new(
        link: &'a Link,
        protocol: BridgeProtocol,
        outbox: Outbox,
        events: mpsc::UnboundedReceiver<Event>,
    ) -> Self {
        Self { link, protocol, outbox, events, waiting: VecDeque::new() }
    }

    /// `None` when the channel stops.
    pub async fn next(&mut self) -> Option<Request> {
        while !self.events.is_closed() {
            let request = self.waiting.pop_front();
            self.link.report_queue(self.waiting.len());
            match request {
                Some(request) if self.link.hub.is_pending(&request.card.id) => return Some(request),
                Some(_) => {}
                None => {
                    let event = self.events.recv().await?;
                    self.take(event);
                }
            }
        }
        None
    }

    /// Keeps the queue up to date until this request ends elsewhere, and returns how it did.
    pub async fn end_of(&mut self, request: &Request) -> &'static str {
        loop {
            match self.events.recv().await {
                Some(Event::Closed(card, outcome)) if card.id == request.card.id => return outcome.word(),
                Some(event) => self.take(event),
                None => return "withdrawn",
            }
        }
    }

    /// They would all meet the same fault, each after the same wait.
    pub fn refuse_all(&mut self, cause: &str) {
        while let Ok(event) = self.events.try_recv() {
            self.take(event);
        }
        self.waiting.drain(..).for_each(|request| self.link.cannot_show(&request.card, cause));
    }

    fn take(&mut self, event: Event) {
        match event {
            Event::Opened(card) => match Request::new(card.clone(), self.protocol) {
                Some(request) => self.waiting.push_back(request),
                None => {
                    self.link.cannot_show(&card, TOO_LARGE);
                    self.outbox.post([notices::about(&card.session, "Too large to approve here", &card.call.summary)]);
                }
            },
            Event::Closed(card, _) => self.waiting.retain(|request| request.card.id != card.id),
            _ => {}
        }
        self.link.report_queue(self.waiting.len());
    }
}
