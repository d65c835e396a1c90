//! Pairing: whoever opens the one-time link, while its maker still waits, is named to that maker.

use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

use super::update::Incoming;

#[derive(Default)]
pub struct Pairing(Mutex<Option<(String, oneshot::Sender<Paired>)>>);

#[derive(Serialize, Deserialize)]
pub struct Paired {
    pub user_id: i64,
    pub name: String,
}

impl Pairing {
    pub const LIFETIME: Duration = Duration::from_secs(600);

    /// Replaces any earlier code. Dropping the receiver ends this one.
    pub fn expect(&self, code: String) -> oneshot::Receiver<Paired> {
        let (sender, receiver) = oneshot::channel();
        *self.0.lock() = Some((code, sender));
        receiver
    }

    /// Whether the message used the code up.
    pub(super) fn complete(&self, message: &Incoming) -> bool {
        let offered = message.text.as_deref().and_then(|text| text.strip_prefix("/start "));
        let offered = offered.filter(|_| message.is_private && !message.is_second_hand);
        let waiting = self.0.lock().take_if(|(code, _)| offered == Some(code.as_str()));
        let paired = || Paired { user_id: message.user, name: message.person.name.clone() };
        waiting.is_some_and(|(_, maker)| maker.send(paired()).is_ok())
    }
}
