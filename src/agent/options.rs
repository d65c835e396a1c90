//! The command line, with one or two dashes before a flag.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use clap::{CommandFactory, Parser, value_parser};

use super::model::Source;
use crate::config::{Secret, Variables};
use crate::irc::{Endpoint, Login, Settings, names};

/// A bot that lives in IRC and answers mentions and direct messages with a Gemini model.
///
/// Other users of a machine can see flags, so prefer the variables for secrets.
#[derive(Parser)]
#[command(name = "gemini-agent", version, args_override_self = true)]
pub struct Options {
    /// The IRC server
    #[arg(long, value_name = "HOST:PORT", default_value = "127.0.0.1:6667")]
    irc: String,
    /// The bot's nick and account
    #[arg(long, default_value = "gemini")]
    nick: String,
    /// The account's password [default: $SCUTTLEBOT_IRC_PASS]
    #[arg(long)]
    pass: Option<String>,
    /// The channels to join, with commas between them
    #[arg(long, default_value = "#general")]
    channels: String,
    /// Whether to use TLS [default: for port 6697 and for any other machine]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    tls: Option<bool>,
    /// A PEM file with the only CAs to trust for IRC
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Let the password go to another machine without TLS
    #[arg(long)]
    allow_plain_login: bool,
    /// scuttlebot's address [default: $SCUTTLEBOT_URL, or http://localhost:8080]
    #[arg(long, value_name = "URL")]
    api_url: Option<String>,
    /// A token for scuttlebot's gateway [default: $SCUTTLEBOT_TOKEN]
    #[arg(long)]
    token: Option<String>,
    /// The gateway's name for the model
    #[arg(long, default_value = "gemini")]
    backend: String,
    /// A key for the Gemini API, used in place of the gateway [default, when there is no token: $GEMINI_API_KEY]
    #[arg(long, value_name = "KEY")]
    api_key: Option<String>,
    /// The Gemini API's address [default: $GOOGLE_GEMINI_BASE_URL, or Google's]
    #[arg(long, value_name = "URL")]
    base_url: Option<String>,
    /// The model to ask through the Gemini API
    #[arg(long, default_value = "gemini-flash-latest")]
    model: String,
    /// How long to wait for the model
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = value_parser!(u64).range(1..=3600))]
    timeout: u64,
    /// The most questions to take in a minute; one sender gets half of them
    #[arg(long, value_name = "NUMBER", default_value_t = 20, value_parser = value_parser!(u16).range(1..))]
    pub replies_per_minute: u16,
    /// The most lines of one reply
    #[arg(long, value_name = "NUMBER", default_value_t = 8, value_parser = value_parser!(u16).range(1..=200))]
    pub max_lines: u16,
    /// The pace of sending, after a burst of five lines
    #[arg(long, value_name = "NUMBER", default_value_t = 2, value_parser = value_parser!(u32).range(1..=1000))]
    lines_per_second: u32,
}

impl Options {
    pub fn of_this_process() -> Self {
        Self::parse_from(spelt_in_full(std::env::args_os()))
    }

    pub fn irc(&self, variables: &Variables) -> Result<Settings> {
        let endpoint = Endpoint::parse(&self.irc, self.tls).context("--irc must be a host and port")?;
        let endpoint =
            Endpoint { ca_file: self.ca_file.clone(), allows_plain_login: self.allow_plain_login, ..endpoint };
        ensure!(
            endpoint.may_carry_password(),
            "the password would cross the network unencrypted; use TLS, or else give --allow-plain-login"
        );
        let nick = names::own_nick(&self.nick).with_context(|| format!("--nick must be {}", names::NICK_RULE))?;
        let password = given(&self.pass).or(variables.get("SCUTTLEBOT_IRC_PASS"));
        let password = Secret::new(password.context("give the password with --pass or SCUTTLEBOT_IRC_PASS")?.into());
        let login = Some(Login { account: nick.clone(), password });
        Ok(Settings { endpoint, nick, login, needs_accounts: false, lines_per_second: self.lines_per_second })
    }

    pub fn channels(&self) -> Result<Vec<String>> {
        let listed = self.channels.split(',').map(str::trim).filter(|name| !name.is_empty());
        names::channels(listed).with_context(|| format!("--channels must be {}", names::CHANNEL_RULE))
    }

    /// A key that is merely inherited never overrides a token.
    pub fn source(&self, variables: &Variables) -> Result<Source> {
        let token = given(&self.token).or(variables.get("SCUTTLEBOT_TOKEN")).map(|token| Secret::new(token.into()));
        let inherited = variables.get("GEMINI_API_KEY").filter(|_| token.is_none());
        let address = |flag: &str, value: Option<&str>, default: &str| {
            let url = url::Url::parse(value.unwrap_or(default)).ok();
            let url = url.filter(|url| matches!(url.scheme(), "http" | "https"));
            url.with_context(|| format!("{flag} must be an address that starts with https:// or http://"))
        };
        Ok(match (given(&self.api_key).or(inherited), token) {
            (Some(key), _) => {
                let base = given(&self.base_url).or(variables.get("GOOGLE_GEMINI_BASE_URL"));
                let base = address("--base-url", base, "https://generativelanguage.googleapis.com")?;
                Source::Direct { base, key: Secret::new(key.into()), model: self.model.clone() }
            }
            (None, Some(token)) => {
                let base = given(&self.api_url).or(variables.get("SCUTTLEBOT_URL"));
                let base = address("--api-url", base, crate::config::scuttlebot::DEFAULT_URL)?;
                Source::Gateway { base, token, backend: self.backend.clone() }
            }
            (None, None) => bail!("give a scuttlebot token (--token) or a Gemini API key (--api-key)"),
        })
    }

    pub fn timeout(&self) -> Duration {
        Duration::from_secs(self.timeout)
    }
}

fn given(flag: &Option<String>) -> Option<&str> {
    flag.as_deref().map(str::trim).filter(|value| !value.is_empty())
}

/// Turns `-flag value` into `--flag=value`, so that a value may start with a dash too.
fn spelt_in_full(mut words: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut command = Options::command();
    command.build();
    let mut spelt: Vec<OsString> = words.next().into_iter().collect();
    while let Some(word) = words.next() {
        let bare = word.to_str().filter(|word| word.starts_with('-')).unwrap_or_default().trim_start_matches('-');
        let Some(flag) = command.get_arguments().find(|flag| flag.get_long() == bare.split('=').next()) else {
            spelt.push(word);
            continue;
        };
        let mut full = OsString::from(format!("--{bare}"));
        let needs_value = flag.get_num_args().is_some_and(|count| count.min_values() > 0) && !bare.contains('=');
        if needs_value && let Some(value) = words.next() {
            full.push("=");
            full.push(value);
        }
        spelt.push(full);
    }
    spelt
}
