//! What travels in the frames. A connection carries one [`Request`], answered by one or more [`Reply`] frames.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

pub const PROTOCOL: u32 = 1;

/// When this executable was built. A daemon makes way for a client that is newer.
pub const BUILD: u64 = match u64::from_str_radix(env!("GEMINI_SHADOW_BUILD"), 10) {
    Ok(build) => build,
    Err(_) => panic!("SOURCE_DATE_EPOCH must be a number of seconds"),
};

/// `protocol` and `build` keep their names and meaning in every version, as does [`Reply`].
#[derive(Serialize, Deserialize)]
pub struct Request<Body> {
    pub protocol: u32,
    pub build: u64,
    pub body: Body,
}

impl<Body> Request<Body> {
    pub fn new(body: Body) -> Self {
        Self { protocol: PROTOCOL, build: BUILD, body }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Body<'a> {
    #[serde(borrow)]
    Hook(HookCall<'a>),
    Command(Command),
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reply<T> {
    Ok(T),
    Error(String),
    /// The answer follows within this many seconds.
    Wait(u64),
    /// The daemon is making way for another. Send the request again.
    Restarting,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum HookEvent {
    SessionStart,
    SessionEnd,
    BeforeAgent,
    AfterAgent,
    BeforeTool,
    AfterTool,
    Notification,
}

/// Answered with the JSON object that the hook prints.
#[derive(Serialize, Deserialize)]
pub struct HookCall<'a> {
    pub event: HookEvent,
    /// The process that ran the hook: Gemini, or a descendant of it.
    pub parent: u32,
    #[serde(borrow)]
    pub payload: &'a RawValue,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Command {
    Status,
    Stop,
    /// Asks a background daemon to make way for one in the foreground.
    HandOver,
    /// Joins as a channel, and is answered with a text for each event.
    Watch,
    Pending,
    Approve {
        id: String,
        always: bool,
    },
    Deny {
        id: String,
        reason: Option<String>,
    },
    Answer {
        id: String,
        text: String,
    },
    Desk {
        seconds: Option<u64>,
    },
    Away,
    ListRules {
        dir: PathBuf,
    },
    AddPrefix {
        dir: PathBuf,
        words: String,
    },
    AddRules {
        dir: PathBuf,
        grants: Vec<crate::policy::Grant>,
    },
    RevokeRule {
        id: i64,
    },
    CheckCommand {
        dir: PathBuf,
        line: String,
    },
    Log {
        limit: u32,
    },
    /// Attaches a relay. The connection then carries orders and reports.
    Relay(super::relay::Hello),
    /// The `SCUTTLEBOT_*` variables for the Gemini that the client is about to become.
    Variables(std::collections::HashMap<String, String>),
    /// Answered when someone sends the bot this code.
    Pair {
        code: String,
    },
}
