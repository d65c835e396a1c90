//! One request in one chat: a task that posts the card, takes its taps and writes its ending.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tokio::sync::mpsc;

use super::api::Failure;
use super::cards::{Approved, Signal};
use super::chat::{Chat, Subject};
use super::posted::{CARD_LIMIT, Posted};
use super::queue::{Lane, Turn};
use super::update::Tap;
use super::{Bot, overflow};
use crate::feed;
use crate::hub::{Answer, Card, Ruling};
use crate::text::Block;
use crate::text::html::{self, Piece};

pub struct Shown {
    bot: Arc<Bot>,
    chat: Arc<Chat>,
    card: Arc<Card>,
    copies: Vec<Posted>,
    /// The options ticked so far, where a question takes several.
    picked: BTreeSet<usize>,
}

impl Shown {
    pub fn new(bot: Arc<Bot>, chat: Arc<Chat>, card: Arc<Card>) -> Self {
        Self { bot, chat, card, copies: Vec::new(), picked: BTreeSet::new() }
    }

    /// `unreached` counts the chats in which this request could not be shown.
    pub async fn run(mut self, mut signals: mpsc::UnboundedReceiver<Signal>, unreached: Arc<AtomicUsize>) {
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
                Some(Signal::Tap(tap, button)) => self.take_tap(*tap, button).await,
                Some(Signal::ShowAgain) => _ = self.post(chat.queue.turn(Lane::Cards).await).await,
                Some(Signal::Closed(outcome)) => break outcome,
                Some(Signal::Stuck) => {}
                None => return self.end(&[Block::Text("↩ This card has expired: the settings changed.".into())]).await,
            }
        };
        let mut ending = vec![Block::Text(outcome.headline())];
        ending.extend(outcome.detail().map(|text| Block::Code { language: "", text }));
        self.end(&ending).await;

        let mut is_stuck = false;
        while let Ok(signal) = signals.try_recv() {
            match signal {
                Signal::Tap(tap, button) => self.take_tap(*tap, button).await,
                Signal::Stuck => is_stuck = true,
                Signal::ShowAgain | Signal::Closed(_) => {}
            }
        }
        self.bot.cards.forget(&self.card.id, self.chat.id);
        let copies = self.copies.into_iter().map(|posted| Approved { posted, ending: ending.clone() });
        if is_stuck {
            copies.for_each(|copy| self.bot.show_stuck(copy));
        } else if matches!(outcome.ruling, Ruling::Approved(_)) {
            self.bot.cards.remember(copies);
        }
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
                    Signal::Tap(tap, button) => self.take_tap(*tap, button).await,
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
        let fits = overflow::byte_size(&card.details) < 4 * CARD_LIMIT;
        let piece = match fits.then(|| self.render(&card.details)).flatten() {
            Some(piece) => piece,
            None => {
                self.chat
                    .post_file(
                        &turn,
                        &overflow::document(&format!("request-{}.txt", card.id), &card.blocks()),
                        &subject,
                    )
                    .await?;
                let piece = self.render(&overflow::opening(&card.details));
                piece.ok_or_else(|| Failure::Rejected("the card's heading is too long".into()))?
            }
        };
        let mut posted =
            Posted { request: card.id.clone(), chat: self.chat.id, message: 0, html: piece.html, plain: piece.plain };
        posted.message = self.chat.post(&turn, &self.while_open(&posted), &self.keyboard(), false, &subject).await?;
        self.bot.save_card(&posted);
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
