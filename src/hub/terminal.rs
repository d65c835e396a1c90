//! Terminals that `gemini-relay` owns. One outlasts its sessions, of which each `/clear` starts another.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::sync::oneshot;

use super::{Control, Driver, Event, Hub, Session};
use crate::config::Variables;
use crate::platform::process::{self, ProcessId};

const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

pub struct Terminal {
    /// The relay's process.
    pub pid: u32,
    pub cwd: PathBuf,
    /// The relay's `SCUTTLEBOT_*` variables, which the user launched it with.
    pub variables: Variables,
    pub driver: Driver,
}

impl Terminal {
    /// Returns what to tell the sender.
    pub async fn control(&self, control: Control) -> Result<String> {
        let (respond, response) = oneshot::channel();
        let _ = self.driver.send((control, respond));
        let response = tokio::time::timeout(PATIENCE, response).await;
        let response = response.context("the terminal does not answer; if it is suspended, it acts on this later")?;
        response.context("the terminal has closed")?.map_err(anyhow::Error::msg)
    }
}

impl std::fmt::Debug for Terminal {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "terminal {}", self.pid)
    }
}

impl Hub {
    pub fn open_terminal(&self, terminal: Terminal) {
        let terminal = Arc::new(terminal);
        self.state.lock().terminals.insert(terminal.pid, terminal.clone());
        self.reach.send_replace(());
        self.publish(&Event::TerminalOpened(terminal));
    }

    /// `exit_code` is Gemini's, or `None` if only the connection ended.
    pub fn close_terminal(&self, pid: u32, exit_code: Option<u8>) {
        let terminal = self.state.lock().terminals.remove(&pid);
        if let Some(terminal) = terminal {
            self.publish(&Event::TerminalClosed(terminal, exit_code));
        }
    }

    /// Keeps the variables of a relay that has no terminal to own, and is about to become Gemini.
    pub fn leave_variables(&self, relay: ProcessId, variables: Variables) {
        let left = &mut self.state.lock().left_variables;
        left.retain(|process, _| process.is_alive());
        left.insert(relay, variables);
    }

    pub fn left_variables(&self, session: &Session) -> Option<Variables> {
        let state = self.state.lock();
        let gemini = session.process.filter(|_| !state.left_variables.is_empty())?;
        process::lineage(gemini.pid).find_map(|ancestor| state.left_variables.get(&ancestor.id).cloned())
    }

    pub fn terminal(&self, pid: u32) -> Option<Arc<Terminal>> {
        self.state.lock().terminals.get(&pid).cloned()
    }

    pub fn terminals(&self) -> Vec<Arc<Terminal>> {
        self.state.lock().terminals.values().cloned().collect()
    }
}
