//! A message of the bot's, as the phone shows it and as the API describes it.

use std::time::Instant;

use serde_json::{Value, json};

use super::{BOT_ID, BOT_NAME};

#[derive(Clone, Debug)]
pub struct Message {
    pub id: i64,
    pub chat_id: i64,
    /// The text or caption that a person sees.
    pub text: String,
    /// The same, as it was sent.
    pub html: String,
    pub buttons: Vec<Button>,
    /// The whole `reply_markup`, or null.
    pub markup: Value,
    pub silent: bool,
    pub reply_to: Option<i64>,
    pub edits: usize,
    pub document: Option<Document>,
    pub arrived: Instant,
    /// When it arrived or was last edited.
    pub changed: Instant,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Button {
    pub label: String,
    /// Empty for a link or copy button.
    pub data: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Document {
    pub name: String,
    pub bytes: Vec<u8>,
}

impl Message {
    pub fn labels(&self) -> Vec<&str> {
        self.buttons.iter().map(|button| button.label.as_str()).collect()
    }

    /// The button with exactly this label, else the first whose label starts with it.
    #[track_caller]
    pub fn button(&self, label: &str) -> &Button {
        let exact = self.buttons.iter().find(|button| button.label == label);
        let found = exact.or_else(|| self.buttons.iter().find(|button| button.label.starts_with(label)));
        let Some(button) = found else { panic!("no button {label:?} among {:?}", self.labels()) };
        button
    }

    pub fn to_json(&self) -> Value {
        let mut message = json!({"message_id": self.id, "from": bot(), "chat": chat(self.chat_id), "date": now()});
        message[if self.document.is_some() { "caption" } else { "text" }] = self.text.as_str().into();
        if let Some(document) = &self.document {
            let id = format!("sent{}", self.id);
            message["document"] = json!({"file_id": id, "file_unique_id": id, "file_name": document.name});
        }
        if !self.buttons.is_empty() {
            message["reply_markup"] = self.markup.clone();
        }
        message
    }
}

pub fn bot() -> Value {
    json!({"id": BOT_ID, "is_bot": true, "first_name": "Shadow", "username": BOT_NAME})
}

pub fn user(id: i64) -> Value {
    json!({"id": id, "is_bot": false, "first_name": format!("User{id}"), "username": format!("user{id}")})
}

pub fn chat(id: i64) -> Value {
    json!({"id": id, "type": "private", "first_name": format!("User{id}")})
}

pub fn now() -> i64 {
    chrono::Utc::now().timestamp()
}
