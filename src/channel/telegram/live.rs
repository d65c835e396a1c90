//! A quiet message that is edited as things go on. Changes that come faster than Telegram allows are merged.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

use super::Tasks;
use super::chat::{Chat, PIECE_LIMIT, Subject};
use super::queue::Lane;
use crate::text::{Block, html};

const EDIT_SPACING: Duration = Duration::from_secs(3);

/// Dropping it lets the last change through, and leaves the message as it then is.
pub struct LiveMessage(watch::Sender<Vec<Block>>);

impl LiveMessage {
    pub fn post(tasks: &Tasks, chat: Arc<Chat>, subject: Subject, blocks: Vec<Block>) -> Self {
        let (sender, content) = watch::channel(blocks);
        Self::follow(tasks, chat, subject, content);
        Self(sender)
    }

    /// The same, for content whose sender is kept elsewhere.
    pub fn follow(tasks: &Tasks, chat: Arc<Chat>, subject: Subject, mut content: watch::Receiver<Vec<Block>>) {
        tasks.spawn(async move {
            let mut message = None;
            loop {
                let turn = chat.queue.turn(Lane::Notices).await.ok()?;
                let piece = html::pieces(&content.borrow_and_update(), PIECE_LIMIT).into_iter().next()?;
                message = Some(match message {
                    Some(id) => chat.edit(&turn, id, &piece, &[]).await.ok()?,
                    None => chat.post(&turn, &piece, &[], true, &subject).await.ok()?,
                });
                drop(turn);
                let next = tokio::time::Instant::now() + EDIT_SPACING;
                if content.changed().await.is_err() {
                    return Some(());
                }
                tokio::time::sleep_until(next).await;
            }
        });
    }

    /// Only what fits in one message is shown.
    pub fn set(&self, blocks: Vec<Block>) {
        self.0.send_replace(blocks);
    }
}
