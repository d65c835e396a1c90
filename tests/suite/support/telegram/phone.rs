//! What a person does and sees in the chat with the bot.

use serde_json::{Value, json};

use super::home::merge;
use super::message::{Message, chat, now, user};
use super::wait::Outcome;
use super::{FakeTelegram, USER};

/// Writing. Each method returns the id of the person's message.
impl FakeTelegram {
    pub fn say(&self, text: &str) -> i64 {
        self.say_as(USER, text)
    }

    pub fn say_as(&self, from: i64, text: &str) -> i64 {
        self.send_as(from, json!({"text": text}))
    }

    pub fn reply_to(&self, message: &Message, text: &str) -> i64 {
        self.send_as(message.chat_id, json!({"text": text, "reply_to_message": message.to_json()}))
    }

    pub fn forward(&self, text: &str) -> i64 {
        let origin = json!({"type": "user", "date": now(), "sender_user": user(99)});
        self.send_as(USER, json!({"text": text, "forward_origin": origin}))
    }

    pub fn say_in_group(&self, text: &str) -> i64 {
        self.send_as(USER, json!({"text": text, "chat": {"id": -1_000_000_000_042_i64, "type": "supergroup"}}))
    }

    pub fn say_seconds_ago(&self, seconds: i64, text: &str) -> i64 {
        self.send_as(USER, json!({"text": text, "date": now() - seconds}))
    }

    /// Telegram lists a photo's sizes, smallest first.
    pub fn send_photo(&self, bytes: &[u8], caption: &str) -> i64 {
        let size = |bytes, side: u32| self.file(bytes, json!({"width": side, "height": side}));
        self.send_media("photo", json!([size(b"thumbnail", 90), size(bytes, 1280)]), caption)
    }

    pub fn send_document(&self, name: &str, mime_type: &str, bytes: &[u8], caption: &str) -> i64 {
        self.send_media("document", self.file(bytes, json!({"file_name": name, "mime_type": mime_type})), caption)
    }

    pub fn send_voice(&self, bytes: &[u8]) -> i64 {
        self.send_media("voice", self.file(bytes, json!({"duration": 2, "mime_type": "audio/ogg"})), "")
    }

    fn send_media(&self, kind: &str, media: Value, caption: &str) -> i64 {
        let mut fields = json!({kind: media});
        if !caption.is_empty() {
            fields["caption"] = caption.into();
        }
        self.send_as(USER, fields)
    }

    /// Stores `bytes` for download, and adds their id and size to `fields`.
    pub fn file(&self, bytes: &[u8], mut fields: Value) -> Value {
        let files = &mut self.state.lock().files;
        let id = format!("file{}", files.len());
        merge(&mut fields, json!({"file_id": id, "file_unique_id": id, "file_size": bytes.len()}));
        files.insert(id, bytes.into());
        fields
    }

    /// Sends a private message with any `fields` laid over it.
    pub fn send_as(&self, from: i64, fields: Value) -> i64 {
        let mut message = json!({"from": user(from), "chat": chat(from), "date": now()});
        if let Some(command) = fields["text"].as_str().filter(|text| text.starts_with('/')) {
            let length = command.split_whitespace().next().unwrap().encode_utf16().count();
            message["entities"] = json!([{"type": "bot_command", "offset": 0, "length": length}]);
        }
        merge(&mut message, fields);
        let chat = message["chat"]["id"].as_i64().unwrap();
        self.state.update(|state| {
            let id = state.new_message_id(chat);
            message["message_id"] = id.into();
            state.started.insert(chat);
            state.updates.push(json!({"message": message}));
            id
        })
    }
}

/// Tapping, and all else that a person can do.
impl FakeTelegram {
    /// Taps a button as `message` shows it, which may be out of date, and returns the bot's toast.
    #[track_caller]
    pub fn tap(&self, message: &Message, label: &str) -> String {
        self.tap_as(message.chat_id, message, label)
    }

