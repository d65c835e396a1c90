//! The daemon's end of a connection.

use serde::Serialize;
use tokio::io::AsyncReadExt;

use super::{Reply, frame};
use crate::platform::{self, AsyncStream};

pub struct Peer(pub AsyncStream);

impl Peer {
    /// Returns whether the client was still there to take it.
    pub async fn send<T: Serialize>(&mut self, reply: &Reply<T>) -> bool {
        frame::write(&mut self.0, reply).await.is_ok()
    }

    pub async fn answer(&mut self, answer: &impl Serialize) -> bool {
        self.send(&Reply::Ok(answer)).await
    }

    pub async fn refuse(&mut self, error: &anyhow::Error) {
        let cause = crate::text::safe_preview(&format!("{error:#}"), 1000);
        self.send(&Reply::<()>::Error(cause)).await;
    }

    pub async fn ask_to_wait(&mut self, span: std::time::Duration) -> bool {
        self.send(&Reply::<()>::Wait(span.as_secs())).await
    }

    /// Resolves when a client that has nothing more to say goes away.
    pub async fn gone(&mut self) {
        while self.0.read(&mut [0; 64]).await.is_ok_and(|count| count > 0) {}
    }

    /// The client's process, by the kernel's word.
    pub fn pid(&self) -> Option<u32> {
        platform::peer_pid(&self.0)
    }
}
