//! `status`, `pending` and `log`.

use anyhow::Result;
use chrono::Local;
use serde_json::json;

use crate::channel::local::Request;
use crate::console::say;
use crate::hub::Status;
use crate::paths::Paths;
use crate::store::AuditEntry;
use crate::text;
use crate::wire::{Command, client};

pub fn status(paths: &Paths, json: bool) -> Result<()> {
    match (client::ask_if_running::<Status>(paths, Command::Status)?, json) {
        (Some(status), true) => say(serde_json::to_string_pretty(&status)?),
        (Some(status), false) => say(text::plain(&status.blocks())),
        (None, true) => say(format!("{:#}", json!({ "pid": null, "pending": 0, "channels": [], "sessions": [] }))),
        (None, false) => say("The daemon is not running. The next hook starts it."),
    }
}

pub fn pending(paths: &Paths, json: bool) -> Result<()> {
    let requests: Vec<Request> = client::ask_if_running(paths, Command::Pending)?.unwrap_or_default();
    if json {
        return say(serde_json::to_string_pretty(&requests)?);
    }
    if requests.is_empty() {
        return say("Nothing is waiting for an answer.");
    }
    requests.iter().try_for_each(|request| say(format!("{}\n{}\n", request.shown, how_to_answer(request))))
}

pub fn how_to_answer(request: &Request) -> String {
    let id = &request.id;
    let command = |answer: &String| match answer.as_str() {
        "always" => format!("  gemini-shadow approve {id} --always"),
        "deny" => format!("  gemini-shadow deny {id} [REASON]"),
        "answer" => format!("  gemini-shadow answer {id} TEXT"),
        other => format!("  gemini-shadow {other} {id}"),
    };
    request.answers.iter().map(command).collect::<Vec<_>>().join("\n")
}

pub fn log(paths: &Paths, json: bool, limit: u32) -> Result<()> {
    let entries: Vec<AuditEntry> = client::ask(paths, Command::Log { limit })?;
    if json {
        return say(serde_json::to_string_pretty(&entries)?);
    }
    if entries.is_empty() {
        return say("Nothing has been asked yet.");
    }
    let line = |entry: &AuditEntry| {
        let at = entry.at.with_timezone(&Local).format("%Y-%m-%d %H:%M:%S");
        let project = text::visible_line(entry.project.rsplit(['/', '\\']).next().unwrap_or_default());
        let by = entry.decided_by.as_ref().map(|by| format!(" by {by}")).unwrap_or_default();
        let reason = entry.reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{at}  {project}  {}  → {}{by}{reason}", entry.summary, entry.outcome.as_deref().unwrap_or("pending"))
    };
    say(entries.iter().map(line).collect::<Vec<_>>().join("\n"))
}
