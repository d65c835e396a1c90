//! The links from the daemon to the phone.

use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use serde_json::json;

use super::Report;
use crate::channel::shadowbridge;
use crate::channel::telegram::{Api, Failure};
use crate::config::{self, Config};
use crate::hub::{ChannelStatus, Status};
use crate::paths::Paths;
use crate::wire::{Command, client};

/// How long a daemon that has just started gets to make first contact.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

pub(super) fn check(report: &mut Report, paths: &Paths, config: &Config) -> Result<()> {
    let runtime = crate::platform::runtime()?;
    if let Some(telegram) = &config.telegram {
        report.check("Telegram bot", runtime.block_on(check_telegram(telegram)))?;
    }
    if let Some(bridge) = &config.bridge {
        runtime.block_on(super::bridge::check(report, paths, bridge))?;
    }
    let has_scuttlebot = runtime.block_on(super::scuttlebot::check(report, paths, config))?;
    let channels = running_channels(paths)?;
    for channel in channels.iter().filter(|channel| channel.name != shadowbridge::NAME) {
        let health =
            channel.health.fault.clone().map_or_else(|| Ok(channel.describe()), |fault| Err(anyhow::anyhow!(fault)));
        report.check(&channel.name, health)?;
    }
    if channels.is_empty() && !has_scuttlebot {
        report.note(
            "Channels",
            "none is on, so Gemini asks at the desk; run `gemini-shadow pair` or `gemini-shadow watch`",
        )?;
    }
    Ok(())
}

fn running_channels(paths: &Paths) -> Result<Vec<ChannelStatus>> {
    let began = Instant::now();
    loop {
        let channels = client::ask::<Status>(paths, Command::Status)?.channels;
        let has_tried =
            |channel: &ChannelStatus| channel.health.fault.is_some() || channel.health.last_contact.is_some();
        if channels.iter().filter(|channel| channel.name != shadowbridge::NAME).all(has_tried)
            || began.elapsed() > FIRST_CONTACT
        {
            return Ok(channels);
        }
        std::thread::sleep(Duration::from_millis(50));
    }
}

/// Never polls, which would take updates from the daemon.
async fn check_telegram(settings: &config::Telegram) -> Result<String> {
    let api = Api::new(settings).await?;
    let bot = api.call("getMe", &json!({})).await?;
    if api.call("getWebhookInfo", &json!({})).await?["url"].as_str().is_some_and(|url| !url.is_empty()) {
        bail!(Failure::Webhook);
    }
    ensure!(!settings.allowed_user_ids.is_empty(), "nobody is on the allowlist; run `gemini-shadow pair`");
    for user in &settings.allowed_user_ids {
        let typing = json!({ "chat_id": user, "action": "typing" });
        api.call("sendChatAction", &typing).await.map_err(|failure| anyhow::anyhow!("user {user}: {failure}"))?;
    }
    Ok(format!("@{} can reach everyone on the allowlist", bot["username"].as_str().unwrap_or_default()))
}
