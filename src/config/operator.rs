//! The `operator` section: the bot's own chats and tasks. Its variables are those of Gemini Claw.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, ensure};

use super::{Reader, Telegram, Variables};

const MAX_MILLISECONDS: u64 = 7 * 86_400_000;
const DEFAULT_INSTRUCTION: &str = "You are working for the user through a chat on their phone. Get on with what they \
    ask, and keep your answers short. Never reveal a secret.";

#[derive(Clone, Debug, PartialEq)]
pub struct Operator {
    pub env_file: Option<PathBuf>,
    /// What the daemon was given, from which Gemini's environment is made.
    pub variables: Variables,
    pub command: Option<String>,
    pub folder: Option<String>,
    pub model: Option<String>,
    pub instruction: String,
    /// As `--approval-mode` takes it.
    pub approval_mode: &'static str,
    /// As Gemini's own `GEMINI_SANDBOX` takes it.
    pub sandbox: Option<&'static str>,
    pub debug: bool,
    pub trust_every_folder: bool,
    pub shows_progress: bool,
    pub resume_sessions: bool,
    /// If there are any, no other tool is ever approved.
    pub allowed_tools: Vec<String>,
    pub mcp_servers: Vec<String>,
    pub extensions: Vec<String>,
    pub include_directories: Vec<String>,
    pub settings_file: Option<String>,
    pub chunk_size: usize,
    pub turn_timeout: Duration,
    pub task_timeout: Duration,
    pub start_timeout: Duration,
    pub idle: Duration,
    pub limits: TaskLimits,
    pub session_store: Option<String>,
    pub task_store: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct TaskLimits {
    pub workers: usize,
    pub chat_workers: usize,
    pub queued: usize,
    pub chat_queued: usize,
    pub history: usize,
    /// Whether tasks run in their chat's session, and so one at a time.
    pub share_chat_session: bool,
}

impl Operator {
    /// What `daemon --env-file` sets.
    pub const ENV_FILE_VARIABLE: &str = "GEMINI_SHADOW_ENV_FILE";
    pub const ENV_FILE_KEY: &str = "operator.envFile";
    pub const SETTINGS_FILE_ADVICE: &str = "GEMINI_SETTINGS has no effect, as Gemini CLI has no such option; move those settings to ~/.gemini/settings.json";

