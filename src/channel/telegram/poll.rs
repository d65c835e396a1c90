//! The one long poll for updates.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::Bot;
use super::api::Failure;
use super::chat::Message;
use super::update::Update;
use crate::feed;

const POLL_SECONDS: u64 = 45;
const FIRST_BACKOFF: Duration = Duration::from_millis(500);
/// Well under the 150 s for which Telegram keeps a tap.
const LONGEST_BACKOFF: Duration = Duration::from_secs(10);

impl Bot {
    pub(super) async fn poll(self: &Arc<Self>) -> Infallible {
        let (store, topic) = (&self.link.hub.store, self.api.topic("poll"));
        let mut offset: Option<i64> = feed::or_report("store_error", store.note(&topic, "offset")).flatten();
        let (mut backoff, mut has_warned) = (FIRST_BACKOFF, false);
        // The first poll returns at once, so that `status` soon knows whether the link works.
        let mut seconds = 0;
        loop {
            let mut parameters = json!({ "timeout": seconds, "allowed_updates": ["message", "callback_query"] });
            if let Some(offset) = offset {
                parameters["offset"] = offset.into();
            }
            let failure = match self.api.call("getUpdates", &parameters).await {
                Ok(Value::Array(updates)) => {
                    self.link.report_contact();
                    (*self.deafness.lock(), backoff, seconds) = (None, FIRST_BACKOFF, POLL_SECONDS);
                    if let Some(last) = updates.iter().rev().find_map(|update| update["update_id"].as_i64()) {
                        // Saved first: after a crash an order is better lost than carried out twice.
                        offset = Some(last.saturating_add(1));
                        feed::or_report("store_error", store.put_note(&topic, "offset", &offset, None));
                    }
                    updates.iter().filter_map(Update::parse).for_each(|update| self.receive(update));
                    continue;
                }
                Ok(_) => Failure::Transient("getUpdates did not return a list".into()),
                Err(failure) => failure,
            };
            self.link.report_fault(&failure.to_string());
            match failure {
                Failure::BadToken | Failure::Webhook => self.go_deaf(&failure),
                Failure::SecondPoller if !std::mem::replace(&mut has_warned, true) => {
                    self.tell_everyone(Message::text(&format!("⚠ {}: {failure}.", self.link.hub.host)));
                }
                _ => {}
            }
            match failure {
                Failure::BadToken => std::future::pending().await,
                Failure::RateLimited(wait) => tokio::time::sleep(wait).await,
                _ => tokio::time::sleep(backoff).await,
            }
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
            // A rival ends only a poll that waits, so one that returned at once would seem to show that it had gone.
            seconds = if matches!(failure, Failure::SecondPoller) { POLL_SECONDS } else { 0 };
        }
    }

    /// A card whose taps cannot arrive is as good as none.
    fn go_deaf(&self, failure: &Failure) {
        *self.deafness.lock() = Some(failure.to_string());
        self.link.hub.pending().iter().for_each(|card| self.link.cannot_show(card, &failure.to_string()));
    }
}
