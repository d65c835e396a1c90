//! Cards in a chat: one task for each request and chat posts the card, takes its taps and writes its ending.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::Bot;
use super::api::Failure;
use super::chat::{self, Chat, PIECE_LIMIT, Subject};
use super::queue::{Lane, Turn};
use super::update::Tap;
use crate::feed;
use crate::hub::{Answer, Card, Outcome, Ruling};
use crate::text::Block;
use crate::text::html::{self, Piece};

/// Leaves room in the message for the card's ending.
const CARD_LIMIT: usize = PIECE_LIMIT - 900;
/// How long after an Approve Gemini's own dialog may still turn up.
const STUCK_WINDOW: Duration = Duration::from_secs(30);
const STUCK: &str = "⚠ Stuck at the desk: Gemini insists on its own dialog for this call.";

#[derive(Default)]
pub struct Cards(Mutex<HashMap<String, HashMap<i64, mpsc::UnboundedSender<Signal>>>>);

enum Signal {
    Tap(Tap, usize),
    ShowAgain,
    Closed(Outcome),
    Stuck,
}

impl Cards {
    pub fn close(&self, id: &str, outcome: Outcome) {
        self.signal_all(id, || Signal::Closed(outcome.clone()));
    }

    pub fn mark_stuck(&self, id: &str) {
        self.signal_all(id, || Signal::Stuck);
    }

    pub fn show_again(&self, id: &str, chat: i64) {
        self.signal(id, chat, Signal::ShowAgain);
    }

    /// Whether the card is one of this chat's.
    pub fn tap(&self, id: &str, tap: &Tap, button: usize) -> bool {
        self.signal(id, tap.chat, Signal::Tap(tap.clone(), button))
    }

    /// Ends every card's task, when the channel stops.
    pub fn abandon(&self) {
        self.0.lock().clear();
    }

    fn signal(&self, id: &str, chat: i64, signal: Signal) -> bool {
        self.0.lock().get(id).and_then(|chats| chats.get(&chat)).is_some_and(|task| task.send(signal).is_ok())
    }

    fn signal_all(&self, id: &str, signal: impl Fn() -> Signal) {
        self.0.lock().get(id).into_iter().flat_map(HashMap::values).for_each(|task| _ = task.send(signal()));
    }

    fn forget(&self, id: &str, chat: i64) {
        let mut cards = self.0.lock();
        if cards.get_mut(id).is_some_and(|chats| chats.remove(&chat).is_some() && chats.is_empty()) {
            cards.remove(id);
        }
    }
}

/// A message with live buttons, stored so that a later daemon can end it.
#[derive(Serialize, Deserialize)]
struct Posted {
    request: String,
    chat: i64,
    message: i64,
    /// Without the footer, which changes when the request ends.
    html: String,
    plain: String,
}

impl Bot {
    pub(super) fn open_card(self: &Arc<Self>, card: Arc<Card>) {
        let unreached = Arc::new(AtomicUsize::new(0));
        for chat in self.chats.values() {
            let (sender, signals) = mpsc::unbounded_channel();
            self.cards.0.lock().entry(card.id.clone()).or_default().insert(chat.id, sender);
            let (bot, chat, card) = (self.clone(), chat.clone(), card.clone());
            let shown = Shown { bot, chat, card, copies: Vec::new(), picked: BTreeSet::new() };
            self.tasks.spawn(shown.run(signals, unreached.clone()));
        }
    }

    /// Ends the cards that an earlier daemon left with live buttons.
    pub(super) fn expire_old_cards(self: &Arc<Self>) {
        let store = &self.link.hub.store;
        let old = feed::or_report("store_error", store.notes::<Posted>(&self.api.topic("card")));
        for (_, posted) in old.into_iter().flatten() {
            let entry = store.audit_entry(&posted.request).ok().flatten();
            let ending = match entry.and_then(|entry| entry.outcome.zip(entry.decided_by)) {
                Some((outcome, by)) => format!("Closed: {outcome} by {by}"),
                None => "⌛ Expired: the daemon stopped before anyone answered, and nothing was approved.".into(),
            };
            let bot = self.clone();
            self.tasks.spawn(async move { bot.end_card(&posted, &[Block::Text(ending)]).await });
        }
    }

