//! One of Gemini's dialogs, live at the desk and on the phone together.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::Relay;
use super::answers::{Asked, question_keys};
use super::connection::Exchange;
use super::warnings::{foreseen_warning, gemini_says, was_foreseen};
use crate::config::MAX_TIMEOUT_SECONDS;
use crate::gemini::gate::{Caller, Gate};
use crate::gemini::output::Output;
use crate::gemini::payload::Payload;
use crate::gemini::questions;
use crate::hub::{Card, Notice, Outcome, Person, Ruling, SessionKind, Ticket};
use crate::text::Block;
use crate::wire::Peer;
use crate::wire::relay::{Closer, Expected, Order, Report, Step};

/// A card waits this long for its dialog, so that it can carry Gemini's warning. One that is held back goes without.
const HELD_BACK: Duration = Duration::from_millis(500);
/// How soon a request that reached nobody is raised again, at first and at most.
const RETRY: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(600));

#[derive(Clone, PartialEq)]
enum Stage {
    Held,
    LetThrough,
    /// With Gemini's warning.
    Shown(Option<String>),
}

/// What the phone or a rule has decided. It counts only if its keys are what closes the dialog.
struct Decision {
    steps: Vec<Step>,
    outcome: Option<Outcome>,
    /// For the model, once the dialog has closed.
    reason: Option<String>,
}

struct Run<'a> {
    gate: &'a Gate,
    caller: &'a Caller,
    asked: &'a Asked,
    stage: watch::Receiver<Stage>,
    ticket: Option<Ticket>,
    decision: Option<Decision>,
}

impl Gate {
    /// Answers the Notification hook when it is this dialog's turn. Returns false, having sent nothing, for a dialog
    /// that only the desk can answer.
    pub(in crate::gemini::gate) async fn relay_dialog(
        &self,
        caller: &Caller,
        payload: &Payload<'_>,
        peer: &mut Peer,
    ) -> bool {
        let Some(relay) = self.relay_of(caller).await else { return false };
        let asked = Asked::read(payload, &caller.announced, &caller.session.cwd);
        let exchange = relay.exchange(None);
        peer.ask_to_wait(Duration::from_secs(MAX_TIMEOUT_SECONDS)).await;
        if relay.screen.try_lock().is_err() {
            exchange.send(Order::Queued);
        }
        let Some(asked) = asked else {
            let _screen = relay.screen.lock().await;
            exchange.send(Order::Unexpected);
            return false;
        };
        self.follow_dialog(caller, &relay, exchange, &asked, Some(peer)).await;
        true
    }

    /// Takes over a dialog that was open when the last daemon went away.
    pub(super) async fn resume_dialog(&self, relay: &Arc<Relay>, number: u64, memo: &str) -> Result<()> {
        let (exchange, asked) = (relay.exchange(Some(number)), serde_json::from_str::<Asked>(memo)?);
        if let Some(session) =
            self.hub.live_session(&asked.session).filter(|session| session.kind == SessionKind::Relay)
        {
            self.follow_dialog(&Caller::of_session(session), relay, exchange, &asked, None).await;
        }
        Ok(())
    }

    async fn follow_dialog(
        &self,
        caller: &Caller,
        relay: &Arc<Relay>,
        mut exchange: Exchange,
        asked: &Asked,
        mut hook: Option<&mut Peer>,
    ) {
        let (stage, watched) = watch::channel(if hook.is_some() { Stage::Held } else { Stage::LetThrough });
        let mut run = Run { gate: self, caller, asked, stage: watched, ticket: None, decision: None };
        let (press, mut presses) = tokio::sync::mpsc::unbounded_channel();
        let at_desk = async {
            let _screen = relay.screen.lock().await;
            if hook.is_some() {
                let memo = serde_json::to_string(asked).unwrap_or_default();
                exchange.send(Order::Expect { dialog: asked.expected.clone(), memo });
            }
            loop {
                let report = tokio::select! {
                    report = exchange.next() => report,
                    Some(order) = presses.recv() => { exchange.send(order); continue }
                };
                if let Some(hook) = hook.take() {
                    hook.answer(&Output::no_opinion()).await;
                }
                match report {
                    Some(Report::Ready) => _ = stage.send_replace(Stage::LetThrough),
                    Some(Report::Shown { warning }) => _ = stage.send_replace(Stage::Shown(warning)),
                    ending => return ending,
                }
            }
        };
        let on_phone = async {
            match run.decide().await {
                Ok(decision) => {
                    let (steps, by_person) = (decision.steps.clone(), decision.outcome.is_some());
                    run.decision = Some(decision);
                    let _ = press.send(Order::Press { steps, by_person });
                }
                Err(error) => {
                    crate::feed::error("relay_error", &error).emit();
                    run.tell_phone(&format!("It could not be put to you: {error}."));
                }
            }
            std::future::pending().await
        };
        let ending = tokio::select! { biased; ending = at_desk => ending, ending = on_phone => ending };
        run.finish(ending, relay).await;
    }
}

