//! The conversation between the daemon and `gemini-relay`. Each [`Report`] carries the number of its [`Order`].

use std::collections::HashMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

/// Set for Gemini, to the number of the relay's process.
pub const RELAY_VARIABLE: &str = "GEMINI_SHADOW_RELAY";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hello {
    pub cwd: PathBuf,
    /// The relay's `SCUTTLEBOT_*` variables.
    pub variables: HashMap<String, String>,
    /// A dialog that an earlier daemon left open: its order's number and memo.
    pub open_dialog: Option<(u64, String)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    /// A dialog is about to be let through. The memo is the daemon's own, and comes back in a [`Hello`].
    Expect {
        dialog: Expected,
        memo: String,
    },
    /// Another dialog is held back behind the present one.
    Queued,
    /// Answers the expected dialog of the same number. A person's answer may cross with a key at the desk.
    Press {
        steps: Vec<Step>,
        by_person: bool,
    },
    /// A dialog is let through that the relay was not told to expect.
    Unexpected,
    Say {
        text: String,
        interrupt: bool,
    },
    Stop,
    Screen,
    /// Reported done once Gemini waits for a prompt.
    AwaitIdle,
    /// The daemon was stopped on purpose, so the relay does not start another.
    Goodbye,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Report {
    /// No dialog is on the screen, so the next one will be the expected one.
    Ready,
    Shown {
        warning: Option<String>,
    },
    Closed(Closer),
    /// The screen is not understood, or a key had no effect. No more keys are sent for this dialog.
    Unrecognised,
    Done(Result<String, String>),
    Exited {
        code: u8,
        unsaid: Vec<String>,
    },
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Closer {
    Relay,
    DeskApproved,
    DeskDenied,
    /// In some other way, such as by answering a question or in an editor.
    Desk,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expected {
    Command(String),
    Edit { file_name: String },
    Mcp { server: String, tool: String },
    Proceed,
    Plan,
    Questions,
}

/// One key, sent only while the dialog shows the given words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub shows: String,
    pub key: Key,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Key {
    /// The number of the option that starts with these words.
    Option(String),
    Digit(usize),
    Paste(String),
    Enter,
    Escape,
}

impl From<Key> for Step {
    fn from(key: Key) -> Self {
        Self { shows: String::new(), key }
    }
}
