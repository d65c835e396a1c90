//! Reads a permission request as a tool call, and answers it.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::transcript::Recorded;
use super::{Agent, update};
use crate::gemini::call::{Change, Effect, ToolCall};
use crate::gemini::payload::McpContext;
use crate::gemini::tools;
use crate::policy;

const INCOMPLETE: &str = "Gemini did not say all of this call's arguments, so it may do more than is shown.";
const BUILD_FILE: &str = "This is a build file: what it says runs at the next build.";
const AFTER_BUILD_EDIT: &str = "A build file was edited in this session, and this command may run what it says.";
const SUGGESTED: &str = "Part of this command also appears in a tool's output, which may be where the model got it.";
const EACH_TIME: &str = "Gemini wants this confirmed each time.";

pub struct Permission {
    pub call: ToolCall,
    pub request: Request,
}

/// What is needed to answer.
pub struct Request {
    id: Value,
    options: Value,
    follows_build_edit: bool,
}

pub enum Verdict {
    Allow,
    /// With words for the model, if there is more to say than no.
    Refuse(Option<String>),
}

impl Agent {
    pub(super) async fn permission(&mut self, mut message: Value) -> Result<Permission> {
        let (mut transcript, folder) = (std::mem::take(&mut self.transcript), self.folder.clone());
        let shown = message["params"]["toolCall"].take();
        let (transcript, mut call) = tokio::task::spawn_blocking(move || {
            transcript.catch_up_blocking();
            let mut call = read(&shown, transcript.call(shown["toolCallId"].as_str().unwrap_or_default()), &folder);
            if matches!(&call.effect, Effect::Shell { command, .. } if transcript.suggested(command)) {
                call.doubt.get_or_insert(SUGGESTED.into());
            }
            (transcript, call)
        })
        .await?;
        self.transcript = transcript;

        let follows_build_edit = self.has_edited_build_file && call.runs_build();
        let request =
            Request { id: message["id"].take(), options: message["params"]["options"].take(), follows_build_edit };
        if follows_build_edit {
            call.doubt.get_or_insert(AFTER_BUILD_EDIT.into());
        } else if request.option("allow_always").is_none() {
            call.doubt.get_or_insert(EACH_TIME.into());
        }
        Ok(Permission { call, request })
    }

    /// An approval is always for this one call: the rules are ours, not Gemini's.
    pub async fn answer(&mut self, request: Request, verdict: Verdict) -> Result<()> {
        let outcome = match verdict {
            Verdict::Allow => {
                self.has_edited_build_file &= !request.follows_build_edit;
                let option = request.option("allow_once").context("Gemini offers no way to allow the call once")?;
                json!({ "outcome": "selected", "optionId": option })
            }
            // ACP's refusal has no room for words. An error fails the call too, and Gemini hands the model its text,
            // though only if it is a bare string.
            Verdict::Refuse(Some(reason)) => {
                return self.connection.send(json!({ "id": request.id, "error": reason })).await;
            }
            Verdict::Refuse(None) => match request.option("reject_once") {
                Some(option) => json!({ "outcome": "selected", "optionId": option }),
                None => json!({ "outcome": "cancelled" }),
            },
        };
        self.connection.send(json!({ "id": request.id, "result": { "outcome": outcome } })).await
    }
}

impl Request {
    fn option(&self, kind: &str) -> Option<&Value> {
        self.options.as_array()?.iter().find(|option| option["kind"] == kind).map(|option| &option["optionId"])
    }
}

fn read(shown: &Value, recorded: Option<Recorded>, folder: &Path) -> ToolCall {
    let (tool, title) = (update::tool_of(shown), shown["title"].as_str().unwrap_or_default());
    let content = || shown["content"].as_array().into_iter().flatten();
    if let Some(diff) = content().find(|item| item["type"] == "diff")
        && let (Some(named), Some(after)) = (diff["path"].as_str().map(Path::new), diff["newText"].as_str())
    {
        let change =
            Change::Between { before: diff["oldText"].as_str().unwrap_or_default().into(), after: after.into() };
        let path = policy::resolve(folder, named);
        let doubt = (tools::is_build_file(named) || tools::is_build_file(&path)).then_some(BUILD_FILE.into());
        return ToolCall { doubt, ..ToolCall::new(tool, Effect::Edit { path, change }) };
    }

    if tool == tools::EXIT_PLAN_MODE
        && let Some(path) = title.strip_prefix("Requesting plan approval for: ")
        && let Ok(Some(plan)) = crate::files::read_text(Path::new(path))
    {
        return ToolCall::new(tool, Effect::Plan(plan));
    }

    let details: String = content().filter_map(|item| item["content"]["text"].as_str()).collect();
    let mcp: Option<McpContext> = serde_json::from_value(shown["_meta"]["gemini-cli"]["mcp"].clone()).ok();
    let agrees = |(name, arguments): &Recorded| {
        let place = match arguments.get("dir_path").and_then(Value::as_str) {
            None | Some("") => "[current working directory ".to_owned(),
            Some(dir) => format!("[in {dir}]"),
        };
        name != tools::SHELL || arguments.get("command").is_some_and(|it| it == title) && details.starts_with(&place)
    };
    let whole = recorded
        .filter(agrees)
        .and_then(|(name, arguments)| ToolCall::from_arguments(&name, arguments, mcp.as_ref(), folder).ok());
    whole.unwrap_or_else(|| {
        let mut call = ToolCall { doubt: Some(INCOMPLETE.into()), ..ToolCall::new(tool, Effect::Other) };
        call.other_arguments.insert("call".into(), title.into());
        call.other_arguments.extend((!details.is_empty()).then(|| ("details".into(), details.into())));
        call
    })
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_plan_is_shown_whole_or_with_a_doubt() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("plan.md");
        let title = format!("Requesting plan approval for: {}", file.display());
        let read = || read(&json!({ "toolCallId": "exit_plan_mode__1", "title": title }), None, folder.path());
        assert_eq!(read().doubt, Some(INCOMPLETE.into()));
        std::fs::write(&file, "the only step").unwrap();
        assert_eq!(read().effect, Effect::Plan("the only step".into()));
    }

    #[test]
    fn a_command_gets_a_directory_only_where_request_and_transcript_agree() {
        let shown = json!({
            "toolCallId": "run_shell_command__1",
            "title": "ls",
            "content": [{ "type": "content", "content": { "type": "text", "text": "[in a] (b] (c)" } }],
        });
        let read = |arguments: Value| {
            let recorded = arguments.as_object().map(|arguments| (tools::SHELL.to_owned(), arguments.clone()));
            read(&shown, recorded, Path::new("/nowhere"))
        };
        let known = read(json!({ "command": "ls", "dir_path": "a] (b" }));
        assert!(matches!(known.effect, Effect::Shell { dir, .. } if dir == Path::new("/nowhere/a] (b")));
        for other in [Value::Null, json!({ "command": "ls" }), json!({ "command": "rm", "dir_path": "a" })] {
            let call = read(other);
            assert_eq!((call.doubt, &call.other_arguments["call"]), (Some(INCOMPLETE.into()), &json!("ls")));
        }
    }
}
