//! What the daemon says of its work: a rotated log file, and a live feed when it runs in a terminal.
//!
//! The file gets ids, counts and errors. Commands and prompts go to the feed only.

use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::path::PathBuf;
use std::sync::mpsc::{SyncSender, sync_channel};

use chrono::{Local, SecondsFormat, Utc};
use parking_lot::Mutex;
use serde_json::{Map, Value};

use crate::{platform, text};

const ROTATE_AT_BYTES: u64 = 2 << 20;
/// A terminal that has stopped reading loses lines past this many, and holds nothing up.
const MAX_UNPRINTED_LINES: usize = 4096;
const MAX_FIELD_CHARS: usize = 600;

static SINK: Mutex<Option<Sink>> = Mutex::new(None);

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Settings {
    pub style: Style,
    /// The least that the feed shows; `None` is silence.
    pub level: Option<Level>,
    /// Whether the feed shows prompts and replies.
    pub content: bool,
    pub preview_chars: usize,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Style {
    Pretty,
    Plain,
    Json,
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Debug,
    Info,
    Error,
}

struct Sink {
    path: PathBuf,
    file: Option<File>,
    terminal: Option<SyncSender<String>>,
    settings: Settings,
}

pub fn start(path: PathBuf, live: bool, settings: Settings) {
    let terminal = live.then(|| {
        let (sender, lines) = sync_channel::<String>(MAX_UNPRINTED_LINES);
        std::thread::spawn(move || lines.iter().try_for_each(|line| writeln!(std::io::stdout(), "{line}")));
        sender
    });
    let file = platform::open_private(&path).ok();
    let _ = platform::make_private(&path);
    *SINK.lock() = Some(Sink { path, file, terminal, settings });
}

pub fn configure(settings: Settings) {
    if let Some(sink) = SINK.lock().as_mut() {
        sink.settings = settings;
    }
}

pub fn debug(name: &'static str) -> Entry {
    Entry::new(Level::Debug, name)
}

pub fn info(name: &'static str) -> Entry {
    Entry::new(Level::Info, name)
}

pub fn error(name: &'static str, cause: impl Display) -> Entry {
    Entry::new(Level::Error, name).with("error", format!("{cause:#}"))
}

/// For work whose failure must not stop its caller.
pub fn or_report<T>(name: &'static str, result: anyhow::Result<T>) -> Option<T> {
    result.inspect_err(|cause| error(name, cause).emit()).ok()
}

#[must_use = "call emit"]
pub struct Entry {
    level: Level,
    name: &'static str,
    fields: Map<String, Value>,
    feed_only: Map<String, Value>,
    /// `None` when nothing is printed, so that nothing is prepared for it.
    printing: Option<Settings>,
    boxed: bool,
}

impl Entry {
    fn new(level: Level, name: &'static str) -> Self {
        let printing = SINK.lock().as_ref().filter(|sink| sink.terminal.is_some()).map(|sink| sink.settings);
        let printing = printing.filter(|settings| settings.level.is_some_and(|least| level >= least));
        Self { level, name, fields: Map::new(), feed_only: Map::new(), printing, boxed: false }
    }

    /// A field for both the file and the feed.
    pub fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        let value = match value.into() {
            Value::String(value) => text::safe_preview(&value, MAX_FIELD_CHARS).into(),
            other => other,
        };
        self.fields.insert(key.into(), value);
        self
    }

    /// A preview of a command or a path, for the feed.
    pub fn showing(mut self, key: &str, value: &str) -> Self {
        if let Some(settings) = self.printing {
            self.feed_only.insert(key.into(), text::safe_preview(value, settings.preview_chars).into());
        }
        self
    }

    /// A prompt or a reply. The feed shows it only if the user has asked for content.
    pub fn content(mut self, key: &str, value: &str) -> Self {
        if self.printing.is_some_and(|settings| settings.content) {
            self.feed_only.insert(key.into(), text::safe_prose(value).into());
        }
        self
    }

    /// The pretty style shows it as a box, a field to a line.
    pub fn boxed(self) -> Self {
        Self { boxed: true, ..self }
    }

    pub fn emit(mut self) {
        let mut sink = SINK.lock();
        let Some(sink) = sink.as_mut() else { return };
        if self.level > Level::Debug {
            sink.append(&format!("{} {}\n", timestamp(), self.line(Style::Plain)));
        }
        if let (Some(settings), Some(terminal)) = (self.printing, &sink.terminal) {
            self.fields.append(&mut self.feed_only);
            let _ = terminal.try_send(self.line(settings.style));
        }
    }

    fn line(&self, style: Style) -> String {
        let (level, icon) = match self.level {
            Level::Debug => ("debug", '·'),
            Level::Info => ("info", '•'),
            Level::Error => ("error", '✗'),
        };
        let pairs = || self.fields.iter().map(|(key, value)| format!(" {key}={}", bare(value))).collect::<String>();
        match style {
            Style::Plain => format!("[{level}] {}{}", self.name, pairs()),
            Style::Pretty if self.boxed => {
                let rows = self.fields.iter().map(|(key, value)| format!("│ {key:<11}{:<30}│\n", bare(value)));
                format!("┌─ Gemini Shadow {}┐\n{}└{}┘", "─".repeat(26), rows.collect::<String>(), "─".repeat(42))
            }
            Style::Pretty => {
                format!("{} {icon} {}{}", Local::now().format("%H:%M:%S"), self.name.replace('_', " "), pairs())
            }
            Style::Json => {
                let head = [("ts", timestamp()), ("level", level.into()), ("event", self.name.into())];
                let head = head.into_iter().map(|(key, value)| (key.to_owned(), value.into()));
                Value::Object(head.chain(self.fields.clone()).collect()).to_string()
            }
        }
    }
}

impl Sink {
    fn append(&mut self, line: &str) {
        if self.file.as_ref().and_then(|file| file.metadata().ok()).is_some_and(|file| file.len() > ROTATE_AT_BYTES) {
            self.file = None;
            let _ = std::fs::rename(&self.path, self.path.with_extension("log.1"));
            self.file = platform::open_private(&self.path).ok();
        }
        // A log that cannot be written has nowhere to say so.
        let _ = self.file.as_mut().map(|file| file.write_all(line.as_bytes()));
    }
}

fn timestamp() -> String {
    Utc::now().to_rfc3339_opts(SecondsFormat::Millis, true)
}

/// Quoted only where it must be.
fn bare(value: &Value) -> String {
    match value {
        Value::String(word) if !word.is_empty() && !word.contains([' ', '"', '\n', '\t']) => word.clone(),
        other => other.to_string(),
    }
}
