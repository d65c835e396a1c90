//! Always Allow rules.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Local, Utc};
use rusqlite::{OptionalExtension, Row, params};
use serde::{Deserialize, Serialize};

use super::{Store, now, time};
use crate::policy::Grant;
use crate::text;

pub(super) const COLUMNS: &str = "id, project, granted, session, expires, created, author";

#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Always,
    Session(String),
    For(Duration),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Rule {
    pub id: i64,
    pub project: PathBuf,
    pub grant: Grant,
    pub session: Option<String>,
    pub expires: Option<DateTime<Utc>>,
    pub created: DateTime<Utc>,
    pub author: String,
}

impl std::fmt::Display for Rule {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "rule {}: {}", self.id, text::safe_line(&self.grant.to_string()))?;
        match (&self.session, self.expires) {
            (Some(_), _) => write!(formatter, " (until its session ends)"),
            (_, Some(expires)) => write!(formatter, " (until {})", expires.with_timezone(&Local).format("%H:%M")),
            _ => Ok(()),
        }
    }
}

impl Store {
    /// All or none. A rule that is already there is returned as it is.
    pub fn add_rules(&self, project: &Path, grants: &[Grant], scope: &Scope, author: &str) -> Result<Vec<Rule>> {
        let (session, expires) = match scope {
            Scope::Always => (None, None),
            Scope::Session(session) => (Some(session), None),
            Scope::For(span) => (None, Some(now() + span.as_millis() as i64)),
        };
        self.durably(|connection| {
            let transaction = connection.transaction()?;
            let mut rules = Vec::new();
            for grant in grants {
                let key = params![project.to_string_lossy(), serde_json::to_string(grant)?, session, expires];
                let same = "project = ?1 AND granted = ?2 AND session IS ?3 AND expires IS ?4";
                transaction.execute(
                    &format!(
                        "INSERT INTO rules (project, granted, session, expires, created, author)
                         SELECT ?1, ?2, ?3, ?4, ?5, ?6 WHERE NOT EXISTS (SELECT 1 FROM rules WHERE {same})"
                    ),
                    &*[key, params![now(), author]].concat(),
                )?;
                rules.push(transaction.query_row(&format!("SELECT {COLUMNS} FROM rules WHERE {same}"), key, rule)?);
            }
            transaction.commit()?;
            Ok(rules)
        })
    }

    /// The id of a rule that makes this grant now, in this session.
    pub fn rule_granting(&self, project: &Path, grant: &Grant, session: Option<&str>) -> Result<Option<i64>> {
        self.with(|connection| {
            // A clock set back must not stretch a timed rule, so one from the future does not count.
            let mut query = connection.prepare_cached(
                "SELECT id FROM rules WHERE project = ?1 AND granted = ?2 AND (session IS NULL OR session = ?3)
             AND (expires IS NULL OR (?4 < expires AND ?4 >= created)) LIMIT 1",
            )?;
            let key = params![project.to_string_lossy(), serde_json::to_string(grant)?, session, now()];
            Ok(query.query_row(key, |row| row.get(0)).optional()?)
        })
    }

    pub fn rule(&self, id: i64) -> Result<Option<Rule>> {
        let query = format!("SELECT {COLUMNS} FROM rules WHERE id = ?");
        self.with(|connection| Ok(connection.query_row(&query, [id], rule).optional()?))
    }

    /// The rules in force, oldest first, of one project or of all.
    pub fn rules(&self, project: Option<&Path>) -> Result<Vec<Rule>> {
        self.with(|connection| {
            let mut query = connection.prepare_cached(&format!(
                "SELECT {COLUMNS} FROM rules WHERE (?1 IS NULL OR project = ?1) AND (expires IS NULL OR ?2 < expires)
             ORDER BY id"
            ))?;
            let rules = query.query_map(params![project.map(Path::to_string_lossy), now()], rule)?;
            Ok(rules.collect::<Result<_, _>>()?)
        })
    }

    pub fn remove_rule(&self, id: i64) -> Result<Option<Rule>> {
        let Some(rule) = self.rule(id)? else { return Ok(None) };
        self.durably(|connection| Ok(connection.execute("DELETE FROM rules WHERE id = ?", [id])?))?;
        Ok(Some(rule))
    }

    pub fn remove_session_rules(&self, session: &str) -> Result<()> {
        self.with(|connection| {
            Ok(connection.prepare_cached("DELETE FROM rules WHERE session = ?")?.execute([session])?)
        })?;
        Ok(())
    }
}

pub(super) fn rule(row: &Row) -> rusqlite::Result<Rule> {
    let grant = serde_json::from_str(row.get_ref(2)?.as_str()?)
        .map_err(|error| rusqlite::Error::FromSqlConversionFailure(2, rusqlite::types::Type::Text, error.into()))?;
    Ok(Rule {
        id: row.get(0)?,
        project: row.get::<_, String>(1)?.into(),
        grant,
        session: row.get(3)?,
        expires: row.get::<_, Option<i64>>(4)?.map(time),
        created: time(row.get(5)?),
        author: row.get(6)?,
    })
}
