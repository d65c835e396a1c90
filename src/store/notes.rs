//! Small JSON records, by topic and key, that a part of the daemon keeps across restarts.

use std::time::Duration;

use anyhow::Result;
use rusqlite::{OptionalExtension, params};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Store, now};
use crate::feed;

impl Store {
    /// With a `lifetime`, the note is pruned some time after that has passed.
    pub fn put_note(&self, topic: &str, key: &str, value: &impl Serialize, lifetime: Option<Duration>) -> Result<()> {
        let expires = lifetime.map(|lifetime| now() + lifetime.as_millis() as i64);
        self.with(|connection| {
            let mut put =
                connection.prepare_cached("REPLACE INTO notes (topic, key, value, expires) VALUES (?, ?, ?, ?)")?;
            put.execute(params![topic, key, serde_json::to_string(value)?, expires])?;
            Ok(())
        })
    }

    pub fn note<T: DeserializeOwned>(&self, topic: &str, key: &str) -> Result<Option<T>> {
        let json: Option<String> = self.with(|connection| {
            let mut query = connection.prepare_cached("SELECT value FROM notes WHERE topic = ? AND key = ?")?;
            Ok(query.query_row([topic, key], |row| row.get(0)).optional()?)
        })?;
        Ok(json.and_then(|json| self.decode(topic, key, &json)))
    }

    /// Every note of the topic, in the order of the keys.
    pub fn notes<T: DeserializeOwned>(&self, topic: &str) -> Result<Vec<(String, T)>> {
        let rows: Vec<(String, String)> = self.with(|connection| {
            let mut query = connection.prepare_cached("SELECT key, value FROM notes WHERE topic = ? ORDER BY key")?;
            Ok(query.query_map([topic], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?)
        })?;
        Ok(rows.into_iter().filter_map(|(key, json)| self.decode(topic, &key, &json).map(|note| (key, note))).collect())
    }

    pub fn remove_note(&self, topic: &str, key: &str) -> Result<()> {
        self.with(|connection| {
            connection.prepare_cached("DELETE FROM notes WHERE topic = ? AND key = ?")?.execute([topic, key])?;
            Ok(())
        })
    }

    /// One garbled note must not stop the daemon. It is reported, and kept under another topic.
    fn decode<T: DeserializeOwned>(&self, topic: &str, key: &str, json: &str) -> Option<T> {
        let note = serde_json::from_str(json).ok();
        if note.is_none() {
            feed::error("store_damaged", "a record makes no sense, and was set aside").with("topic", topic).emit();
            let rename = "UPDATE OR REPLACE notes SET topic = 'damaged:' || topic WHERE topic = ? AND key = ?";
            feed::or_report("store_error", self.with(|connection| Ok(connection.execute(rename, [topic, key])?)));
        }
        note
    }
}
