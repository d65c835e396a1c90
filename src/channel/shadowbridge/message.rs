//! What we send: the envelope, and the small messages that keep a conversation going.

use serde_json::{Value, json};

use crate::hub::Session;
use crate::wire::frame;

pub const PROVIDER: &str = "gemini";

/// The relay closes the connection on a longer frame.
pub const MAX_BYTES: usize = 1_000_000;

/// For the spaces that the relay adds when it encodes a message anew.
const SLACK: usize = 500;

#[derive(Clone)]
pub struct Message {
    kind: &'static str,
    session: String,
    pub payload: Value,
}

impl Message {
    pub fn new(kind: &'static str, session: Option<&Session>, payload: Value) -> Self {
        let session = format!("{PROVIDER}_{}", session.map_or("shadow", |session| &session.id));
        Self { kind, session, payload }
    }

    /// Takes the relay's one plugin slot.
    pub fn handshake() -> Self {
        Self::new("handshake", None, json!({}))
    }

    pub fn ping() -> Self {
        Self::new("ping", None, json!({}))
    }

    /// The ack of a dismissal says whether a phone took it, and one for an unused id closes nothing.
    pub fn probe() -> Self {
        Self::dismissal(None, &fresh_id("probe"), "probe")
    }

    pub fn dismissal(session: Option<&Session>, id: &str, reason: &str) -> Self {
        Self::new("approval_dismiss", session, json!({ "approvalId": id, "reason": reason }))
    }

    /// `None` if it is too long, either as we send it or as the relay hands it to the phone.
    pub fn frame(&self) -> Option<Vec<u8>> {
        let envelope = json!({
            "type": self.kind,
            "id": fresh_id("msg"),
            "sessionId": self.session,
            "timestamp": chrono::Utc::now().timestamp_millis(),
            "provider": PROVIDER,
            "payload": self.payload,
        });
        let frame = frame::encode(&envelope, MAX_BYTES).ok()?;
        let escaped = |c: char| if c.is_ascii() { 1 } else { r"\uXXXX".len() * c.len_utf16() };
        let forwarded: usize = str::from_utf8(&frame[4..]).ok()?.chars().map(escaped).sum();
        (forwarded + SLACK <= MAX_BYTES).then_some(frame)
    }
}

pub fn fresh_id(prefix: &str) -> String {
    format!("{prefix}_{}_{:08x}", chrono::Utc::now().timestamp_millis(), rand::random::<u32>())
}
