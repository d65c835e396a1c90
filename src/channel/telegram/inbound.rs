//! Acts on messages and taps, from allowed users only.

use std::sync::Arc;
use std::time::{Duration, Instant};

use serde_json::json;

use super::Bot;
use super::chat::{Chat, Message, Subject};
use super::queue::Lane;
use super::update::{Incoming, Tap, Update};
use crate::hub::Answer;
use crate::hub::commands::{self, Reply, Sender};
use crate::operator::{self, Input};
use crate::{feed, text};

/// Telegram keeps messages for a day. An order that old may no longer be meant.
const MAX_AGE_SECONDS: i64 = 300;
/// Strangers get at most one refusal in this time, all of them together.
const REFUSAL_SPACING: Duration = Duration::from_secs(5);

impl Bot {
    pub(super) fn receive(self: &Arc<Self>, update: Update) {
        match update {
            Update::Tap(tap) => self.receive_tap(tap),
            Update::Message(message) if self.shared.pairing.complete(&message) => {
                self.tell_outsider(message.chat, "Paired. Gemini's requests will come to this chat.".into());
            }
            Update::Message(message) => match self.chats.get(&message.user).filter(|_| message.is_private) {
                Some(chat) => self.tasks.spawn(self.clone().receive_message(chat.clone(), message)),
                None => self.refuse(&message),
            },
        }
    }

    fn receive_tap(self: &Arc<Self>, tap: Tap) {
        let Some(chat) = self.chats.get(&tap.user).filter(|chat| chat.id == tap.chat) else {
            feed::info("refused").with("channel", "Telegram").with("user", tap.user).emit();
            return self.toast(tap, "You may not decide this.");
        };
        let data = tap.data.clone();
        match data.split(':').collect::<Vec<_>>()[..] {
            ["c", id, button] if button.parse().is_ok_and(|button| self.cards.tap(id, &tap, button)) => {}
            ["c", id, _] => self.toast(tap, &format!("Not done: {:#}.", self.link.hub.why_closed(id))),
            ["b", token] if let Some(command) = self.buttons.take(chat.id, token) => {
                let (bot, chat, sender) =
                    (self.clone(), chat.clone(), Sender { person: tap.person.clone(), session: None });
                self.toast(tap, "");
                let input = Input { chat: chat.id, sender, text: command, attachment: None };
                self.tasks.spawn(async move { bot.reply(&chat, bot.shared.operator.receive(input).await).await });
            }
            _ => self.toast(tap, "This button has expired. Send the command again."),
        }
    }

    async fn receive_message(self: Arc<Self>, chat: Arc<Chat>, message: Incoming) {
        let reply = match message.unsupported {
            _ if message.is_second_hand => Reply::text("Forwarded text is ignored. Type or paste it yourself."),
            _ if self.api.now().saturating_sub(message.date) > MAX_AGE_SECONDS => Reply::text(
                "A message that you sent while the bot was offline was ignored. Send it again if it still holds.",
            ),
            Some(kind) => Reply::text(format!(
                "Gemini cannot be given {kind}. Send text, a photo, a voice note or a document, or name a file's path."
            )),
            None => {
                let subject = subject_of_reply(&chat, message.replies_to).await;
                self.act(message, subject).await
            }
        };
        self.reply(&chat, reply).await;
    }

    async fn act(&self, message: Incoming, subject: Subject) -> Reply {
        let text = message.text.unwrap_or_default();
        let (hub, person) = (&self.link.hub, message.person.clone());
        match (commands::parse(&text), subject.request) {
            (None, Some(_)) if message.file.is_some() => Reply::text("A card takes a reply in text only."),
            (None, Some(request)) => match hub.answer(&request, Answer::Reply(text), person) {
                // The card's ending confirms it.
                Ok(_) => Reply::default(),
                Err(error) => Reply { session: subject.session, ..Reply::refusal(&error) },
            },
            (command, _) => {
                if let Some((name, _)) = command {
                    feed::info("command")
                        .with("command", name)
                        .with("chat", message.chat)
                        .with("user", message.user)
                        .emit();
                }
                let attachment = match message.file.map(|file| self.attachment(file)).transpose() {
                    Ok(attachment) => attachment,
                    Err(error) => return Reply::refusal(&error),
                };
                let sender = Sender { person, session: subject.session };
                self.shared.operator.receive(Input { chat: message.chat, sender, text, attachment }).await
            }
        }
    }

    pub(super) async fn reply(&self, chat: &Chat, reply: Reply) {
        reply.cards.iter().for_each(|card| self.cards.show_again(&card.id, chat.id));
        if !reply.blocks.is_empty() {
            let keyboard = self.buttons.keyboard(chat.id, reply.buttons);
            let subject = Subject { session: reply.session, request: None };
            let _ = chat.send(Lane::Answers, &Message { keyboard, subject, ..Message::of(reply.blocks) }).await;
        }
    }

    /// Every tap is answered, or its button keeps spinning. A lost toast harms nothing.
    pub(super) fn toast(&self, tap: Tap, toast: &str) {
        let api = self.api.clone();
        let parameters = json!({ "callback_query_id": tap.query, "text": text::preview(toast, 190) });
        self.tasks.spawn(async move { api.call("answerCallbackQuery", &parameters).await });
    }

    fn refuse(&self, message: &Incoming) {
        if self.last_refusal.lock().is_some_and(|last| last.elapsed() < REFUSAL_SPACING) {
            return;
        }
        *self.last_refusal.lock() = Some(Instant::now());
        feed::info("refused").with("channel", "Telegram").with("user", message.user).with("chat", message.chat).emit();
        let refusal = if message.is_private {
            format!("This bot is private, and your user id {} is not on its allowlist.", message.user)
        } else {
            "This bot works in private chats only.".into()
        };
        self.tell_outsider(message.chat, refusal);
    }

    /// One try, outside every queue.
    fn tell_outsider(&self, chat: i64, text: String) {
        let api = self.api.clone();
        let parameters = json!({ "chat_id": chat, "text": text, "link_preview_options": { "is_disabled": true } });
        self.tasks.spawn(async move { api.call("sendMessage", &parameters).await });
    }

    /// Fills the command menu of each allowed chat. Strangers see none.
    pub(super) async fn publish_commands(self: Arc<Self>) {
        let commands: Vec<_> =
            operator::menu().map(|command| json!({ "command": command.name, "description": command.help })).collect();
        for chat in self.chats.keys() {
            let parameters = json!({ "commands": commands, "scope": { "type": "chat", "chat_id": chat } });
            if let Err(failure) = self.api.call("setMyCommands", &parameters).await {
                feed::error("menu_failed", failure).with("chat", *chat).emit();
            }
        }
    }
}

async fn subject_of_reply(chat: &Chat, replies_to: Option<i64>) -> Subject {
    let Some(message) = replies_to else { return Subject::default() };
    // A quick reply can overtake the answer that tells us our own message's id.
    for _ in 0..20 {
        if let Some(subject) = chat.subject_of(message) {
            return subject;
        }
        tokio::time::sleep(Duration::from_millis(25)).await;
    }
    Subject::default()
}