    #[track_caller]
    pub fn tap_as(&self, from: i64, message: &Message, label: &str) -> String {
        self.wait_toast(&self.start_tap(from, message, &message.button(label).data))
    }

    /// Sends a tap with any `data`, and returns its id without waiting for the bot.
    pub fn start_tap(&self, from: i64, message: &Message, data: &str) -> String {
        self.state.update(|state| {
            let id = format!("tap{}", state.taps.len());
            state.taps.insert(id.clone(), None);
            let tap =
                json!({"id": id, "from": user(from), "message": message.to_json(), "chat_instance": "1", "data": data});
            state.updates.push(json!({"callback_query": tap}));
            id
        })
    }

    #[track_caller]
    pub fn wait_toast(&self, tap: &str) -> String {
        self.state.until("the bot to answer a tap", |state| state.taps[tap].clone())
    }

    /// Queues any update, whatever kinds the bot has asked for. Its `update_id` is filled in.
    pub fn push_update(&self, update: Value) {
        self.state.update(|state| state.updates.push_unfiltered(update));
    }

    /// Waits until the bot has acknowledged every update.
    #[track_caller]
    pub fn wait_delivered(&self) {
        self.state.until("the bot to acknowledge its updates", |state| state.updates.queue.is_empty());
    }

    pub fn set_started(&self, user: i64, started: bool) {
        let users = &mut self.state.lock().started;
        users.remove(&user);
        users.extend(started.then_some(user));
    }

    pub fn set_blocked(&self, user: i64, blocked: bool) {
        let users = &mut self.state.lock().blocked;
        users.remove(&user);
        users.extend(blocked.then_some(user));
    }

    pub fn delete(&self, message: &Message) {
        let mut state = self.state.lock();
        state.messages.retain(|it| it.id != message.id);
        state.existing.remove(&(message.chat_id, message.id));
    }
}

/// Reading. Of several messages that match, a wait returns the newest.
impl FakeTelegram {
    /// The bot's messages in all chats as they now stand, oldest first.
    pub fn messages(&self) -> Vec<Message> {
        self.state.lock().messages.clone()
    }

    /// The messages that now have buttons.
    pub fn cards(&self) -> Vec<Message> {
        self.messages().into_iter().filter(|message| !message.buttons.is_empty()).collect()
    }

    #[track_caller]
    pub fn wait_until<O: Outcome>(&self, what: &str, mut condition: impl FnMut(&[Message]) -> O) -> O::Value {
        self.state.until(what, |state| condition(&state.messages))
    }

    #[track_caller]
    pub fn wait_match(&self, what: &str, matches: impl Fn(&Message) -> bool) -> Message {
        self.wait_until(what, |messages| messages.iter().rfind(|message| matches(message)).cloned())
    }

    #[track_caller]
    pub fn wait_message(&self, text: &str) -> Message {
        self.wait_message_after(0, text)
    }

    /// As `wait_message`, among the messages that came after the one with this id.
    #[track_caller]
    pub fn wait_message_after(&self, id: i64, text: &str) -> Message {
        self.wait_match(&format!("a message with {text:?}"), |it| it.id > id && it.text.contains(text))
    }

    #[track_caller]
    pub fn wait_card(&self, text: &str) -> Message {
        self.wait_card_after(0, text)
    }

    #[track_caller]
    pub fn wait_card_after(&self, id: i64, text: &str) -> Message {
        self.wait_match(&format!("a card with {text:?}"), |it| {
            it.id > id && !it.buttons.is_empty() && it.text.contains(text)
        })
    }

    /// Waits until `message` has been edited and shows `text`.
    #[track_caller]
    pub fn wait_edit(&self, message: &Message, text: &str) -> Message {
        let what = format!("message {} to be edited to {text:?}", message.id);
        self.wait_match(&what, |it| it.id == message.id && it.edits > 0 && it.text.contains(text))
    }
}
