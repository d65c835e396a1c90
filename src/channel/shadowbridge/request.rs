//! A card as a request on the bridge, and what an answer to it means.

use std::sync::Arc;

use serde_json::{Value, json};

use super::heard::Said;
use super::message::{Message, PROVIDER};
use super::notices::with_place;
use crate::config::BridgeProtocol;
use crate::hub::{Answer, Card};
use crate::policy::Action;
use crate::text::{self, Block};

const APPROVE: &str = "Approve";
const DENY: &str = "Deny";

pub struct Request {
    pub card: Arc<Card>,
    pub id: String,
    pub message: Message,
}

impl Request {
    /// `None` if the card does not fit in a frame, since a part of it is not enough to approve by.
    pub fn new(card: Arc<Card>, protocol: BridgeProtocol) -> Option<Self> {
        let id = format!("approval_{}", card.id);
        let options: Vec<&str> = options(&card).map(|(label, _)| label).collect();
        let whole = format!("{}\n\n{}", card.call.summary, text::plain(&card.blocks()));
        let (kind, payload) = match protocol {
            BridgeProtocol::Relay => {
                let payload = json!({
                    "approvalId": id,
                    "toolName": card.call.tool,
                    "toolInput": tool_input(&card),
                    "toolUseId": card.id,
                    "prompt": whole,
                    "promptType": "PERMISSION",
                    "options": options,
                    "allowReply": true,
                });
                ("approval_request", with_place(payload, &card.session))
            }
            BridgeProtocol::Published => {
                let payload = json!({
                    "requestId": id,
                    "toolName": card.call.tool,
                    "description": if summary_is_whole(&card) { &card.call.summary } else { &whole },
                    "options": options,
                    "promptType": "PERMISSION",
                    "provider": PROVIDER,
                });
                ("permission_request", payload)
            }
        };
        let message = Message::new(kind, Some(&card.session), payload);
        message.frame().map(|_| Self { card, id, message })
    }

    pub fn dismissal(&self, reason: &str) -> Message {
        Message::dismissal(Some(&self.card.session), &self.id, reason)
    }

    /// `None` for a bare Approve of a question. Words alone never approve.
    pub fn meaning(&self, said: &Said) -> Option<Answer> {
        let (card, approved) = (&self.card, said.approved == Some(true));
        let says = |label: &str| said.texts.iter().any(|text| text.eq_ignore_ascii_case(label));
        let chosen: Vec<&Answer> = options(card).filter(|(label, _)| says(label)).map(|(_, answer)| answer).collect();
        let is_button = |text: &&String| [APPROVE, DENY].iter().any(|label| text.eq_ignore_ascii_case(label));
        let typed = said.texts.iter().find(|text| !is_button(text)).cloned();
        Some(match (chosen.iter().find(|answer| !matches!(answer, Answer::Approve | Answer::Always)), typed) {
            (Some(Answer::Deny(_)), Some(reason)) if says(DENY) => Answer::Deny(Some(reason)),
            (Some(&answer), _) => answer.clone(),
            (None, Some(typed)) if card.question.is_some() || !approved => Answer::Reply(typed),
            _ if !approved || says(DENY) => Answer::Deny(None),
            _ if card.question.is_some() => return None,
            _ if chosen.contains(&&Answer::Always) => Answer::Always,
            _ if card.offers(&Answer::Approve) => Answer::Approve,
            // The app may show its Approve button regardless. This call can only run from the desk.
            _ => Answer::Desk,
        })
    }
}

/// An approval has Approve, Deny and Always Allow. Any other card has all its choices.
fn options(card: &Card) -> impl Iterator<Item = (&str, &Answer)> {
    let is_approval = card.offers(&Answer::Approve);
    let choices = card.choices.iter().map(|choice| (&*choice.label, &choice.answer));
    choices.filter(move |(_, answer)| !(is_approval && matches!(answer, Answer::Wider(_) | Answer::Desk)))
}

/// Taken from the card, where it is redacted.
fn tool_input(card: &Card) -> Value {
    let input = card.details.iter().find_map(|block| match block {
        Block::Code { language: "bash", text } => Some(json!({ "command": text })),
        Block::Field { label, value } if label == "File" => Some(json!({ "file_path": value })),
        _ => None,
    });
    input.unwrap_or_else(|| json!({}))
}

/// True of a short command that runs in the session's own folder.
fn summary_is_whole(card: &Card) -> bool {
    let adds_nothing = |block: &Block| match block {
        Block::Code { text, .. } => card.call.summary.strip_prefix("Run: ") == Some(text),
        Block::Field { label, .. } => matches!(&**label, "Directory" | "The model says"),
        _ => false,
    };
    matches!(&card.call.action, Action::Shell { dir, .. } if *dir == card.session.cwd)
        && card.caveat.is_none()
        && card.details.iter().all(adds_nothing)
}
