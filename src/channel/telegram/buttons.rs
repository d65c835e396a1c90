//! Buttons that stand for chat commands. A tap carries only a random token; the command stays here.

use std::collections::VecDeque;

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::hub::commands::Button;
use crate::random;

const REMEMBERED: usize = 500;

#[derive(Default)]
pub struct Buttons(Mutex<VecDeque<Offer>>);

struct Offer {
    token: String,
    chat: i64,
    command: String,
}

impl Buttons {
    pub fn keyboard(&self, chat: i64, buttons: Vec<Button>) -> Vec<Vec<Value>> {
        let per_row = if buttons.iter().all(|button| button.label.len() <= 14) { 3 } else { 1 };
        let mut offers = self.0.lock();
        let mut keys = Vec::new();
        // Telegram takes at most 100 buttons.
        for Button { label, command } in buttons.into_iter().take(90) {
            let token = random::name(16);
            keys.push(json!({ "text": label, "callback_data": format!("b:{token}") }));
            offers.push_back(Offer { token, chat, command });
        }
        let excess = offers.len().saturating_sub(REMEMBERED);
        offers.drain(..excess);
        keys.chunks(per_row).map(<[Value]>::to_vec).collect()
    }

    /// Each button works once.
    pub fn take(&self, chat: i64, token: &str) -> Option<String> {
        let mut offers = self.0.lock();
        let index = offers.iter().position(|offer| offer.token == token && offer.chat == chat)?;
        offers.remove(index).map(|offer| offer.command)
    }
}
