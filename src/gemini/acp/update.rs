//! What goes into a turn, and what Gemini reports as it goes.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use crate::gemini::call::one_line;
use crate::gemini::tools;
use crate::text;

pub enum Part {
    Text(String),
    Media { mime_type: String, bytes: Vec<u8> },
}

pub enum Update {
    /// More of the answer. After a `retry` it replaces what came since the last tool call.
    Text { text: String, retry: bool },
    /// `line` is safe to show.
    ToolStart { tool: String, line: String, subagent: Option<String> },
    /// Also comes for a call that was refused before it could start.
    ToolEnd { tool: String, success: bool },
}

impl Part {
    pub(super) fn to_json(&self) -> Value {
        let (mime_type, data) = match self {
            Self::Text(text) => return json!({ "type": "text", "text": text }),
            Self::Media { mime_type, bytes } => (mime_type, STANDARD.encode(bytes)),
        };
        match mime_type.split('/').next() {
            Some(kind @ ("image" | "audio")) => json!({ "type": kind, "mimeType": mime_type, "data": data }),
            _ => {
                json!({ "type": "resource", "resource": { "uri": "attachment", "mimeType": mime_type, "blob": data } })
            }
        }
    }
}

impl Update {
    pub(super) fn parse(update: &Value) -> Option<Self> {
        let tool = || one_line(tool_of(update), 100);
        match (update["sessionUpdate"].as_str()?, update["status"].as_str()) {
            ("agent_message_chunk", _) => {
                let text = update["content"]["text"].as_str().filter(|text| !text.starts_with("[MODE_UPDATE] "))?;
                Some(Self::Text { text: text.into(), retry: update["_meta"]["reset"] == true })
            }
            ("tool_call", _) => {
                let (tool, title) = (tool(), text::redact_output(update["title"].as_str().unwrap_or_default()));
                let delegates =
                    !tool.starts_with("mcp_") && tool.split('_').any(|it| it == "agent" || it == "subagent");
                let subagent = delegates.then(|| one_line(title.split('\'').nth(1).unwrap_or(&tool), 60));
                Some(Self::ToolStart { line: format!("{tool}: {}", one_line(&title, 80)), tool, subagent })
            }
            ("tool_call_update", Some(status @ ("completed" | "failed"))) => {
                Some(Self::ToolEnd { tool: tool(), success: status == "completed" })
            }
            _ => None,
        }
    }
}

/// ACP has no field for a tool's name, but Gemini starts each call's id with it.
pub(super) fn tool_of(call: &Value) -> &str {
    let named = call["toolCallId"].as_str().and_then(|id| id.split_once("__"));
    named.map(|(tool, _)| tool).or(call["kind"].as_str()).unwrap_or("tool")
}

pub(super) fn edited_build_file(update: &Value) -> bool {
    let mut paths = update["locations"].as_array().into_iter().flatten().filter_map(|place| place["path"].as_str());
    update["kind"] == "edit" && update["status"] == "completed" && paths.any(|it| tools::is_build_file(Path::new(it)))
}

pub(super) fn why_cut_short(result: &Value) -> Option<&'static str> {
    match result["stopReason"].as_str()? {
        "end_turn" => None,
        "max_tokens" => Some("the conversation no longer fits the model; /reset starts a new one"),
        "max_turn_requests" => Some("Gemini found itself in a loop, or reached its limit of steps"),
        "refusal" => Some("the model refused"),
        _ => Some("Gemini broke it off"),
    }
}
