//! Sends and edits messages in one chat.

use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::api::{Api, Document, Failure};
use super::overflow::{byte_size, document, opening};
use super::queue::{Lane, Queue, Turn};
use crate::feed;
use crate::hub::Link;
use crate::text::Block;
use crate::text::html::{self, Piece};

/// In UTF-16 units, safely under Telegram's 4096 however it counts.
pub const PIECE_LIMIT: usize = 4000;
/// A longer message goes as a file.
const MAX_TEXT_BYTES: usize = 14_000;
/// How long a reply to one of our messages still finds its session.
const SUBJECT_LIFETIME: Duration = Duration::from_secs(14 * 86_400);

pub struct Chat {
    pub id: i64,
    pub queue: Queue,
    api: Api,
    link: Link,
}

#[derive(Clone, Default)]
pub struct Message {
    pub blocks: Vec<Block>,
    pub keyboard: Vec<Vec<Value>>,
    /// Arrives without a sound.
    pub silent: bool,
    pub subject: Subject,
}

/// What a message is about, and so what a reply to it means.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Subject {
    pub session: Option<String>,
    pub request: Option<String>,
}

impl Message {
    pub fn of(blocks: Vec<Block>) -> Self {
        Self { blocks, ..Self::default() }
    }

    pub fn text(text: &str) -> Self {
        Self::of(vec![Block::Text(text.into())])
    }
}

impl Chat {
    pub fn new(id: i64, api: Api, link: Link) -> Self {
        Self { id, api, queue: Queue::new(link.clone()), link }
    }

    /// Returns the id of the last piece. A failure is already logged.
    pub async fn send(&self, lane: Lane, message: &Message) -> Result<i64, Failure> {
        let turn = self.queue.turn(lane).await?;
        let result = match byte_size(&message.blocks) {
            ..=MAX_TEXT_BYTES => self.send_pieces(&turn, &message.blocks, message).await,
            _ => Err(Failure::Rejected("too long".into())),
        };
        let result = match result {
            Err(failure) if failure.says("too long") || failure.says("too_long") => {
                self.send_as_file(&turn, message).await
            }
            other => other,
        };
        result.inspect_err(|failure| feed::error("send_failed", failure).with("chat", self.id).emit())
    }

    async fn send_pieces(&self, turn: &Turn<'_>, blocks: &[Block], message: &Message) -> Result<i64, Failure> {
        let pieces = html::pieces(blocks, PIECE_LIMIT.min(self.link.hub.config().operator.chunk_size));
        feed::debug("reply_pieces").with("chat", self.id).with("pieces", pieces.len()).emit();
        let mut id = 0;
        for (index, piece) in pieces.iter().enumerate() {
            let keyboard: &[_] = if index + 1 == pieces.len() { &message.keyboard } else { &[] };
            id = self.post(turn, piece, keyboard, message.silent || index > 0, &message.subject).await?;
        }
        Ok(id)
    }

    async fn send_as_file(&self, turn: &Turn<'_>, message: &Message) -> Result<i64, Failure> {
        let is_markdown = message.blocks.iter().any(|block| matches!(block, Block::Markdown(_)));
        self.post_file(
            turn,
            &document(if is_markdown { "reply.md" } else { "message.txt" }, &message.blocks),
            &message.subject,
        )
        .await?;
        self.send_pieces(turn, &opening(&message.blocks), message).await
    }

    pub async fn post_file(&self, turn: &Turn<'_>, document: &Document, subject: &Subject) -> Result<i64, Failure> {
        let parameters = json!({ "chat_id": self.id, "disable_notification": true });
        self.remember(&turn.send(|| self.api.upload(&parameters, document)).await?, subject)
    }

    pub async fn post(
        &self,
        turn: &Turn<'_>,
        piece: &Piece,
        keyboard: &[Vec<Value>],
        silent: bool,
        subject: &Subject,
    ) -> Result<i64, Failure> {
        let extra = json!({ "disable_notification": silent });
        self.remember(&self.write(turn, "sendMessage", extra, piece, keyboard).await?, subject)
    }

    /// Returns the id of the message that was sent.
    fn remember(&self, sent: &Value, subject: &Subject) -> Result<i64, Failure> {
        let id = message_id(sent)?;
        if *subject != Subject::default() {
            let (topic, key) = (self.api.topic("subject"), format!("{}:{id}", self.id));
            feed::or_report("store_error", self.link.hub.store.put_note(&topic, &key, subject, Some(SUBJECT_LIFETIME)));
        }
        Ok(id)
    }

    /// An empty keyboard removes the buttons. If the message is gone, a new one takes its place.
    pub async fn edit(&self, turn: &Turn<'_>, id: i64, piece: &Piece, keyboard: &[Vec<Value>]) -> Result<i64, Failure> {
        match self.write(turn, "editMessageText", json!({ "message_id": id }), piece, keyboard).await {
            Err(failure) if failure.says("message to edit not found") => {
                self.post(turn, piece, keyboard, true, &self.subject_of(id).unwrap_or_default()).await
            }
            Err(failure) if !failure.says("message is not modified") => {
                feed::error("edit_failed", &failure).with("chat", self.id).emit();
                Err(failure)
            }
            _ => Ok(id),
        }
    }

    pub fn subject_of(&self, message: i64) -> Option<Subject> {
        let note = self.link.hub.store.note(&self.api.topic("subject"), &format!("{}:{message}", self.id));
        feed::or_report("store_error", note).flatten()
    }

    async fn write(
        &self,
        turn: &Turn<'_>,
        method: &str,
        mut parameters: Value,
        piece: &Piece,
        keyboard: &[Vec<Value>],
    ) -> Result<Value, Failure> {
        parameters["chat_id"] = self.id.into();
        // Telegram would otherwise fetch any address in the text, which can carry data out.
        parameters["link_preview_options"] = json!({ "is_disabled": true });
        if !keyboard.is_empty() {
            parameters["reply_markup"] = json!({ "inline_keyboard": keyboard });
        }
        let mut styled = parameters.clone();
        (styled["text"], styled["parse_mode"]) = (piece.html.as_str().into(), "HTML".into());
        match turn.send(|| self.api.call(method, &styled)).await {
            Err(failure) if failure.says("can't parse entities") => {
                // As one block of code, in which nothing becomes a link or a command.
                let length = piece.plain.encode_utf16().count();
                parameters["entities"] = json!([{ "type": "pre", "offset": 0, "length": length }]);
                parameters["text"] = piece.plain.as_str().into();
                turn.send(|| self.api.call(method, &parameters)).await
            }
            other => other,
        }
    }
}

fn message_id(message: &Value) -> Result<i64, Failure> {
    message["message_id"].as_i64().ok_or_else(|| Failure::Transient("the answer has no message id".into()))
}
