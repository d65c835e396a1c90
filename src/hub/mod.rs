//! Where sessions, requests and channels meet. The hub knows no wire format and nothing of Gemini.
//!
//! Its methods never wait on a channel, and its lock is never held across an `await`.

mod card;
pub mod commands;
mod event;
mod link;
mod mode;
mod outcome;
mod question;
mod request;
mod rules;
mod session;
mod status;
mod steering;
mod terminal;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio::sync::watch;

pub use card::{Answer, Call, Card, Caveat};
pub use event::{Event, Notice};
pub use link::{Events, Health, Link, Remit};
pub use mode::Mode;
pub use outcome::{Outcome, Person, Response, Ruling};
pub use question::Question;
pub use request::Ticket;
pub use session::{Session, SessionKind};
pub use status::{ChannelStatus, Status};
pub use steering::{Control, Driver, Instruction};
pub use terminal::Terminal;

use crate::config::Config;
use crate::policy::Project;
use crate::store::Store;

pub struct Hub {
    pub store: Store,
    pub host: String,
    home: PathBuf,
    own_paths: Vec<PathBuf>,
    settings: Mutex<Settings>,
    state: Mutex<State>,
    /// Changes whenever the answer to "may someone be asked?" might have.
    reach: watch::Sender<()>,
}

struct Settings {
    config: Arc<Config>,
    /// Why the file cannot be used. `config` is then the last good one.
    fault: Option<String>,
}

#[derive(Default)]
struct State {
    mode: Mode,
    sessions: session::Sessions,
    pending: Vec<request::Pending>,
    links: link::Links,
    terminals: std::collections::HashMap<u32, Arc<Terminal>>,
    left_variables: std::collections::HashMap<crate::platform::process::ProcessId, crate::config::Variables>,
}

impl Hub {
    /// `own_paths` are the files and folders that no rule may ever cover.
    pub fn new(store: Store, home: PathBuf, own_paths: Vec<PathBuf>) -> Result<Arc<Self>> {
        crate::feed::or_report("store_error", store.expire_pending());
        let hub = Arc::new(Self {
            state: Mutex::new(State { mode: Mode::load(&store)?, ..State::default() }),
            store,
            host: crate::text::visible_line(&gethostname::gethostname().to_string_lossy()),
            home,
            own_paths,
            settings: Mutex::new(Settings { config: Arc::default(), fault: None }),
            reach: watch::Sender::new(()),
        });
        hub.restore_sessions()?;
        Ok(hub)
    }

    pub fn config(&self) -> Arc<Config> {
        self.settings.lock().config.clone()
    }

    pub fn config_fault(&self) -> Option<String> {
        self.settings.lock().fault.clone()
    }

    /// A fault keeps the last good settings in place, so that the phone can be told of it.
    pub fn configure(&self, config: Result<Arc<Config>, String>) {
        let mut settings = self.settings.lock();
        match config {
            Ok(config) => *settings = Settings { config, fault: None },
            Err(fault) => settings.fault = Some(fault),
        }
        self.reach.send_replace(());
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn project(&self, dir: &Path) -> Project {
        let own: Vec<_> = self.own_paths.iter().cloned().chain(self.config().operator.env_file.clone()).collect();
        Project::containing(dir, &self.home, &own)
    }

    /// Wakes when the config, the mode or the set of channels changes.
    pub fn watch_reach(&self) -> watch::Receiver<()> {
        self.reach.subscribe()
    }
}
