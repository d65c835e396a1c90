//! The bot's own chats and tasks, from the phone to the real Gemini CLI.

mod approvals;
mod chat;
mod commands;
mod faults;
mod settings;
mod tasks;

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::support::model::Reply;
use crate::support::{FakeTelegram, Home, Message, Running, text, until};

/// A daemon in the foreground, started in the project.
struct Bot {
    daemon: Running,
    home: Home,
    phone: FakeTelegram,
}

impl Bot {
    fn start(variables: &[(&str, &str)]) -> Self {
        Self::start_in(Home::new(), variables)
    }

    fn start_in(home: Home, variables: &[(&str, &str)]) -> Self {
        let phone = FakeTelegram::start();
        home.config(json!({ "telegram": phone.config() }));
        Self { daemon: daemon(&home, variables), home, phone }
    }

    fn restart(&mut self, variables: &[(&str, &str)]) {
        self.home.cli(&["stop"]).ok();
        until("the daemon to end", || !self.daemon.is_running());
        self.daemon = daemon(&self.home, variables);
    }

    /// Sends a message, and waits for one that holds `expected`.
    #[track_caller]
    fn ask(&self, message: &str, expected: &str) -> Message {
        self.phone.wait_message_after(self.phone.say(message), expected)
    }

    /// One turn that ends in the answer `re-WORD`, after the given responses.
    #[track_caller]
    fn turn(&self, word: &str, responses: impl IntoIterator<Item = Reply>) -> Message {
        self.home.model.script_for(word, responses.into_iter().chain([text(&format!("re-{word}"))]));
        self.ask(word, &format!("re-{word}"))
    }

    /// The latest request to the model, as text.
    fn last_request(&self) -> String {
        self.home.model.requests().last().map(Value::to_string).unwrap_or_default()
    }

    /// The command line and environment of each living process that the daemon started, however indirectly.
    fn children(&self) -> Vec<(u32, String)> {
        let kind = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always).with_environ(UpdateKind::Always);
        let mut system = System::new().unwrap();
        system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind.without_tasks());
        let home = format!("HOME={}\n", self.home.path.display());
        let living = system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
        let described = living.map(|process| {
            let words = process.cmd().iter().chain(process.environ());
            (process.pid().as_u32(), words.map(|word| format!("{}\n", word.display())).collect::<String>())
        });
        described.filter(|(_, text)| text.contains(&home) && text.contains("GEMINI_CLI_SHADOW_RUN=")).collect()
    }

    fn geminis(&self) -> Vec<(u32, String)> {
        self.children().into_iter().filter(|(_, text)| text.contains("--acp\n")).collect()
    }
}

fn daemon(home: &Home, variables: &[(&str, &str)]) -> Running {
    let mut command = home.gemini_command("gemini-shadow", &["daemon"]);
    let daemon = Running::spawn(command.env("OPERATOR_LOG_STYLE", "json").envs(variables.iter().copied()));
    daemon.wait_for("daemon");
    daemon
}

/// Writes a shell script into the home, and returns its path.
fn script(home: &Home, name: &str, body: &str) -> String {
    home.write(name, format!("#!/bin/sh\n{body}\n"));
    let path = home.path.join(name);
    fs::set_permissions(&path, fs::Permissions::from_mode(0o700)).unwrap();
    path.to_str().unwrap().into()
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no {part:?} in: {text}");
    }
}
