//! Which process may have loaded which stamp, and when it is safe to use one.
//!
//! A used stamp lands in a transcript, where a model can find it. So a stamp is used only after the policy file has
//! been given a new one, which closes the set of processes that may hold it, and only while each of those runs our
//! BeforeTool hook, which strips a copied stamp. No clock takes part in that reasoning.

use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::policy_file;
use crate::gemini::launch;
use crate::hub::Hub;
use crate::paths::Paths;
use crate::platform::process::ProcessId;
use crate::{feed, files};

/// How long a Gemini that started at the same moment is given to run its first hook.
const START_UP: Duration = Duration::from_secs(15);

pub struct Stamps {
    hub: Arc<Hub>,
    paths: Paths,
    ledger: Mutex<Ledger>,
}

#[derive(Default, Serialize, Deserialize)]
struct Ledger {
    retired: Vec<Retired>,
    /// Processes that have finished reading policies, and so load no later stamp.
    settled: Vec<Settled>,
}

#[derive(Serialize, Deserialize)]
struct Retired {
    stamp: String,
    holders: Vec<ProcessId>,
    #[serde(skip)]
    since: Option<Instant>,
}

#[derive(Serialize, Deserialize)]
struct Settled {
    process: ProcessId,
    gated: bool,
}

#[derive(Debug, PartialEq)]
pub enum Withheld {
    NoPolicy,
    /// Another Gemini may hold the stamp. If it is `starting`, it may yet turn out to run our hook.
    Shared {
        pid: u32,
        starting: bool,
    },
}

impl fmt::Display for Withheld {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::NoPolicy => write!(formatter, "it has no stamp policy (run `gemini-shadow setup` and restart it)"),
            Self::Shared { pid, .. } => {
                write!(
                    formatter,
                    "another Gemini (process {pid}) runs without our hook (close it, or use gemini-relay)"
                )
            }
        }
    }
}

impl Stamps {
    pub fn new(hub: Arc<Hub>, paths: Paths) -> Result<Self> {
        let ledger = hub.store.note("gemini", "stamps")?.unwrap_or_default();
        Ok(Self { hub, paths, ledger: Mutex::new(ledger) })
    }

    /// Notes that the process has read its policies. `gated` says whether it runs our BeforeTool hook and may be given
    /// stamps. One that is not gated keeps every stamp that it may hold out of use for as long as it lives.
    pub fn settle(&self, process: ProcessId, gated: bool) {
        let mut ledger = self.ledger.lock();
        // While the file keeps its stamp, as on a full disk, the process must still count among those that hold it.
        if ledger.settled.iter().all(|settled| settled.process != process)
            && feed::or_report("stamp_error", self.retire(&mut ledger)).is_some()
        {
            ledger.settled.push(Settled { process, gated });
            feed::or_report("store_error", self.save(&ledger));
        }
    }

    /// Whether a gated process would have its stamp, if this one ended.
    pub fn withholds_from_others(&self, process: ProcessId) -> bool {
        let ledger = self.ledger.lock();
        let shared = ledger.retired.iter().filter(|retired| retired.holders.contains(&process));
        let is_gated = |holder: &ProcessId| ledger.settled.iter().any(|it| it.process == *holder && it.gated);
        shared.flat_map(|retired| &retired.holders).any(|holder| is_gated(holder) && holder.is_alive())
    }

    pub fn forget_dead(&self) {
        self.ledger.lock().forget_dead_and(|_| false);
    }

    fn save(&self, ledger: &Ledger) -> Result<()> {
        self.hub.store.put_note("gemini", "stamps", ledger, None)
    }

    fn retire(&self, ledger: &mut Ledger) -> Result<()> {
        let path = self.paths.stamp_policy();
        let Some(stamp) = policy_file::read(&path)? else { return Ok(()) };
        // The file first: whoever read the old one is then either in the scan or dead.
        files::write_private(&path, policy_file::fresh().as_bytes())?;
        let mut holders = self.scan(ledger);
        holders.retain(|holder| ledger.settled.iter().all(|settled| settled.process != *holder));
        holders.shrink_to_fit();
        ledger.retired.push(Retired { stamp, holders, since: Some(Instant::now()) });
        Ok(())
    }

    /// The Gemini processes that read policies. Forgets those that have died or proved to be mere launchers.
    fn scan(&self, ledger: &mut Ledger) -> Vec<ProcessId> {
        let running = launch::running_in(self.paths.home());
        let is_launcher =
            |id| running.iter().any(|parent| parent.id == id && running.iter().any(|c| parent.launched(c)));
        ledger.forget_dead_and(is_launcher);
        running.iter().map(|launch| launch.id).filter(|&id| !is_launcher(id)).collect()
    }

    /// Every stamp that the process may have loaded, if all of them are safe to use now.
    pub fn held_by(&self, process: ProcessId) -> Result<Vec<String>, Withheld> {
        let mut ledger = self.ledger.lock();
        ledger.held_by(process).or_else(|withheld| {
            if withheld != Withheld::NoPolicy {
                self.scan(&mut ledger);
            }
            ledger.held_by(process)
        })
    }

    /// [`Stamps::held_by`], once any Gemini that started alongside has had its chance.
    pub async fn wait_for(&self, process: ProcessId) -> Result<Vec<String>, Withheld> {
        loop {
            match self.held_by(process) {
                Err(Withheld::Shared { starting: true, .. }) => tokio::time::sleep(Duration::from_millis(100)).await,
                other => return other,
            }
        }
    }

    pub const LONGEST_WAIT: Duration = START_UP;
}

impl Ledger {
    fn forget_dead_and(&mut self, holds_nothing: impl Fn(ProcessId) -> bool) {
        self.settled.retain(|settled| settled.process.is_alive());
        self.retired.retain_mut(|retired| {
            retired.holders.retain(|&holder| holder.is_alive() && !holds_nothing(holder));
            !retired.holders.is_empty()
        });
    }

    fn held_by(&self, process: ProcessId) -> Result<Vec<String>, Withheld> {
        let mut stamps = Vec::new();
        for retired in self.retired.iter().filter(|retired| retired.holders.contains(&process)) {
            for holder in &retired.holders {
                let gated = self.settled.iter().find(|settled| settled.process == *holder).map(|settled| settled.gated);
                if gated != Some(true) {
                    let starting = gated.is_none() && retired.since.is_some_and(|since| since.elapsed() < START_UP);
                    return Err(Withheld::Shared { pid: holder.pid, starting });
                }
            }
            stamps.push(retired.stamp.clone());
        }
        if stamps.is_empty() { Err(Withheld::NoPolicy) } else { Ok(stamps) }
    }
}
