//! What one of Gemini's tool calls would do, read from its arguments the way Gemini reads them.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::payload::{Dialog, McpContext};
use super::tools;
use crate::hub::Call;
use crate::policy::{self, Action};
use crate::text;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool: String,
    pub effect: Effect,
    /// The arguments that `effect` does not account for.
    pub other_arguments: Map<String, Value>,
    /// Why the call may do more or other than `effect` says. No rule covers such a call.
    pub doubt: Option<Cow<'static, str>>,
}

/// Paths are resolved through links.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Effect {
    Shell {
        command: String,
        dir: PathBuf,
    },
    Edit {
        path: PathBuf,
        change: Change,
    },
    Fetch {
        urls: Vec<String>,
    },
    Mcp {
        server: String,
        tool: String,
    },
    /// Leaving plan mode, to carry out this plan.
    Plan(String),
    Other,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Change {
    Write(String),
    Replace {
        old: String,
        new: String,
        everywhere: bool,
    },
    /// As Gemini has worked it out for its own dialog.
    Between {
        before: String,
        after: String,
    },
}

const UNSURE_PATH: &str = "Gemini may read this path differently, and use another.";
const MORE_PERMISSIONS: &str = "The call asks for permissions beyond its sandbox.";

impl ToolCall {
    pub fn new(tool: &str, effect: Effect) -> Self {
        Self { tool: tool.to_owned(), effect, other_arguments: Map::new(), doubt: None }
    }

    pub fn from_arguments(
        tool: &str,
        arguments: Map<String, Value>,
        mcp: Option<&McpContext>,
        cwd: &Path,
    ) -> Result<Self> {
        let mut call = Self { other_arguments: arguments, ..Self::new(tool, Effect::Other) };
        call.effect = match (tool, mcp) {
            (_, Some(mcp)) if mcp.server_name.is_empty() || mcp.tool_name.is_empty() => Effect::Other,
            (_, Some(mcp)) => Effect::Mcp { server: mcp.server_name.clone(), tool: mcp.tool_name.clone() },
            (tools::SHELL, _) => call.shell(cwd)?,
            (tools::WRITE_FILE | tools::REPLACE, _) => call.edit(cwd)?,
            (tools::WEB_FETCH, _) => {
                let texts = ["url", "prompt"].iter().filter_map(|key| call.other_arguments.get(*key)?.as_str());
                // JavaScript counts U+FEFF as white space.
                let words = texts.flat_map(|text| text.split(|c: char| c.is_whitespace() || c == '\u{feff}'));
                Effect::Fetch { urls: words.filter(|word| word.contains(":/")).map(str::to_owned).collect() }
            }
            _ => Effect::Other,
        };
        Ok(call)
    }

    /// A dialog says less than the arguments did: a command comes without its directory, an MCP tool without input.
    pub fn from_dialog(dialog: Dialog, cwd: &Path) -> Self {
        match dialog {
            Dialog { command: Some(command), .. } => {
                Self::new(tools::SHELL, Effect::Shell { command, dir: cwd.into() })
            }
            Dialog { file_path: Some(path), original_content, new_content, .. } => {
                let (before, after) = (original_content.unwrap_or_default(), new_content.unwrap_or_default());
                let path = policy::resolve(cwd, Path::new(&path));
                Self::new(tools::WRITE_FILE, Effect::Edit { path, change: Change::Between { before, after } })
            }
            Dialog { server_name: Some(server), tool_name: Some(tool), .. } => {
                Self::new(&format!("mcp_{server}_{tool}"), Effect::Mcp { server, tool })
            }
            Dialog { urls: Some(urls), .. } if !urls.is_empty() => Self::new(tools::WEB_FETCH, Effect::Fetch { urls }),
            Dialog { kind, .. } => Self::new(&kind, Effect::Other),
        }
    }

    fn shell(&mut self, cwd: &Path) -> Result<Effect> {
        let command = self.take("command")?;
        let dir = match self.other_arguments.get("dir_path") {
            None | Some(Value::Null) => cwd.to_owned(),
            Some(_) => self.take_path("dir_path", cwd)?,
        };
        if self.other_arguments.get("additional_permissions").is_some_and(|value| !value.is_null()) {
            self.doubt = Some(MORE_PERMISSIONS.into());
        }
        Ok(Effect::Shell { command, dir })
    }

