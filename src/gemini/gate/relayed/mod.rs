//! Sessions under `gemini-relay`. BeforeTool only takes note of a call; the asking happens when Gemini itself asks.

mod announced;
mod answers;
mod connection;
mod dialog;
mod phone;
mod warnings;

use std::sync::Arc;
use std::time::Duration;

pub(super) use announced::Announced;
pub(super) use connection::Relay;
pub(super) use warnings::{foreseen_warning, gemini_says};

use super::{Caller, Gate};

/// After a restart of the daemon, a hook can be quicker than its relay.
const REATTACH: Duration = Duration::from_secs(2);

impl Gate {
    /// The relay that owns the caller's terminal, if there is one and it is attached.
    pub(super) async fn relay_of(&self, caller: &Caller) -> Option<Arc<Relay>> {
        let (pid, mut reach) = (caller.session.terminal?, self.hub.watch_reach());
        let find = |_: &()| self.relays.lock().contains_key(&pid);
        let _ = tokio::time::timeout(REATTACH, reach.wait_for(find)).await;
        self.relays.lock().get(&pid).cloned()
    }
}
