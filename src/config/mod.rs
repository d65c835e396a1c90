//! The settings in `~/.gemini-shadow-config.json`. Each is defined once, where its section is read.

mod bridge;
mod edit;
pub mod env_file;
mod install;
mod irc;
mod json;
mod operator;
mod reader;
pub mod scuttlebot;
mod telegram;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};

pub use bridge::{Bridge, BridgeProtocol};
pub use edit::set;
pub use install::Install;
pub use irc::Irc;
pub use json::{parse_object, read_object};
pub use operator::{Operator, TaskLimits, locate};
pub use reader::{Reader, Setting, Variables};
pub use scuttlebot::Scuttlebot;
pub use telegram::Telegram;

use crate::paths::Paths;
pub use crate::text::Secret;
use crate::{feed, files, text};

/// Below the day that the hook table gives Gemini's own timer, so that ours always ends first.
pub const MAX_TIMEOUT_SECONDS: u64 = 86_000;

#[derive(Clone, Debug, PartialEq)]
pub struct Config {
    pub enabled: bool,
    pub approval: Approval,
    pub telegram: Option<Telegram>,
    pub bridge: Option<Bridge>,
    pub irc: Option<Irc>,
    pub scuttlebot: Scuttlebot,
    pub operator: Operator,
    pub feed: feed::Settings,
    pub history_days: u32,
    pub audit_days: u32,
    pub unknown_keys: Vec<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Approval {
    pub timeout: Duration,
    pub exempt_yolo: bool,
    pub exempt_headless: bool,
}

impl Config {
    /// A missing file gives the defaults. An empty one was cut short, and must not switch the gate off.
    /// The env file that it names adds to `variables`, and overrides none.
    pub fn load(path: &Path, variables: &Variables) -> Result<Self> {
        let json = files::read_text(path)?.unwrap_or_else(|| "{}".into());
        ensure!(!json.trim().is_empty(), "the config {} is empty; restore it or remove it", path.display());
        let needs_fixing = || format!("the config {} needs fixing", path.display());
        let home = path.parent().unwrap_or(path);
        let named = Reader::new(&json, variables).and_then(|reader| Operator::env_file(&reader));
        let env_file = named.with_context(needs_fixing)?.map(|file| locate(&file, home, home));
        let mut all = Variables(env_file.as_deref().map(env_file::read).transpose()?.unwrap_or_default());
        all.0.extend(variables.0.clone());
        let mut config = Self::parse(&json, &all).with_context(needs_fixing)?;
        config.operator.env_file = env_file;
        // The secrets in scuttlebot's own file must be known, and so hidden, before any session needs them.
        let _ = config.scuttlebot.resolve(home, None);
        Ok(config)
    }

    /// The file alone, as a daemon in the background reads it.
    pub fn of_home(paths: &Paths) -> Result<Self> {
        Self::load(&paths.config(), &Variables::default())
    }

    pub fn parse(json: &str, variables: &Variables) -> Result<Self> {
        Self::read(&Reader::new(json, variables)?, json, variables)
    }

    /// Every key, in lower case.
    pub fn keys() -> Vec<String> {
        let variables = Variables::default();
        let reader = Reader::new("", &variables).expect("an empty config is valid");
        let _ = Self::read(&reader, "", &variables);
        reader.known_keys()
    }

    fn read(reader: &Reader, json: &str, variables: &Variables) -> Result<Self> {
        let timeout = reader.key("approval.timeoutSeconds")?.number(1..=MAX_TIMEOUT_SECONDS)?;
        Ok(Self {
            enabled: reader.key("enabled")?.flag()?.unwrap_or(true),
            approval: Approval {
                timeout: Duration::from_secs(timeout.unwrap_or(1800)),
                exempt_yolo: reader.key("approval.exemptYolo")?.flag()?.unwrap_or(false),
                exempt_headless: reader.key("approval.exemptHeadless")?.flag()?.unwrap_or(false),
            },
            telegram: Telegram::read(reader)?,
            bridge: Bridge::read(reader)?,
            irc: Irc::read(reader)?,
            scuttlebot: Scuttlebot::read(reader, json, variables)?,
            operator: Operator::read(reader, variables)?,
            feed: read_feed(reader)?,
            history_days: reader.key("historyDays")?.number(0..=3650)?.unwrap_or(7),
            audit_days: reader.key("auditDays")?.number(1..=3650)?.unwrap_or(90),
            unknown_keys: reader.unknown_keys(),
        })
    }

    /// What a user should hear about IRC and scuttlebot, such as how to name operators. `variables` are a relay's.
    pub fn chat_advice(&self, home: &Path, variables: &std::collections::HashMap<String, String>) -> Vec<String> {
        let irc = self.irc.iter().filter(|irc| irc.operators.is_empty()).map(|_| Irc::NO_OPERATORS.to_owned());
        let scuttlebot = match self.scuttlebot.resolve(home, Some(variables)) {
            Ok(Some(settings)) => [settings.lack_of_operators().map(str::to_owned), settings.warning],
            Ok(None) => [None, None],
            Err(fault) => [Some(format!("{fault:#}")), None],
        };
        irc.chain(scuttlebot.into_iter().flatten()).collect()
    }

