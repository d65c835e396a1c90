//! One session's scuttlebot settings. The variable `SCUTTLEBOT_IRC_ADDR` is the key `scuttlebot.ircAddr`, and so on.

use std::collections::HashMap;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use url::Url;

use crate::config::{Reader, Secret, Setting};
use crate::irc::{Endpoint, names};
use crate::text;

pub const DEFAULT_URL: &str = "http://localhost:8080";
const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
const LONGEST_INTERVAL: Duration = Duration::from_secs(86_400);

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    is_enabled: bool,
    pub url: Url,
    pub token: Option<Secret>,
    pub transport: Transport,
    pub irc: Endpoint,
    /// Without one, the nick is registered through the API.
    pub irc_password: Option<Secret>,
    pub lines_per_second: u32,
    /// The control channel comes first.
    pub channels: Vec<String>,
    pub levels: HashMap<String, Level>,
    pub agent_type: String,
    pub deletes_on_close: bool,
    pub interrupts: bool,
    pub handoff_budget: u32,
    pub poll_interval: Duration,
    /// Zero for none.
    pub heartbeat: Duration,
    pub session_id: Option<String>,
    pub nick: Option<String>,
    pub state_file: Option<PathBuf>,
    pub max_posts: usize,
    pub post_width: usize,
    pub operators: Vec<String>,
    /// The names, or `prefix*` patterns, of other agents that may hand work over.
    pub agents: Vec<String>,
    /// Whether a name that anyone with a chat token could have given counts.
    pub trusts_chat_names: bool,
    pub warning: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transport {
    Http,
    Irc,
}

/// How much a channel is told.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Level {
    Minimal,
    Actions,
    Full,
}

impl Level {
    /// `debug` would add the model's thoughts, which Gemini's hooks do not give out.
    pub fn named(name: &str) -> Option<Self> {
        match name.trim().to_ascii_lowercase().as_str() {
            "minimal" => Some(Self::Minimal),
            "actions" => Some(Self::Actions),
            "full" | "debug" => Some(Self::Full),
            _ => None,
        }
    }
}

impl Settings {
    pub(super) fn read(reader: &Reader, is_relay: bool) -> Result<Self> {
        let get = |key: &str| reader.key_or(&format!("scuttlebot.{key}"), &variable(key));
        let (relay, hooks) = (switch(&get("relayEnabled")?)?, switch(&get("hooksEnabled")?)?);
        let url = Url::parse(get("url")?.url()?.as_deref().unwrap_or(DEFAULT_URL))?;
        let tls = switch(&get("ircTls")?)?;
        let irc = get("ircAddr")?.endpoint(tls)?.or_else(|| Endpoint::parse(url.host_str()?, tls));

        let mut channels = get("channel")?.channels()?;
        if channels.is_empty() {
            channels.push("#general".into());
        }
        for key in ["channels", "projectChannel", "teamChannel"] {
            channels.extend(get(key)?.channels()?);
        }
        let resolution = get("channelResolution")?;
        let level = |pair: &String| {
            let (channel, level) = pair.rsplit_once(':')?;
            names::channel(channel.trim()).zip(Level::named(level))
        };
        let levels = resolution.list()?.iter().map(level).collect::<Option<_>>();
        let transports = [("http", Transport::Http), ("irc", Transport::Irc)];
        let poll_interval = duration(&get("pollInterval")?)?.filter(|interval| !interval.is_zero());
        let (nick, operators) = (public_name(&get("nick")?)?, get("operators")?.accounts()?);
        anyhow::ensure!(
            !nick.as_ref().is_some_and(|nick| names::is_listed(nick, &operators)),
            "the scuttlebot nick may not be an operator's, or a model's words would count as an operator's"
        );

        Ok(Self {
            is_enabled: if is_relay { relay.or(hooks) } else { hooks.or(relay) }.unwrap_or(true),
            token: get("token")?.secret()?,
            transport: get("transport")?.one_of(&transports)?.unwrap_or(Transport::Http),
            irc: Endpoint {
                ca_file: get("ircCaFile")?.absolute_path()?,
                allows_plain_login: get("ircAllowPlainLogin")?.flag()?.unwrap_or(false),
                ..irc.context("the scuttlebot URL names no host")?
            },
            irc_password: get("ircPass")?.secret()?,
            lines_per_second: get("ircLinesPerSecond")?.number(1..=1000)?.unwrap_or(20),
            channels: names::channels(channels).unwrap_or_default(),
            levels: levels
                .ok_or_else(|| resolution.must_be("CHANNEL:LEVEL pairs, with minimal, actions, full or debug"))?,
            agent_type: get("ircAgentType")?.text()?.unwrap_or_else(|| "worker".into()),
            deletes_on_close: switch(&get("ircDeleteOnClose")?)?.unwrap_or(true),
            interrupts: switch(&get("interruptOnMessage")?)?.unwrap_or(true),
            handoff_budget: get("handoffBudget")?.number(0..=1000)?.unwrap_or(4),
            poll_interval: poll_interval.unwrap_or(Duration::from_secs(2)),
            heartbeat: duration(&get("presenceHeartbeat")?)?.unwrap_or(Duration::from_secs(60)),
            session_id: public_name(&get("sessionId")?)?,
            nick,
            state_file: get("channelStateFile")?.absolute_path()?,
            max_posts: get("afterAgentMaxPosts")?.number(1..=200)?.unwrap_or(6),
            post_width: get("afterAgentChunkWidth")?.number(8..=100_000)?.unwrap_or(360),
            operators,
            agents: get("agents")?.list()?,
            trusts_chat_names: get("trustChatNames")?.flag()?.unwrap_or(false),
            warning: None,
            url,
        })
    }

