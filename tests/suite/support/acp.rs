//! A bare ACP client, as an editor would be to `gemini --acp`.

use std::io::Write;

use serde_json::{Value, json};

use super::home::Home;
use super::process::Running;
use super::wait::{DEADLINE, within};

pub struct Acp {
    pub process: Running,
    pub session_id: String,
    /// The parameters of every `session/request_permission` so far.
    pub permission_requests: Vec<Value>,
    /// The `update` of every `session/update` so far.
    pub updates: Vec<Value>,
    lines_read: usize,
    last_id: u64,
}

impl Home {
    /// Starts `gemini --acp`, with one session open in the project.
    pub fn acp(&self, args: &[&str]) -> Acp {
        let mut acp = Acp {
            process: Running::spawn(self.gemini_command("gemini", args).arg("--acp")),
            session_id: String::new(),
            permission_requests: Vec::new(),
            updates: Vec::new(),
            lines_read: 0,
            last_id: 0,
        };
        acp.call("initialize", json!({"protocolVersion": 1, "clientCapabilities": {}}), "reject_once");
        let session = acp.call("session/new", json!({"cwd": self.project, "mcpServers": []}), "reject_once");
        acp.session_id = session["sessionId"].as_str().unwrap().into();
        acp
    }
}

impl Acp {
    /// Runs a turn. Each permission request gets the option of kind `answer`, such as `allow_once` or `reject_once`.
    pub fn prompt(&mut self, text: &str, answer: &str) -> Value {
        let params = json!({"sessionId": self.session_id, "prompt": [{"type": "text", "text": text}]});
        self.call("session/prompt", params, answer)
    }

    /// Calls any method, and returns its result.
    pub fn call(&mut self, method: &str, params: Value, answer: &str) -> Value {
        self.last_id += 1;
        self.send(json!({"id": self.last_id, "method": method, "params": params}));
        loop {
            let mut message = self.receive(method);
            match message["method"].as_str() {
                Some("session/update") => self.updates.push(message["params"]["update"].take()),
                Some("session/request_permission") => self.answer(message, answer),
                None if message["id"] == self.last_id => {
                    assert!(message["error"].is_null(), "{method} failed: {message}");
                    return message["result"].take();
                }
                _ => {}
            }
        }
    }

    fn answer(&mut self, mut request: Value, kind: &str) {
        let option = request["params"]["options"].as_array().unwrap().iter().find(|option| option["kind"] == kind);
        let option = option.unwrap_or_else(|| panic!("no {kind} option in {request}"));
        let outcome = json!({"outcome": "selected", "optionId": option["optionId"]});
        self.send(json!({"id": request["id"], "result": {"outcome": outcome}}));
        self.permission_requests.push(request["params"].take());
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        self.process.stdin().write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    /// The next line, or null when that is no JSON.
    fn receive(&mut self, method: &str) -> Value {
        let line = within(DEADLINE, || {
            let stdout = self.process.stdout();
            Some(stdout.split_inclusive('\n').nth(self.lines_read)?.strip_suffix('\n')?.to_owned())
        });
        let Some(line) = line else { panic!("timed out waiting for {method} to end:\n{}", self.process.stderr()) };
        self.lines_read += 1;
        serde_json::from_str(&line).unwrap_or_default()
    }
}
