//! The SQLite store. Only the daemon opens it, so it holds the file's lock for good and pays for none per statement.

mod audit;
mod history;
mod notes;
mod prune;
mod repair;
mod rules;
mod schema;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use chrono::Utc;
use parking_lot::Mutex;
use rusqlite::Connection;
use tokio::sync::Notify;

pub use audit::{AuditEntry, Decision, Subject};
pub use history::Speaker;
pub use repair::Repair;
pub use rules::{Rule, Scope};

use crate::platform;

pub struct Store {
    path: PathBuf,
    connection: Mutex<Connection>,
    repaired: Notify,
}

impl Store {
    /// Damage, found now or later, is repaired; see [`Store::take_repair`].
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let store = Self { path: path.into(), connection: Mutex::new(connect(path)?), repaired: Notify::new() };
            store.with(prepare).map(|()| store)
        };
        open().with_context(|| format!("cannot open the store {}", path.display()))
    }

    #[cfg(test)]
    pub fn in_memory() -> Self {
        let mut connection = Connection::open_in_memory().unwrap();
        prepare(&mut connection).unwrap();
        Self { path: PathBuf::new(), connection: Mutex::new(connection), repaired: Notify::new() }
    }

    /// Every use of the file goes through here. Work that meets damage is done again after the repair.
    fn with<T>(&self, work: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        let mut connection = self.connection.lock();
        match work(&mut connection) {
            Err(error) if repair::is_damage(&error) => {
                repair::rebuild(&self.path, &mut connection)?;
                self.repaired.notify_one();
                work(&mut connection)
            }
            result => result,
        }
    }

    /// Empties SQLite's cache.
    pub fn release_memory(&self) -> Result<()> {
        self.with(|connection| Ok(connection.release_memory()?))
    }

    /// For a change that the user is told has been made: it is on the disk before this returns.
    fn durably<T>(&self, change: impl Fn(&mut Connection) -> Result<T>) -> Result<T> {
        self.with(|connection| {
            connection.pragma_update(None, "synchronous", "FULL")?;
            let result = change(connection);
            connection.pragma_update(None, "synchronous", "NORMAL")?;
            result
        })
    }
}

fn connect(path: &Path) -> Result<Connection> {
    platform::create_private_folder(path.parent().context("it has no folder")?)?;
    // SQLite gives its journal the mode of this file.
    drop(platform::open_private(path)?);
    Ok(Connection::open(path)?)
}

fn prepare(connection: &mut Connection) -> Result<()> {
    // With NORMAL a commit is written at once and synced later, so it survives the death of the process.
    connection.execute_batch(
        "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;
             PRAGMA secure_delete = ON; PRAGMA cache_size = -1000; PRAGMA journal_size_limit = 8000000;",
    )?;
    connection.set_prepared_statement_cache_capacity(32);
    // The file itself was opened for writing, so only its header can say otherwise.
    ensure!(!connection.is_readonly(rusqlite::MAIN_DB)?, repair::damage());
    schema::migrate(connection)?;
    ensure!(schema::is_whole(connection)?, repair::damage());
    // The audit trail and the history may be huge. Damage there is repaired when it is met.
    for table in ["rules", "notes"] {
        let verdict: String = connection.query_row(&format!("PRAGMA quick_check({table})"), [], |row| row.get(0))?;
        ensure!(verdict == "ok", repair::damage());
    }
    Ok(())
}

/// Times are stored as milliseconds since 1970.
fn now() -> i64 {
    Utc::now().timestamp_millis()
}

fn time(milliseconds: i64) -> chrono::DateTime<Utc> {
    chrono::DateTime::from_timestamp_millis(milliseconds).unwrap_or_default()
}
