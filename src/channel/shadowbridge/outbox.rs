//! Sends what needs no answer. It never shakes hands, which would take the slot from whoever waits for one.

use std::time::Duration;

use tokio::sync::mpsc;
use tokio::time::timeout;

use super::connection::{Connection, Fault, PATIENCE};
use super::heard::Heard;
use super::message::Message;
use crate::config::{Bridge, BridgeProtocol};
use crate::feed;
use crate::hub::Link;

const MAX_QUEUED: usize = 256;
/// A burst shares one connection, since each that closes keeps one of the relay's ten places for half a second.
const KEEP_OPEN: Duration = Duration::from_secs(5);

#[derive(Clone)]
pub struct Outbox(mpsc::Sender<Message>);

impl Outbox {
    /// The future does the sending, and ends after the last outbox is dropped.
    pub fn new<'a>(bridge: &'a Bridge, link: &'a Link) -> (Self, impl Future<Output = ()> + 'a) {
        let (sender, queue) = mpsc::channel(MAX_QUEUED);
        (Self(sender), send_all(bridge, link, queue))
    }

    pub fn post(&self, messages: impl IntoIterator<Item = Message>) {
        for message in messages {
            if self.0.try_send(message).is_err() {
                feed::error("notice_dropped", "ShadowBridge takes notices more slowly than they come").emit();
            }
        }
    }
}

async fn send_all(bridge: &Bridge, link: &Link, mut queue: mpsc::Receiver<Message>) {
    let mut kept = None;
    loop {
        let message = tokio::select! {
            message = queue.recv() => message,
            () = tokio::time::sleep(KEEP_OPEN), if kept.is_some() => {
                kept = None;
                continue;
            }
        };
        let Some(message) = message else { return };
        match send(bridge, &mut kept, &message).await {
            Ok(()) => link.report_contact(),
            Err(fault) => {
                link.report_fault(&fault.describe(bridge));
                // Each would wait as long, and be stale by then.
                while matches!(fault, Fault::Frozen | Fault::Unreachable(_)) && queue.try_recv().is_ok() {}
            }
        }
    }
}

/// Finds out whether a request would reach a phone. The error says why not, with the fix.
pub async fn probe(bridge: &Bridge) -> Result<(), String> {
    let message = if bridge.protocol == BridgeProtocol::Relay { Message::probe() } else { Message::ping() };
    send(bridge, &mut None, &message).await.map_err(|fault| fault.describe(bridge))
}

async fn send(bridge: &Bridge, kept: &mut Option<Connection>, message: &Message) -> Result<(), Fault> {
    if let Some(connection) = kept.take().and_then(Connection::drained) {
        match send_on(connection, kept, message).await {
            // The relay may have dropped it just then.
            Err(Fault::Lost(_)) => {}
            result => return result,
        }
    }
    let mut connection = Connection::open(bridge).await?;
    if bridge.protocol == BridgeProtocol::Relay {
        return send_on(connection, kept, message).await;
    }
    // The published protocol promises no ack, and no more than one message a connection.
    connection.send(message).await?;
    connection.close().await;
    Ok(())
}

async fn send_on(mut connection: Connection, kept: &mut Option<Connection>, message: &Message) -> Result<(), Fault> {
    connection.send(message).await?;
    let ack = async {
        loop {
            if let Heard::Ack(taken) = connection.next().await? {
                return Ok(taken);
            }
        }
    };
    let taken = timeout(PATIENCE, ack).await.unwrap_or(Err(Fault::Frozen))?;
    *kept = Some(connection);
    if taken { Ok(()) } else { Err(Fault::NoPhone) }
}
