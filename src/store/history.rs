//! The prompts and replies of each session.

use anyhow::Result;
use chrono::{DateTime, Utc};
use rusqlite::{OptionalExtension, Row, params};

use super::{Store, now, time};

/// Of a longer prompt or reply, the history keeps the start.
const MAX_TEXT_BYTES: usize = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Speaker {
    User,
    Model,
}

pub struct Line {
    pub at: DateTime<Utc>,
    pub speaker: Speaker,
    pub text: String,
}

impl Store {
    pub fn add_history(&self, session: &str, speaker: Speaker, text: &str) -> Result<()> {
        let kept = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let text = format!("{kept}{}", if kept.len() < text.len() { "…" } else { "" });
        let speaker = if speaker == Speaker::User { "user" } else { "model" };
        self.with(|connection| {
            let mut insert =
                connection.prepare_cached("INSERT INTO history (session, at, speaker, text) VALUES (?, ?, ?, ?)")?;
            insert.execute(params![session, now(), speaker, text])?;
            Ok(())
        })
    }

    /// The session that spoke last, of those whose id starts so.
    pub fn latest_session_in_history(&self, id_start: &str) -> Result<Option<String>> {
        let query = "SELECT session FROM history WHERE instr(session, ?) = 1 ORDER BY id DESC LIMIT 1";
        self.with(|connection| Ok(connection.query_row(query, [id_start], |row| row.get(0)).optional()?))
    }

    /// The newest lines, oldest first.
    pub fn history(&self, session: &str, limit: u32) -> Result<Vec<Line>> {
        let newest = "SELECT at, speaker, text FROM (SELECT * FROM history WHERE session = ? ORDER BY id DESC LIMIT ?)
                      ORDER BY id";
        self.with(|connection| {
            let mut query = connection.prepare_cached(newest)?;
            Ok(query.query_map(params![session, limit], line)?.collect::<Result<_, _>>()?)
        })
    }
}

pub(super) fn line(row: &Row) -> rusqlite::Result<Line> {
    let speaker = if row.get::<_, String>(1)? == "user" { Speaker::User } else { Speaker::Model };
    Ok(Line { at: time(row.get(0)?), speaker, text: row.get(2)? })
}
