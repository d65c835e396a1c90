//! The SQLite store. Only the daemon opens it, so it holds the file's lock for good and pays for none per statement.

mod audit;
mod history;
mod notes;
mod rules;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use chrono::Utc;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode};

pub use audit::{AuditEntry, Decision, Subject};
pub use history::{Line, Speaker};
pub use rules::{Rule, Scope};

use crate::platform;

/// One entry for each version of the schema. Released entries never change.
const MIGRATIONS: [&str; 1] = [include_str!("v1.sql")];

pub struct Store {
    connection: Mutex<Connection>,
}

impl Store {
    /// A damaged file is kept aside and a new one begun; the second value says where the old one went.
    pub fn open(path: &Path) -> Result<(Self, Option<PathBuf>)> {
        let open = || match Self::open_file(path) {
            Err(error) if is_damage(&error) => {
                let aside = set_aside(path)?;
                Ok((Self::open_file(path)?, Some(aside)))
            }
            other => other.map(|store| (store, None)),
        };
        open().with_context(|| format!("cannot open the store {}", path.display()))
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        Self::prepare(Connection::open_in_memory().unwrap()).unwrap()
    }

    fn open_file(path: &Path) -> Result<Self> {
        platform::create_private_folder(path.parent().context("it has no folder")?)?;
        // SQLite gives its journal the mode of this file.
        drop(platform::open_private(path)?);
        Self::prepare(Connection::open(path)?)
    }

    fn prepare(mut connection: Connection) -> Result<Self> {
        // With NORMAL a commit is written at once and synced later, so it survives the death of the process.
        connection.execute_batch(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA secure_delete = ON; PRAGMA cache_size = -1000; PRAGMA journal_size_limit = 8000000;",
        )?;
        connection.set_prepared_statement_cache_capacity(32);
        let version: u32 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
        ensure!(version as usize <= MIGRATIONS.len(), "a newer Gemini Shadow wrote it; upgrade this one");
        for (reached, migration) in (1u32..).zip(MIGRATIONS).skip(version as usize) {
            let transaction = connection.transaction()?;
            transaction.execute_batch(migration)?;
            transaction.pragma_update(None, "user_version", reached)?;
            transaction.commit()?;
        }
        // The audit trail and the history may be huge. Damage there shows when they are read.
        for table in ["rules", "notes"] {
            let verdict: String =
                connection.query_row(&format!("PRAGMA quick_check({table})"), [], |row| row.get(0))?;
            if verdict != "ok" {
                bail!(rusqlite::Error::SqliteFailure(rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_CORRUPT), None));
            }
        }
        Ok(Self { connection: Mutex::new(connection) })
    }

    /// Removes what has outlived its time.
    pub fn prune(&self, history_days: u32, audit_days: u32) -> Result<()> {
        let days_ago = |days: u32| now() - i64::from(days) * 86_400_000;
        let connection = self.connection.lock();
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
    }

    /// For a change that the user is told has been made: it is on the disk before this returns.
    fn durably<T>(&self, change: impl FnOnce(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        connection.pragma_update(None, "synchronous", "FULL")?;
        let result = change(&mut connection);
        connection.pragma_update(None, "synchronous", "NORMAL")?;
        result
    }
}

/// Times are stored as milliseconds since 1970.
fn now() -> i64 {
    Utc::now().timestamp_millis()
}

fn time(milliseconds: i64) -> chrono::DateTime<Utc> {
    chrono::DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}

fn is_damage(error: &anyhow::Error) -> bool {
    let code = error.downcast_ref::<rusqlite::Error>().and_then(rusqlite::Error::sqlite_error_code);
    matches!(code, Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
}

fn set_aside(path: &Path) -> Result<PathBuf> {
    let aside = path.with_extension(format!("corrupt-{}.db", now()));
    std::fs::rename(path, &aside)?;
    let _ = std::fs::rename(path.with_extension("db-wal"), aside.with_extension("db-wal"));
    Ok(aside)
}
