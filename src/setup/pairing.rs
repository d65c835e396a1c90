//! Pairs a phone: checks the bot's token, shows a one-time link, and allows whoever opens it.

use anyhow::{Context, Result, bail, ensure};
use qrcode::render::unicode::Dense1x2;
use serde_json::{Value, json};

use super::plan::Plan;
use crate::channel::telegram::{Api, Failure, Paired, Pairing};
use crate::config::{self, Config, Variables};
use crate::console::{ask_secret, confirm, say};
use crate::hub::Status;
use crate::paths::Paths;
use crate::wire::{Command, client};
use crate::{files, random, text};

pub fn pair(paths: &Paths) -> Result<()> {
    let json = files::read_text(&paths.config())?.unwrap_or_default();
    ensure!(Config::of_home(paths)?.enabled, "set `enabled` to true in the config first");
    let runtime = crate::platform::runtime()?;
    let (json, bot) = runtime.block_on(find_bot(json))?;
    let mut plan = Plan::default();
    plan.write(paths.config(), json);
    plan.apply(paths)?;

    let code = random::name(32);
    let (_, mut connection) = client::converse::<Option<Paired>>(paths, Command::Pair { code: code.clone() })?;
    let link = format!("https://t.me/{bot}?start={code}");
    // Inverted, for the usual dark terminal. Phones read it either way.
    let picture = qrcode::QrCode::new(&link)?.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build();
    say(format!("\n{picture}\n\nScan this with your phone, or open the link, and press Start:\n  {link}"))?;
    say(format!(
        "It works once, for {} minutes. Whoever uses it can approve commands here.",
        Pairing::LIFETIME.as_secs() / 60
    ))?;
    let paired = connection.next::<Option<Paired>>(None)?.flatten().context("the daemon restarted; try again")?;

    let json = files::read_text(&paths.config())?.unwrap_or_default();
    let mut users =
        Config::parse(&json, &Variables::default())?.telegram.map(|t| t.allowed_user_ids).unwrap_or_default();
    if !users.contains(&paired.user_id) {
        users.push(paired.user_id);
    }
    files::write_private(&paths.config(), config::set(&json, "telegram.allowedUserIds", &json!(users))?.as_bytes())?;
    client::ask::<Status>(paths, Command::Status)?;
    say(format!("Paired with {}.", paired.name))
}

/// The config's text with a token that works, and the bot's user name.
async fn find_bot(mut json: String) -> Result<(String, String)> {
    loop {
        if let Some(settings) = Config::parse(&json, &Variables::default())?.telegram {
            let api = Api::new(&settings).await?;
            match api.call("getMe", &json!({})).await {
                Err(Failure::BadToken) => say("Telegram refuses that token.")?,
                bot => {
                    let bot = bot.context("cannot reach Telegram")?;
                    remove_webhook(&api).await?;
                    return Ok((json, text::preview(bot["username"].as_str().context("the bot has no name")?, 64)));
                }
            }
        }
        say("In Telegram, open @BotFather, send /newbot, and copy the token that it gives you.")?;
        let typed = ask_secret("Bot token:")?.filter(|typed| !typed.is_empty());
        let typed = typed.context("no token was given; run `gemini-shadow pair` when you have one")?;
        match config::Telegram::token(&typed) {
            Some(token) => json = config::set(&json, "telegram.token", &token.expose().into())?,
            None => say("That is not a bot token, which looks like 123456:ABC-def.")?,
        }
    }
}

async fn remove_webhook(api: &Api) -> Result<()> {
    let info: Value = api.call("getWebhookInfo", &json!({})).await?;
    if info["url"].as_str().is_none_or(str::is_empty) {
        return Ok(());
    }
    if !confirm("Another program gets this bot's messages, through a webhook. Remove the webhook?", false)? {
        bail!("a bot with a webhook cannot be polled; make a bot of its own for Gemini Shadow");
    }
    api.call("deleteWebhook", &json!({})).await?;
    Ok(())
}
