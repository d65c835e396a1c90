//! Reports on the operator's settings and tasks.

use anyhow::Result;

use super::board::State;
use super::progress::Usage;
use super::tasks::prompt_of;
use super::{Operator, field, listed};
use crate::config;
use crate::feed;
use crate::hub::commands::Reply;
use crate::text::{self, Block};

const LISTED_TASKS: usize = 10;

const PLAN: [&str; 4] = [
    "A message goes to this chat's own Gemini session, one turn at a time. /stop cancels a turn, and /reset starts afresh.",
    "/task runs a prompt in the background, and reports here when it is done.",
    "A tool call that Gemini wants confirmed comes as a card, unless one of your /rules covers it.",
    "To steer a Gemini in a terminal, reply to one of its messages, or use /say or /to.",
];

impl Operator {
    /// The first entry of the feed.
    pub(super) fn introduce(&self) {
        let config = self.hub.config();
        let settings = &config.operator;
        feed::info("startup")
            .with("bot", config.telegram.as_ref().map(config::Telegram::bot_id))
            .with("mode", settings.approval_mode)
            .with("workers", settings.limits.workers)
            .with("model", settings.model.as_deref().unwrap_or("default"))
            .with("sessions", session_mode(settings))
            .with("extensions", settings.extensions.len())
            .boxed()
            .emit();
        if settings.settings_file.is_some() {
            feed::error("setting_ignored", config::Operator::SETTINGS_FILE_ADVICE).emit();
        }
    }

    pub(super) fn status(&self, chat: i64) -> Result<Vec<Block>> {
        let settings = &self.hub.config().operator;
        let on = |flag| if flag { "on" } else { "off" };
        let session = match (self.memory(chat)?.session, self.unanswered(chat)) {
            (None, 0) => "none yet".into(),
            (None, _) => "starting".into(),
            (Some(id), 0) => format!("{id}, idle"),
            (Some(id), count) => format!("{id}, working, {} waiting", count - 1),
        };
        let mut blocks = vec![
            Block::Title("This chat".into()),
            self.describe_target(chat)?,
            field("Folder", self.folder(chat)?.to_string_lossy()),
            field("Own session", session),
            field("Model", settings.model.as_deref().unwrap_or("Gemini's default")),
            Block::Text(format!(
                "Approval mode: {}. YOLO: {}. Sandbox: {}. Debug: {}. Progress: {}.",
                settings.approval_mode,
                on(settings.approval_mode == "yolo"),
                on(settings.sandbox.is_some()),
                on(settings.debug),
                on(settings.shows_progress),
            )),
        ];
        blocks.extend(self.workers(chat));
        blocks.extend(settings_advice(settings));
        Ok(blocks)
    }

    pub(super) fn tools(&self) -> Reply {
        let settings = &self.hub.config().operator;
        let mut blocks = vec![
            field("Tools that may ask for approval", listed(&settings.allowed_tools, "all")),
            field("MCP servers", listed(&settings.mcp_servers, "all")),
            field("Extensions", listed(&settings.extensions, "all")),
            field("Further directories", listed(&settings.include_directories, "none")),
        ];
        if !settings.allowed_tools.is_empty() {
            let note = "The list approves nothing, and does not stop what Gemini runs unasked, such as reads.";
            blocks.push(Block::Text(note.into()));
        }
        blocks.extend(settings_advice(settings));
        Reply::of(blocks)
    }

    pub(super) fn workers(&self, chat: i64) -> Vec<Block> {
        let (settings, board) = (&self.hub.config().operator, self.board.lock());
        let limits = settings.limits;
        let load = |label, state, limit, chat_limit| {
            let (all, own) = (board.count(state, None), board.count(state, Some(chat)));
            Block::Text(format!("{label}: {all} of {limit}; this chat {own} of {chat_limit}"))
        };
        let running: Vec<_> =
            board.of_chat(chat).filter(|it| it.state == State::Running).map(|it| it.id.clone()).collect();
        vec![
            load("Tasks running", State::Running, limits.workers, limits.chat_workers),
            load("Tasks waiting", State::Queued, limits.queued, limits.chat_queued),
            field("Running here", listed(&running, "none")),
            Block::Text(format!(
                "Task sessions: {}. Paused: {}. History: {} tasks.",
                session_mode(settings),
                if board.paused { "yes" } else { "no" },
                limits.history
            )),
        ]
    }

    pub(super) fn list_tasks(&self, chat: i64) -> Reply {
        let board = self.board.lock();
        let newest = board.of_chat(chat).rev().take(LISTED_TASKS);
        let lines = newest.map(|it| field(&format!("{} {}", it.id, it.state.word()), text::safe_preview(&it.text, 60)));
        match lines.collect::<Vec<_>>() {
            lines if lines.is_empty() => Reply::text("This chat has no tasks. /task starts one."),
            lines => Reply::of(lines),
        }
    }

    pub(super) fn task_status(&self, chat: i64, id: &str) -> Result<Reply> {
        let task = self.task(chat, id)?;
        let mut blocks = vec![
            Block::Title(format!("Task {}: {}", task.id, task.state.word())),
            prompt_of(&task, 120),
            field("Tools", listed(&task.usage.tools, "none")),
            field("Failed tools", listed(&task.usage.failed_tools, "none")),
            subagents(&[&task.usage]),
        ];
        blocks.extend(task.error.map(|error| field("Cause", error)));
        blocks.extend(task.response.map(|response| Block::Quote(text::preview(&response, 500))));
        Ok(Reply { session: Some(task.id), ..Reply::of(blocks) })
    }

    pub(super) fn list_subagents(&self, chat: i64) -> Reply {
        let board = self.board.lock();
        Reply::of(vec![
            field("Configured extensions", listed(&self.hub.config().operator.extensions, "none named")),
            subagents(&board.of_chat(chat).map(|task| &task.usage).collect::<Vec<_>>()),
            Block::Text("A subagent counts only if Gemini reported starting it in one of this chat's tasks.".into()),
        ])
    }
}

pub fn plan() -> Reply {
    Reply::of(PLAN.map(|line| Block::Text(line.into())).into())
}

fn subagents(usages: &[&Usage]) -> Block {
    let mut names: Vec<&str> = usages.iter().flat_map(|usage| &usage.subagents).map(String::as_str).collect();
    names.sort_unstable();
    names.dedup();
    let was_refused = usages.iter().flat_map(|usage| &usage.failed_tools).any(|tool| tool == "invoke_agent");
    let report = match names.is_empty() {
        false => format!("observed: {}", names.join(", ")),
        true if was_refused => "unavailable: the model asked for one, and Gemini did not start it".into(),
        true => "not observed".into(),
    };
    field("Subagents", report)
}

fn session_mode(settings: &config::Operator) -> &'static str {
    if settings.limits.share_chat_session { "chat" } else { "isolated" }
}

fn settings_advice(settings: &config::Operator) -> Option<Block> {
    settings.settings_file.as_ref().map(|_| Block::Text(format!("⚠ {}.", config::Operator::SETTINGS_FILE_ADVICE)))
}
