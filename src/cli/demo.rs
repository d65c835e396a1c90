//! `demo`: a sample request through the real hook and daemon. No command is run.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::watch::{self, Watcher};
use crate::channel::local::Update;
use crate::console::say;
use crate::hub::Status;
use crate::paths::{self, Paths};
use crate::store::Rule;
use crate::wire::{Connection, client};
use crate::{random, wire};

/// With nothing to read answers from, the demo waits this long for one from another terminal.
const UNATTENDED_WAIT: Duration = Duration::from_secs(10);

pub fn run(paths: &Paths) -> Result<()> {
    let status: Status = client::ask(paths, wire::Command::Status)?;
    if let Some(obstacle) = watch::obstacle(paths, &status) {
        bail!(obstacle);
    }
    let scratch = tempfile::tempdir()?;
    let (dir, session) = (scratch.path().join("demo"), format!("demo-{}", random::name(4)));
    // A project of its own, so that a rule made in the demo touches no real one.
    std::fs::create_dir_all(dir.join(".git"))?;

    let channels: Vec<&str> = status.channels.iter().filter(|c| c.takes_cards).map(|c| c.name.as_str()).collect();
    let here = if channels.is_empty() {
        say("No phone is paired, so the sample request comes to this terminal.")?;
        let (connection, paths, session) = (watch::attach(paths)?, paths.clone(), session.clone());
        Some(std::thread::spawn(move || answer_here(connection, paths, &session)))
    } else {
        say(format!("A sample request is on its way to {}. Answer it there.", channels.join(" and ")))?;
        None
    };
    let call = json!({ "command": "npm install", "description": "Only a demo: nothing runs, whatever you answer." });
    let output = hook("before-tool", &session, &dir, json!({ "tool_name": "run_shell_command", "tool_input": call }))?;
    let reason = crate::text::without_controls(output["reason"].as_str().unwrap_or_default());
    let verdict = match output["decision"].as_str() {
        Some("allow") => "Approved: Gemini would now run the command.".to_owned(),
        Some("deny") => format!("Denied. The model would read: {reason}"),
        _ if reason.contains("sent to the desk") => "Gemini would now ask in its own terminal.".to_owned(),
        _ => bail!("the request reached nobody: {reason}"),
    };
    drop(here.map(std::thread::JoinHandle::join));

    hook("session-end", &session, &dir, json!({}))?;
    for rule in client::ask::<Vec<Rule>>(paths, wire::Command::ListRules { dir })? {
        client::ask::<Rule>(paths, wire::Command::RevokeRule { id: rule.id })?;
    }
    say(format!("\n{verdict}"))?;
    if channels.is_empty() {
        say("Next: pair a phone with `gemini-shadow pair`, or keep `gemini-shadow watch` open. Then start `gemini`.")?;
    }
    Ok(())
}

/// Shows the demo's request and takes its answer.
fn answer_here(mut connection: Connection, paths: Paths, session: &str) -> Result<()> {
    let watcher = Watcher::default();
    let mut ours = None;
    while let Some(update) = connection.next(None)? {
        match &update {
            Update::Opened(request) if request.session == session => {
                let (watcher, paths, id) = (watcher.clone(), paths.clone(), ours.insert(request.id.clone()).clone());
                watcher.show(update)?;
                std::thread::spawn(move || {
                    watcher.take_answers(&paths);
                    std::thread::sleep(UNATTENDED_WAIT);
                    client::ask::<String>(
                        &paths,
                        wire::Command::Deny { id, reason: Some("nobody answered the demo".into()) },
                    )
                });
            }
            Update::Closed { id, .. } if Some(id) == ours.as_ref() => return watcher.show(update),
            _ => {}
        }
    }
    Ok(())
}

fn hook(name: &str, session: &str, dir: &Path, mut payload: Value) -> Result<Value> {
    (payload["session_id"], payload["cwd"]) = (session.into(), dir.to_string_lossy().into());
    let program = paths::executable(&format!("gemini-shadow-{name}"))?;
    // With no parent, the hook is not taken for proof that a Gemini above us runs our hooks.
    let child = Command::new(&program).arg("0").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
    let mut child = child.with_context(|| format!("cannot run {}; install again", program.display()))?;
    child.stdin.take().context("the hook has no input")?.write_all(payload.to_string().as_bytes())?;
    serde_json::from_slice(&child.wait_with_output()?.stdout).context("the hook printed no JSON")
}
