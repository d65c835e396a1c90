//! Carries out what the command line asks.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Daemon, Ending};
use crate::channel::local;
use crate::channel::telegram::{Paired, Pairing};
use crate::gemini::{launch, plain_read};
use crate::hub::{Answer, Mode, Person};
use crate::policy::{self, Action, Grant};
use crate::store::Rule;
use crate::wire::{Command, Peer};

/// What would happen to a command line.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Checked {
    PlainRead,
    Allowed(Vec<Rule>),
    Asks(String),
}

impl Daemon {
    pub(super) async fn run_command(self: &Arc<Self>, command: Command, peer: &mut Peer) -> Result<()> {
        let hub = &self.hub;
        let answer = match command {
            Command::Status => json!(hub.status()),
            Command::Pending => {
                json!(hub.pending().iter().map(|card| local::Request::from(&**card)).collect::<Vec<_>>())
            }
            Command::Log { limit } => json!(hub.store.audit_trail(limit)?),
            Command::ListRules { dir } => json!(hub.store.rules(Some(&hub.project(&dir).root))?),
            Command::CheckCommand { dir, line } => json!(self.check(&dir, line)?),
            Command::Approve { id, always } => {
                self.answer(&id, if always { Answer::Always } else { Answer::Approve }, peer)?
            }
            Command::Deny { id, reason } => self.answer(&id, Answer::Deny(reason), peer)?,
            Command::Answer { id, text } => self.answer(&id, Answer::Reply(text), peer)?,
            Command::AddPrefix { dir, words } => {
                let (person, project) = (person(peer)?, hub.project(&dir));
                json!(hub.add_rules(&project.root, &[Grant::prefix(&words, &project)?], &person)?)
            }
            Command::AddRules { dir, grants } => {
                json!(hub.add_rules(&hub.project(&dir).root, &grants, &person(peer)?)?)
            }
            Command::RevokeRule { id } => json!(hub.revoke_rule(id, &person(peer)?)?),
            Command::Desk { seconds } => self.set_mode(Mode::desk_for(seconds.map(Duration::from_secs))?, peer)?,
            Command::Away => self.set_mode(Mode::Away, peer)?,
            Command::Stop => {
                person(peer)?;
                self.end(Ending::Stop);
                json!(std::process::id())
            }
            Command::HandOver => {
                person(peer)?;
                let pid = std::process::id();
                ensure!(self.in_background, "a daemon already runs in the foreground, as process {pid}");
                self.end(Ending::HandOver);
                Value::Null
            }
            Command::Watch => {
                tokio::select! {
                    () = local::watch(hub, peer) => {}
                    () = self.stopped() => {}
                }
                return Ok(());
            }
            Command::Relay(hello) => {
                person(peer)?;
                return self.gate.serve_relay(hello, peer, self.stopped()).await;
            }
            Command::Variables(variables) => {
                person(peer)?;
                let relay = peer.pid().and_then(crate::platform::process::find).context("the client has gone")?;
                hub.leave_variables(relay.id, crate::config::Variables(variables));
                Value::Null
            }
            Command::Pair { code } => json!(Some(self.pair(code, peer).await?)),
        };
        peer.answer(&answer).await;
        Ok(())
    }

    /// Resolves on a stop, and leaves a hand-over to the server, which tells the client to come again.
    pub(super) async fn stopped(&self) {
        if self.ended().await != Ending::Stop {
            std::future::pending().await
        }
    }

    fn answer(&self, id: &str, answer: Answer, peer: &Peer) -> Result<Value> {
        Ok(self.hub.answer(id, answer, person(peer)?)?.to_string().into())
    }

    /// Gemini's slash commands may change the mode, since Gemini then asks for itself. One under `--yolo` would not.
    fn set_mode(&self, mode: Mode, peer: &Peer) -> Result<Value> {
        let person = person(peer).or_else(|refusal| {
            let all_ask_for_themselves = || launch::running_in(self.paths.home()).iter().all(|gemini| !gemini.yolo);
            let allowed = mode == Mode::Away || all_ask_for_themselves();
            allowed.then(|| Person::new("a command", "inside Gemini")).ok_or(refusal)
        })?;
        self.hub.set_mode(mode, &person)?;
        Ok(mode.to_string().into())
    }

    fn check(&self, dir: &Path, line: String) -> Result<Checked> {
        let dir = policy::resolve(self.paths.home(), dir);
        if plain_read::is_plain_read(&line, &dir, &dir) {
            return Ok(Checked::PlainRead);
        }
        Ok(match self.hub.explain(&Action::Shell { line, dir: dir.clone() }, &self.hub.project(&dir))? {
            Ok(rules) => Checked::Allowed(rules),
            Err(uncovered) => Checked::Asks(uncovered.to_string()),
        })
    }

    /// Answers `null` once the code is live.
    async fn pair(&self, code: String, peer: &mut Peer) -> Result<Paired> {
        person(peer)?;
        let paired = tokio::time::timeout(Pairing::LIFETIME, self.shared.pairing.expect(code));
        peer.answer(&None::<Paired>).await;
        let paired = tokio::select! {
            paired = paired => paired.ok().and_then(Result::ok),
            () = peer.gone() => None,
        };
        paired.context("the link has expired; run `gemini-shadow pair` for a new one")
    }
}

/// The user behind the client, unless a model may be.
pub(super) fn person(peer: &Peer) -> Result<Person> {
    ensure!(
        peer.pid().is_some_and(|pid| !launch::descends_from_gemini(pid)),
        "a command that Gemini runs may not do this; use a terminal of your own"
    );
    Ok(Person::new("you", "at the local command line"))
}
