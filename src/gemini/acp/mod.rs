//! Drives `gemini --acp`: one process, with one session in it.

mod connection;
mod permission;
mod transcript;
mod update;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

pub use permission::{Permission, Verdict};
pub use update::{Part, Update};

use self::connection::{Connection, Refusal};
use self::transcript::Transcript;
use super::program::{Running, Surroundings};
use crate::config;
use crate::platform::process;

/// How long a cancelled turn has to put its transcript in order.
const CANCEL_GRACE: Duration = Duration::from_secs(1);

pub struct Agent {
    connection: Connection,
    folder: PathBuf,
    gemini_home: PathBuf,
    sandboxed: bool,
    /// Empty until [`Agent::open`] succeeds.
    pub session: String,
    transcript: Transcript,
    has_edited_build_file: bool,
    in_turn: bool,
}

pub enum Event {
    Update(Update),
    /// Gemini waits for [`Agent::answer`].
    Permission(Box<Permission>),
    /// The turn is over. If it was cut short, this says why.
    Done(Option<&'static str>),
}

/// What [`Agent::receive`] got, for [`Agent::interpret`].
pub struct Received(Option<Value>);

impl Agent {
    /// Prompts go through the pipe, so none shows in the process list.
    pub fn start(executable: &Path, mut surroundings: Surroundings, settings: &config::Operator) -> Result<Self> {
        let mut arguments = vec!["--acp".to_owned(), format!("--approval-mode={}", settings.approval_mode)];
        arguments.extend(settings.model.iter().map(|model| format!("--model={model}")));
        arguments.extend(settings.debug.then(|| "--debug".into()));
        for (option, values) in [
            ("allowed-mcp-server-names", &settings.mcp_servers),
            ("extensions", &settings.extensions),
            ("include-directories", &settings.include_directories),
        ] {
            arguments.extend(values.iter().map(|value| format!("--{option}={value}")));
        }
        if let Some(sandbox) = settings.sandbox {
            arguments.push("--sandbox".into());
            surroundings.variables.insert("GEMINI_SANDBOX".into(), sandbox.into());
        }
        Ok(Self {
            connection: Connection::new(surroundings.start(executable, &arguments)?)?,
            gemini_home: surroundings.gemini_home(),
            folder: surroundings.folder,
            sandboxed: settings.sandbox.is_some(),
            session: String::new(),
            transcript: Transcript::default(),
            has_edited_build_file: false,
            in_turn: false,
        })
    }

    /// Opens the session `resume`, or else a new one. If the old one could not be had, returns why.
    pub async fn open(&mut self, resume: Option<&str>, patience: Duration) -> Result<Option<String>> {
        let Ok(lost) = tokio::time::timeout(patience, self.shake_hands(resume)).await else {
            bail!(
                "Gemini did not answer within {} of starting. It may be waiting for a sign-in, or its sandbox may keep \
                 ACP from starting: try `gemini` at the desk, and check GEMINI_SANDBOX and its `tools.sandbox` setting{}",
                humantime::format_duration(patience),
                self.connection.remarks()
            );
        };
        self.transcript = Transcript::new(&self.gemini_home, &self.session);
        lost
    }

    async fn shake_hands(&mut self, resume: Option<&str>) -> Result<Option<String>> {
        if self.sandboxed {
            self.await_sandbox().await;
        }
        self.connection.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": {} })).await?;
        let place = json!({ "cwd": self.folder.to_string_lossy(), "mcpServers": [] });
        let mut lost = None;
        if let Some(session) = resume {
            let mut parameters = place.clone();
            parameters["sessionId"] = session.into();
            match self.connection.call("session/load", parameters).await {
                Ok(_) => {
                    self.session = session.into();
                    return Ok(None);
                }
                Err(error) => lost = Some(error.downcast::<Refusal>()?.to_string()),
            }
        }
        let opened = self.connection.call("session/new", place).await?;
        self.session = opened["sessionId"].as_str().context("Gemini opened a session without an id")?.into();
        Ok(lost)
    }

    /// Until it starts its copy in the sandbox, Gemini takes all input for a prompt, and would wait for its end.
    async fn await_sandbox(&self) {
        let runs_acp = |id: &process::ProcessId| process::arguments(id.pid).iter().any(|word| word.contains("--acp"));
        while !self.has_ended() && self.connection.process.family().await.into_iter().filter(runs_acp).count() < 2 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    pub async fn prompt(&mut self, parts: &[Part]) -> Result<()> {
        let prompt: Vec<Value> = parts.iter().map(Part::to_json).collect();
        self.in_turn = true;
        self.connection.request("session/prompt", json!({ "sessionId": self.session, "prompt": prompt })).await
    }

    /// Safe to cancel.
    pub async fn receive(&mut self) -> Received {
        Received(self.connection.receive().await)
    }

    /// `None` for a message that means nothing to a turn.
    pub async fn interpret(&mut self, received: Received) -> Result<Option<Event>> {
        let Some(mut message) = received.0 else { return Err(self.connection.why_ended().await) };
        if let Some(result) = self.connection.as_result(&mut message) {
            self.in_turn = false;
            return Ok(Some(Event::Done(update::why_cut_short(&result?))));
        }
        match message["method"].as_str() {
            Some("session/update") => {
                let update = &message["params"]["update"];
                self.has_edited_build_file |= update::edited_build_file(update);
                Ok(Update::parse(update).map(Event::Update))
            }
            Some("session/request_permission") => Ok(Some(Event::Permission(self.permission(message).await?.into()))),
            Some(_) if message.get("id").is_some() => {
                let error = json!({ "code": -32601, "message": "Method not found" });
                self.connection.send(json!({ "id": message["id"], "error": error })).await.map(|()| None)
            }
            _ => Ok(None),
        }
    }

    pub fn process(&self) -> &Running {
        &self.connection.process
    }

    pub fn has_ended(&self) -> bool {
        self.connection.has_ended()
    }

    pub async fn ended(&self) {
        self.connection.ended().await;
    }

    pub async fn why_ended(&mut self) -> anyhow::Error {
        self.connection.why_ended().await
    }

    /// In the middle of a turn, this also ends whatever Gemini has started.
    pub async fn stop(mut self) {
        if !self.in_turn {
            return self.connection.process.end().await;
        }
        let cancel = json!({ "method": "session/cancel", "params": { "sessionId": self.session } });
        let connection = &mut self.connection;
        let cancelling = async {
            connection.send(cancel).await?;
            connection.result().await
        };
        let _ = tokio::time::timeout(CANCEL_GRACE, cancelling).await;
        self.connection.process.end_everything().await;
    }
}
