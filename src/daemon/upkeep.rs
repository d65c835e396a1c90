//! What the daemon does between requests: it gives memory back, prunes the store, and tells of its repairs.

use std::sync::Arc;
use std::time::Duration;

use crate::store::Repair;
use crate::text::{self, Block};
use crate::{feed, platform};

use super::Daemon;

const PRUNE_EVERY: Duration = Duration::from_secs(6 * 3600);

impl Daemon {
    /// What was allocated in a busy spell lies scattered over the heap, and each piece would keep its page.
    pub(super) fn rest(&self) {
        self.gate.stamps.forget_dead();
        feed::or_report("store_error", self.hub.store.release_memory());
        platform::release_memory();
    }

    pub(super) async fn tidy(self: Arc<Self>) {
        loop {
            self.hub.sessions();
            self.prune();
            tokio::time::sleep(PRUNE_EVERY).await;
        }
    }

    pub(super) async fn report_repairs(self: Arc<Self>) {
        loop {
            let repair = feed::or_report("store_error", self.hub.store.take_repair()).flatten();
            if let Some(Repair { kept_as, rules_saved }) = repair {
                let kept_as = kept_as.to_string_lossy();
                feed::error("store_damaged", "what could be read went into a new one").with("kept", &*kept_as).emit();
                let details = [("Rules saved", rules_saved.to_string()), ("Kept as", text::visible_line(&kept_as))];
                let details = details.map(|(label, value)| Block::Field { label: label.into(), value });
                self.hub.announce("⚠ the store was damaged; what could be read went into a new one", details.into());
            }
            self.hub.store.repaired().await;
        }
    }

    pub(super) fn prune(&self) {
        // The defaults that stand in for a broken config may keep less than the user wants.
        if self.hub.config_fault().is_none() {
            let config = self.hub.config();
            feed::or_report("store_error", self.hub.store.prune(config.history_days, config.audit_days));
        }
    }
}