    async fn end_card(&self, posted: &Posted, ending: &[Block]) {
        if let Some(chat) = self.chats.get(&posted.chat)
            && let Ok(turn) = chat.queue.turn(Lane::Answers).await
        {
            let _ = chat.edit(&turn, posted.message, &posted.ending_in(ending), &[]).await;
        }
        feed::or_report("store_error", self.link.hub.store.remove_note(&self.api.topic("card"), &posted.key()));
    }
}

impl Posted {
    fn key(&self) -> String {
        format!("{}:{}", self.chat, self.message)
    }

    fn ending_in(&self, footer: &[Block]) -> Piece {
        let footer = html::pieces(footer, PIECE_LIMIT - CARD_LIMIT - 2);
        let (html, plain) = footer.first().map_or(("", ""), |footer| (&footer.html, &footer.plain));
        Piece { html: format!("{}\n\n{html}", self.html), plain: format!("{}\n\n{plain}", self.plain) }
    }
}

/// One request in one chat.
struct Shown {
    bot: Arc<Bot>,
    chat: Arc<Chat>,
    card: Arc<Card>,
    copies: Vec<Posted>,
    /// The options ticked so far, where a question takes several.
    picked: BTreeSet<usize>,
}

impl Shown {
    async fn run(mut self, mut signals: mpsc::UnboundedReceiver<Signal>, unreached: Arc<AtomicUsize>) {
        let chat = self.chat.clone();
        let Some(turn) = self.wait_for_turn(&chat, &mut signals).await else {
            return self.bot.cards.forget(&self.card.id, chat.id);
        };
        if let Err(failure) = self.post(turn).await {
            feed::error("send_failed", &failure).with("chat", self.chat.id).with("id", &*self.card.id).emit();
            if unreached.fetch_add(1, Ordering::Relaxed) + 1 == self.bot.chats.len() {
                self.bot.link.report_fault(&failure.to_string());
                self.bot.link.cannot_show(&self.card, &failure.to_string());
            }
        }
        let outcome = loop {
            match signals.recv().await {
                Some(Signal::Tap(tap, button)) => self.take_tap(tap, button).await,
                Some(Signal::ShowAgain) => _ = self.post(chat.queue.turn(Lane::Cards).await).await,
                Some(Signal::Closed(outcome)) => break outcome,
                Some(Signal::Stuck) => {}
                None => return self.end(&[Block::Text("↩ This card has expired: the settings changed.".into())]).await,
            }
        };
        let mut ending = vec![Block::Text(outcome.headline())];
        ending.extend(outcome.detail().map(|text| Block::Code { language: "", text }));
        self.end(&ending).await;

        let window = if matches!(outcome.ruling, Ruling::Approved(_)) { STUCK_WINDOW } else { Duration::ZERO };
        while let Ok(Some(signal)) = tokio::time::timeout(window, signals.recv()).await {
            match signal {
                Signal::Tap(tap, button) => self.take_tap(tap, button).await,
                Signal::Stuck => self.end(&[&[Block::Text(STUCK.into())], &ending[..]].concat()).await,
                Signal::ShowAgain | Signal::Closed(_) => {}
            }
        }
        self.bot.cards.forget(&self.card.id, self.chat.id);
    }

