//! Removes what has outlived its time.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Store, now};

const DAY: i64 = 86_400_000;

#[derive(Serialize, Deserialize)]
struct Clock {
    last_seen: i64,
    /// From when to when it has lately gained over a week.
    leap: Option<(i64, i64)>,
}

impl Store {
    pub fn prune(&self, history_days: u32, audit_days: u32) -> Result<()> {
        let sure = self.sure_time()?;
        let days_ago = |days: u32| if days == 0 { i64::MAX } else { sure - i64::from(days) * DAY };
        self.with(|connection| {
            connection.execute("DELETE FROM history WHERE at <= ?", [days_ago(history_days)])?;
            // Rows are in order of time, so this stops at the first one to keep and needs no index.
            connection.execute(
                "DELETE FROM audit WHERE outcome IS NOT NULL
                 AND id < coalesce((SELECT id FROM audit WHERE at > ? ORDER BY id LIMIT 1), 1 << 62)",
                [days_ago(audit_days)],
            )?;
            connection.execute("DELETE FROM rules WHERE expires <= ?", [sure])?;
            connection.execute("DELETE FROM notes WHERE expires <= ?", [sure])?;
            Ok(())
        })
    }

    /// Now, or for a day after a leap the time before it, as the clock may just be wrong.
    fn sure_time(&self) -> Result<i64> {
        let now = now();
        let Clock { last_seen, leap } = self.note("store", "clock")?.unwrap_or(Clock { last_seen: now, leap: None });
        let leap = if now - last_seen > 7 * DAY { Some((last_seen, now)) } else { leap };
        let leap = leap.filter(|(_, to)| (0..DAY).contains(&(now - to)));
        self.put_note("store", "clock", &Clock { last_seen: now, leap }, None)?;
        Ok(leap.map_or(now, |(from, _)| from))
    }
}
