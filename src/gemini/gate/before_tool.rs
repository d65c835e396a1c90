//! Decides whether a tool call needs a person at all.

use anyhow::{Result, bail, ensure};
use serde_json::{Map, Value};

use super::relayed::{foreseen_warning, gemini_says};
use super::{Caller, Gate};
use crate::gemini::call::{Effect, ToolCall};
use crate::gemini::output::Output;
use crate::gemini::payload::Payload;
use crate::gemini::plain_read::is_plain_read;
use crate::gemini::stamp::{self, Stamps, Withheld};
use crate::gemini::{questions, tools};
use crate::hub::{Caveat, SessionKind};
use crate::wire::Peer;

pub(super) const COPIED_STAMP: &str = "The model copied an approval stamp into this call. It was removed.";
const INSISTS: &str = "Gemini confirms edits to build files in its own dialog";

/// A call on its way through the gate.
pub(super) struct Gated<'a> {
    pub caller: &'a Caller,
    pub tool: &'a str,
    /// Without any stamp that they came with.
    pub arguments: Map<String, Value>,
    pub came_stamped: bool,
    pub takes_stamp: bool,
}

impl Gate {
    pub(super) async fn before_tool(&self, caller: &Caller, payload: &Payload<'_>, peer: &mut Peer) -> Result<()> {
        let (tool, from_mcp) = (payload.tool()?, payload.mcp_context.is_some());
        self.hub.set_busy(&caller.session.id, true);
        let instead = |text: String| {
            Output::deny(text + "\nThis call did not run. Act on that first, and repeat it if still needed.")
        };
        if self.hand_over_instructions(caller, peer, instead).await.is_some() {
            return Ok(());
        }
        if tools::is_unasked(tool, from_mcp) {
            peer.answer(&Output::no_opinion()).await;
            return Ok(());
        }

        self.settle(caller);
        let mut arguments = payload.arguments()?;
        let came_stamped = stamp::fits(tool) && stamp::strip(&mut arguments);
        let gated = Gated { caller, tool, arguments, came_stamped, takes_stamp: stamp::fits(tool) && !from_mcp };
        let cwd = &caller.session.cwd;
        let call = ToolCall::from_arguments(tool, gated.arguments.clone(), payload.mcp_context.as_ref(), cwd)?;
        let only_reads = call.doubt.is_none()
            && matches!(&call.effect, Effect::Shell { command, dir } if is_plain_read(command, dir, cwd));
        let identity = call.identity();
        caller.memory.lock().approved.retain(|(approved, _)| *approved != identity);
        // Gemini's own dialog will do the asking, except under `--yolo`, where only questions get one.
        let left_to_dialog = caller.is_relayed() && (!caller.is_yolo() || tool == tools::ASK_USER);
        if caller.is_relayed() {
            let doubt = call.doubt.clone().or(came_stamped.then(|| COPIED_STAMP.into()));
            caller.announced.add(ToolCall { doubt, ..call.clone() }).await;
        }
        if !came_stamped && (only_reads || left_to_dialog) {
            peer.answer(&Output::no_opinion()).await;
            return Ok(());
        }
        if let Some(fault) = self.hub.config_fault() {
            bail!(fault);
        }
        if !self.asks_for(Some(caller)) {
            let cause = "this call carries an approval stamp that nobody gave it";
            peer.answer(&if came_stamped { gated.hand_back(cause) } else { Output::no_opinion() }).await;
            return Ok(());
        }
        if tool == tools::ASK_USER && !from_mcp {
            return self.ask_questions(caller, &questions::parse(&gated.arguments)?, peer).await;
        }

        let summary = call.summarise(cwd);
        if !came_stamped && !call.edits_build_file() && self.hub.allow_by_rule(&caller.session, &summary)? {
            let output = self.approve(gated, peer).await;
            peer.answer(&output).await;
            return Ok(());
        }
        let caveat = if caller.is_relayed() {
            foreseen_warning(&call, caller.memory.lock().has_edited_build_file).map(gemini_says)
        } else if call.edits_build_file() {
            ensure!(!caller.is_headless(), "{INSISTS}, and a headless run has none");
            let advice = "Skip the call, or wait for the desk. Under gemini-relay you could approve it here.";
            Some(Caveat::WillStopAtDesk(format!("{INSISTS}. {advice}")))
        } else {
            self.caveat(caller, &call)
        };
        self.ask_approval(gated, call, summary, caveat, peer).await
    }

    /// Why an Approve may not be enough.
    fn caveat(&self, caller: &Caller, call: &ToolCall) -> Option<Caveat> {
        let follows_build_edit = caller.memory.lock().has_edited_build_file && call.runs_build();
        let why = match (&call.effect, &caller.launch) {
            _ if follows_build_edit => "a build file was edited in this session".to_owned(),
            _ if caller.is_yolo() => return None,
            (Effect::Mcp { .. }, _) => "it does for MCP tools, unless you trust their server".to_owned(),
            (Effect::Other, _) => "it does for this tool, unless your own policy allows it".to_owned(),
            (_, Some(launch)) => match self.stamps.held_by(launch.id) {
                Ok(_) | Err(Withheld::Shared { starting: true, .. }) => return None,
                Err(withheld) => withheld.to_string(),
            },
            (_, None) => return None,
        };
        Some(Caveat::MayStopAtDesk(if caller.is_headless() {
            format!("Even if you approve, this headless Gemini will want its own dialog and refuse: {why}.")
        } else {
            format!("Even if you approve, Gemini will ask again at the desk: {why}. Deny skips the call.")
        }))
    }

    /// The output that lets an approved call run.
    pub(super) async fn approve(&self, mut gated: Gated<'_>, peer: &mut Peer) -> Output {
        // Under `--yolo` it runs without a stamp, and one less stamp reaches a transcript.
        let stampable = gated.takes_stamp && !gated.caller.is_yolo() && gated.caller.session.kind == SessionKind::Plain;
        let mut stamps = Err(Withheld::NoPolicy);
        if let Some(launch) = gated.caller.launch.as_ref().filter(|_| stampable) {
            stamps = self.stamps.held_by(launch.id);
            if let Err(Withheld::Shared { starting: true, .. }) = stamps {
                peer.ask_to_wait(Stamps::LONGEST_WAIT).await;
                stamps = self.stamps.wait_for(launch.id).await;
            }
        }
        match stamps {
            Ok(stamps) => stamp::apply(gated.tool, &mut gated.arguments, &stamps),
            Err(_) if !gated.came_stamped => return Output::allow(),
            Err(_) => {}
        }
        Output::allow().with_arguments(gated.arguments)
    }
}

impl Gated<'_> {
    pub fn hand_back(self, cause: &str) -> Output {
        let output = Output::hand_back(cause, self.caller.is_headless());
        if self.came_stamped { output.with_arguments(self.arguments) } else { output }
    }
}
