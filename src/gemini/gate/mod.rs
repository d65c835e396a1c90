//! Answers Gemini's hooks. Whatever can wait is done after the answer has gone out.

mod approval;
mod before_tool;
mod lifecycle;
mod relayed;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;

use super::launch::{self, Launch};
use super::output::Output;
use super::payload::Payload;
use super::stamp::Stamps;
use crate::hub::{Hub, Mode, Session, SessionKind};
use crate::paths::Paths;
use crate::platform::process;
use crate::wire::{HookCall, HookEvent, Peer};

pub struct Gate {
    hub: Arc<Hub>,
    pub stamps: Arc<Stamps>,
    callers: Mutex<HashMap<String, Arc<Caller>>>,
    relays: Mutex<HashMap<u32, Arc<relayed::Relay>>>,
}

/// The session behind a hook, remembered so that most hooks cost no look at the process table.
struct Caller {
    hook_parent: u32,
    reported_cwd: PathBuf,
    session: Arc<Session>,
    /// `None` if the hook was not run by Gemini, as in the demo.
    launch: Option<Launch>,
    memory: Mutex<Memory>,
    announced: relayed::Announced,
}

#[derive(Default)]
struct Memory {
    has_edited_build_file: bool,
    /// The identity and request id of each call approved in this turn.
    approved: Vec<(String, String)>,
    /// Why calls were denied under the relay, where the refusing key carries no words.
    unsaid_reasons: Vec<String>,
}

impl Gate {
    pub fn new(hub: Arc<Hub>, paths: Paths) -> Result<Self> {
        let stamps = Arc::new(Stamps::new(hub.clone(), paths)?);
        Ok(Self { stamps, hub, callers: Mutex::default(), relays: Mutex::default() })
    }

    /// On an error nothing has been sent, and the hook falls back by itself.
    pub async fn serve(&self, call: HookCall<'_>, peer: &mut Peer) -> Result<()> {
        let payload = Payload::parse(call.payload)?;
        let names_a_tool = call.event == HookEvent::BeforeTool && payload.tool_name.is_some();
        if !names_a_tool && payload.hook_event_name.as_ref().is_some_and(|name| *name != format!("{:?}", call.event)) {
            peer.answer(&Output::no_opinion()).await;
            return Ok(());
        }
        if call.event == HookEvent::SessionStart {
            return self.session_start(&call, &payload, peer).await;
        }
        let caller = self.caller(&call, &payload)?;
        // An ACP client does its own asking and telling.
        let is_ignored = !names_a_tool && caller.launch.as_ref().is_some_and(|launch| launch.acp);
        match call.event {
            _ if is_ignored => _ = peer.answer(&Output::no_opinion()).await,
            HookEvent::BeforeTool => self.before_tool(&caller, &payload, peer).await?,
            HookEvent::SessionEnd => self.session_end(&caller, peer).await,
            HookEvent::BeforeAgent => self.before_agent(&caller, &payload, peer).await,
            HookEvent::AfterAgent => self.after_agent(&caller, &payload, peer).await,
            HookEvent::AfterTool => self.after_tool(&caller, &payload, peer).await,
            HookEvent::Notification => self.notification(&caller, &payload, peer).await,
            // Answered above, before its caller is known.
            HookEvent::SessionStart => {}
        }
        Ok(())
    }