impl Run<'_> {
    async fn decide(&mut self) -> Result<Decision> {
        let _ = tokio::time::timeout(HELD_BACK, self.stage.wait_for(|stage| *stage != Stage::Held)).await;
        if *self.stage.borrow() != Stage::Held {
            self.shown().await;
        }
        if self.asked.expected == Expected::Questions {
            return self.ask_questions().await;
        }
        let (hub, caller, asked) = (&self.gate.hub, self.caller, self.asked);
        let call = asked.call.summarise(&caller.session.cwd);
        let foreseen = foreseen_warning(&asked.call, caller.memory.lock().has_edited_build_file);
        let is_foreseen = |warning: &str| was_foreseen(foreseen, warning);
        let approve = |outcome| Decision { steps: asked.approval_keys(), outcome, reason: None };

        // Under `--yolo` the call was approved before it got here.
        let was_approved = caller.take_approved(&asked.call.identity()).is_some() && asked.is_unique;
        if was_approved && self.shown().await.is_none_or(|warning| is_foreseen(&warning)) {
            return Ok(approve(None));
        }
        self.reachable().await;
        if foreseen.is_none()
            && hub.is_covered(&caller.session, &call)?
            && self.shown().await.is_none()
            && hub.allow_by_rule(&caller.session, &call)?
        {
            return Ok(approve(None));
        }

        let (title, mut details) = asked.call.clone().present().await?;
        for other in &asked.look_alikes {
            details.extend([vec![Block::Title("Or this call".into())], other.clone().present().await?.1].concat());
        }
        loop {
            let seen = if let Stage::Shown(warning) = &*self.stage.borrow() { Some(warning.clone()) } else { None };
            let warning = seen.clone().unwrap_or(foreseen.map(str::to_owned));
            let caveat = warning.as_deref().map(gemini_says);
            let card = || {
                Card::approval(
                    caller.session.clone(),
                    call.clone(),
                    (title.clone(), details.clone()),
                    caveat.clone(),
                    false,
                )
            };
            let outcome = self.ask(card).await?;
            let warning = self.shown().await;
            if !matches!(outcome.ruling, Ruling::Approved(_)) {
                return Ok(self.refusal(outcome));
            }
            if seen.is_some() || warning.is_none_or(|warning| is_foreseen(&warning)) {
                return Ok(approve(Some(outcome)));
            }
            self.close(
                Ruling::Withdrawn("Gemini shows a warning that this card did not; see the next card".into()).into(),
            );
        }
    }

    async fn ask_questions(&mut self) -> Result<Decision> {
        let questions = questions::parse(&self.asked.call.other_arguments)?;
        let (session, mut responses, mut last) = (&self.caller.session, Vec::new(), None);
        for (index, question) in questions.iter().enumerate() {
            last.take().into_iter().for_each(|outcome| self.close(outcome));
            let outcome = self.ask(|| question.card(session.clone(), index, questions.len())).await?;
            let Ruling::Answered(response, _) = &outcome.ruling else { return Ok(self.refusal(outcome)) };
            responses.push(response.clone());
            last = Some(outcome);
        }
        Ok(Decision { steps: question_keys(&questions, &responses), outcome: last, reason: None })
    }

    /// The dialog stays open whatever becomes of a card, so one that reached nobody is raised again later.
    async fn ask(&mut self, card: impl Fn() -> Card) -> Result<Outcome> {
        let (hub, mut retry) = (&self.gate.hub, RETRY.0);
        loop {
            self.reachable().await;
            let outcome = self.ticket.insert(hub.open(card())?).verdict().await;
            if !matches!(outcome.ruling, Ruling::Desk | Ruling::Unreachable(_) | Ruling::Withdrawn(_)) {
                return Ok(outcome);
            }
            let is_withdrawn = matches!(outcome.ruling, Ruling::Withdrawn(_));
            self.close(outcome);
            if is_withdrawn {
                return std::future::pending().await;
            }
            let _ = tokio::time::timeout(retry, hub.watch_reach().changed()).await;
            retry = (retry * 2).min(RETRY.1);
        }
    }

    async fn reachable(&self) {
        let mut reach = self.gate.hub.watch_reach();
        let _ = reach.wait_for(|()| self.gate.hub.config_fault().is_none() && self.gate.asks_for(self.caller)).await;
    }

    /// Gemini's warning, once the dialog is on the screen.
    async fn shown(&mut self) -> Option<String> {
        let stage = self.stage.wait_for(|stage| matches!(stage, Stage::Shown(_))).await.map(|stage| stage.clone());
        match stage {
            Ok(Stage::Shown(warning)) => warning,
            _ => std::future::pending().await,
        }
    }

    fn refusal(&self, outcome: Outcome) -> Decision {
        let given = if let Ruling::Denied(reason) = &outcome.ruling { reason.as_deref() } else { None };
        let (steps, carries_reason) = self.asked.denial_keys(given);
        // Gemini forgets a call that was refused, so the reason names it.
        let reason = (given.is_some() && !carries_reason || matches!(outcome.ruling, Ruling::TimedOut)).then(|| {
            format!(
                "About your call ({}): {}",
                self.asked.call.summarise(&self.asked.cwd).summary,
                outcome.reason_for_model()
            )
        });
        Decision { steps, outcome: Some(outcome), reason }
    }

    fn close(&mut self, outcome: Outcome) {
        self.ticket.take().into_iter().for_each(|ticket| ticket.close(outcome.clone()));
    }

    fn tell_phone(&self, note: &str) {
        let summary = self.asked.call.summarise(&self.asked.cwd).summary;
        let details = [Block::Code { language: "", text: summary }, Block::Text(note.into())];
        self.gate.hub.notify(&self.caller.session, Notice::Waiting(details.into()));
    }

    async fn finish(mut self, ending: Option<Report>, relay: &Arc<Relay>) {
        let at_desk = |ruling| Outcome { ruling, by: Some(Person::new("someone", "at the desk")) };
        let outcome = match (ending, self.decision.take()) {
            (Some(Report::Closed(Closer::Relay)), Some(Decision { outcome: Some(outcome), reason, .. })) => {
                let is_refusal = matches!(outcome.ruling, Ruling::Denied(_) | Ruling::TimedOut);
                self.close(outcome);
                if is_refusal {
                    self.follow_refusal(reason, relay).await;
                }
                return;
            }
            (Some(Report::Closed(Closer::DeskApproved)), _) => at_desk(Ruling::Approved(Vec::new())),
            (Some(Report::Closed(Closer::DeskDenied)), _) => at_desk(Ruling::Denied(None)),
            (Some(Report::Closed(_)), _) => Ruling::Withdrawn("it was answered at the desk".into()).into(),
            (Some(_), _) => {
                self.tell_phone("The relay does not recognise the screen, so it sends no key. /screen shows it.");
                Ruling::Withdrawn("the screen is not recognised".into()).into()
            }
            (None, _) => Ruling::Withdrawn("the connection to the terminal ended".into()).into(),
        };
        self.close(outcome);
    }

    /// A refusal ends the turn without any hook, unless other calls of its batch run. If they do, the next hook
    /// carries the reason; if not, it is typed as the next prompt.
    async fn follow_refusal(&self, reason: Option<String>, relay: &Arc<Relay>) {
        let (hub, caller) = (&self.gate.hub, self.caller);
        caller.memory.lock().unsaid_reasons.extend(reason);
        if relay.ask(Order::AwaitIdle).await.is_err() {
            return;
        }
        caller.announced.clear();
        match caller.take_reasons() {
            Some(text) => _ = relay.ask(Order::Say { text, interrupt: false }).await,
            None if hub.set_busy(&caller.session.id, false) => {
                let reply = "The turn ended at the denial. Reply to say what Gemini should do instead.";
                hub.notify(&caller.session, Notice::Reply(reply.into()));
            }
            None => {}
        }
    }
}
