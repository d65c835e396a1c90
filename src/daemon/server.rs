//! Takes clients, checks each one's version, and routes its request.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::de::IgnoredAny;
use tokio::io::BufReader;
use tokio_util::task::TaskTracker;

use super::{Daemon, Ending};
use crate::feed;
use crate::platform::{AsyncStream, Listener};
use crate::wire::{BUILD, Body, PROTOCOL, Peer, Reply, Request, frame};

/// A client sends its request as soon as it has connected.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
/// After this long with no client, the runtime's spare threads have ended too.
const QUIET: Duration = Duration::from_secs(11);

impl Daemon {
    pub(super) async fn accept(self: Arc<Self>, mut listener: Listener, clients: TaskTracker) {
        let mut has_worked = false;
        loop {
            let accepted = tokio::select! {
                biased;
                accepted = listener.accept() => accepted,
                () = tokio::time::sleep(QUIET), if has_worked => {
                    self.rest();
                    has_worked = false;
                    continue;
                }
            };
            has_worked = true;
            match accepted {
                Ok(stream) => _ = clients.spawn(self.clone().serve_client(stream)),
                Err(error) => {
                    feed::error("accept_failed", error).emit();
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        }
    }

    async fn serve_client(self: Arc<Self>, stream: AsyncStream) {
        let mut peer = Peer(stream);
        let read = async { frame::read(&mut BufReader::with_capacity(4096, &mut peer.0), frame::MAX_BYTES).await };
        let request = match tokio::time::timeout(REQUEST_TIMEOUT, read).await {
            Ok(Ok(request)) => request,
            Ok(Err(error)) if error.kind() == std::io::ErrorKind::InvalidData => {
                feed::error("bad_request", &error).emit();
                return peer.refuse(&error.into()).await;
            }
            _ => return,
        };
        let mut ending = self.ending.subscribe();
        let result = tokio::select! {
            biased;
            result = self.dispatch(&request, &mut peer) => Some(result),
            _ = ending.wait_for(|ending| matches!(ending, Some(Ending::HandOver | Ending::Upgrade))) => None,
        };
        match result {
            Some(Ok(())) => {}
            Some(Err(error)) => {
                // Only the outermost cause: a parser's own words may quote a prompt.
                feed::error("request_refused", error.to_string()).emit();
                peer.refuse(&error).await;
            }
            None => _ = peer.send(&Reply::<()>::Restarting).await,
        }
    }

    async fn dispatch(self: &Arc<Self>, request: &[u8], peer: &mut Peer) -> Result<()> {
        let parsed = serde_json::from_slice::<Request<Body>>(request);
        let (protocol, build) = match &parsed {
            Ok(request) => (request.protocol, request.build),
            Err(_) => serde_json::from_slice(request)
                .map(|request: Request<IgnoredAny>| (request.protocol, request.build))
                .context("the request is malformed")?,
        };
        // A daemon that the user runs in a terminal is theirs to restart, as long as it understands the client.
        if (protocol, build) > (PROTOCOL, BUILD) && (self.in_background || protocol != PROTOCOL) {
            feed::info("upgrade").with("build", build).emit();
            self.end(Ending::Upgrade);
            return std::future::pending().await;
        }
        if protocol != PROTOCOL {
            bail!("this executable is older than the daemon; run `gemini-shadow setup`");
        }
        self.refresh_settings();
        match parsed.context("the request is malformed")?.body {
            Body::Hook(call) => self.gate.serve(call, peer).await,
            // Boxed, so that a hook's task does not carry the size of every command's.
            Body::Command(command) => Box::pin(self.run_command(command, peer)).await,
        }
    }
}
