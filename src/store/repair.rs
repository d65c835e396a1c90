//! Recovers from a damaged file: it is kept aside, and what can still be read goes into a new one.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, Row, ffi, params_from_iter};
use serde::{Deserialize, Serialize};

use super::{Store, audit, connect, history, now, prepare, rules};

const TOPIC: &str = "store";
const KEY: &str = "repair";
/// From each end of a table. Hooks wait meanwhile, and the kept file has the rest.
const MOST_ROWS: usize = 50_000;

/// A table, the column that orders it, its other columns, and whether a row of those makes sense.
type Table = (&'static str, &'static str, &'static str, fn(&Row) -> bool);

const TABLES: [Table; 5] = [
    // First, or the rules would start a count of their own.
    ("sqlite_sequence", "rowid", "name, seq", |row| row.get::<_, i64>(1).is_ok()),
    ("rules", "id", rules::COLUMNS, |row| rules::rule(row).is_ok()),
    ("notes", "topic", "topic, key, value, expires", |row| (0..3).all(|at| row.get::<_, String>(at).is_ok())),
    ("audit", "id", audit::COLUMNS, |row| audit::entry(row).is_ok()),
    ("history", "id", "at, speaker, text, session", |row| {
        history::line(row).is_ok() && row.get_ref(3).is_ok_and(|session| session.as_str().is_ok())
    }),
];

#[derive(Serialize, Deserialize)]
pub struct Repair {
    pub kept_as: PathBuf,
    pub rules_saved: u32,
}

impl Store {
    /// The repair that nobody has been told of yet. The new file holds the news, so a crash does not lose it.
    pub fn take_repair(&self) -> Result<Option<Repair>> {
        let repair = self.note(TOPIC, KEY)?;
        if repair.is_some() {
            self.remove_note(TOPIC, KEY)?;
        }
        Ok(repair)
    }

    pub async fn repaired(&self) {
        self.repaired.notified().await;
    }
}

/// For damage that SQLite does not report itself.
pub(super) fn damage() -> rusqlite::Error {
    rusqlite::Error::SqliteFailure(ffi::Error::new(ffi::SQLITE_CORRUPT), None)
}

/// SQLite has no checksums, so damage inside a row shows only as a value that we never wrote.
pub(super) fn is_damage(error: &anyhow::Error) -> bool {
    use rusqlite::Error::{FromSqlConversionFailure, InvalidColumnType, Utf8Error};
    error.downcast_ref::<rusqlite::Error>().is_some_and(|error| {
        matches!(error, FromSqlConversionFailure(..) | InvalidColumnType(..) | Utf8Error(..))
            || matches!(error.sqlite_error_code(), Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase))
            || error.to_string() == "unsupported file format"
    })
}

/// At every moment `path` is either the old file or the whole new one.
pub(super) fn rebuild(path: &Path, connection: &mut Connection) -> Result<()> {
    let (new, kept_as) = (path.with_extension("new.db"), path.with_extension(format!("corrupt-{}.db", now())));
    let journal = |file: &Path| file.with_extension("db-wal");
    for leftover in [journal(&new), new.clone()] {
        let _ = fs::remove_file(leftover);
    }
    salvage(connection, &new, &kept_as).context("it is damaged, and no new one can be written")?;

    *connection = Connection::open_in_memory()?;
    let replace = || {
        fs::hard_link(path, &kept_as).or_else(|_| fs::copy(path, &kept_as).map(drop))?;
        let _ = fs::rename(journal(path), journal(&kept_as));
        fs::rename(&new, path)
    };
    let replaced = replace().context("it is damaged, and cannot be kept aside");
    *connection = connect(path)?;
    replaced.and(prepare(connection))
}

fn salvage(old: &Connection, path: &Path, kept_as: &Path) -> Result<()> {
    let mut new = connect(path)?;
    prepare(&mut new)?;
    let transaction = new.transaction()?;
    for table in TABLES {
        // Reading stops at a damaged page, so it is approached from both sides.
        for direction in ["DESC", "ASC"] {
            if copy(old, &transaction, table, direction)? {
                break;
            }
        }
    }
    let rules_saved = transaction.query_row("SELECT count(*) FROM rules", [], |row| row.get(0))?;
    let repair = serde_json::to_string(&Repair { kept_as: kept_as.into(), rules_saved })?;
    transaction.execute("REPLACE INTO notes (topic, key, value) VALUES (?, ?, ?)", [TOPIC, KEY, &repair])?;
    transaction.commit()?;
    // Only the file itself is moved into place, so its journal must be empty.
    Ok(new.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")?)
}

/// Returns whether it met no damaged page. An error is one of writing.
fn copy(old: &Connection, new: &Connection, table: Table, direction: &str) -> Result<bool> {
    let (name, order, columns, makes_sense) = table;
    let columns = if columns.starts_with(order) { columns.to_owned() } else { format!("{columns}, {order}") };
    let select = format!("SELECT {columns} FROM {name} ORDER BY {order} {direction} LIMIT {MOST_ROWS}");
    let Ok(mut select) = old.prepare(&select) else { return Ok(false) };
    let count = select.column_count();
    let places = vec!["?"; count].join(", ");
    let mut insert = new.prepare(&format!("INSERT OR IGNORE INTO {name} ({columns}) VALUES ({places})"))?;
    let mut rows = select.raw_query();
    loop {
        match rows.next() {
            Ok(Some(row)) if makes_sense(row) => {
                let values = (0..count).map(|at| row.get_ref(at).unwrap_or(ValueRef::Null));
                insert.execute(params_from_iter(values))?;
            }
            Ok(Some(_)) => {}
            end => return Ok(end.is_ok()),
        }
    }
}
