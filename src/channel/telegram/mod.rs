//! The Telegram channel, by long polling.

mod api;
mod buttons;
mod cards;
mod chat;
mod inbound;
mod live;
mod notices;
mod operator;
mod overflow;
mod pairing;
mod poll;
mod posted;
mod queue;
mod shown;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use api::{Api, Failure};
pub use pairing::{Paired, Pairing};

use self::chat::Chat;
use super::Shared;
use crate::config;
use crate::hub::{Event, Events, Link};

struct Bot {
    link: Link,
    api: Api,
    shared: Arc<Shared>,
    /// The private chat of each allowed user.
    chats: HashMap<i64, Arc<Chat>>,
    cards: cards::Cards,
    buttons: buttons::Buttons,
    /// Why no tap can arrive, while that is so.
    deafness: Mutex<Option<String>>,
    last_refusal: Mutex<Option<std::time::Instant>>,
    tasks: Tasks,
}

/// Work that may finish while the channel stops, and never outlives it.
#[derive(Clone, Default)]
struct Tasks {
    tracker: TaskTracker,
    cancel: CancellationToken,
}

impl Tasks {
    fn spawn<T: Send + 'static>(&self, task: impl Future<Output = T> + Send + 'static) {
        // Boxed, as the wrapper would otherwise hold room for two copies of it.
        self.tracker.spawn(self.cancel.clone().run_until_cancelled_owned(Box::pin(task)));
    }
}

pub async fn run(settings: config::Telegram, link: Link, events: &mut Events, shared: Arc<Shared>) -> Result<()> {
    let api = Api::new(&settings).await?;
    let chats = settings.allowed_user_ids.iter().map(|&id| (id, Arc::new(Chat::new(id, api.clone(), link.clone()))));
    let bot = Arc::new(Bot {
        chats: chats.collect(),
        link,
        api,
        shared,
        cards: Default::default(),
        buttons: Default::default(),
        deafness: Mutex::default(),
        last_refusal: Mutex::default(),
        tasks: Tasks::default(),
    });
    let _cancel_leftovers = bot.tasks.cancel.clone().drop_guard();
    bot.expire_old_cards();
    bot.tasks.spawn(bot.clone().publish_commands());
    tokio::select! {
        () = bot.show(events) => {}
        never = bot.poll() => match never {},
    }
    bot.cards.abandon();
    bot.tasks.tracker.close();
    bot.tasks.tracker.wait().await;
    Ok(())
}

impl Bot {
    async fn show(self: &Arc<Self>, events: &mut Events) {
        let mut notices = notices::Notices::default();
        let mut outbox = self.shared.operator.outbox.lock().await;
        loop {
            let event = tokio::select! {
                biased;
                event = events.next() => event,
                Some((chat, output)) = outbox.recv() => {
                    self.deliver(chat, output);
                    continue;
                }
            };
            let Some(event) = event else { return };
            match event {
                Event::Opened(card) => self.open_card(card),
                Event::Closed(card, outcome) => self.cards.close(&card.id, outcome),
                Event::TerminalOpened(_) | Event::TerminalClosed(..) => {}
                Event::Stuck(id) => self.mark_stuck(&id),
                Event::Notice(session, notice) => notices.show(self, &session, notice),
                Event::Announcement(blocks) => self.tell_everyone(chat::Message::of(blocks.to_vec())),
            }
        }
    }

    fn tell_everyone(&self, message: chat::Message) {
        for chat in self.chats.values() {
            let (chat, message) = (chat.clone(), message.clone());
            self.tasks.spawn(async move { chat.send(queue::Lane::Notices, &message).await });
        }
    }
}
