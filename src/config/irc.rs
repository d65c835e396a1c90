//! The `irc` section.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use super::{Reader, Setting};
use crate::irc::{Endpoint, Login, Settings, names};

#[derive(Clone, Debug, PartialEq)]
pub struct Irc {
    pub connection: Settings,
    pub channels: Vec<String>,
    /// Accounts, never nicks.
    pub operators: Vec<String>,
    pub max_card_lines: usize,
    /// How long a request waits for a server that has gone away.
    pub patience: Duration,
}

impl Irc {
    pub const MAX_CARD_LINES: usize = 40;
    pub const PATIENCE: Duration = Duration::from_secs(90);
    pub const NO_OPERATORS: &str = "nobody may decide or steer on IRC; list the accounts that may under \
        `irc.operators` in ~/.gemini-shadow-config.json";

    pub(super) fn read(reader: &Reader) -> Result<Option<Self>> {
        let tls = reader.key("irc.tls")?.flag()?;
        let endpoint = reader.key("irc.address")?.endpoint(tls)?;
        let ca_file = reader.key("irc.caFile")?.absolute_path()?;
        let allows_plain_login = reader.key("irc.allowPlainLogin")?.flag()?.unwrap_or(false);
        let account = reader.key("irc.account")?.text()?;
        let password = reader.key("irc.password")?.secret()?;
        let nick = reader.key("irc.nick")?.parsed(names::NICK_RULE, names::own_nick)?;
        let channels = reader.key("irc.channels")?.channels()?;
        let operators = reader.key("irc.operators")?.accounts()?;
        let lines_per_second = reader.key("irc.linesPerSecond")?.number(1..=1000)?.unwrap_or(2);
        let max_card_lines = reader.key("irc.maxCardLines")?.number(5..=500)?.unwrap_or(Self::MAX_CARD_LINES);
        let patience = reader.key("irc.patienceSeconds")?.number(0..=3600)?.map_or(Self::PATIENCE, Duration::from_secs);

        let Some(endpoint) = endpoint else {
            ensure!(account.is_none() && channels.is_empty(), "`irc.address` is missing; give it as host:port");
            return Ok(None);
        };
        let endpoint = Endpoint { ca_file, allows_plain_login, ..endpoint };
        let nick = nick.or_else(|| account.as_deref().and_then(names::own_nick));
        let nick = nick.context("`irc.nick` is needed, unless `irc.account` is given and can serve as a nick")?;
        let login = match (account, password) {
            (Some(account), Some(password)) => Some(Login { account, password }),
            (None, None) => None,
            _ => bail!("`irc.account` and `irc.password` go together; give both"),
        };
        if let Some(login) = &login {
            ensure!(
                endpoint.may_carry_password(),
                "`irc.password` would cross the network unencrypted; set `irc.tls`, or else `irc.allowPlainLogin`"
            );
            ensure!(
                !names::is_listed(&login.account, &operators),
                "`irc.account` may not be among `irc.operators`, or a model's words would count as an operator's; \
                 give the daemon an account of its own"
            );
        }
        ensure!(!channels.is_empty(), "`irc.channels` must name a channel, such as [\"#general\"]");
        let connection = Settings { endpoint, nick, login, needs_accounts: !operators.is_empty(), lines_per_second };
        Ok(Some(Self { connection, channels, operators, max_card_lines, patience }))
    }

    pub(super) fn authority(&self) -> Vec<String> {
        let place = format!("IRC at {} is asked, in {}", self.connection.endpoint, self.channels.join(", "));
        let operators = self.operators.iter().map(|account| format!("IRC account {account} may decide"));
        std::iter::once(place).chain(operators).collect()
    }
}

impl Setting {
    pub(super) fn endpoint(&self, tls: Option<bool>) -> Result<Option<Endpoint>> {
        self.parsed("a host and port, such as irc.example.org:6697", |address| Endpoint::parse(address, tls))
    }

    pub(super) fn channels(&self) -> Result<Vec<String>> {
        names::channels(self.list()?).ok_or_else(|| self.must_be(names::CHANNEL_RULE))
    }

    pub(super) fn accounts(&self) -> Result<Vec<String>> {
        let accounts = self.list()?;
        let are_names = accounts.iter().all(|account| names::is_nick(account));
        are_names.then_some(accounts).ok_or_else(|| self.must_be("account names, with no wildcards or spaces"))
    }

    /// The daemon has no folder of its own to start from.
    pub(super) fn absolute_path(&self) -> Result<Option<PathBuf>> {
        self.parsed("an absolute path, or one that starts with ~/", |path| match path.strip_prefix("~/") {
            Some(rest) => Some(std::env::home_dir()?.join(rest)),
            None => Some(PathBuf::from(path)).filter(|path| path.is_absolute()),
        })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use crate::config::{Config, Variables};

    #[test]
    fn unsafe_or_incomplete_settings_are_refused_with_the_fix() {
        for (key, value, expected) in [
            ("tls", json!(false), "irc.allowPlainLogin"),
            ("operators", json!(["Me"]), "an account of its own"),
            ("operators", json!(["*"]), "no wildcards"),
            ("password", json!(null), "give both"),
            ("address", json!(null), "`irc.address` is missing"),
            ("channels", json!(["#a\r\nQUIT"]), "`irc.channels` must be"),
            ("nick", json!("a b"), "`irc.nick` must be"),
            ("caFile", json!("ca.pem"), "an absolute path"),
        ] {
            let mut irc = json!({"address": "irc.invalid", "account": "me", "password": "hunter2", "channels": "a"});
            irc[key] = value;
            let error = Config::parse(&json!({ "irc": irc }).to_string(), &Variables::default()).unwrap_err();
            assert!(error.to_string().contains(expected), "{error}");
        }
    }
}
