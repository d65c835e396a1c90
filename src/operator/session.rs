//! A Gemini process of our own, from its start to its end.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;

use super::Operator;
use crate::config::Config;
use crate::feed;
use crate::gemini::acp::Agent;
use crate::gemini::launch;
use crate::gemini::program::Running;
use crate::hub::{Session, SessionKind};
use crate::platform::process::ProcessId;
use crate::platform::tree;

/// The marks of the processes that are in a turn, so that the next daemon can end what a crash left.
const WORKING: &str = "operator:working";

pub struct Worker {
    pub agent: Agent,
    pub session: Arc<Session>,
    /// The processes that have read Gemini's policies.
    policy_readers: Vec<ProcessId>,
    folder: PathBuf,
    config: Arc<Config>,
    generation: u64,
}

impl Operator {
    /// `name` is the session's id in the hub. The worker has yet to be opened.
    pub(super) async fn hire(&self, name: &str, folder: &Path) -> Result<Worker> {
        let surroundings = self.trusted_surroundings(name, folder).await?;
        let config = self.hub.config();
        let agent = Agent::start(&self.gemini(&surroundings)?, surroundings, &config.operator)?;
        let session = self.hub.describe_session(name, SessionKind::Bot, folder, agent.process().id);
        // A crashed daemon leaves its sessions behind, with their grants.
        self.hub.end_session(name);
        self.hub.revive(name);
        self.hub.join(&session);
        let generation = self.generation.load(Ordering::Relaxed);
        Ok(Worker { agent, session, policy_readers: Vec::new(), folder: folder.into(), config, generation })
    }

    /// If the session to resume could not be had, returns why.
    pub(super) async fn open(&self, worker: &mut Worker, resume: Option<&str>) -> Result<Option<String>> {
        let lost = worker.agent.open(resume, worker.config.operator.start_timeout).await?;
        worker.policy_readers = self.give_up_stamps(worker.agent.process()).await;
        Ok(lost)
    }

    /// For a Gemini that has read its policies for the last time. It runs no hook, so the stamp that it may have read
    /// is never used; sessions that start later get another. Each process opens one session, so none reads them again.
    pub(super) async fn give_up_stamps(&self, process: &Running) -> Vec<ProcessId> {
        let mut readers = process.family().await;
        readers.retain(|&member| launch::above(member.pid).is_some_and(|launch| launch.id == member));
        readers.iter().for_each(|&reader| self.stamps.settle(reader, false));
        readers
    }

    /// A terminal session that started at the same moment shares the worker's stamp, and cannot use it meanwhile.
    pub(super) fn hinders_a_terminal(&self, worker: &Worker) -> bool {
        worker.policy_readers.iter().any(|&reader| self.stamps.withholds_from_others(reader))
    }

    /// Whether a new worker would be no different.
    pub(super) fn is_current(&self, worker: &Worker, folder: &Path) -> bool {
        worker.folder == folder
            && worker.generation == self.generation.load(Ordering::Relaxed)
            && worker.config.operator == self.hub.config().operator
            && !worker.agent.has_ended()
    }

    /// Makes each chat's next turn start a new process.
    pub(super) fn outdate_sessions(&self) {
        self.generation.fetch_add(1, Ordering::Relaxed);
    }

    pub(super) async fn dismiss(&self, worker: Option<Worker>) {
        let Some(worker) = worker else { return };
        self.hub.end_session(&worker.session.id);
        let mark = worker.agent.process().mark.clone();
        worker.agent.stop().await;
        feed::or_report("store_error", self.hub.store.remove_note(WORKING, &mark));
    }

    pub(super) fn note_working(&self, worker: &Worker, working: bool) {
        let (store, mark) = (&self.hub.store, &worker.agent.process().mark);
        let noted = if working { store.put_note(WORKING, mark, &true, None) } else { store.remove_note(WORKING, mark) };
        feed::or_report("store_error", noted);
    }

    pub(super) fn end_leftovers(&self) -> Result<()> {
        for (mark, _) in self.hub.store.notes::<bool>(WORKING)? {
            self.hub.store.remove_note(WORKING, &mark)?;
            self.work.spawn(tree::end(Vec::new(), Some(mark)));
        }
        self.report_interrupted_turns()
    }
}
