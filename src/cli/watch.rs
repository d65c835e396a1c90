//! `watch`: the local channel in a terminal.

use std::sync::Arc;

use anyhow::{Result, bail};
use parking_lot::Mutex;

use super::report::how_to_answer;
use crate::channel::local::Update;
use crate::console::say;
use crate::hub::{Answer, commands};
use crate::paths::Paths;
use crate::wire::client::{self, Connection};
use crate::wire::{Body, Command};

/// The requests shown and still open. A short answer counts only while there is exactly one.
#[derive(Clone, Default)]
pub struct Watcher(Arc<Mutex<Vec<String>>>);

pub fn run(paths: &Paths) -> Result<()> {
    let mut connection = attach(paths)?;
    say("Watching. Gemini's requests come here until you press Ctrl-C.")?;
    let watcher = Watcher::default();
    std::thread::spawn({
        let (watcher, paths) = (watcher.clone(), paths.clone());
        move || watcher.take_answers(&paths)
    });
    loop {
        match connection.next(None)? {
            Some(update) => watcher.show(update)?,
            None => {
                watcher.0.lock().clear();
                connection = attach(paths)?;
            }
        }
    }
}

pub fn attach(paths: &Paths) -> Result<Connection> {
    Ok(client::ask::<Update>(paths, &Body::Command(Command::Watch))?.1)
}

impl Watcher {
    pub fn show(&self, update: Update) -> Result<()> {
        match update {
            Update::Attached => Ok(()),
            Update::Note(note) => say(format!("\n{note}")),
            Update::Opened(request) => {
                self.0.lock().push(request.id.clone());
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
                self.0.lock().retain(|open| *open != id);
                say(format!("{id}: {text}"))
            }
        }
    }

    /// Returns at the end of the input.
    pub fn take_answers(&self, paths: &Paths) {
        for line in std::io::stdin().lines().map_while(Result::ok).filter(|line| !line.trim().is_empty()) {
            if let Err(error) = self.command(line.trim()).and_then(|command| super::ask::<String>(paths, command)) {
                let _ = say(format!("Not done: {error:#}."));
            }
        }
    }

    fn command(&self, line: &str) -> Result<Command> {
        let open = self.0.lock().clone();
        let (word, rest) = line.split_once(' ').unwrap_or((line, ""));
        let (id, answer) = match (commands::parse_answer(line), open.as_slice()) {
            (Some((id, answer)), _) if open.iter().any(|open| open == id) => (id.to_owned(), answer),
            (_, []) => bail!("nothing is waiting for an answer"),
            (_, [only]) => (
                only.clone(),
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
