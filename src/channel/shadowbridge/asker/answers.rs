//! Decides whether something that the phone said counts for the request on show.

use super::super::connection::PATIENCE;
use super::super::heard::Said;
use super::super::request::Request;
use super::super::{claude_shadow, notices};
use super::Asker;
use crate::hub::commands::{self, COMMANDS, Sender};
use crate::hub::{Answer, Person};
use crate::text;

/// An app that can never give an answer that counts must not be asked for ever.
const MOST_REJECTIONS: usize = 4;

pub struct Asked {
    pub request: Request,
    /// How often it was sent.
    pub times: usize,
    answers: usize,
    rejections: usize,
}

impl Asked {
    pub fn new(request: Request) -> Self {
        Self { request, times: 0, answers: 0, rejections: 0 }
    }
}

pub enum Verdict {
    Wait,
    AskAgain,
    Done,
    /// It is over, and may still be on the phone.
    Dismiss(&'static str),
}

impl Asker<'_> {
    pub(super) async fn judge(&mut self, asked: &mut Asked, said: &Said) -> Verdict {
        let request = &asked.request;
        if let Some(other) = said.ids.iter().find(|id| **id != request.id) {
            self.unanswered.remove(other);
            return Verdict::Wait;
        }
        if said.approved.is_none() && self.run_command(request, &said.texts[0]).await {
            return Verdict::Wait;
        }
        asked.answers += 1;
        let Some(answer) = request.meaning(said) else {
            return self.reject(asked, "This is a question. Choose an option, or reply with your answer.");
        };
        // A stray denial costs a retry, where a stray Approve runs what nobody saw.
        let denies = matches!((&answer, &request.card.question), (Answer::Deny(_), _) | (Answer::Reply(_), None));
        let beside_claude = said.ids.is_empty() && claude_shadow::is_enabled(&self.paths);
        if beside_claude && !denies {
            return self.reject(asked, claude_shadow::CONFLICT);
        }
        let may_be_stale = said.ids.is_empty() && self.unanswered.blame_another(&request.id);
        if may_be_stale && !denies {
            self.tell(request, "Please answer again", "That answer may have been for a request that has ended.");
            return Verdict::AskAgain;
        }
        match self.link.hub.answer(&request.card.id, answer, person()) {
            // Text leaves the buttons on the phone, and so does an answer that was meant for another request.
            Ok(outcome) if said.approved.is_none() || may_be_stale || beside_claude => Verdict::Dismiss(outcome.word()),
            Err(refusal) if self.link.hub.is_pending(&request.card.id) => self.reject(asked, &format!("{refusal:#}")),
            result => {
                if let Err(too_late) = result {
                    self.tell(request, "Not done", &format!("{too_late:#}"));
                }
                // A copy that was sent over a broken connection may still be on the phone, and be tapped.
                if asked.answers >= asked.times {
                    self.unanswered.remove(&request.id);
                }
                Verdict::Done
            }
        }
    }

    fn reject(&self, asked: &mut Asked, why: &str) -> Verdict {
        self.tell(&asked.request, "That answer did not count", why);
        asked.rejections += 1;
        if asked.rejections < MOST_REJECTIONS {
            return Verdict::AskAgain;
        }
        self.link.cannot_show(&asked.request.card, &format!("no answer from the phone counted: {why}"));
        Verdict::Dismiss("unreachable")
    }

    /// Returns whether the text was a chat command. Anyone may be speaking, so there is only `/say`, to the session
    /// that asks: a denial's reason reaches that one anyway.
    async fn run_command(&self, request: &Request, text: &str) -> bool {
        let command = commands::parse(text).filter(|(name, _)| COMMANDS.iter().any(|known| known.name == name));
        let Some((name, argument)) = command else { return false };
        if name != "say" {
            self.tell(request, "Not done", "ShadowBridge cannot tell who you are, so /say is its only command.");
            return true;
        }
        let (sender, session) = (Sender { person: person(), session: None }, &request.card.session.id);
        let line = format!("/say session:{session} {argument}");
        if let Ok(reply) = tokio::time::timeout(PATIENCE, commands::run(&self.link.hub, &sender, &line)).await {
            self.tell(request, "Your message", &text::plain(&reply.blocks));
        }
        true
    }

    fn tell(&self, request: &Request, title: &str, body: &str) {
        self.outbox.post([notices::about(&request.card.session, title, &text::redact_output(body))]);
    }
}

fn person() -> Person {
    Person::new("someone", "on ShadowBridge")
}
