//! Tells the phone what sessions are doing.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::message::{Message, PROVIDER, fresh_id};
use crate::config::BridgeProtocol;
use crate::hub::{Notice, Session};
use crate::text;

const CONTEXT_CHARS: usize = 100;
const SUMMARY_CHARS: usize = 200;
const MESSAGE_CHARS: usize = 2000;

pub struct Notices {
    protocol: BridgeProtocol,
    recent: HashMap<String, Recent>,
}

/// What a session was last asked, and what it last did.
#[derive(Default)]
struct Recent {
    prompt: Option<String>,
    tool: Option<String>,
}

impl Notices {
    pub fn new(protocol: BridgeProtocol) -> Self {
        Self { protocol, recent: HashMap::new() }
    }

    pub fn message(&mut self, session: &Session, notice: &Notice) -> Option<Message> {
        let message = |kind, payload| Some(Message::new(kind, Some(session), with_place(payload, session)));
        let recent = self.recent.entry(session.id.clone()).or_default();
        match notice {
            Notice::Started if self.protocol == BridgeProtocol::Published => {
                message("session_start", json!({ "provider": PROVIDER }))
            }
            // A `session_start` freezes the relay for all its clients.
            Notice::Started => Some(about(session, "Session started", &text::plain(&[session.heading()]))),
            Notice::Ended => {
                self.recent.remove(&session.id);
                message("session_end", json!({}))
            }
            Notice::Prompt(prompt) => {
                *recent = Recent { prompt: Some(text::preview(prompt, CONTEXT_CHARS)), tool: None };
                None
            }
            Notice::Activity { line, .. } => {
                recent.tool = Some(text::preview(line, CONTEXT_CHARS));
                None
            }
            Notice::Waiting(details) => {
                let mut body = shortened(&text::plain(details));
                body.extend(recent.prompt.iter().map(|prompt| format!("\nYou asked: {prompt}")));
                body.extend(recent.tool.iter().map(|tool| format!("\nLast tool: {tool}")));
                Some(about(session, "Gemini is waiting at the desk", &body))
            }
            Notice::Reply(reply) => {
                let reply = if reply.trim().is_empty() { "Gemini finished its turn" } else { reply };
                let summary = text::preview(reply, SUMMARY_CHARS);
                message("session_complete", json!({ "summary": summary, "message": shortened(reply) }))
            }
        }
    }
}

pub fn about(session: &Session, title: &str, body: &str) -> Message {
    let payload = notification(&format!("{title} [{}]", project_name(session)), body);
    Message::new("notification", Some(session), with_place(payload, session))
}

pub fn announcement(host: &str, body: &str) -> Message {
    let mut payload = notification("Gemini Shadow", &shortened(body));
    payload["hostname"] = host.into();
    Message::new("notification", None, payload)
}

fn notification(title: &str, body: &str) -> Value {
    json!({
        "notificationId": fresh_id("notif"),
        "summary": title,
        "message": format!("{title}\n{body}"),
        "originalMessage": body,
        "notificationType": "info",
        "promptType": "NOTIFICATION",
        "options": ["Reply", "Dismiss"],
        "allowReply": true,
    })
}

pub fn with_place(mut payload: Value, session: &Session) -> Value {
    payload["hostname"] = session.host.clone().into();
    payload["cwd"] = text::visible_line(&session.cwd.to_string_lossy()).into();
    payload["projectName"] = project_name(session).into();
    payload
}

/// Without the branch that a downloaded archive adds to its folder's name.
fn project_name(session: &Session) -> String {
    let name = session.project_name();
    let bare = ["-main", "-master", "-dev"].iter().find_map(|branch| name.strip_suffix(branch));
    bare.filter(|bare| !bare.is_empty()).unwrap_or(&name).to_owned()
}

fn shortened(text: &str) -> String {
    text.char_indices().nth(MESSAGE_CHARS).map_or_else(|| text.to_owned(), |(cut, _)| format!("{}…", &text[..cut]))
}
