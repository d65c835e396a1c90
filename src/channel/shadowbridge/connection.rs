//! One connection to the relay, and the ways in which it fails.

use std::io::ErrorKind;
use std::time::Duration;

use tokio::io::{AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::net::tcp::OwnedWriteHalf;
use tokio::sync::mpsc;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::heard::Heard;
use super::message::{MAX_BYTES, Message};
use crate::config::Bridge;
use crate::platform::tcp::PromptReader;
use crate::wire::frame;

/// For anything that waits on no person. A relay at its limit of connections is silent for half a second.
pub const PATIENCE: Duration = Duration::from_secs(2);

#[derive(Debug)]
pub enum Fault {
    Refused,
    Unreachable(String),
    Frozen,
    NoPhone,
    Lost(String),
}

impl Fault {
    /// With its fix.
    pub fn describe(&self, bridge: &Bridge) -> String {
        let check = "check `bridgeHost` and `bridgePort`";
        match self {
            Self::Refused => format!("{bridge} refused the connection; start ShadowBridge, or {check}"),
            Self::Unreachable(cause) => format!("cannot reach {bridge}: {cause}; {check}"),
            Self::Frozen => format!("the relay at {bridge} is frozen, or has ten clients; restart ShadowBridge"),
            Self::NoPhone => format!("no phone is connected to the relay at {bridge}; open the ShadowAI app"),
            Self::Lost(cause) => format!("lost the connection to {bridge}: {cause}; restart ShadowBridge, or {check}"),
        }
    }
}

pub struct Connection {
    writer: OwnedWriteHalf,
    heard: mpsc::Receiver<Result<Heard, Fault>>,
    /// Reading a frame cannot be cancelled halfway, so it has a task of its own.
    _reader: AbortOnDropHandle<()>,
}

impl Connection {
    pub async fn open(bridge: &Bridge) -> Result<Self, Fault> {
        let stream = match timeout(PATIENCE, TcpStream::connect((&*bridge.host, bridge.port))).await {
            Ok(Ok(stream)) => stream,
            Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => return Err(Fault::Refused),
            Ok(Err(error)) => return Err(Fault::Unreachable(error.to_string())),
            Err(_) => return Err(Fault::Unreachable("it does not answer".into())),
        };
        stream.set_nodelay(true).map_err(lost)?;
        let (reader, writer) = stream.into_split();
        let (sender, heard) = mpsc::channel(16);
        let reader = tokio::spawn(async move {
            let mut reader = BufReader::new(PromptReader(reader));
            loop {
                let body = frame::read(&mut reader, MAX_BYTES).await.map_err(lost);
                let heard = body.and_then(|body| Heard::parse(&body).map_err(|cause| Fault::Lost(cause.into())));
                let is_last = heard.is_err();
                if sender.send(heard).await.is_err() || is_last {
                    break;
                }
            }
        });
        Ok(Self { writer, heard, _reader: AbortOnDropHandle::new(reader) })
    }

    /// In one write, as the relay hangs up on a length that comes in pieces. One over the size limit is left out.
    pub async fn send(&mut self, message: &Message) -> Result<(), Fault> {
        let Some(frame) = message.frame() else { return Ok(()) };
        timeout(PATIENCE, self.writer.write_all(&frame)).await.map_err(|_| Fault::Frozen)?.map_err(lost)
    }

    /// Safe to cancel.
    pub async fn next(&mut self) -> Result<Heard, Fault> {
        self.heard.recv().await.unwrap_or_else(|| Err(Fault::Lost("it was closed".into())))
    }

    /// For using it again. What has come meanwhile answers nothing that is yet to be sent.
    pub fn drained(mut self) -> Option<Self> {
        while self.heard.try_recv().is_ok() {}
        (!self.heard.is_closed()).then_some(self)
    }

    /// Closing with a reply unread would reset the connection, and the other side might lose our last message.
    pub async fn close(mut self) {
        let _ = self.writer.shutdown().await;
        let _ = timeout(Duration::from_millis(50), async { while self.next().await.is_ok() {} }).await;
    }
}

fn lost(error: std::io::Error) -> Fault {
    Fault::Lost(if error.kind() == ErrorKind::UnexpectedEof { "it was closed".into() } else { error.to_string() })
}
