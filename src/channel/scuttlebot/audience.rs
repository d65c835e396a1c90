//! Decides whether a message is for this session, and whether its sender may be obeyed.

use std::collections::HashMap;

use crate::config::scuttlebot::{Settings, Transport};
use crate::irc::{Heard, names};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Operator,
    /// May hand work over, within a budget, and never decides.
    Agent,
    /// With the reason.
    Stranger(&'static str),
}

pub struct Speech<'a> {
    pub sender: &'a str,
    pub text: &'a str,
    /// Whether the name is an account that the IRC server vouches for.
    pub is_proven: bool,
    /// Whether the name is merely what someone with a chat token said.
    is_claimed: bool,
}

impl<'a> Speech<'a> {
    pub fn of(heard: &'a Heard, transport: Transport) -> Self {
        let (sender, text) = heard.bridged().unwrap_or((heard.account.as_ref().unwrap_or(&heard.nick), &heard.text));
        let is_claimed = transport == Transport::Http || heard.bridged().is_some();
        Self { sender, text, is_proven: !is_claimed && heard.account.is_some(), is_claimed }
    }

    pub fn role(&self, settings: &Settings) -> Role {
        let is_agent = settings.agents.iter().any(|pattern| names::matches(self.sender, pattern));
        let role = match names::is_listed(self.sender, &settings.operators) {
            true if names::is_agent(self.sender) => Role::Agent,
            true => Role::Operator,
            false if is_agent => Role::Agent,
            false if names::is_agent(self.sender) => return Role::Stranger("it is not among SCUTTLEBOT_AGENTS"),
            false => return Role::Stranger("that name is not among SCUTTLEBOT_OPERATORS"),
        };
        match (self.is_proven, self.is_claimed) {
            (true, _) => role,
            (_, true) if settings.trusts_chat_names => role,
            (_, true) => {
                Role::Stranger("any chat token can give that name, and SCUTTLEBOT_TRUST_CHAT_NAMES is not set")
            }
            _ => Role::Stranger("a nick proves nothing; log in to an operator's account"),
        }
    }

    /// The `@all`, `@type` or `@prefix*` in the text that takes in this nick.
    pub fn group(&self, nick: &str, agent_type: &str) -> Option<&'a str> {
        let words = self.text.split(|c: char| c.is_whitespace() || "(),:;!?\"".contains(c));
        words.map(|word| word.trim_end_matches('.')).find(|word| {
            word.strip_prefix('@').is_some_and(|name| {
                ["all", agent_type].iter().any(|group| group.eq_ignore_ascii_case(name))
                    || name.len() > 1 && name.ends_with('*') && names::matches(nick, name)
            })
        })
    }
}

/// Keeps agents from talking to each other for ever: each channel gives them a few turns until an operator speaks.
#[derive(Default)]
pub struct Handoffs(HashMap<String, u32>);

impl Handoffs {
    pub fn refill(&mut self, channel: &str) {
        self.0.remove(channel);
    }

    pub fn take(&mut self, channel: &str, budget: u32) -> bool {
        let used = self.0.entry(channel.to_owned()).or_default();
        *used = used.saturating_add(1);
        *used <= budget
    }
}
