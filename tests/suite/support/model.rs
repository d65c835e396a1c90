//! A scripted model on loopback, in place of the Gemini API.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::http::{Request, Response, Server};
use super::wait::Watched;

/// What the model says once its script has run out.
pub const DONE: &str = "TURN-DONE";

/// One response of the model.
#[derive(Clone)]
pub struct Reply {
    parts: Vec<Value>,
    released: Option<Arc<Watched<bool>>>,
}

pub fn text(text: &str) -> Reply {
    Reply { parts: vec![json!({"text": text})], released: None }
}

pub fn tool(name: &str, args: Value) -> Reply {
    Reply { parts: vec![json!({"functionCall": {"name": name, "args": args}})], released: None }
}

pub fn shell(command: &str) -> Reply {
    tool("run_shell_command", json!({"command": command}))
}

pub fn write_file(path: &str, content: &str) -> Reply {
    tool("write_file", json!({"file_path": path, "content": content}))
}

/// Everyday calls, in order: a name, the call, and the file that proves it ran.
/// Gemini always shows its own dialog for the last two.
pub fn eight_calls() -> [(&'static str, Reply, &'static str); 8] {
    [
        ("simple", shell("touch a1"), "a1"),
        ("chain", shell("touch a2 && touch b2"), "b2"),
        ("redirect", shell("echo hi > a3"), "a3"),
        ("substitution", shell("touch a4$(echo x)"), "a4x"),
        ("rm -rf", shell("mkdir -p z && rm -rf z && touch a5"), "a5"),
        ("write", write_file("n.txt", "one\n"), "n.txt"),
        ("build file", write_file("Makefile", "all:\n\ttouch a8\n"), "Makefile"),
        ("build after it", shell("make"), "a8"),
    ]
}

impl Reply {
    /// Adds the parts of `other` to this same response, as for parallel calls.
    pub fn and(mut self, other: Self) -> Self {
        self.parts.extend(other.parts);
        self
    }

    /// Keeps Gemini waiting for this response until the `Hold` is released or dropped.
    pub fn held(mut self) -> (Self, Hold) {
        let hold = Hold(self.released.insert(Arc::default()).clone());
        (self, hold)
    }
}

pub struct Hold(Arc<Watched<bool>>);

impl Hold {
    pub fn release(self) {}
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.0.update(|released| *released = true);
    }
}

#[derive(Default)]
struct State {
    /// By the word that selects them. The empty word is in every prompt.
    scripts: BTreeMap<String, VecDeque<Reply>>,
    requests: Vec<Value>,
}

impl State {
    fn next_reply(&mut self, request: Value) -> Reply {
        let prompt = latest_prompt(&request);
        self.requests.push(request);
        let scripts = self.scripts.iter_mut().filter(|(word, _)| prompt.contains(*word));
        let script = scripts.max_by_key(|(word, _)| word.len());
        script.and_then(|(_, replies)| replies.pop_front()).unwrap_or_else(|| text(DONE))
    }

    fn saw(&self, text: &str) -> bool {
        self.requests.iter().any(|request| mentions(&request["contents"], text))
    }
}

pub struct Model {
    state: Arc<Watched<State>>,
    server: Server,
}

impl Model {
    pub fn start() -> Self {
        let state = Arc::<Watched<State>>::default();
        let shared = state.clone();
        Self { state, server: Server::start(move |request| answer(&shared, &request)) }
    }

    pub fn url(&self) -> String {
        self.server.url()
    }

    /// Queues responses, one a request, for turns that no `script_for` claims.
    pub fn script(&self, replies: impl IntoIterator<Item = Reply>) {
        self.script_for("", replies);
    }

    /// Queues responses for turns whose prompt contains `word`.
    pub fn script_for(&self, word: &str, replies: impl IntoIterator<Item = Reply>) {
        self.state.lock().scripts.entry(word.into()).or_default().extend(replies);
    }

    /// Every conversation request so far, whole.
    pub fn requests(&self) -> Vec<Value> {
        self.state.lock().requests.clone()
    }

    /// Whether any conversation sent to the model held `text`.
    pub fn saw(&self, text: &str) -> bool {
        self.state.lock().saw(text)
    }

    #[track_caller]
    pub fn wait_saw(&self, text: &str) {
        self.state.until(&format!("the model to read {text:?}"), |state| state.saw(text));
    }
}

fn answer(state: &Watched<State>, request: &Request) -> Option<Response> {
    // Gemini's side questions, such as token counts, are not streamed and take nothing from the script.
    if !request.target.contains("streamGenerateContent") {
        return Some(Response::json(200, &candidate(&text("{}"))));
    }
    let body = serde_json::from_slice(&request.body).ok()?;
    let reply = state.update(|state| state.next_reply(body));
    if let Some(released) = &reply.released {
        released.within(Duration::MAX, |released| *released);
    }
    let body = format!("data: {}\n\n", candidate(&reply)).into();
    Some(Response { status: 200, content_type: "text/event-stream", body })
}

fn candidate(reply: &Reply) -> Value {
    json!({
        "candidates": [{"content": {"role": "model", "parts": reply.parts}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 5, "totalTokenCount": 10},
        "totalTokens": 5,
    })
}

/// The last thing that the user said, without the folder listing that Gemini sends in the user's name.
fn latest_prompt(request: &Value) -> String {
    let contents = request["contents"].as_array().into_iter().flatten();
    let mut said = contents.filter(|content| content["role"] == "user").map(|content| {
        let texts = content["parts"].as_array().into_iter().flatten().filter_map(|part| part["text"].as_str());
        texts.filter(|text| !text.trim_start().starts_with("<session_context>")).collect::<String>()
    });
    said.rfind(|text| !text.is_empty()).unwrap_or_default()
}

fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => string.contains(text),
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, text)),
        _ => false,
    }
}