    pub(super) fn is_on(&self) -> bool {
        self.is_enabled && (self.token.is_some() || self.transport == Transport::Irc && self.irc_password.is_some())
    }

    /// Why nobody is obeyed, and the fix.
    pub fn lack_of_operators(&self) -> Option<&'static str> {
        if self.operators.is_empty() {
            Some(
                "nobody may decide or steer through scuttlebot; name those who may with SCUTTLEBOT_OPERATORS=alice,bob \
                 in ~/.config/scuttlebot-relay.env, or under `scuttlebot.operators` in the config",
            )
        } else if self.transport == Transport::Http && !self.trusts_chat_names {
            Some(
                "nobody may decide or steer through scuttlebot, since any chat token can post over HTTP under an \
                 operator's name; set SCUTTLEBOT_TRANSPORT=irc, or accept that with SCUTTLEBOT_TRUST_CHAT_NAMES=1",
            )
        } else {
            None
        }
    }

    pub fn authority(&self) -> Vec<String> {
        let place = match self.transport {
            Transport::Http => self.url.origin().ascii_serialization(),
            Transport::Irc => self.irc.to_string(),
        };
        let operators = self.operators.iter().map(|name| format!("{name} may decide through scuttlebot at {place}"));
        let agents = self.agents.iter().map(|name| format!("agent {name} may steer through scuttlebot at {place}"));
        let trust = self.trusts_chat_names.then(|| "names in scuttlebot's chat are trusted without proof".to_owned());
        operators.chain(agents).chain(trust).map(|line| text::redact_output(&line).into_owned()).collect()
    }
}

/// The variable that overrides a key.
pub fn variable(key: &str) -> String {
    let words = key.chars().flat_map(|c| c.is_ascii_uppercase().then_some('_').into_iter().chain([c]));
    format!("{}{}", super::PREFIX, words.collect::<String>().to_ascii_uppercase())
}

/// A part of the nick, which everyone in the chat sees, in a form that redaction no longer knows.
fn public_name(setting: &Setting) -> Result<Option<String>> {
    let is_token = |name: &str| name.len() >= 20 && text::redact_output(name) != name;
    setting.parsed("a name, not a token", |name| (!is_token(name)).then(|| name.to_owned()))
}

/// As scuttlebot reads it: whatever is not a no is a yes.
fn switch(setting: &Setting) -> Result<Option<bool>> {
    Ok(setting.text()?.map(|_| !matches!(setting.flag(), Ok(Some(false)))))
}

/// Seconds, or such as `1m30s`. As in scuttlebot, anything else gives the default.
fn duration(setting: &Setting) -> Result<Option<Duration>> {
    let parse = |text: String| match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => humantime::parse_duration(&text).ok(),
    };
    let bounded = |time: Duration| if time.is_zero() { time } else { time.clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL) };
    Ok(setting.text()?.and_then(parse).map(bounded))
}
