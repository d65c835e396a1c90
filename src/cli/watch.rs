//! `watch`: the local channel in a terminal.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::report::how_to_answer;
use crate::channel::local::Update;
use crate::console::say;
use crate::hub::{Answer, Mode, Status, commands};
use crate::paths::Paths;
use crate::wire::{Command, Connection, client};

/// The requests shown, and whether each is still open. A short answer counts only while exactly one is.
#[derive(Clone, Default)]
pub struct Watcher(Arc<Mutex<HashMap<String, bool>>>);

pub fn run(paths: &Paths) -> Result<()> {
    let mut connection = attach(paths)?;
    say("Watching. Gemini's requests come here until you press Ctrl-C.")?;
    if let Some(obstacle) = obstacle(paths, &client::ask(paths, Command::Status)?) {
        say(format!("⚠ For now, {obstacle}."))?;
    }
    let watcher = Watcher::default();
    std::thread::spawn({
        let (watcher, paths) = (watcher.clone(), paths.clone());
        move || watcher.take_answers(&paths)
    });
    loop {
        let Ok(update) = connection.next(None) else {
            bail!("the daemon has stopped; run `gemini-shadow watch` again to go on");
        };
        match update {
            Some(update) => watcher.show(update)?,
            None => {
                watcher.0.lock().clear();
                connection = attach(paths)?;
            }
        }
    }
}

/// Why no request would be asked, whoever listens.
pub fn obstacle(paths: &Paths, status: &Status) -> Option<String> {
    match (&status.config_fault, status.enabled, status.mode) {
        (Some(fault), ..) => Some(fault.clone()),
        (_, false, _) => {
            Some(format!("Gemini Shadow is switched off; set `enabled` to true in {}", paths.config().display()))
        }
        (.., Mode::Desk { .. }) => Some("the mode is desk, so nothing is asked; run `gemini-shadow away`".into()),
        _ => None,
    }
}

pub fn attach(paths: &Paths) -> Result<Connection> {
    Ok(client::converse::<Update>(paths, Command::Watch)?.1)
}

impl Watcher {
    pub fn show(&self, update: Update) -> Result<()> {
        match update {
            Update::Attached => Ok(()),
            Update::Note(note) => say(format!("\n{note}")),
            Update::Opened(request) => {
                self.0.lock().insert(request.id.clone(), true);
                let hint = |answer: &String| match answer.as_str() {
                    "approve" => "y to approve",
                    "always" => "a to always allow",
                    "answer" => "answer TEXT",
                    _ => "n [REASON] to deny",
                };
                let hints: Vec<&str> = request.answers.iter().map(hint).collect();
                say(format!(
                    "\n{}\nType {}. Or, from any terminal:\n{}",
                    request.shown,
                    hints.join(", "),
                    how_to_answer(&request)
                ))
            }
            Update::Closed { id, text } => {
                self.0.lock().insert(id.clone(), false);
                say(format!("{id}: {text}"))
            }
        }
    }

    /// Returns at the end of the input.
    pub fn take_answers(&self, paths: &Paths) {
        for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            if let Err(error) = self.command(line.trim()).and_then(|command| client::ask::<String>(paths, command)) {
                let _ = say(format!("Not done: {error:#}."));
            }
        }
    }

    fn command(&self, line: &str) -> Result<Command> {
        let shown = self.0.lock();
        let open: Vec<&String> = shown.iter().filter_map(|(id, open)| open.then_some(id)).collect();
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (id, answer) = match (commands::parse_answer(line), open.as_slice()) {
            (Some((id, answer)), _) if shown.contains_key(&id.to_ascii_lowercase()) => (id.to_owned(), answer),
            (_, []) => bail!("nothing is waiting for an answer"),
            (_, [only]) => (
                only.to_string(),
                match (word.to_lowercase().as_str(), rest) {
                    ("y" | "yes" | "approve", "") => Answer::Approve,
                    ("a" | "always", "") => Answer::Always,
                    ("n" | "no" | "deny", reason) => Answer::Deny(Some(reason.into())),
                    ("answer", text) => Answer::Reply(text.into()),
                    _ => bail!("type y, a, n or n REASON"),
                },
            ),
            _ => bail!("several requests wait; type approve ID, always ID or deny ID REASON"),
        };
        Ok(match answer {
            Answer::Approve | Answer::Always => Command::Approve { id, always: answer == Answer::Always },
            Answer::Deny(reason) => Command::Deny { id, reason },
            Answer::Reply(text) => Command::Answer { id, text },
            _ => bail!("`gemini-shadow desk` sends requests back to Gemini"),
        })
    }
}
