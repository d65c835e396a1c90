//! The cards in all chats, and the way to the task that shows each.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use parking_lot::Mutex;
use tokio::sync::mpsc;

use super::Bot;
use super::posted::Posted;
use super::shown::Shown;
use super::update::Tap;
use crate::hub::{Card, Outcome};
use crate::text::Block;

/// Gemini's own dialog follows an Approve within its batch of calls, so only the latest can still get stuck.
const REMEMBERED_APPROVALS: usize = 16;
const STUCK: &str = "⚠ Stuck at the desk: Gemini insists on its own dialog for this call.";

#[derive(Default)]
pub struct Cards {
    /// By request and chat.
    open: Mutex<HashMap<String, HashMap<i64, mpsc::UnboundedSender<Signal>>>>,
    approved: Mutex<Vec<Approved>>,
}

pub struct Approved {
    pub posted: Posted,
    pub ending: Vec<Block>,
}

/// Boxed, as each card's channel holds room for 32.
pub enum Signal {
    Tap(Box<Tap>, usize),
    ShowAgain,
    Closed(Box<Outcome>),
    Stuck,
}

impl Cards {
    pub fn close(&self, id: &str, outcome: Outcome) {
        self.signal_all(id, || Signal::Closed(outcome.clone().into()));
    }

    pub fn show_again(&self, id: &str, chat: i64) {
        self.signal(id, chat, Signal::ShowAgain);
    }

    /// Whether the card is one of this chat's.
    pub fn tap(&self, id: &str, tap: &Tap, button: usize) -> bool {
        self.signal(id, tap.chat, Signal::Tap(tap.clone().into(), button))
    }

    /// Ends every card's task, when the channel stops.
    pub fn abandon(&self) {
        self.open.lock().clear();
    }

    fn signal(&self, id: &str, chat: i64, signal: Signal) -> bool {
        self.open.lock().get(id).and_then(|chats| chats.get(&chat)).is_some_and(|task| task.send(signal).is_ok())
    }

    fn signal_all(&self, id: &str, signal: impl Fn() -> Signal) {
        self.open.lock().get(id).into_iter().flat_map(HashMap::values).for_each(|task| _ = task.send(signal()));
    }

    pub fn remember(&self, copies: impl Iterator<Item = Approved>) {
        let mut approved = self.approved.lock();
        approved.extend(copies);
        let excess = approved.len().saturating_sub(REMEMBERED_APPROVALS);
        approved.drain(..excess);
    }

    pub fn forget(&self, id: &str, chat: i64) {
        let mut cards = self.open.lock();
        if cards.get_mut(id).is_some_and(|chats| chats.remove(&chat).is_some() && chats.is_empty()) {
            cards.remove(id);
        }
    }
}

impl Bot {
    pub(super) fn open_card(self: &Arc<Self>, card: Arc<Card>) {
        let unreached = Arc::new(AtomicUsize::new(0));
        for chat in self.chats.values() {
            let (sender, signals) = mpsc::unbounded_channel();
            self.cards.open.lock().entry(card.id.clone()).or_default().insert(chat.id, sender);
            self.tasks.spawn(Shown::new(self.clone(), chat.clone(), card.clone()).run(signals, unreached.clone()));
        }
    }

    pub(super) fn mark_stuck(self: &Arc<Self>, id: &str) {
        self.cards.signal_all(id, || Signal::Stuck);
        self.cards
            .approved
            .lock()
            .extract_if(.., |copy| copy.posted.request == id)
            .for_each(|copy| self.show_stuck(copy));
    }

    pub(super) fn show_stuck(self: &Arc<Self>, Approved { posted, mut ending }: Approved) {
        ending.insert(0, Block::Text(STUCK.into()));
        let bot = self.clone();
        self.tasks.spawn(async move { bot.end_card(&posted, &ending).await });
    }
}
