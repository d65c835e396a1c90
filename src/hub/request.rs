//! Pending requests. The first answer wins, and cards change only once the asker has had the verdict.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::sync::oneshot;
use tokio::time::Instant;

use super::link::LinkId;
use super::{Answer, Card, Caveat, Event, Hub, Outcome, Person, Ruling, State};
use crate::store::{Decision, Rule};
use crate::{feed, text};

/// Far above what people can answer; a runaway agent is refused rather than queued.
const MAX_PENDING: usize = 1000;

pub(super) struct Pending {
    pub card: Arc<Card>,
    /// Taken by the first verdict.
    asker: Option<oneshot::Sender<Outcome>>,
    /// The channels that could not show the card, and why.
    failures: HashMap<LinkId, String>,
    /// The rules that the answer made, and who gave it.
    granted: Option<(Vec<Rule>, Person)>,
}

/// The asker's hold on a request. Dropping it withdraws the request.
pub struct Ticket {
    hub: Arc<Hub>,
    pub card: Arc<Card>,
    verdict: oneshot::Receiver<Outcome>,
    deadline: Instant,
}

impl Hub {
    /// Shows the card on every channel.
    pub fn open(self: &Arc<Self>, mut card: Card) -> Result<Ticket> {
        let timeout = self.config().approval.timeout;
        card.deadline = chrono::Utc::now() + timeout;
        let card = Arc::new(card);
        let shown = text::plain(&card.blocks());
        let (asker, verdict) = oneshot::channel();

        let mut state = self.state.lock();
        ensure!(state.pending.len() < MAX_PENDING, "{MAX_PENDING} requests are already waiting for an answer");
        let subject = card.session.subject(&card.call);
        self.store.record_request(&card.id, &subject, &shown).context("cannot record the request")?;
        state.pending.push(Pending { card: card.clone(), asker: Some(asker), failures: HashMap::new(), granted: None });
        state.links.broadcast(&Event::Opened(card.clone()));
        self.release_unreachable(&mut state);
        drop(state);

        let entry = feed::info("request").with("id", &*card.id).with("session", &*card.session.label);
        entry.with("tool", &*card.call.tool).showing("call", &card.call.summary).emit();
        Ok(Ticket { hub: self.clone(), card, verdict, deadline: Instant::now() + timeout })
    }

    /// The requests that can still be answered, oldest first.
    pub fn pending(&self) -> Vec<Arc<Card>> {
        self.state.lock().undecided().map(|pending| pending.card.clone()).collect()
    }

    pub fn is_pending(&self, id: &str) -> bool {
        self.state.lock().undecided().any(|pending| pending.card.id == id)
    }

    /// The channel has checked who the person is. An error says why the answer does not count.
    pub fn answer(&self, id: &str, answer: Answer, by: Person) -> Result<Outcome> {
        let id = id.to_ascii_lowercase();
        let mut state = self.state.lock();
        let Some(pending) = state.pending.iter_mut().find(|pending| pending.card.id == id && pending.asker.is_some())
        else {
            return Err(self.why_closed(&id));
        };
        let card = pending.card.clone();
        let ruling = self.ruling(&card, answer, &by)?;
        if let Ruling::Approved(rules) = &ruling
            && !rules.is_empty()
        {
            pending.granted = Some((rules.clone(), by.clone()));
        }
        let outcome = Outcome { ruling, by: Some(by) };
        let recorded = self.record(&id, &outcome);
        // The trail would otherwise say, of a call that ran, that it expired.
        if matches!(outcome.ruling, Ruling::Approved(_)) {
            recorded.context("cannot record the approval, so the request still waits")?;
        }
        let _ = pending.asker.take().map(|asker| asker.send(outcome.clone()));
        Ok(outcome)
    }

    fn ruling(&self, card: &Card, answer: Answer, by: &Person) -> Result<Ruling> {
        match (answer, &card.question) {
            (Answer::Pick(picks), Some(question)) => question.picked(picks),
            (Answer::Reply(reply), Some(question)) => question.replied(&reply),
            (Answer::Reply(reason) | Answer::Deny(Some(reason)), _) => {
                Ok(Ruling::Denied(Some(text::without_controls(reason.trim())).filter(|reason| !reason.is_empty())))
            }
            (Answer::Deny(None), _) => Ok(Ruling::Denied(None)),
            (answer, _) => match card.choices.iter().find(|choice| choice.answer == answer) {
                None => Err(not_offered(card, &answer)),
                Some(_) if answer == Answer::Desk => Ok(Ruling::Desk),
                Some(choice) => Ok(Ruling::Approved(match &choice.grants {
                    None => Vec::new(),
                    Some((grants, scope)) => (self.store)
                        .add_rules(&card.session.project.root, grants, scope, &by.to_string())
                        .context("cannot save the rule, so the request still waits")?,
                })),
            },
        }
    }