    /// `None` if the request ends first, so that however slow Telegram is, only open requests wait for it.
    async fn wait_for_turn<'a>(
        &mut self,
        chat: &'a Chat,
        signals: &mut mpsc::UnboundedReceiver<Signal>,
    ) -> Option<Result<Turn<'a>, Failure>> {
        let mut turn = std::pin::pin!(chat.queue.turn(Lane::Cards));
        loop {
            tokio::select! {
                biased;
                turn = &mut turn => return Some(turn),
                signal = signals.recv() => match signal? {
                    Signal::Closed(_) => return None,
                    Signal::Tap(tap, button) => self.take_tap(tap, button).await,
                    Signal::ShowAgain | Signal::Stuck => {}
                },
            }
        }
    }

    async fn end(&self, ending: &[Block]) {
        for posted in &self.copies {
            self.bot.end_card(posted, ending).await;
        }
    }

    /// What does not fit in the message goes first, as a file: no Approve is offered before all of it has arrived.
    async fn post(&mut self, turn: Result<Turn<'_>, Failure>) -> Result<(), Failure> {
        if let Some(deafness) = self.bot.deafness.lock().clone() {
            return Err(Failure::Rejected(deafness));
        }
        let (card, turn) = (&self.card, turn?);
        if !self.bot.link.hub.is_pending(&card.id) {
            return Ok(());
        }
        let subject = Subject { session: Some(card.session.id.clone()), request: Some(card.id.clone()) };
        let fits = chat::byte_size(&card.details) < 4 * CARD_LIMIT;
        let piece = match fits.then(|| self.render(&card.details)).flatten() {
            Some(piece) => piece,
            None => {
                self.chat
                    .post_file(&turn, &chat::document(&format!("request-{}.txt", card.id), &card.blocks()), &subject)
                    .await?;
                let piece = self.render(&chat::opening(&card.details));
                piece.ok_or_else(|| Failure::Rejected("the card's heading is too long".into()))?
            }
        };
        let mut posted =
            Posted { request: card.id.clone(), chat: self.chat.id, message: 0, html: piece.html, plain: piece.plain };
        posted.message = self.chat.post(&turn, &self.while_open(&posted), &self.keyboard(), false, &subject).await?;
        let saved = self.bot.link.hub.store.put_note(&self.bot.api.topic("card"), &posted.key(), &posted, None);
        feed::or_report("store_error", saved);
        self.copies.push(posted);
        Ok(())
    }

    fn while_open(&self, posted: &Posted) -> Piece {
        let hint = if self.card.question.is_some() { "answer in your own words" } else { "deny with a reason" };
        posted.ending_in(&[Block::Text(format!("Reply to {hint}. Open until {}.", self.card.deadline_text()))])
    }

    fn render(&self, details: &[Block]) -> Option<Piece> {
        let blocks = [self.card.blocks_with(details), vec![Block::Text(format!("Request {}", self.card.id))]].concat();
        <[Piece; 1]>::try_from(html::pieces(&blocks, CARD_LIMIT)).ok().map(|[piece]| piece)
    }

    fn takes_several(&self) -> bool {
        self.card.question.as_ref().is_some_and(|question| question.several)
    }

    /// Buttons are numbered as the card's choices; the number after those sends the ticked options.
    fn keyboard(&self) -> Vec<Vec<Value>> {
        let button = |label: &str, index: usize| json!({ "text": label, "callback_data": format!("c:{}:{index}", self.card.id) });
        let mut rows: Vec<Vec<Value>> = Vec::new();
        let mut previous = None;
        for (index, choice) in self.card.choices.iter().enumerate() {
            let tick = if self.picked.contains(&index) { "☑ " } else { "" };
            let mut key = button(&format!("{tick}{}", choice.label), index);
            match choice.answer {
                Answer::Approve => key["style"] = "success".into(),
                Answer::Deny(_) => key["style"] = "danger".into(),
                _ => {}
            }
            if self.takes_several() && matches!(choice.answer, Answer::Deny(_)) {
                rows.push(vec![button("Send the ticked options", self.card.choices.len())]);
            }
            match (previous.replace(&choice.answer), rows.last_mut()) {
                (Some(Answer::Approve | Answer::Wider(0)), Some(row)) if choice.answer != Answer::Desk => row.push(key),
                _ => rows.push(vec![key]),
            }
        }
        rows
    }

    async fn take_tap(&mut self, tap: Tap, button: usize) {
        // A send that timed out may have left a copy whose id we never learnt.
        let Some(posted) = self.copies.iter().find(|posted| posted.message == tap.message) else {
            return self.bot.toast(tap, "This copy of the card is not live. /pending shows the requests again.");
        };
        let answer = match self.card.choices.get(button).map(|choice| &choice.answer) {
            Some(Answer::Pick(_)) if self.takes_several() && self.bot.link.hub.is_pending(&self.card.id) => {
                if !self.picked.remove(&button) {
                    self.picked.insert(button);
                }
                self.bot.toast(tap, "");
                let piece = self.while_open(posted);
                if let Ok(turn) = self.chat.queue.turn(Lane::Answers).await {
                    let _ = self.chat.edit(&turn, posted.message, &piece, &self.keyboard()).await;
                }
                return;
            }
            Some(answer) => answer.clone(),
            None if self.takes_several() => Answer::Pick(self.picked.iter().copied().collect()),
            None => return self.bot.toast(tap, "The card has no such button."),
        };
        let toast = match self.bot.link.hub.answer(&self.card.id, answer, tap.person.clone()) {
            Ok(_) => "Sent to Gemini.".to_owned(),
            Err(error) => format!("Not done: {error:#}."),
        };
        self.bot.toast(tap, &toast);
    }
}
