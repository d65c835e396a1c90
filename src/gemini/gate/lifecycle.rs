//! The hooks that wait for no answer. Only under the relay is one of them held back.

use std::path::Path;

use anyhow::Result;

use super::{Caller, Gate};
use crate::gemini::call::{Effect, ToolCall, one_line};
use crate::gemini::output::Output;
use crate::gemini::payload::Payload;
use crate::gemini::plain_read::is_plain_read;
use crate::gemini::tools;
use crate::hub::{Event, Notice, Ruling};
use crate::text::{self, Block};
use crate::wire::{HookCall, Peer};

impl Gate {
    /// Finding out who calls takes a look at the process table. The greeting seldom depends on it, and so goes first.
    pub(super) async fn session_start(
        &self,
        call: &HookCall<'_>,
        payload: &Payload<'_>,
        peer: &mut Peer,
    ) -> Result<()> {
        payload.cwd()?;
        let known = (!self.asks_for(None)).then(|| self.caller(call, payload)).transpose()?;
        let output = match self.hub.config_fault() {
            Some(fault) => Output::tell_desk(&fault),
            None if self.asks_for(known.as_deref()) => Output::tell_desk(&format!(
                "approvals go to {}. To keep them in this terminal, run `gemini-shadow desk`.",
                self.hub.channels(known.as_ref().map(|caller| &*caller.session)).join(" and ")
            )),
            None => Output::no_opinion(),
        };
        peer.answer(&output).await;
        let caller = known.map_or_else(|| self.caller(call, payload), Ok)?;
        self.settle(&caller);
        self.hub.announce_start(&caller.session);
        Ok(())
    }

    pub(super) async fn session_end(&self, caller: &Caller, peer: &mut Peer) {
        peer.answer(&Output::no_opinion()).await;
        self.hub.end_session(&caller.session.id);
        self.callers.lock().remove(&caller.session.id);
    }

    pub(super) async fn before_agent(&self, caller: &Caller, payload: &Payload<'_>, peer: &mut Peer) {
        // Gemini also fires this in mid-turn, with no prompt.
        let Some(prompt) = payload.prompt.as_deref().filter(|prompt| !prompt.trim().is_empty()) else {
            peer.answer(&Output::no_opinion()).await;
            return;
        };
        if self.hand_over_instructions(caller, peer, Output::add_to_prompt).await.is_none() {
            peer.answer(&Output::no_opinion()).await;
        }
        // Esc at the desk does not end a waiting hook. The next prompt shows that its turn is over.
        let outcome = Ruling::Withdrawn("the turn was cancelled at the desk".into()).into();
        self.hub.release(&outcome, |card| card.session.id == caller.session.id);
        caller.memory.lock().approved.clear();
        caller.announced.clear();
        self.hub.begin_turn(&caller.session, prompt);
    }

    pub(super) async fn after_agent(&self, caller: &Caller, payload: &Payload<'_>, peer: &mut Peer) {
        if self.hand_over_instructions(caller, peer, Output::deny).await.is_none() {
            peer.answer(&Output::no_opinion()).await;
        }
        caller.memory.lock().approved.clear();
        caller.announced.clear();
        self.hub.end_turn(&caller.session, payload.prompt_response.as_deref().unwrap_or_default());
    }

    pub(super) async fn after_tool(&self, caller: &Caller, payload: &Payload<'_>, peer: &mut Peer) {
        peer.answer(&caller.take_reasons().map_or_else(Output::no_opinion, Output::add_to_result)).await;
        caller.announced.clear();
        let Ok(tool) = payload.tool() else { return };
        let (target, cwd, failed) = (payload.target(), &caller.session.cwd, payload.tool_failed());
        let reads = tools::is_unasked(tool, payload.mcp_context.is_some())
            || tool == tools::SHELL && target.command().is_some_and(|command| is_plain_read(command, cwd, cwd));
        if !reads && !failed && target.file_path.as_ref().is_some_and(|path| tools::is_build_file(Path::new(path))) {
            caller.memory.lock().has_edited_build_file = true;
        }
        let line = target.activity(tool, cwd) + if failed { " (failed)" } else { "" };
        self.hub.notify(&caller.session, Notice::Activity { line, changes: !reads });
    }

    /// Gemini is about to show a dialog.
    pub(super) async fn notification(&self, caller: &Caller, payload: &Payload<'_>, peer: &mut Peer) {
        // Boxed, so that every hook's task does not carry its size.
        if caller.is_relayed() && Box::pin(self.relay_dialog(caller, payload, peer)).await {
            return;
        }
        peer.answer(&Output::no_opinion()).await;
        let call = ToolCall::from_dialog(payload.dialog(), &caller.session.cwd);
        let what = match (&call.effect, &payload.message) {
            (Effect::Other, Some(message)) => one_line(&text::redact_output(message), 300),
            _ => call.summarise(&caller.session.cwd).summary,
        };
        let mut details = vec![Block::Code { language: "", text: what }];
        if let Some(request) = caller.take_approved(&call.identity()) {
            self.hub.publish(&Event::Stuck(request));
            details.push(Block::Text("You approved this, but Gemini insists on its own dialog.".into()));
        }
        self.hub.notify(&caller.session, Notice::Waiting(details.into()));
    }
}
