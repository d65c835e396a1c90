//! Reads one update, and says who it is from. Each is decoded alone, so that an unknown kind spoils no other.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::hub::Person;

/// An animation also has `document`, and a venue `location`, so the order matters.
const UNSUPPORTED: [(&str, &str); 8] = [
    ("animation", "an animation"),
    ("video", "a video"),
    ("video_note", "a video note"),
    ("sticker", "a sticker"),
    ("venue", "a venue"),
    ("location", "a location"),
    ("contact", "a contact"),
    ("poll", "a poll"),
];

pub enum Update {
    Message(Incoming),
    Tap(Tap),
}

pub struct Incoming {
    pub chat: i64,
    pub user: i64,
    pub person: Person,
    /// Whether a person wrote to the bot in their own private chat with it.
    pub is_private: bool,
    /// Forwarded, or made by another bot: not the sender's own words.
    pub is_second_hand: bool,
    /// Seconds since 1970.
    pub date: i64,
    /// Or a file's caption.
    pub text: Option<String>,
    pub file: Option<File>,
    /// What it is, if it is neither text nor a file that we take.
    pub unsupported: Option<&'static str>,
    pub replies_to: Option<i64>,
}

pub struct File {
    pub id: String,
    pub name: String,
    pub mime_type: String,
    /// 0 if Telegram does not say.
    pub size: u64,
}

#[derive(Clone)]
pub struct Tap {
    pub query: String,
    pub user: i64,
    pub person: Person,
    /// 0, which is nobody's, if the message is not known.
    pub chat: i64,
    pub message: i64,
    pub data: String,
}

#[derive(Deserialize)]
struct User {
    id: i64,
    #[serde(default)]
    is_bot: bool,
    #[serde(default)]
    first_name: String,
}

#[derive(Deserialize)]
struct Message {
    from: User,
    chat: Chat,
    date: i64,
    text: Option<String>,
    #[serde(flatten)]
    rest: Map<String, Value>,
}

#[derive(Deserialize)]
struct Chat {
    id: i64,
    #[serde(rename = "type")]
    kind: String,
}

#[derive(Deserialize)]
struct CallbackQuery {
    id: String,
    from: User,
    #[serde(default)]
    message: Value,
    #[serde(default)]
    data: String,
}

impl User {
    /// Anyone can take any name, so the id goes with it.
    fn person(&self) -> Person {
        Person::new(&format!("{} ({})", crate::text::preview(&self.first_name, 32), self.id), "on Telegram")
    }
}

impl File {
    fn of(message: &Map<String, Value>) -> Option<Self> {
        let kinds = [("photo", "image/jpeg"), ("voice", "audio/ogg"), ("audio", "audio/mpeg"), ("document", "")];
        let (kind, usual_type, file) =
            kinds.iter().find_map(|(kind, usual)| Some((kind, usual, message.get(*kind)?)))?;
        // A photo comes in several sizes, the largest last.
        let file = file.as_array().and_then(|sizes| sizes.last()).unwrap_or(file);
        Some(Self {
            id: file["file_id"].as_str()?.into(),
            name: file["file_name"].as_str().unwrap_or(kind).into(),
            mime_type: file["mime_type"].as_str().unwrap_or(usual_type).to_ascii_lowercase(),
            size: file["file_size"].as_u64().unwrap_or(0),
        })
    }
}

impl Update {
    pub fn parse(update: &Value) -> Option<Self> {
        if let Ok(CallbackQuery { id, from, message, data }) = CallbackQuery::deserialize(&update["callback_query"]) {
            let is_ours = !from.is_bot && message.get("business_connection_id").is_none();
            let chat = message["chat"]["id"].as_i64().filter(|_| is_ours).unwrap_or(0);
            let message = message["message_id"].as_i64().unwrap_or(0);
            return Some(Self::Tap(Tap { query: id, user: from.id, person: from.person(), chat, message, data }));
        }
        let Message { from, chat, date, text, rest } = Message::deserialize(&update["message"]).ok()?;
        let has = |keys: &[&str]| keys.iter().any(|key| rest.get(*key).is_some_and(|value| !value.is_null()));
        // These can share a chat id with an unrelated chat, so not even a refusal goes back.
        if from.is_bot || has(&["sender_chat", "business_connection_id", "guest_query_id"]) {
            return None;
        }
        let file = File::of(&rest);
        let unsupported = UNSUPPORTED.iter().find(|(key, _)| has(&[key])).map(|(_, kind)| *kind);
        Some(Self::Message(Incoming {
            chat: chat.id,
            user: from.id,
            person: from.person(),
            is_private: chat.kind == "private" && chat.id == from.id,
            is_second_hand: has(&["forward_origin", "via_bot"]),
            date,
            unsupported: unsupported.or((text.is_none() && file.is_none()).then_some("this kind of message")),
            text: text.or_else(|| Some(rest.get("caption")?.as_str()?.into())),
            file,
            replies_to: rest.get("reply_to_message").and_then(|message| message["message_id"].as_i64()),
        }))
    }
}
