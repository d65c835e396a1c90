//! The requests that a phone was sent and has not answered. An answer with no id may be for any of them.

use std::sync::Arc;

use chrono::{DateTime, TimeDelta, Utc};

use super::NAME;
use crate::feed;
use crate::hub::Hub;

const KEY: &str = "unanswered";
const MOST: usize = 8;
/// Each request that ended this recently may have an answer on its way. All older ones together count as one.
const RECENT: TimeDelta = TimeDelta::seconds(30);

/// Kept in the store, since a request stays on the phone when the daemon dies.
pub struct Unanswered {
    hub: Arc<Hub>,
    /// With when each was last touched, oldest first.
    ids: Vec<(String, DateTime<Utc>)>,
}

impl Unanswered {
    pub fn load(hub: Arc<Hub>) -> Self {
        let ids = feed::or_report("store_error", hub.store.note(NAME, KEY)).flatten().unwrap_or_default();
        Self { hub, ids }
    }

    pub fn latest(&self) -> Option<&str> {
        self.ids.last().map(|(id, _)| &**id)
    }

    pub fn add(&mut self, id: &str) {
        self.ids.retain(|(known, _)| known != id);
        self.ids.drain(..self.ids.len().saturating_sub(MOST - 1));
        self.ids.push((id.to_owned(), Utc::now()));
        self.save();
    }

    pub fn remove(&mut self, id: &str) {
        if self.ids.extract_if(.., |(known, _)| known == id).count() > 0 {
            self.save();
        }
    }

    /// Puts an answer with no id down to a request other than `current`, if there is one.
    pub fn blame_another(&mut self, current: &str) -> bool {
        let Some(oldest) = self.ids.iter().position(|(id, _)| id != current) else { return false };
        self.ids.remove(oldest);
        self.ids.retain(|(id, touched)| id == current || Utc::now() - *touched < RECENT);
        self.save();
        true
    }

    fn save(&self) {
        feed::or_report("store_error", self.hub.store.put_note(NAME, KEY, &self.ids, None));
    }
}
