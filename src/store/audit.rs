//! The audit trail: what was asked and shown, who or which rule decided, and when.

use std::path::Path;

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{Store, now, time};

/// Of a longer card, the trail keeps the start.
const MAX_SHOWN_BYTES: usize = 256 << 10;
/// [`Store::audit_trail`] stops short of this, so that its answer fits in a frame.
const MAX_TRAIL_BYTES: usize = 24 << 20;

pub(super) const COLUMNS: &str =
    "at, request, project, session, tool, summary, shown, outcome, decided_by, reason, decided_at";

pub struct Subject<'a> {
    pub project: &'a Path,
    pub session: &'a str,
    pub tool: &'a str,
    pub summary: &'a str,
}

pub struct Decision<'a> {
    pub outcome: &'a str,
    pub by: Option<&'a str>,
    pub reason: Option<&'a str>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct AuditEntry {
    pub at: DateTime<Utc>,
    /// The request's id. An automatic allow has none.
    pub id: Option<String>,
    pub project: String,
    pub session: String,
    pub tool: String,
    pub summary: String,
    pub shown: Option<String>,
    /// `None` while the request is pending.
    pub outcome: Option<String>,
    pub decided_by: Option<String>,
    pub reason: Option<String>,
    pub decided_at: Option<DateTime<Utc>>,
}

impl Store {
    pub fn record_request(&self, request: &str, subject: &Subject, shown: &str) -> Result<()> {
        let kept = &shown[..shown.floor_char_boundary(MAX_SHOWN_BYTES)];
        let shown = match shown.len() - kept.len() {
            0 => kept.to_owned(),
            rest => format!("{kept}\n[{rest} more bytes were shown]"),
        };
        let Subject { project, session, tool, summary } = subject;
        self.with(|connection| {
            let mut insert = connection.prepare_cached(
                "INSERT INTO audit (at, request, project, session, tool, summary, shown) VALUES (?, ?, ?, ?, ?, ?, ?)",
            )?;
            insert.execute(params![now(), request, project.to_string_lossy(), session, tool, summary, shown])?;
            Ok(())
        })
    }

    pub fn record_decision(&self, request: &str, decision: &Decision) -> Result<()> {
        self.with(|connection| {
            let mut update = connection.prepare_cached(
                "UPDATE audit SET outcome = ?, decided_by = ?, reason = ?, decided_at = ? WHERE request = ?",
            )?;
            update.execute(params![decision.outcome, decision.by, decision.reason, now(), request])?;
            Ok(())
        })
    }

    pub fn record_automatic_allow(&self, subject: &Subject, rules: &str) -> Result<()> {
        let Subject { project, session, tool, summary } = subject;
        self.with(|connection| {
            let mut insert = connection.prepare_cached(
                "INSERT INTO audit (at, project, session, tool, summary, outcome, decided_by, decided_at)
             VALUES (?1, ?2, ?3, ?4, ?5, 'allowed', ?6, ?1)",
            )?;
            insert.execute(params![now(), project.to_string_lossy(), session, tool, summary, rules])?;
            Ok(())
        })
    }

    /// Closes the requests that an earlier daemon left open.
    pub fn expire_pending(&self) -> Result<usize> {
        let expire =
            "UPDATE audit SET outcome = 'expired', reason = 'the daemon stopped', decided_at = ? WHERE outcome IS NULL";
        self.with(|connection| Ok(connection.execute(expire, [now()])?))
    }

    pub fn audit_entry(&self, request: &str) -> Result<Option<AuditEntry>> {
        self.with(|connection| {
            let mut query = connection.prepare_cached(&format!("SELECT {COLUMNS} FROM audit WHERE request = ?"))?;
            Ok(query.query_row([request], entry).optional()?)
        })
    }

    /// The newest entries, oldest first.
    pub fn audit_trail(&self, limit: u32) -> Result<Vec<AuditEntry>> {
        self.with(|connection| {
            let mut query =
                connection.prepare_cached(&format!("SELECT {COLUMNS} FROM audit ORDER BY id DESC LIMIT ?"))?;
            let (mut entries, mut bytes) = (Vec::new(), 0);
            for entry in query.query_map([limit], entry)? {
                let entry = entry?;
                bytes += size_of::<AuditEntry>() + entry.summary.len() + entry.shown.as_ref().map_or(0, String::len);
                if bytes > MAX_TRAIL_BYTES {
                    break;
                }
                entries.push(entry);
            }
            entries.reverse();
            Ok(entries)
        })
    }
}

pub(super) fn entry(row: &Row) -> rusqlite::Result<AuditEntry> {
    Ok(AuditEntry {
        at: time(row.get(0)?),
        id: row.get(1)?,
        project: row.get(2)?,
        session: row.get(3)?,
        tool: row.get(4)?,
        summary: row.get(5)?,
        shown: row.get(6)?,
        outcome: row.get(7)?,
        decided_by: row.get(8)?,
        reason: row.get(9)?,
        decided_at: row.get::<_, Option<i64>>(10)?.map(time),
    })
}
