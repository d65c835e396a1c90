//! The store's tables, in each of its versions.

use std::collections::HashSet;

use anyhow::{Result, ensure};
use rusqlite::Connection;

use super::repair;

/// One entry for each version of the schema. Released entries never change.
const MIGRATIONS: [&str; 1] = [include_str!("v1.sql")];
const HIGHEST_CREDIBLE_VERSION: i64 = 255;

pub(super) fn migrate(connection: &mut Connection) -> Result<()> {
    let version: i64 = connection.pragma_query_value(None, "user_version", |row| row.get(0))?;
    ensure!((0..=HIGHEST_CREDIBLE_VERSION).contains(&version), repair::damage());
    ensure!(version > 0 || definitions(connection)?.is_empty(), repair::damage());
    ensure!(version as usize <= MIGRATIONS.len(), "a newer Gemini Shadow wrote it; upgrade this one");
    for (reached, migration) in (1u32..).zip(MIGRATIONS).skip(version as usize) {
        let transaction = connection.transaction()?;
        transaction.execute_batch(migration)?;
        transaction.pragma_update(None, "user_version", reached)?;
        transaction.commit()?;
    }
    Ok(())
}

/// SQLite keeps each definition as text, in which damage can rename a column and still be valid.
pub(super) fn is_whole(connection: &Connection) -> Result<bool> {
    let mut model = Connection::open_in_memory()?;
    migrate(&mut model)?;
    Ok(definitions(&model)?.is_subset(&definitions(connection)?))
}

/// Without white space, which differs with the line ends of the checkout that was built.
fn definitions(connection: &Connection) -> Result<HashSet<String>> {
    let mut query = connection.prepare("SELECT sql FROM sqlite_schema WHERE sql IS NOT NULL")?;
    let squeezed = query.query_map([], |row| Ok(row.get::<_, String>(0)?.split_whitespace().collect()))?;
    Ok(squeezed.collect::<Result<_, _>>()?)
}
