//! A card's message. It is stored for as long as it has buttons, so that a later daemon can end it.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Bot;
use super::chat::PIECE_LIMIT;
use super::queue::Lane;
use crate::feed;
use crate::text::Block;
use crate::text::html::{self, Piece};

/// Leaves room in the message for the card's ending.
pub const CARD_LIMIT: usize = PIECE_LIMIT - 900;

#[derive(Serialize, Deserialize)]
pub struct Posted {
    pub request: String,
    pub chat: i64,
    pub message: i64,
    /// Without the footer, which changes when the request ends.
    pub html: String,
    pub plain: String,
}

impl Posted {
    fn key(&self) -> String {
        format!("{}:{}", self.chat, self.message)
    }

    pub fn ending_in(&self, footer: &[Block]) -> Piece {
        let footer = html::pieces(footer, PIECE_LIMIT - CARD_LIMIT - 2);
        let (html, plain) = footer.first().map_or(("", ""), |footer| (&footer.html, &footer.plain));
        Piece { html: format!("{}\n\n{html}", self.html), plain: format!("{}\n\n{plain}", self.plain) }
    }
}

impl Bot {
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

    pub(super) fn save_card(&self, posted: &Posted) {
        feed::or_report(
            "store_error",
            self.link.hub.store.put_note(&self.api.topic("card"), &posted.key(), posted, None),
        );
    }

    pub(super) async fn end_card(&self, posted: &Posted, ending: &[Block]) {
        if let Some(chat) = self.chats.get(&posted.chat)
            && let Ok(turn) = chat.queue.turn(Lane::Answers).await
        {
            let _ = chat.edit(&turn, posted.message, &posted.ending_in(ending), &[]).await;
        }
        feed::or_report("store_error", self.link.hub.store.remove_note(&self.api.topic("card"), &posted.key()));
    }
}