    fn edit(&mut self, cwd: &Path) -> Result<Effect> {
        let path = self.take_path("file_path", cwd)?;
        if self.tool == tools::WRITE_FILE {
            return Ok(Effect::Edit { path, change: Change::Write(self.take("content")?) });
        }
        let (old, new) = (self.take("old_string")?, self.take("new_string")?);
        let everywhere = self.other_arguments.shift_remove("allow_multiple") == Some(Value::Bool(true));
        // Gemini then searches the workspace for a file of that name.
        if !old.is_empty() && !path.exists() {
            self.doubt = Some(UNSURE_PATH.into());
        }
        Ok(Effect::Edit { path, change: Change::Replace { old, new, everywhere } })
    }

    fn take(&mut self, key: &str) -> Result<String> {
        let text = match self.other_arguments.shift_remove(key) {
            Some(Value::String(text)) => Some(text),
            _ => None,
        };
        text.with_context(|| format!("the call to {} has no text in `{key}`", self.tool))
    }

    fn take_path(&mut self, key: &str, cwd: &Path) -> Result<PathBuf> {
        let path = self.take(key)?;
        // Gemini decodes percent escapes, and drops NUL and a leading `@`.
        if path.contains(['%', '\0']) || path.starts_with('@') || path.starts_with("file:") {
            self.doubt = Some(UNSURE_PATH.into());
        }
        // Like Node.js, it removes `..` before it follows any link.
        let mut lexical = PathBuf::new();
        for component in cwd.join(path).components() {
            match component {
                Component::ParentDir => _ = lexical.pop(),
                other => lexical.push(other),
            }
        }
        Ok(policy::resolve(cwd, &lexical))
    }

    /// Gemini confirms such a call in its own dialog, whatever a hook or a policy says.
    pub fn edits_build_file(&self) -> bool {
        matches!(&self.effect, Effect::Edit { path, .. } if tools::is_build_file(path))
    }

    /// It does the same for this kind, once the session has edited a build file.
    pub fn runs_build(&self) -> bool {
        matches!(&self.effect, Effect::Shell { command, .. } if tools::is_build_command(command))
    }

    /// Whether a dialog, read by [`ToolCall::from_dialog`], could be about this call.
    pub fn identity(&self) -> String {
        match &self.effect {
            Effect::Shell { command, .. } => format!("shell {command}"),
            Effect::Edit { path, .. } => format!("edit {}", path.display()),
            Effect::Fetch { .. } => "fetch".into(),
            Effect::Mcp { server, tool } => format!("mcp {server:?} {tool:?}"),
            Effect::Plan(_) | Effect::Other if [tools::ASK_USER, tools::EXIT_PLAN_MODE].contains(&&*self.tool) => {
                self.tool.clone()
            }
            Effect::Plan(_) | Effect::Other => "other".into(),
        }
    }

    /// The call as the hub knows it.
    pub fn summarise(&self, cwd: &Path) -> Call {
        let (summary, action) = match &self.effect {
            Effect::Shell { command, dir } => {
                (format!("Run: {}", text::redact(command)), Action::Shell { line: command.clone(), dir: dir.clone() })
            }
            Effect::Edit { path, change } => {
                let verb = if matches!(change, Change::Write(_)) { "Write" } else { "Edit" };
                let near = path.strip_prefix(cwd).unwrap_or(path).display();
                (format!("{verb}: {}", text::redact(&near.to_string())), Action::Edit { path: path.clone() })
            }
            Effect::Fetch { urls } => {
                (format!("Fetch: {}", text::redact(&urls.join(" "))), Action::Fetch { urls: urls.clone() })
            }
            Effect::Mcp { server, tool } => (
                format!("Call: {} on {}", text::redact(tool), text::redact(server)),
                Action::Mcp { server: server.clone(), tool: tool.clone() },
            ),
            Effect::Plan(_) => ("Start on a plan".into(), Action::Other),
            Effect::Other => (format!("Use: {}", text::redact(&self.tool)), Action::Other),
        };
        let action = if self.doubt.is_some() { Action::Other } else { action };
        Call { tool: one_line(&self.tool, 100), summary: one_line(&summary, 200), action }
    }
}

/// The start of a text, with everything in it made visible.
pub(super) fn one_line(text: &str, chars: usize) -> String {
    match text.char_indices().nth(chars) {
        Some((cut, _)) => format!("{}…", text::visible_line(&text[..cut])),
        None => text::visible_line(text),
    }
}
