//! Removes what has outlived its time.

use anyhow::Result;

use super::{Store, now};

const DAY: i64 = 86_400_000;

impl Store {
    pub fn prune(&self, history_days: u32, audit_days: u32) -> Result<()> {
        if self.doubts_clock()? {
            // Keeping no history takes no clock.
            let forget = "DELETE FROM history WHERE ? = 0";
            return self.with(|connection| Ok(connection.execute(forget, [history_days]).map(drop)?));
        }
        let days_ago = |days: u32| now() - i64::from(days) * DAY;
        self.with(|connection| {
            connection.execute("DELETE FROM history WHERE at <= ?", [days_ago(history_days)])?;
            // Rows are in order of time, so this stops at the first one to keep and needs no index.
            connection.execute(
                "DELETE FROM audit WHERE outcome IS NOT NULL
             AND id < coalesce((SELECT id FROM audit WHERE at > ? ORDER BY id LIMIT 1), 1 << 62)",
                [days_ago(audit_days)],
            )?;
            connection.execute("DELETE FROM rules WHERE expires <= ?", [now()])?;
            connection.execute("DELETE FROM notes WHERE expires <= ?", [now()])?;
            Ok(())
        })
    }

    /// Whether the clock has gained over a week within the last day. Until it has stayed there, it may just be wrong.
    fn doubts_clock(&self) -> Result<bool> {
        let (last_seen, leapt_at): (i64, Option<i64>) = self.note("store", "clock")?.unwrap_or((now(), None));
        let leapt_at = if now() - last_seen > 7 * DAY { Some(now()) } else { leapt_at };
        let leapt_at = leapt_at.filter(|at| (0..DAY).contains(&(now() - at)));
        self.put_note("store", "clock", &(now(), leapt_at), None)?;
        Ok(leapt_at.is_some())
    }
}
