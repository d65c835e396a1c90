//! Pairs each dialog with the call that BeforeTool announced.
//!
//! Hooks carry no call id, and a dialog leaves out a command's directory and an MCP tool's input.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::gemini::call::{Change, Effect, ToolCall};

/// How long a call waits for an earlier look-alike to reach its dialog.
const LOOK_ALIKE_WAIT: Duration = Duration::from_millis(1500);
/// A turn that is cancelled never says so, and leaves its calls here.
const MAX_CALLS: usize = 256;

#[derive(Default)]
pub struct Announced {
    calls: Mutex<Vec<ToolCall>>,
    claimed: Notify,
}

impl Announced {
    /// A call waits here while another that would get the same dialog is on its way to one.
    pub async fn add(&self, mut call: ToolCall) {
        if let Effect::Edit { change, .. } = &mut call.effect {
            // The dialog brings the change itself.
            *change = Change::Write(String::new());
            call.other_arguments.clear();
        } else if !matches!(call.effect, Effect::Fetch { .. }) {
            let _ = tokio::time::timeout(LOOK_ALIKE_WAIT, self.no_look_alike(&call)).await;
        }
        let mut calls = self.calls.lock();
        if calls.len() == MAX_CALLS {
            calls.remove(0);
        }
        calls.push(call);
    }

    async fn no_look_alike(&self, call: &ToolCall) {
        loop {
            let claimed = self.claimed.notified();
            if !self.calls.lock().iter().any(|other| other.identity() == call.identity() && other != call) {
                return;
            }
            claimed.await;
        }
    }

    pub fn count(&self, identity: &str) -> usize {
        self.calls.lock().iter().filter(|call| call.identity() == identity).count()
    }

    /// The different calls that a dialog of this identity may be about. If there is just one, it is used up.
    pub fn claim(&self, identity: &str) -> Vec<ToolCall> {
        let mut calls = self.calls.lock();
        let mut candidates: Vec<ToolCall> = Vec::new();
        for call in calls.iter().filter(|call| call.identity() == identity) {
            if !candidates.contains(call) {
                candidates.push(call.clone());
            }
        }
        if let (1, Some(index)) = (candidates.len(), calls.iter().position(|call| call.identity() == identity)) {
            calls.remove(index);
            self.claimed.notify_waiters();
        }
        candidates
    }

    /// Gemini runs no call of a batch until every dialog of it is over, so once one has run none is still to come.
    pub fn clear(&self) {
        self.calls.lock().clear();
        self.claimed.notify_waiters();
    }
}
