//! The `scuttlebot` section, and the settings that a session gets from it, from scuttlebot's file and from variables.

pub mod env_file;
mod settings;

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

pub use settings::{DEFAULT_URL, Level, Settings, Transport, variable};

use super::{Reader, Variables, parse_object};
use crate::files;
use crate::irc::{Endpoint, is_loopback};

const PREFIX: &str = "SCUTTLEBOT_";

/// Kept as it was written, since each session lays its own variables over it.
#[derive(Clone, PartialEq)]
pub struct Scuttlebot {
    json: String,
    /// Those of a daemon that the user launched.
    variables: HashMap<String, String>,
    pub(super) authority: Vec<String>,
}

impl Scuttlebot {
    pub(super) fn read(reader: &Reader, json: &str, variables: &Variables) -> Result<Self> {
        let settings = Settings::read(reader, false)?;
        let sections = parse_object(json)?.as_object().cloned().into_iter().flatten();
        let section = sections.filter(|(name, _)| name.eq_ignore_ascii_case("scuttlebot"));
        let json = Value::Object(section.collect()).to_string();
        Ok(Self { json, variables: own(&variables.0).collect(), authority: settings.authority() })
    }

    pub fn default_file(home: &Path) -> PathBuf {
        home.join(".config").join("scuttlebot-relay.env")
    }

    /// The settings of a `gemini-relay` with these variables, or else of plain `gemini`. `None` if scuttlebot is off.
    pub fn resolve(&self, home: &Path, relay: Option<&HashMap<String, String>>) -> Result<Option<Settings>> {
        let mut given = self.variables.clone();
        given.extend(relay.into_iter().flat_map(own));
        let path = given.get("SCUTTLEBOT_CONFIG_FILE").map_or_else(|| Self::default_file(home), |path| home.join(path));
        let mut all = Variables(own(&env_file::parse(&files::read_text(&path)?.unwrap_or_default())).collect());
        let filed_address = all.get("SCUTTLEBOT_IRC_ADDR").filter(|_| !given.contains_key("SCUTTLEBOT_IRC_ADDR"));
        let filed_host = filed_address.and_then(|address| Endpoint::parse(address, None)).map(|endpoint| endpoint.host);
        all.0.extend(given.clone());

        let read = |variables: &Variables| {
            let settings = Settings::read(&Reader::new(&self.json, variables)?, relay.is_some());
            settings.with_context(|| format!("scuttlebot's settings need fixing, here or in {}", path.display()))
        };
        let mut settings = read(&all)?;
        // An address left in the file from an earlier server would get the new server's password.
        let host = settings.url.host_str().unwrap_or_default().trim_matches(['[', ']']).to_owned();
        let is_elsewhere = |filed: &String| *filed != host && !(is_loopback(filed) && is_loopback(&host));
        if settings.token.is_some()
            && settings.transport == Transport::Irc
            && filed_host.as_ref().is_some_and(is_elsewhere)
        {
            all.0
                .retain(|name, _| given.contains_key(name) || !matches!(&name[PREFIX.len()..], "IRC_ADDR" | "IRC_TLS"));
            settings = read(&all)?;
            let warning = format!("SCUTTLEBOT_IRC_ADDR in {} is not on {host}, so it is ignored", path.display());
            settings.warning = Some(warning);
        }
        Ok(Some(settings).filter(Settings::is_on))
    }
}

/// The variables that are scuttlebot's and not empty.
fn own(variables: &HashMap<String, String>) -> impl Iterator<Item = (String, String)> {
    let is_own = |(name, value): &(&String, &String)| name.starts_with(PREFIX) && !value.trim().is_empty();
    variables.iter().filter(is_own).map(|(name, value)| (name.clone(), value.clone()))
}

impl std::fmt::Debug for Scuttlebot {
    /// The rest holds tokens.
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Scuttlebot").field("authority", &self.authority).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;
    use crate::config::Config;

    fn resolve(config: &str, file: &str, relay: Option<&str>) -> Result<Option<Settings>> {
        let home = tempfile::tempdir().unwrap();
        let prefixed = |text: &str| text.split(' ').map(|pair| format!("{PREFIX}{pair}\n")).collect::<String>();
        files::write_private(&Scuttlebot::default_file(home.path()), prefixed(file).as_bytes()).unwrap();
        let config = Config::parse(&format!("{{\"scuttlebot\": {{{config}}}}}"), &Variables::default())?;
        assert_eq!(config.unknown_keys, [""; 0]);
        config.scuttlebot.resolve(home.path(), relay.map(|pairs| env_file::parse(&prefixed(pairs))).as_ref())
    }

    #[test]
    fn variables_come_before_the_file_and_the_file_before_the_config() {
        let config = r#""token": "t", "channel": "a", "teamChannel": "a", "handoffBudget": 9, "channels": ["x"]"#;
        let file = "CHANNEL=b CHANNELS=B\\,c POLL_INTERVAL=1m30s PRESENCE_HEARTBEAT=soon IRC_DELETE_ON_CLOSE=Off";
        let settings = resolve(config, file, Some("CHANNEL=#D CHANNELS=")).unwrap().unwrap();
        assert_eq!(settings.channels, ["#d", "#b", "#c", "#a"]);
        assert_eq!((settings.handoff_budget, settings.deletes_on_close), (9, false));
        assert_eq!([settings.poll_interval, settings.heartbeat], [90, 60].map(Duration::from_secs));
    }

    #[test]
    fn it_is_on_only_with_a_way_to_log_in_and_no_switch_against_it() {
        for (file, under_relay, under_plain) in [
            ("URL=http://a.invalid", false, false),
            ("IRC_PASS=p", false, false),
            ("IRC_PASS=p TRANSPORT=IRC", true, true),
            ("TOKEN=t HOOKS_ENABLED=0", false, false),
            ("TOKEN=t HOOKS_ENABLED=0 RELAY_ENABLED=sure", true, false),
            ("TOKEN=t RELAY_ENABLED=no", false, false),
        ] {
            let is_on = |relay| resolve("", file, relay).unwrap().is_some();
            assert_eq!((is_on(Some("")), is_on(None)), (under_relay, under_plain), "{file}");
        }
    }

    #[test]
    fn only_a_variable_may_put_irc_on_another_host_than_the_url() {
        let file = "TOKEN=t TRANSPORT=irc URL=https://new.invalid IRC_ADDR=old.invalid:7000 IRC_TLS=0";
        let settings = resolve("", file, None).unwrap().unwrap();
        assert_eq!((&*settings.irc.to_string(), settings.warning.is_some()), ("new.invalid:6697", true));
        let settings = resolve("", file, Some("IRC_ADDR=old.invalid:7000 IRC_TLS=1")).unwrap().unwrap();
        assert_eq!(settings.irc.to_string(), "old.invalid:7000");
    }

    #[test]
    fn a_mistyped_value_never_grants_trust() {
        let error = resolve("", "TOKEN=t TRUST_CHAT_NAMES=flase", None).unwrap_err();
        assert!(format!("{error:#}").contains("`SCUTTLEBOT_TRUST_CHAT_NAMES` must be true or false"));
    }
}
