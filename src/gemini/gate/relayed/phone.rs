//! The phone's side of an open dialog: its rules and cards, and how they end.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::Relay;
use super::answers::{Asked, question_keys};
use super::warnings::{foreseen_warning, gemini_says, was_foreseen};
use crate::gemini::gate::{Caller, Gate};
use crate::gemini::questions;
use crate::hub::{Card, Notice, Outcome, Person, Ruling, Ticket};
use crate::text::Block;
use crate::wire::relay::{Closer, Expected, Order, Report, Step};

/// A card waits this long for its dialog, so that it can carry Gemini's warning. One that is held back goes without.
const HELD_BACK: Duration = Duration::from_millis(500);
/// How soon a request that reached nobody is raised again, at first and at most.
const RETRY: (Duration, Duration) = (Duration::from_secs(15), Duration::from_secs(600));

#[derive(Clone, PartialEq)]
pub(super) enum Stage {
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

pub(super) struct Run<'a> {
    gate: &'a Gate,
    caller: &'a Caller,
    asked: &'a Asked,
    stage: watch::Receiver<Stage>,
    ticket: Option<Ticket>,
    decision: Option<Decision>,
}

impl<'a> Run<'a> {
    pub fn new(gate: &'a Gate, caller: &'a Caller, asked: &'a Asked, stage: watch::Receiver<Stage>) -> Self {
        Self { gate, caller, asked, stage, ticket: None, decision: None }
    }

    /// The order that answers the dialog, or `None` if it could not be put to anyone.
    pub async fn press(&mut self) -> Option<Order> {
        let decision = self.decide().await.inspect_err(|error| {
            crate::feed::error("relay_error", error).emit();
            self.tell_phone(&format!("It could not be put to you: {error}."));
        });
        let decision = self.decision.insert(decision.ok()?);
        Some(Order::Press { steps: decision.steps.clone(), by_person: decision.outcome.is_some() })
    }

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
        let _ =
            reach.wait_for(|()| self.gate.hub.config_fault().is_none() && self.gate.asks_for(Some(self.caller))).await;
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

    pub async fn finish(mut self, ending: Option<Report>, relay: &Arc<Relay>) {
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
