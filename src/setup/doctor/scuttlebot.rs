//! The link to scuttlebot, which the daemon makes only while a session runs.

use anyhow::{Result, anyhow};

use super::Report;
use crate::channel::scuttlebot::{Api, NAME};
use crate::config::Config;
use crate::config::scuttlebot::Settings;
use crate::paths::Paths;
use crate::setup::migrate::scuttlebot::is_old_hook;
use crate::{files, http};

pub(super) async fn check(report: &mut Report, paths: &Paths, config: &Config) -> Result<bool> {
    let settings = match config.scuttlebot.resolve(paths.home(), Some(&Default::default())) {
        Ok(Some(settings)) => settings,
        Ok(None) => return Ok(false),
        Err(fault) => return report.check(NAME, Err(fault)).map(|()| false),
    };
    report.check(NAME, probe(&settings).await)?;
    for note in settings.warning.as_deref().into_iter().chain(settings.lack_of_operators()) {
        report.note(NAME, note)?;
    }
    if is_old_hook(&files::skim(&paths.gemini().join("settings.json"))) {
        let fault = anyhow!("its shell hooks are still installed, and obey anyone; run `gemini-shadow migrate`");
        report.check(NAME, Err(fault))?;
    }
    Ok(true)
}

async fn probe(settings: &Settings) -> Result<String> {
    let Some(token) = settings.token.clone() else {
        return Ok(format!("set up for IRC at {}, which is tried when a session starts", settings.irc));
    };
    let api = Api { http: http::client(None).await?, base: settings.url.clone(), token };
    api.messages(&settings.channels[0], None).await?;
    Ok(format!("{} takes the token for {}", settings.url.origin().ascii_serialization(), settings.channels[0]))
}
