//! A strict stand-in for the Telegram Bot API, and the phone at its other end.
//!
//! A request that no correct client sends is a violation, and fails the test when the fake is dropped.

mod html;
mod message;
mod methods;
mod params;
mod phone;
mod schema;
mod server;
mod state;
mod updates;

use std::sync::Arc;
use std::{mem, thread};

use serde_json::{Value, json};

pub use self::message::{Button, Document, Message};
pub use self::server::Fault;
use self::state::State;
use super::http::{self, Server};
use super::wait::Watched;
use super::{home, wait};

/// The user whom `config` allows, and who has started the bot.
pub const USER: i64 = 42;
pub const BOT_ID: i64 = 7_000_000_001;
pub const BOT_NAME: &str = "shadow_test_bot";

pub struct FakeTelegram {
    /// Random, so that a daemon left by one test means nothing to another test's fake.
    pub token: String,
    state: Arc<Watched<State>>,
    server: Server,
}

impl FakeTelegram {
    pub fn start() -> Self {
        schema::load();
        let token = format!("{BOT_ID}:AAH{:032x}", rand::random::<u128>());
        let state = Arc::new(Watched::new(State::new()));
        let (shared, expected) = (state.clone(), token.clone());
        Self { token, state, server: Server::start(move |request| server::handle(&shared, &expected, &request)) }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// The value for the `telegram` key of the config file.
    pub fn config(&self) -> Value {
        json!({"token": self.token, "allowedUserIds": [USER], "apiUrl": self.url()})
    }

    /// The parameters of every call of `method` so far, failed ones included.
    pub fn requests(&self, method: &str) -> Vec<Value> {
        self.state.lock().requests(method).cloned().collect()
    }

    pub fn calls(&self, method: &str) -> usize {
        self.state.lock().requests(method).count()
    }

    #[track_caller]
    pub fn wait_calls(&self, method: &str, count: usize) {
        self.state.until(&format!("{count} calls of {method}"), |state| state.requests(method).count() >= count);
    }

    /// Makes the next `times` calls of `method` fail, a waiting poll included. `*` is any method.
    pub fn fail(&self, method: &str, times: usize, fault: Fault) {
        self.state.update(|state| state.faults.push((method.into(), times, fault)));
    }

    pub fn fail_always(&self, method: &str, fault: Fault) {
        self.fail(method, usize::MAX, fault);
    }

    /// Ends all faults, and closes the connections that hang.
    pub fn heal(&self) {
        self.state.update(|state| {
            state.faults.clear();
            state.healings += 1;
        });
    }

    /// As if another program had set a webhook for this bot.
    pub fn set_webhook(&self, url: &str) {
        self.state.update(|state| state.webhook = url.into());
    }

    /// Telegram picks a random next id after an idle week.
    pub fn restart_update_ids(&self, next: i64) {
        self.state.lock().updates.next_id = next;
    }

    /// Returns and forgives the violations so far.
    pub fn take_violations(&self) -> Vec<String> {
        mem::take(&mut self.state.lock().violations)
    }
}

impl Drop for FakeTelegram {
    fn drop(&mut self) {
        self.state.update(|state| state.closed = true);
        let violations = self.take_violations();
        if !thread::panicking() {
            assert!(violations.is_empty(), "the Bot API was misused: {violations:#?}");
            return;
        }
        eprintln!("--- phone");
        for message in self.messages() {
            eprintln!("[{}] {:.1000} {:?}", message.id, message.text, message.labels());
        }
        eprintln!("violations: {violations:#?}");
    }
}
