//! The `telegram` section.

use anyhow::Result;

use super::{Reader, Secret};

#[derive(Clone, Debug, PartialEq)]
pub struct Telegram {
    pub token: Secret,
    pub allowed_user_ids: Vec<i64>,
    pub api_url: String,
    pub proxy: Option<Secret>,
}

impl Telegram {
    pub(super) fn read(reader: &Reader) -> Result<Option<Self>> {
        let token = reader.key_or("telegram.token", "TELEGRAM_BOT_TOKEN")?;
        let token = token.parsed("a bot token from @BotFather, such as 123456:ABC-def", Self::token)?;
        let users = reader.key_or("telegram.allowedUserIds", "TELEGRAM_ALLOWED_USER_IDS")?;
        let mut allowed_user_ids = (users.list()?.iter())
            .map(|id| id.parse().ok().filter(|id: &i64| *id > 0))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| users.must_be("numeric user ids, not names; `gemini-shadow pair` finds yours"))?;
        allowed_user_ids.sort_unstable();
        allowed_user_ids.dedup();
        let api_url = reader.key("telegram.apiUrl")?.url()?.unwrap_or_else(|| "https://api.telegram.org".into());
        let proxy = reader.key("telegram.proxy")?.parsed("an http, https or socks5 address", |address| {
            reqwest::Proxy::all(address).ok().map(|_| Secret::new(address.to_owned()))
        })?;
        Ok(token.map(|token| Self { token, allowed_user_ids, api_url, proxy }))
    }

    /// The token goes into URLs, so nothing but its usual characters passes.
    pub fn token(text: &str) -> Option<Secret> {
        let (bot, key) = text.split_once(':')?;
        let usual = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte));
        if bot.parse::<u64>().is_err() || key.is_empty() || !usual {
            return None;
        }
        // The colon may turn up percent-encoded.
        crate::text::remember_secret(key);
        Some(Secret::new(text.to_owned()))
    }

    /// The public part of the token.
    pub fn bot_id(&self) -> &str {
        self.token.expose().split(':').next().unwrap_or_default()
    }

    pub(super) fn authority(&self) -> Vec<String> {
        let host = reqwest::Url::parse(&self.api_url).ok().and_then(|url| url.host_str().map(str::to_owned));
        let bot = format!("Telegram bot {} at {} is asked", self.bot_id(), host.unwrap_or_default());
        let users = self.allowed_user_ids.iter().map(|id| format!("Telegram user {id} may decide"));
        std::iter::once(bot).chain(users).collect()
    }
}
