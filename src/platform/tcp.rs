//! Reading from a TCP peer that sends a message in several small writes.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};
use tokio::net::tcp::OwnedReadHalf;

/// Acknowledges what has come before it waits for more. Such a peer holds its second write back until the first is
/// acknowledged, which Linux would otherwise put off for 40 ms. Other systems have no such switch.
pub struct PromptReader(pub OwnedReadHalf);

impl AsyncRead for PromptReader {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let read = Pin::new(&mut self.0).poll_read(context, buffer);
        #[cfg(target_os = "linux")]
        if read.is_pending() {
            let _ = self.0.as_ref().set_quickack(true);
        }
        read
    }
}
