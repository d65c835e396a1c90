//! The link to scuttlebot, which the daemon makes only while a session runs.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use tokio::time::timeout;

use super::Report;
use crate::channel::scuttlebot::{Api, NAME};
use crate::config::Config;
use crate::config::scuttlebot::{Settings, Transport};
use crate::irc::Endpoint;
use crate::paths::Paths;
use crate::setup::migrate::scuttlebot::is_old_hook;
use crate::text::Secret;
use crate::{files, http};

const PATIENCE: Duration = Duration::from_secs(10);

pub(super) async fn check(report: &mut Report, paths: &Paths, config: &Config) -> Result<bool> {
    let settings = match config.scuttlebot.resolve(paths.home(), Some(&Default::default())) {
        Ok(Some(settings)) => settings,
        Ok(None) => return Ok(false),
        Err(fault) => return report.check(NAME, Err(fault)).map(|()| false),
    };
    if let Some(token) = settings.token.clone() {
        report.check(NAME, probe_api(&settings, token).await)?;
    }
    if settings.transport == Transport::Irc {
        report.check(NAME, probe_irc(&settings.irc).await)?;
    }
    for note in settings.warning.as_deref().into_iter().chain(settings.lack_of_operators()) {
        report.note(NAME, note)?;
    }
    if is_old_hook(&files::skim(&paths.gemini().join("settings.json"))) {
        let fault = anyhow!("its shell hooks are still installed, and obey anyone; run `gemini-shadow migrate`");
        report.check(NAME, Err(fault))?;
    }
    Ok(true)
}

async fn probe_api(settings: &Settings, token: Secret) -> Result<String> {
    let api = Api { http: http::client(None).await?, base: settings.url.clone(), token };
    api.messages(&settings.channels[0], None).await?;
    Ok(format!("{} takes the token for {}", settings.url.origin().ascii_serialization(), settings.channels[0]))
}

/// Only a session has a nick to log in with.
async fn probe_irc(server: &Endpoint) -> Result<String> {
    let connect = async { timeout(PATIENCE, server.connect()).await.context("no answer")? };
    connect.await.map_err(|fault| {
        anyhow!("IRC server {server}: {fault:#}; start it, or name another with `gemini-shadow setup --irc-addr`")
    })?;
    Ok(format!("the IRC server {server} takes connections"))
}
