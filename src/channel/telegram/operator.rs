//! Carries the operator's output to its chats, and files from them.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use super::Bot;
use super::api::{Api, Document};
use super::chat::Subject;
use super::live::LiveMessage;
use super::queue::Lane;
use super::update::File;
use crate::operator::{Attachment, MAX_ATTACHMENT_BYTES, Output};

impl Bot {
    pub(super) fn deliver(self: &Arc<Self>, chat: i64, output: Output) {
        let Some(chat) = self.chats.get(&chat).cloned() else { return };
        let bot = self.clone();
        match output {
            Output::Reply(reply) => self.tasks.spawn(async move { bot.reply(&chat, reply).await }),
            Output::File { name, bytes, mut reply } => self.tasks.spawn(async move {
                let sending = async {
                    chat.post_file(
                        &chat.queue.turn(Lane::Answers).await?,
                        &Document { name, bytes },
                        &Default::default(),
                    )
                    .await
                };
                let fate = sending.await.map_or_else(
                    |it| format!("The file could not be sent: {it}."),
                    |_| "It is in the file above.".into(),
                );
                reply.blocks.push(crate::text::Block::Text(fate));
                bot.reply(&chat, reply).await;
            }),
            // Outside the queue, where it could hold up an answer.
            Output::Typing => self.tasks.spawn(async move {
                bot.api.call("sendChatAction", &json!({ "chat_id": chat.id, "action": "typing" })).await
            }),
            Output::Progress { session, content } => {
                LiveMessage::follow(&self.tasks, chat, Subject { session: Some(session), request: None }, content);
            }
        }
    }

    pub(super) fn attachment(&self, file: File) -> Result<Attachment> {
        let limit = MAX_ATTACHMENT_BYTES;
        ensure!(
            file.size <= limit as u64,
            "the file is over {} MB; put it in the project and name its path",
            limit >> 20
        );
        let bytes = Box::pin(fetch(self.api.clone(), file.id));
        Ok(Attachment { name: file.name, mime_type: file.mime_type, bytes })
    }
}

async fn fetch(api: Api, id: String) -> Result<Vec<u8>> {
    let fetching = async {
        let file = api.call("getFile", &json!({ "file_id": id })).await?;
        anyhow::Ok(api.download(file["file_path"].as_str().context("it has no path")?, MAX_ATTACHMENT_BYTES).await?)
    };
    fetching.await.context("cannot fetch the file from Telegram")
}
