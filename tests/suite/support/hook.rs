//! Running a hook executable as Gemini does, with payloads shaped like Gemini's.

use serde_json::{Value, json};

use super::home::{Home, merge};
use super::process::Running;

pub struct RunningHook(Running);

impl RunningHook {
    /// Asserts exit code 0 and exactly one JSON object on stdout, and returns that object.
    #[track_caller]
    pub fn output(self) -> Value {
        let output = self.0.output().json();
        assert!(output.is_object(), "the hook printed {output}, which is no object");
        output
    }

    pub fn is_waiting(&mut self) -> bool {
        self.0.is_running()
    }

    pub fn kill(&mut self) {
        self.0.kill();
    }

    pub fn pid(&self) -> u32 {
        self.0.pid()
    }
}

impl Home {
    /// Starts the hook for `event`, such as `before-tool`.
    #[track_caller]
    pub fn hook(&self, event: &str, payload: Value) -> RunningHook {
        self.hook_raw(event, payload.to_string())
    }

    #[track_caller]
    pub fn hook_raw(&self, event: &str, input: impl Into<Vec<u8>>) -> RunningHook {
        RunningHook(self.spawn(&format!("gemini-shadow-{event}"), &[]).feed(input))
    }

    /// The payloads of a session in this home's project.
    pub fn session(&self, id: &str) -> Payloads {
        let transcript = self.path.join(format!(".gemini/tmp/project/chats/session-{id}.jsonl"));
        Payloads(json!({"session_id": id, "transcript_path": transcript, "cwd": self.project}))
    }
}

/// Holds the fields that all of a session's payloads share.
#[derive(Clone)]
pub struct Payloads(pub Value);

impl Payloads {
    fn event(&self, name: &str, fields: Value) -> Value {
        let mut payload = self.0.clone();
        payload["hook_event_name"] = name.into();
        payload["timestamp"] = chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Millis, true).into();
        merge(&mut payload, fields);
        payload
    }

    /// `source` is `startup`, `resume` or `clear`.
    pub fn session_start(&self, source: &str) -> Value {
        self.event("SessionStart", json!({"source": source}))
    }

    /// `reason` is `exit` or `clear`, among others.
    pub fn session_end(&self, reason: &str) -> Value {
        self.event("SessionEnd", json!({"reason": reason}))
    }

    pub fn before_agent(&self, prompt: &str) -> Value {
        self.event("BeforeAgent", json!({"prompt": prompt}))
    }

    pub fn after_agent(&self, prompt: &str, response: &str) -> Value {
        self.event("AfterAgent", json!({"prompt": prompt, "prompt_response": response, "stop_hook_active": false}))
    }

    pub fn before_tool(&self, tool: &str, input: Value) -> Value {
        self.event("BeforeTool", json!({"tool_name": tool, "tool_input": input}))
    }

    pub fn before_shell(&self, command: &str) -> Value {
        self.before_tool("run_shell_command", json!({"command": command}))
    }

    pub fn after_tool(&self, tool: &str, input: Value, result: &str) -> Value {
        let response = json!({"llmContent": result, "returnDisplay": result});
        self.event("AfterTool", json!({"tool_name": tool, "tool_input": input, "tool_response": response}))
    }

    /// Gemini is about to show the dialog that `details` describes.
    pub fn notification(&self, details: Value) -> Value {
        let title = details["title"].as_str().unwrap_or_default();
        let message = match details["type"].as_str() {
            Some("exec") => format!("Tool {title} requires execution"),
            Some("edit") => format!("Tool {title} requires editing"),
            _ => "Tool requires confirmation".into(),
        };
        self.event(
            "Notification",
            json!({"notification_type": "ToolPermission", "message": message, "details": details}),
        )
    }

    pub fn shell_notification(&self, command: &str) -> Value {
        let root = command.split_whitespace().next();
        self.notification(
            json!({"type": "exec", "title": "Confirm Shell Command", "command": command, "rootCommand": root}),
        )
    }
}
