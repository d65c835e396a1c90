//! Holds a BeforeTool hook while people are asked.

use std::time::Duration;

use anyhow::Result;

use super::before_tool::{COPIED_STAMP, Gated};
use super::{Caller, Gate};
use crate::gemini::call::ToolCall;
use crate::gemini::output::Output;
use crate::gemini::questions::Question;
use crate::hub::{Call, Card, Caveat, Outcome, Ruling, Ticket};
use crate::text::Block;
use crate::wire::Peer;

/// A hook outlives a Gemini that was killed, so a waiting request checks on the process itself.
const LIFE_CHECK: Duration = Duration::from_secs(2);

impl Gate {
    pub(super) async fn ask_approval(
        &self,
        gated: Gated<'_>,
        call: ToolCall,
        summary: Call,
        caveat: Option<Caveat>,
        peer: &mut Peer,
    ) -> Result<()> {
        let (caller, identity) = (gated.caller, call.identity());
        peer.ask_to_wait(self.hub.config().approval.timeout).await;
        let (title, mut details) = call.present().await?;
        if gated.came_stamped {
            details.push(Block::Text(format!("⚠ {COPIED_STAMP}")));
        }
        let card = Card::approval(
            caller.session.clone(),
            summary,
            (title, details),
            caveat,
            !caller.is_headless() && !caller.is_relayed(),
        );
        let Some((ticket, outcome)) = self.ask(caller, card, peer).await? else { return Ok(()) };
        let output = match outcome.ruling {
            Ruling::Approved(_) => {
                caller.memory.lock().approved.push((identity, ticket.card.id.clone()));
                self.approve(gated, peer).await
            }
            _ => refusal(&outcome, |cause| gated.hand_back(cause)),
        };
        if peer.answer(&output).await {
            ticket.close(outcome);
        }
        Ok(())
    }

    /// A hook cannot fill in Gemini's dialog, so the answers reach the model as the reason for skipping it.
    pub(super) async fn ask_questions(&self, caller: &Caller, questions: &[Question], peer: &mut Peer) -> Result<()> {
        let mut answers = String::from("The user is away from the terminal, and answered from their phone instead:");
        for (index, question) in questions.iter().enumerate() {
            peer.ask_to_wait(self.hub.config().approval.timeout).await;
            let card = question.card(caller.session.clone(), index, questions.len());
            let Some((ticket, outcome)) = self.ask(caller, card, peer).await? else { return Ok(()) };
            let output = match &outcome.ruling {
                Ruling::Answered(_, answer) => {
                    answers += &format!("\nQuestion: {}\nAnswer: {answer}", question.question);
                    if index + 1 < questions.len() {
                        ticket.close(outcome);
                        continue;
                    }
                    Output::deny(format!("{answers}\nGo on with that, and do not ask again."))
                }
                Ruling::Denied(_) | Ruling::TimedOut if index > 0 => {
                    Output::deny(format!("{answers}\nThe remaining questions were left unanswered."))
                }
                _ => refusal(&outcome, |cause| Output::hand_back(cause, caller.is_headless())),
            };
            if peer.answer(&output).await {
                ticket.close(outcome);
            }
            break;
        }
        Ok(())
    }

    /// `None` if the hook or its Gemini went away first.
    async fn ask(&self, caller: &Caller, card: Card, peer: &mut Peer) -> Result<Option<(Ticket, Outcome)>> {
        let mut ticket = self.hub.open(card)?;
        let has_died = || caller.session.process.is_some_and(|process| !process.is_alive());
        loop {
            let outcome = tokio::select! {
                outcome = ticket.verdict() => Some(outcome),
                () = peer.gone() => return Ok(None),
                () = tokio::time::sleep(LIFE_CHECK), if caller.session.process.is_some() => None,
            };
            if has_died() {
                peer.answer(&Output::deny("Gemini has exited.".into())).await;
                ticket.close(Ruling::Withdrawn("Gemini has exited".into()).into());
                self.hub.end_session(&caller.session.id);
                return Ok(None);
            }
            if let Some(outcome) = outcome {
                return Ok(Some((ticket, outcome)));
            }
        }
    }
}

fn refusal(outcome: &Outcome, hand_back: impl FnOnce(&str) -> Output) -> Output {
    match &outcome.ruling {
        Ruling::Desk => hand_back("the request was sent to the desk"),
        Ruling::Unreachable(_) => {
            hand_back(&format!("nobody could be reached ({})", outcome.detail().unwrap_or_default()))
        }
        _ => Output::deny(outcome.reason_for_model()),
    }
}