    fn caller(&self, call: &HookCall, payload: &Payload) -> Result<Arc<Caller>> {
        let (id, cwd) = (payload.session_id(), payload.cwd()?);
        let resumes = call.event == HookEvent::SessionStart && payload.source.as_deref() == Some("resume");
        // Gemini's `/resume` goes back to an earlier session with no SessionStart, so only the next prompt tells.
        let may_resume = call.event == HookEvent::BeforeAgent && !self.hub.is_live(id);
        let known = self.callers.lock().get(id).filter(|_| !resumes && !may_resume).cloned();
        if let Some(known) = known.filter(|known| known.hook_parent == call.parent && known.reported_cwd == *cwd) {
            return Ok(known);
        }

        let launch = launch::above(call.parent);
        // The hook of a Gemini that was killed must not bring its session back.
        let is_orphan = launch.is_none() && (call.parent == 1 || process::find(call.parent).is_none());
        let process = launch.as_ref().map(|launch| launch.id).or_else(|| self.hub.live_session(id)?.process);
        let session = match launch.as_ref().and_then(Launch::relay) {
            Some(relay) => self.hub.describe_relayed_session(id, cwd, process, relay),
            None => self.hub.describe_session(id, SessionKind::Plain, cwd, process),
        };
        let switches = may_resume && launch.as_ref().is_some_and(|launch| !launch.acp);
        if switches {
            let left = self.hub.sessions().into_iter().filter(|other| other.process == process);
            left.for_each(|other| self.hub.end_session(&other.id));
        }
        if resumes || switches {
            self.hub.revive(id);
        }
        if !is_orphan && launch.as_ref().is_none_or(|launch| !launch.acp) {
            self.hub.join(&session);
        }
        let (hook_parent, reported_cwd) = (call.parent, cwd.clone());
        let caller = Arc::new(Caller { hook_parent, reported_cwd, launch, ..Caller::of_session(session) });
        let mut callers = self.callers.lock();
        if !callers.contains_key(id) {
            callers.retain(|id, _| self.hub.is_live(id));
        }
        callers.insert(id.to_owned(), caller.clone());
        Ok(caller)
    }

    /// All seven hooks have one name, so Gemini switches them on and off together: any of them proves BeforeTool.
    fn settle(&self, caller: &Caller) {
        if let Some(launch) = caller.launch.as_ref().filter(|launch| !launch.acp) {
            self.stamps.settle(launch.id, caller.session.kind == SessionKind::Plain);
        }
    }

    /// Whether this session's calls go to the channels, or with `None` every session's.
    fn asks_for(&self, caller: Option<&Caller>) -> bool {
        let config = self.hub.config();
        let exempt = config.approval.exempt_yolo && caller.is_none_or(Caller::is_yolo)
            || config.approval.exempt_headless && caller.is_none_or(Caller::is_headless);
        config.enabled
            && !exempt
            && self.hub.mode() == Mode::Away
            && self.hub.has_channel(caller.map(|caller| &*caller.session))
    }

    /// If messages wait for the session, answers the hook with them, as one text, and returns that text.
    async fn hand_over_instructions(
        &self,
        caller: &Caller,
        peer: &mut Peer,
        carry: fn(String) -> Output,
    ) -> Option<String> {
        let instructions = Some(self.hub.take_instructions(&caller.session.id)).filter(|taken| !taken.is_empty())?;
        let text = instructions.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
        if !peer.answer(&carry(text.clone())).await {
            self.hub.put_back_instructions(&caller.session.id, instructions);
        }
        Some(text)
    }
}

impl Caller {
    fn of_session(session: Arc<Session>) -> Self {
        let (reported_cwd, memory, announced) = Default::default();
        Self { hook_parent: 0, reported_cwd, session, launch: None, memory, announced }
    }

    fn is_relayed(&self) -> bool {
        self.session.terminal.is_some()
    }

    /// The id of the request, if a call of this identity was approved in BeforeTool.
    fn take_approved(&self, identity: &str) -> Option<String> {
        let mut memory = self.memory.lock();
        let index = memory.approved.iter().position(|(approved, _)| approved == identity)?;
        Some(memory.approved.remove(index).1)
    }

    fn take_reasons(&self) -> Option<String> {
        let reasons = std::mem::take(&mut self.memory.lock().unsaid_reasons);
        (!reasons.is_empty()).then(|| reasons.join("\n"))
    }

    fn is_headless(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.headless)
    }

    fn is_yolo(&self) -> bool {
        self.launch.as_ref().is_some_and(|launch| launch.yolo)
    }
}
