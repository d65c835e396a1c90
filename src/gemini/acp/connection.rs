//! JSON-RPC with a child process, a message to a line. Lines that are no JSON, as Gemini's debug output, are skipped.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::mpsc;

use crate::gemini::program::Running;
use crate::text;

const MAX_LINE_BYTES: u64 = 64 << 20;
const REMEMBERED_LINES: usize = 6;
/// For the last output of a process that has ended.
const LAST_WORDS: Duration = Duration::from_millis(300);

pub struct Connection {
    pub process: Running,
    messages: mpsc::Receiver<Value>,
    /// The latest lines that were no messages.
    remarks: Arc<Mutex<Vec<String>>>,
    last_id: u64,
}

/// An error with which Gemini answered a request.
#[derive(Debug)]
pub struct Refusal {
    code: i64,
    message: String,
}

impl Connection {
    pub fn new(mut process: Running) -> Result<Self> {
        let child = &mut process.child;
        let (stdout, stderr) = child.stdout.take().zip(child.stderr.take()).context("Gemini has no output")?;
        let (sender, messages) = mpsc::channel(256);
        let remarks = Arc::<Mutex<Vec<String>>>::default();
        tokio::spawn(read(stdout, Some(sender), remarks.clone()));
        tokio::spawn(read(stderr, None, remarks.clone()));
        Ok(Self { process, messages, remarks, last_id: 0 })
    }

    pub async fn send(&mut self, mut message: Value) -> Result<()> {
        message["jsonrpc"] = "2.0".into();
        let input = self.process.child.stdin.as_mut().context("Gemini takes no input")?;
        match input.write_all(format!("{message}\n").as_bytes()).await {
            Ok(()) => Ok(()),
            Err(_) => Err(self.why_ended().await),
        }
    }

    pub async fn request(&mut self, method: &str, parameters: Value) -> Result<()> {
        self.last_id += 1;
        self.send(json!({ "id": self.last_id, "method": method, "params": parameters })).await
    }

    /// Makes a request, and drops all that comes before its result.
    pub async fn call(&mut self, method: &str, parameters: Value) -> Result<Value> {
        self.request(method, parameters).await?;
        self.result().await
    }

    pub async fn result(&mut self) -> Result<Value> {
        loop {
            let Some(mut message) = self.receive().await else { return Err(self.why_ended().await) };
            if let Some(result) = self.as_result(&mut message) {
                return result;
            }
        }
    }

    /// `None` once Gemini has ended. Safe to cancel.
    pub async fn receive(&mut self) -> Option<Value> {
        self.messages.recv().await
    }

    /// Resolves when Gemini has ended, and takes no message.
    pub async fn ended(&self) {
        while !self.has_ended() {
            tokio::time::sleep(Duration::from_millis(500)).await;
        }
    }

    pub fn has_ended(&self) -> bool {
        self.messages.is_closed() || self.process.id.is_none_or(|id| !id.is_alive())
    }

    /// What the latest request came to, if that is what the message says.
    pub fn as_result(&self, message: &mut Value) -> Option<Result<Value>> {
        if message.get("method").is_some() || message["id"] != self.last_id {
            return None;
        }
        let error = &message["error"];
        if error.is_null() {
            return Some(Ok(message["result"].take()));
        }
        let words = error["data"]["details"].as_str().or(error["message"].as_str()).unwrap_or("no cause was given");
        Some(Err(Refusal { code: error["code"].as_i64().unwrap_or(0), message: words.into() }.into()))
    }

    pub async fn why_ended(&mut self) -> anyhow::Error {
        tokio::time::sleep(LAST_WORDS).await;
        let status = self.process.child.try_wait().ok().flatten();
        let status = status.map_or_else(|| "it closed its output".into(), |status| status.to_string());
        anyhow!("Gemini ended unexpectedly ({status}){}", self.remarks())
    }

    /// What Gemini printed last, to follow a sentence.
    pub fn remarks(&self) -> String {
        match self.remarks.lock().as_slice() {
            [] => String::new(),
            lines => format!(". It last printed: {}", lines.join(" | ")),
        }
    }
}

async fn read(pipe: impl AsyncRead + Unpin, messages: Option<mpsc::Sender<Value>>, remarks: Arc<Mutex<Vec<String>>>) {
    let mut pipe = BufReader::new(pipe);
    loop {
        let mut line = Vec::new();
        if !matches!((&mut pipe).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await, Ok(1..)) {
            return;
        }
        let remark = match (&messages, message_in(&line)) {
            (Some(messages), Some(message)) => match messages.send(message).await {
                Ok(()) => continue,
                Err(_) => return,
            },
            _ if line.len() as u64 == MAX_LINE_BYTES => format!("a line of over {} MB", MAX_LINE_BYTES >> 20),
            _ => text::safe_preview(&String::from_utf8_lossy(&line[..line.len().min(4096)]), 200),
        };
        let mut remarks = remarks.lock();
        remarks.extend(Some(remark).filter(|remark| !remark.is_empty()));
        let excess = remarks.len().saturating_sub(REMEMBERED_LINES);
        remarks.drain(..excess);
        // Whoever waits for that message would wait in vain.
        if line.len() as u64 == MAX_LINE_BYTES && messages.is_some() {
            return;
        }
    }
}

/// Debug output without a line end can come just before a message.
fn message_in(line: &[u8]) -> Option<Value> {
    const START: &[u8] = br#"{"jsonrpc""#;
    let parse = |bytes| serde_json::from_slice::<Value>(bytes).ok().filter(|message| message["jsonrpc"] == "2.0");
    parse(line).or_else(|| parse(&line[line.windows(START.len()).position(|window| window == START)?..]))
}

impl fmt::Display for Refusal {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.code {
            -32000 | 401 => write!(
                formatter,
                "Gemini is not signed in ({}). Run `gemini` at the desk and sign in, or put GEMINI_API_KEY in the \
                 bot's env file",
                self.message
            ),
            _ => write!(formatter, "Gemini says: {}", self.message),
        }
    }
}

impl std::error::Error for Refusal {}