    /// Why a request takes no answer.
    pub fn why_closed(&self, id: &str) -> anyhow::Error {
        match self.store.audit_entry(id) {
            Ok(Some(entry)) => {
                let by = entry.decided_by.map(|by| format!(" by {by}")).unwrap_or_default();
                anyhow!("request {id} is already closed: {}{by}", entry.outcome.unwrap_or_default())
            }
            _ => anyhow!("no request has the id {}", text::preview(id, 40)),
        }
    }

    /// Ends every request that `applies` to, unless it has its verdict already.
    pub fn release(&self, outcome: &Outcome, applies: impl Fn(&Card) -> bool) {
        for pending in self.state.lock().pending.iter_mut().filter(|pending| applies(&pending.card)) {
            self.decide(pending, outcome.clone());
        }
    }

    pub(super) fn report_failure(&self, link: LinkId, id: &str, cause: String) {
        let mut state = self.state.lock();
        if let Some(pending) = state.pending.iter_mut().find(|pending| pending.card.id == id) {
            pending.failures.insert(link, cause);
            self.release_unreachable(&mut state);
        }
    }

    /// Ends the requests that no channel can show.
    pub(super) fn release_unreachable(&self, state: &mut State) {
        for pending in &mut state.pending {
            let causes: Option<Vec<&str>> = state
                .links
                .taking_cards(Some(&pending.card.session))
                .map(|(link, _)| pending.failures.get(&link).map(String::as_str))
                .collect();
            if let Some(causes) = causes {
                let cause = if causes.is_empty() { "no channel is on".to_owned() } else { causes.join("; ") };
                self.decide(pending, Ruling::Unreachable(cause).into());
            }
        }
    }

    fn decide(&self, pending: &mut Pending, outcome: Outcome) {
        if let Some(asker) = pending.asker.take() {
            feed::or_report("store_error", self.record(&pending.card.id, &outcome));
            let _ = asker.send(outcome);
        }
    }

    fn record(&self, id: &str, outcome: &Outcome) -> Result<()> {
        let (by, reason) = (outcome.by.as_ref().map(Person::to_string), outcome.detail());
        let decision = Decision { outcome: outcome.word(), by: by.as_deref(), reason: reason.as_deref() };
        self.store.record_decision(id, &decision)
    }

    fn close(&self, id: &str, outcome: impl FnOnce() -> Outcome) {
        let mut state = self.state.lock();
        let Some(index) = state.pending.iter().position(|pending| pending.card.id == id) else { return };
        let (pending, outcome) = (state.pending.remove(index), outcome());
        feed::or_report("store_error", self.record(id, &outcome));
        let by = outcome.by.as_ref().map_or_else(|| "nobody".into(), Person::to_string);
        feed::info("verdict").with("id", id).with("outcome", outcome.word()).with("by", by).emit();
        let names_its_rules = matches!(&outcome.ruling, Ruling::Approved(rules) if !rules.is_empty());
        state.links.broadcast(&Event::Closed(pending.card.clone(), outcome));
        drop(state);
        // The desk, or the asker's going, overtook the answer. Its rules stand, so the phone must hear of them.
        if let Some((rules, by)) = pending.granted.filter(|_| !names_its_rules) {
            self.announce_rules("added", &pending.card.session.project.root, &rules, &by);
        }
    }
}

impl State {
    pub(super) fn undecided(&self) -> impl Iterator<Item = &Pending> {
        self.pending.iter().filter(|pending| pending.asker.is_some())
    }
}

impl Ticket {
    /// Waits for the first answer, or for the deadline. Safe to cancel; resolves once.
    pub async fn verdict(&mut self) -> Outcome {
        let verdict = match tokio::time::timeout_at(self.deadline, &mut self.verdict).await {
            Ok(verdict) => verdict,
            Err(_) => {
                self.hub.release(&Ruling::TimedOut.into(), |card| card.id == self.card.id);
                (&mut self.verdict).await
            }
        };
        verdict.unwrap_or_else(|_| withdrawn())
    }

    /// Says how the request really ended: the verdict once it is delivered, or whatever came first.
    pub fn close(self, outcome: Outcome) {
        self.hub.close(&self.card.id, || outcome);
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.hub.close(&self.card.id, withdrawn);
    }
}

fn withdrawn() -> Outcome {
    Ruling::Withdrawn("the session no longer waits for an answer".into()).into()
}

fn not_offered(card: &Card, answer: &Answer) -> anyhow::Error {
    match (&card.caveat, answer) {
        _ if card.question.is_some() => anyhow!("request {} is a question; answer it or deny it", card.id),
        (_, Answer::Desk) => anyhow!("this request cannot be sent to the desk"),
        (Some(Caveat::WillStopAtDesk(why)), _) => anyhow!("this call cannot be approved from here. {why}"),
        (_, Answer::Always | Answer::Wider(_)) => anyhow!("no rule can cover this call; approve it once instead"),
        _ => anyhow!("request {} is not a question; approve or deny it", card.id),
    }
}