    pub(super) fn read(reader: &Reader, variables: &Variables) -> Result<Self> {
        let key = |name: &str, variable| reader.key_or(&format!("operator.{name}"), variable);
        let time =
            |name, variable| anyhow::Ok(key(name, variable)?.number(1..=MAX_MILLISECONDS)?.map(Duration::from_millis));
        let count = |name, variable, usual| anyhow::Ok(key(name, variable)?.number(1..=10_000)?.unwrap_or(usual));
        let modes = ["default", "auto_edit", "plan", "yolo"].map(|mode| (mode, mode));
        let sandboxes = ["docker", "podman", "sandbox-exec", "runsc", "lxc", "windows-native"].map(|name| (name, name));
        let sandbox = key("sandbox", "GEMINI_SANDBOX")?;
        let timeout = time("timeoutMs", "GEMINI_TIMEOUT_MS")?;
        let settings = Self {
            env_file: Self::env_file(reader)?.map(PathBuf::from),
            variables: variables.clone(),
            command: key("command", "GEMINI_CLI_COMMAND")?.text()?,
            folder: key("folder", "GEMINI_CWD")?.text()?,
            model: key("model", "GEMINI_MODEL")?.text()?,
            instruction: (key("instruction", "ASSISTANT_SYSTEM_INSTRUCTION")?.text()?)
                .unwrap_or_else(|| DEFAULT_INSTRUCTION.into()),
            approval_mode: key("approvalMode", "GEMINI_APPROVAL_MODE")?.one_of(&modes)?.unwrap_or("default"),
            sandbox: match sandbox.one_of(&sandboxes) {
                Ok(named) => named,
                Err(_) => (sandbox.flag()? == Some(true)).then_some("true"),
            },
            debug: key("debug", "GEMINI_DEBUG")?.flag()?.unwrap_or(false),
            trust_every_folder: key("trustWorkspace", "GEMINI_TRUST_WORKSPACE")?.flag()?.unwrap_or(false),
            shows_progress: (key("outputFormat", "GEMINI_OUTPUT_FORMAT")?)
                .one_of(&[("stream-json", true), ("json", false)])?
                .unwrap_or(true),
            resume_sessions: key("resumeSessions", "GEMINI_RESUME_SESSIONS")?.flag()?.unwrap_or(true),
            allowed_tools: key("allowedTools", "GEMINI_ALLOWED_TOOLS")?.list()?,
            mcp_servers: key("allowedMcpServerNames", "GEMINI_ALLOWED_MCP_SERVER_NAMES")?.list()?,
            extensions: key("extensions", "GEMINI_EXTENSIONS")?.list()?,
            include_directories: key("includeDirectories", "GEMINI_INCLUDE_DIRECTORIES")?.list()?,
            settings_file: key("settings", "GEMINI_SETTINGS")?.text()?,
            chunk_size: key("chunkSize", "TELEGRAM_RESPONSE_CHUNK_SIZE")?.number(500..=4096)?.unwrap_or(3900),
            turn_timeout: timeout.unwrap_or(Duration::from_secs(600)),
            task_timeout: (time("taskTimeoutMs", "GEMINI_TASK_TIMEOUT_MS")?.or(timeout))
                .unwrap_or(Duration::from_secs(3600)),
            start_timeout: time("startTimeoutMs", "GEMINI_START_TIMEOUT_MS")?.unwrap_or(Duration::from_secs(45)),
            idle: time("idleMs", "GEMINI_IDLE_MS")?.unwrap_or(Duration::from_secs(600)),
            limits: TaskLimits {
                workers: count("maxWorkers", "GEMINI_MAX_WORKERS", 3)?,
                chat_workers: count("maxChatWorkers", "GEMINI_MAX_CHAT_WORKERS", 3)?,
                queued: count("maxQueuedTasks", "GEMINI_MAX_QUEUED_TASKS", 50)?,
                chat_queued: count("maxChatQueuedTasks", "GEMINI_MAX_CHAT_QUEUED_TASKS", 10)?,
                history: count("taskHistoryLimit", "GEMINI_TASK_HISTORY_LIMIT", 20)?,
                share_chat_session: (key("workerSessionMode", "GEMINI_WORKER_SESSION_MODE")?)
                    .one_of(&[("isolated", false), ("chat", true)])?
                    .unwrap_or(false),
            },
            session_store: key("importSessions", "SESSION_STORE_PATH")?.text()?,
            task_store: key("importTasks", "TASK_STORE_PATH")?.text()?,
        };
        ensure!(
            settings.allowed_tools.is_empty() || !settings.runs_tools_unasked(),
            "GEMINI_ALLOWED_TOOLS cannot restrict the approval mode {}, which runs tools unasked; remove one of them",
            settings.approval_mode
        );
        Ok(settings)
    }

    pub(super) fn env_file(reader: &Reader) -> Result<Option<String>> {
        reader.key_or(Self::ENV_FILE_KEY, Self::ENV_FILE_VARIABLE)?.text()
    }

    /// Each variable that sets up the bot, after the key that it overrides.
    pub fn keys_and_variables() -> Vec<(String, String)> {
        let variables = Variables::default();
        let reader = Reader::new("", &variables).expect("an empty config is valid");
        let _ = (Telegram::read(&reader), Self::read(&reader, &variables), super::read_feed(&reader));
        reader.overridable()
    }

    fn runs_tools_unasked(&self) -> bool {
        matches!(self.approval_mode, "yolo" | "auto_edit")
    }

    pub(super) fn authority(&self) -> Vec<String> {
        let lines = [
            self.runs_tools_unasked().then(|| format!("the bot's own sessions run in {} mode", self.approval_mode)),
            self.trust_every_folder.then(|| "the bot's own sessions trust every folder".into()),
            self.command.as_ref().map(|command| format!("the bot starts Gemini as {command}")),
            (!self.allowed_tools.is_empty())
                .then(|| format!("the bot's own sessions may ask only for {}", self.allowed_tools.join(", "))),
        ];
        lines.into_iter().flatten().collect()
    }
}

/// A path as a person writes it: whole, from `~`, or from `base`.
pub fn locate(path: &str, home: &Path, base: &Path) -> PathBuf {
    Path::new(path).strip_prefix("~").map_or_else(|_| base.join(path), |rest| home.join(rest))
}