    /// Who may decide and what is gated, a line for each. The phone hears when these change.
    pub fn authority(&self) -> Vec<String> {
        let mut lines = Vec::new();
        let mut note = |holds: bool, line: &str| lines.extend(holds.then(|| line.to_owned()));
        note(!self.enabled, "Gemini Shadow is switched off");
        note(self.approval.exempt_yolo, "--yolo runs are not gated");
        note(self.approval.exempt_headless, "headless runs are not gated");
        lines.extend(self.telegram.iter().flat_map(Telegram::authority));
        lines.extend(self.bridge.iter().map(Bridge::authority));
        lines.extend(self.irc.iter().flat_map(Irc::authority));
        lines.extend_from_slice(&self.scuttlebot.authority);
        lines.extend(self.operator.authority());
        lines.iter().map(|line| text::redact_output(line).into_owned()).collect()
    }
}

impl Default for Config {
    fn default() -> Self {
        Self::parse("", &Variables::default()).expect("every setting has a default")
    }
}

/// The variables of this process that hold one of our secrets, and that no child may inherit.
pub fn secret_variables(paths: &Paths) -> Vec<String> {
    // Reading the settings is what makes their secrets known.
    let _ = Config::of_home(paths);
    let is_secret = |name: &str, value: &str| {
        matches!(name, "SCUTTLEBOT_TOKEN" | "SCUTTLEBOT_IRC_PASS" | "TELEGRAM_BOT_TOKEN")
            || text::holds_our_secret(value)
    };
    Variables::of_this_process()
        .0
        .into_iter()
        .filter(|(name, value)| is_secret(name, value))
        .map(|(name, _)| name)
        .collect()
}

fn read_feed(reader: &Reader) -> Result<feed::Settings> {
    use feed::{Level, Style};
    let styles = [("pretty", Style::Pretty), ("plain", Style::Plain), ("json", Style::Json)];
    let levels = [("silent", None), ("info", Some(Level::Info)), ("debug", Some(Level::Debug))];
    let preview = reader.key_or("feed.previewChars", "OPERATOR_LOG_PREVIEW_CHARS")?;
    Ok(feed::Settings {
        style: reader.key_or("feed.style", "OPERATOR_LOG_STYLE")?.one_of(&styles)?.unwrap_or(Style::Pretty),
        level: reader.key_or("feed.level", "OPERATOR_LOG_LEVEL")?.one_of(&levels)?.unwrap_or(Some(Level::Info)),
        content: reader.key_or("feed.content", "OPERATOR_LOG_CONTENT")?.flag()?.unwrap_or(false),
        preview_chars: preview.number(1..=100_000)?.unwrap_or(120),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(json: &str) -> Result<Config> {
        Config::parse(json, &Variables::default())
    }

    #[test]
    fn case_comments_and_quotes_change_nothing() {
        let clean = r#"{"enabled":false,"telegram":{"token":"1:abc","allowedUserIds":[7,8.0]},"approval":{"timeoutSeconds":9}}"#;
        let typed = r#"{ // mine
            "Enabled": "No", "TELEGRAM": {"Token": " 1:abc ", "allowedUserIDs": "7, 8"},
            "approval": {"timeoutseconds": "9"}, }"#;
        assert_eq!(parse(typed).unwrap(), parse(clean).unwrap());
    }

    #[test]
    fn an_error_names_the_setting_and_never_its_value() {
        for (json, expected) in [
            (r#"{"telegram":{"token":"hunter2"}}"#, "`telegram.token` must be"),
            (r#"{"telegram":{"token":"1:a","allowedUserIds":["hunter2"]}}"#, "`telegram.allowedUserIds` must be"),
            (r#"{"telegram":"hunter2"}"#, "`telegram` must be an object"),
            (r#"{"approval":{"timeoutSeconds":86400}}"#, "from 1 to 86000"),
            (r#"{"enabled":true,"Enabled":false}"#, "given twice"),
            (r#"{"a": hunter2"#, "not valid JSON"),
            (r#"{"telegram":{"token":"1:hunter2"},"telegram":{}}"#, "`telegram` is given twice"),
            (r#"{"operator":{"folder":"C:\Users\hunter2"}}"#, "in a Windows path"),
            (r#"{"operator":{"folder":"C:\users\hunter2"}}"#, "in a Windows path"),
            (r#"{"operator":{"folder":"C:\temp\new"}}"#, "in a Windows path"),
            ("[]", "one JSON object"),
        ] {
            let message = format!("{:#}", parse(json).unwrap_err());
            assert!(message.contains(expected) && !message.contains("hunter2"), "{message}");
        }
    }

    #[test]
    fn a_variable_overrides_its_key_and_a_misspelt_key_is_noticed() {
        let variables = Variables([("TELEGRAM_ALLOWED_USER_IDS".to_owned(), "5".to_owned())].into());
        let json = r#"{"telegram":{"token":"1:a","allowedUserIds":[7],"apiUri":"x"}}"#;
        let config = Config::parse(json, &variables).unwrap();
        assert_eq!(config.telegram.unwrap().allowed_user_ids, [5]);
        assert_eq!(config.unknown_keys, ["telegram.apiUri"]);
    }
}
