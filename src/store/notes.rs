//! Small JSON records, by topic and key, that a part of the daemon keeps across restarts.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, now};

impl Store {
    /// With a `lifetime`, the note is pruned some time after that has passed.
    pub fn put_note(&self, topic: &str, key: &str, value: &impl Serialize, lifetime: Option<Duration>) -> Result<()> {
        let expires = lifetime.map(|lifetime| now() + lifetime.as_millis() as i64);
        let connection = self.connection.lock();
        let mut put =
            connection.prepare_cached("REPLACE INTO notes (topic, key, value, expires) VALUES (?, ?, ?, ?)")?;
        put.execute(params![topic, key, serde_json::to_string(value)?, expires])?;
        Ok(())
    }

    pub fn note<T: DeserializeOwned>(&self, topic: &str, key: &str) -> Result<Option<T>> {
        let connection = self.connection.lock();
        let mut query = connection.prepare_cached("SELECT value FROM notes WHERE topic = ? AND key = ?")?;
        let json: Option<String> = query.query_row([topic, key], |row| row.get(0)).optional()?;
        Ok(json.map(|json| serde_json::from_str(&json)).transpose()?)
    }

    /// Every note of the topic, in the order of the keys.
    pub fn notes<T: DeserializeOwned>(&self, topic: &str) -> Result<Vec<(String, T)>> {
        let connection = self.connection.lock();
        let mut query = connection.prepare_cached("SELECT key, value FROM notes WHERE topic = ? ORDER BY key")?;
        let rows = query.query_map([topic], |row| Ok((row.get(0)?, row.get::<_, String>(1)?)))?;
        rows.map(|row| {
            let (key, json) = row?;
            Ok((key, serde_json::from_str(&json)?))
        })
        .collect()
    }

    pub fn remove_note(&self, topic: &str, key: &str) -> Result<()> {
        self.connection
            .lock()
            .prepare_cached("DELETE FROM notes WHERE topic = ? AND key = ?")?
            .execute([topic, key])?;
        Ok(())
    }
}
