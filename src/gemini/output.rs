//! What a hook prints for Gemini.

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Output {
    #[serde(skip_serializing_if = "Option::is_none")]
    decision: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    hook_specific_output: Option<Specific>,
}

#[derive(Debug, Serialize)]
#[serde(tag = "hookEventName")]
enum Specific {
    BeforeTool {
        /// Already JSON, so that a hook executable needs no code for writing any value.
        tool_input: Box<RawValue>,
    },
    AfterTool {
        #[serde(rename = "additionalContext")]
        context: String,
    },
    BeforeAgent {
        #[serde(rename = "additionalContext")]
        context: String,
    },
}

impl Output {
    /// Gemini behaves as if we were absent.
    pub fn no_opinion() -> Self {
        Self::default()
    }

    /// Only sends the call on to Gemini's policy. The stamp is what spares it the dialog.
    pub fn allow() -> Self {
        Self { decision: Some("allow"), ..Self::default() }
    }

    /// The model reads the reason. At the end of a turn it becomes the next prompt.
    pub fn deny(reason: String) -> Self {
        Self { decision: Some("deny"), reason: Some(reason), ..Self::default() }
    }

    /// Leaves the call to Gemini's own dialog. A headless run has none, and would exit in mid-turn.
    pub fn hand_back(cause: &str, headless: bool) -> Self {
        let (decision, reason) = if headless {
            ("deny", format!("This call needs a person's approval, and Gemini Shadow could not get one: {cause}."))
        } else {
            ("ask", cause.to_owned())
        };
        Self { decision: Some(decision), reason: Some(reason), ..Self::tell_desk(cause) }
    }

    pub fn tell_desk(message: &str) -> Self {
        let printable: String = message.chars().filter(|character| !character.is_control()).collect();
        Self { system_message: Some(format!("Gemini Shadow: {printable}")), ..Self::default() }
    }

    pub fn add_to_prompt(context: String) -> Self {
        Self { hook_specific_output: Some(Specific::BeforeAgent { context }), ..Self::default() }
    }

    pub fn add_to_result(context: String) -> Self {
        Self { hook_specific_output: Some(Specific::AfterTool { context }), ..Self::default() }
    }

    /// Gemini takes these in place of the model's arguments, so they must be whole.
    pub fn with_arguments(self, arguments: Map<String, Value>) -> Self {
        let tool_input = to_raw_value(&arguments).expect("a JSON object can be written as JSON");
        Self { hook_specific_output: Some(Specific::BeforeTool { tool_input }), ..self }
    }
}
