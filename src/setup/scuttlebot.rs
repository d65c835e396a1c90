//! `setup`'s flags for scuttlebot.

use anyhow::Result;

use super::plan::Plan;
use crate::config::scuttlebot::{env_file, variable};
use crate::config::{self, Config, Scuttlebot, Variables};
use crate::files;
use crate::paths::Paths;

#[derive(clap::Args)]
#[group(id = "scuttlebot")]
#[command(next_help_heading = "scuttlebot")]
pub struct Options {
    /// scuttlebot's address
    #[arg(long)]
    url: Option<String>,
    /// A token for its API
    #[arg(long)]
    token: Option<String>,
    /// The channel in which sessions are steered
    #[arg(long)]
    channel: Option<String>,
    /// http or irc
    #[arg(long)]
    transport: Option<String>,
    /// Its IRC server, if that is not on the usual port of the same host
    #[arg(long, value_name = "HOST:PORT")]
    irc_addr: Option<String>,
    /// The accounts that may decide and steer, with commas between them
    #[arg(long, value_name = "NAMES")]
    operators: Option<String>,
}

/// Returns the config with what was given. Where scuttlebot's file would override that, it is changed too.
pub(super) fn apply(options: &Options, mut json: String, plan: &mut Plan, paths: &Paths) -> Result<String> {
    let Options { url, token, channel, transport, irc_addr, operators } = options;
    let given = [
        ("url", url),
        ("token", token),
        ("channel", channel),
        ("transport", transport),
        ("ircAddr", irc_addr),
        ("operators", operators),
    ];
    let given: Vec<_> = given.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?.trim()))).collect();
    if given.is_empty() {
        return Ok(json);
    }
    let path = Scuttlebot::default_file(paths.home());
    let mut file = files::read_text(&path)?;
    for (key, value) in given {
        anyhow::ensure!(!value.contains(char::is_control), "`scuttlebot.{key}` must be one line");
        json = config::set(&json, &format!("scuttlebot.{key}"), &value.into())?;
        file = file.map(|text| env_file::replace(&text, &variable(key), value));
    }
    Config::parse(&json, &Variables::default())?;
    if let Some(text) = file {
        plan.write(path, text);
    }
    Ok(json)
}
