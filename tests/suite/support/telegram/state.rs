//! All that the fake remembers, and the ways in which it refuses a call.

use std::collections::{HashMap, HashSet};

use serde_json::{Value, json};

use super::USER;
use super::http::Response;
use super::message::Message;
use super::server::Fault;
use super::updates::Updates;

#[derive(Default)]
pub struct State {
    pub updates: Updates,
    /// What the bot has sent, oldest first.
    pub messages: Vec<Message>,
    /// Chat and id of every message that can be replied to, from either side.
    pub existing: HashSet<(i64, i64)>,
    pub started: HashSet<i64>,
    pub blocked: HashSet<i64>,
    /// The toast of each tap, once the bot has answered it.
    pub taps: HashMap<String, Option<String>>,
    pub files: HashMap<String, Vec<u8>>,
    pub webhook: String,
    pub calls: Vec<(String, Value)>,
    pub faults: Vec<(String, usize, Fault)>,
    pub healings: usize,
    pub violations: Vec<String>,
    pub closed: bool,
    last_message_id: i64,
}

impl State {
    pub fn new() -> Self {
        let mut state = Self { started: [USER].into(), ..Self::default() };
        state.updates.next_id = 1000;
        state
    }

    pub fn new_message_id(&mut self, chat: i64) -> i64 {
        self.last_message_id += 1;
        self.existing.insert((chat, self.last_message_id));
        self.last_message_id
    }

    pub fn requests(&self, method: &str) -> impl Iterator<Item = &Value> {
        self.calls.iter().filter(move |(name, _)| name == method).map(|(_, params)| params)
    }

    pub fn take_fault(&mut self, method: &str) -> Option<Fault> {
        let mut faults = self.faults.iter_mut();
        let (_, times, fault) = faults.find(|(name, times, _)| *times > 0 && (name == method || name == "*"))?;
        *times -= 1;
        Some(fault.clone())
    }
}

#[derive(Debug)]
pub struct Refusal {
    code: u16,
    pub description: String,
    pub is_violation: bool,
}

impl Refusal {
    /// Something that can happen to a correct client too.
    pub fn new(code: u16, description: &str) -> Self {
        Self { code, description: description.into(), is_violation: false }
    }

    pub fn mistake(why: &str) -> Self {
        Self { code: 400, description: format!("Bad Request: {why}"), is_violation: true }
    }

    pub fn body(&self) -> Value {
        json!({"ok": false, "error_code": self.code, "description": self.description})
    }

    pub fn response(&self) -> Response {
        Response::json(self.code, &self.body())
    }
}

pub fn require(holds: bool, otherwise: &str) -> Result<(), Refusal> {
    if holds { Ok(()) } else { Err(Refusal::mistake(otherwise)) }
}
