//! The JSON that Gemini gives a hook. Unknown fields are ignored, and large ones are parsed only when needed.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::tools;
use crate::text;

const MAX_SESSION_ID_BYTES: usize = 256;

#[derive(Deserialize)]
pub struct Payload<'a> {
    pub session_id: Option<String>,
    cwd: Option<PathBuf>,
    pub transcript_path: Option<PathBuf>,
    pub hook_event_name: Option<String>,
    pub source: Option<String>,
    pub prompt: Option<String>,
    pub prompt_response: Option<String>,
    pub tool_name: Option<String>,
    pub mcp_context: Option<McpContext>,
    pub message: Option<String>,
    #[serde(borrow)]
    tool_input: Option<&'a RawValue>,
    #[serde(borrow)]
    tool_response: Option<&'a RawValue>,
    #[serde(borrow)]
    details: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct McpContext {
    pub server_name: String,
    pub tool_name: String,
}

/// The dialog that a Notification announces.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Dialog {
    #[serde(rename = "type")]
    pub kind: String,
    pub title: Option<String>,
    pub command: Option<String>,
    pub file_path: Option<String>,
    pub original_content: Option<String>,
    pub new_content: Option<String>,
    pub server_name: Option<String>,
    pub tool_name: Option<String>,
    pub prompt: Option<String>,
    pub urls: Option<Vec<String>>,
}

/// The arguments that say in a few words what a tool worked on.
#[derive(Default, Deserialize)]
pub struct Target {
    command: Option<String>,
    pub file_path: Option<String>,
    dir_path: Option<String>,
    pattern: Option<String>,
    query: Option<String>,
    name: Option<String>,
    include: Option<Value>,
}

impl<'a> Payload<'a> {
    pub fn parse(json: &'a RawValue) -> Result<Self> {
        ensure!(json.get().starts_with('{'), "the hook's input is not a JSON object");
        let payload: Self = serde_json::from_str(json.get()).context("the hook's input is malformed")?;
        ensure!(payload.session_id().len() <= MAX_SESSION_ID_BYTES, "the hook's `session_id` is too long");
        Ok(payload)
    }

    pub fn session_id(&self) -> &str {
        self.session_id.as_deref().filter(|id| !id.is_empty()).unwrap_or("unnamed")
    }

    pub fn cwd(&self) -> Result<&PathBuf> {
        self.cwd.as_ref().filter(|cwd| cwd.is_absolute()).context("the hook's input has no absolute path in `cwd`")
    }

    pub fn tool(&self) -> Result<&str> {
        self.tool_name.as_deref().filter(|name| !name.is_empty()).context("the hook's input has no `tool_name`")
    }

    pub fn arguments(&self) -> Result<Map<String, Value>> {
        let json = self.tool_input.context("the hook's input has no `tool_input`")?;
        serde_json::from_str(json.get()).context("the hook's `tool_input` is malformed")
    }

    pub fn dialog(&self) -> Dialog {
        lenient(self.details)
    }

    pub fn target(&self) -> Target {
        lenient(self.tool_input)
    }

    pub fn tool_failed(&self) -> bool {
        #[derive(Default, Deserialize)]
        struct Response {
            error: Option<IgnoredAny>,
        }
        lenient::<Response>(self.tool_response).error.is_some()
    }
}

impl Target {
    pub fn command(&self) -> Option<&str> {
        self.command.as_deref()
    }

    /// One line on a tool that has run, with secrets hidden.
    pub fn activity(&self, tool: &str, cwd: &std::path::Path) -> String {
        let near = |path: &Option<String>| {
            let path = std::path::Path::new(path.as_deref().unwrap_or("."));
            path.strip_prefix(cwd).unwrap_or(path).display().to_string()
        };
        let given = |value: &Option<String>| value.clone().unwrap_or_default();
        let line = match tool {
            tools::SHELL => format!("› {}", given(&self.command)),
            tools::WRITE_FILE => format!("write {}", near(&self.file_path)),
            tools::REPLACE => format!("edit {}", near(&self.file_path)),
            tools::ASK_USER => "ask user".into(),
            "read_file" => format!("read {}", near(&self.file_path)),
            "read_many_files" => {
                let paths = self.include.iter().filter_map(Value::as_array).flatten().filter_map(Value::as_str);
                format!("read many {}", paths.take(3).collect::<Vec<_>>().join(" "))
            }
            "list_directory" => format!("list {}", near(&self.dir_path)),
            "grep_search" => format!("grep \"{}\"", given(&self.pattern)),
            "glob" => format!("glob {}", given(&self.pattern)),
            "google_web_search" => format!("search \"{}\"", given(&self.query)),
            "write_todos" => "update todos".into(),
            "activate_skill" => format!("activate skill {}", given(&self.name)),
            other => other.to_owned(),
        };
        super::call::one_line(&text::redact_output(&line), 120)
    }
}

/// For parts that only describe: a shape that we do not know is as good as none.
fn lenient<'a, T: Default + Deserialize<'a>>(json: Option<&'a RawValue>) -> T {
    json.and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default()
}
