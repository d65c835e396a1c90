//! A nick's standing with scuttlebot: its registration, and what the next daemon needs to know of it.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use parking_lot::Mutex;
use reqwest::Method;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::api::{Api, status_of};
use crate::config::Secret;
use crate::config::scuttlebot::{Level, Settings};
use crate::feed;
use crate::hub::Hub;
use crate::irc::names;

const TOPIC: &str = "scuttlebot";
const LIFETIME: Duration = Duration::from_secs(7 * 86_400);

pub struct Account {
    pub nick: String,
    pub settings: Settings,
    /// `None` with an IRC password and no token.
    pub api: Option<Api>,
    hub: Arc<Hub>,
    key: String,
    saved: Mutex<Saved>,
    levels: Mutex<HashMap<String, Level>>,
    passphrase: Mutex<Option<Secret>>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Saved {
    /// Whether this session registered the nick, and so may delete it.
    is_ours: bool,
    /// For each channel, the time up to which no message is to be delivered again.
    pub cursors: BTreeMap<String, DateTime<Utc>>,
    /// The channels that an operator has had the session join (`true`) or part.
    pub moves: BTreeMap<String, bool>,
}

impl Account {
    /// `subject` names the session or terminal.
    pub fn new(hub: Arc<Hub>, settings: Settings, api: Option<Api>, nick: String, subject: &str) -> Self {
        let key = format!("{subject} {nick} {}", settings.url.origin().ascii_serialization());
        let saved = feed::or_report("store_error", hub.store.note(TOPIC, &key)).flatten().unwrap_or_default();
        let levels = Mutex::new(settings.levels.clone());
        Self { nick, settings, api, hub, key, saved: Mutex::new(saved), levels, passphrase: Mutex::default() }
    }

    /// The next daemon goes on from there.
    pub fn remember(&self, channel: &str, at: DateTime<Utc>) {
        let at = self.cursor(channel).map_or(at, |cursor| cursor.max(at));
        self.save(|saved| _ = saved.cursors.insert(channel.to_owned(), at));
    }

    pub fn cursor(&self, channel: &str) -> Option<DateTime<Utc>> {
        self.saved.lock().cursors.get(channel).copied()
    }

    pub fn save(&self, change: impl FnOnce(&mut Saved)) {
        let mut saved = self.saved.lock();
        change(&mut saved);
        feed::or_report("store_error", self.hub.store.put_note(TOPIC, &self.key, &*saved, Some(LIFETIME)));
    }

    pub fn forget(&self) {
        feed::or_report("store_error", self.hub.store.remove_note(TOPIC, &self.key));
    }

    /// The channels to be in. The control channel comes first.
    pub fn channels(&self) -> Vec<String> {
        let (moves, own) = (&self.saved.lock().moves, format!("#session-{}", self.nick));
        let all = names::channels(self.settings.channels.iter().chain([&own]).chain(moves.keys())).unwrap_or_default();
        let stays = |name: &String| *name == self.settings.channels[0] || moves.get(name) != Some(&false);
        all.into_iter().filter(stays).collect()
    }

    pub fn level(&self, channel: &str) -> Level {
        let usual = if channel.starts_with("#project-") { Level::Actions } else { Level::Full };
        self.levels.lock().get(channel).copied().unwrap_or(usual)
    }

    /// The server's levels override ours. It need not have any.
    pub async fn fetch_levels(&self) {
        let Some(api) = &self.api else { return };
        let config = api.call(Method::GET, &["relay", "config"], None).await.unwrap_or_default();
        let pairs = config["channel_resolutions"].as_object().into_iter().flatten();
        let levels = pairs.filter_map(|(name, level)| names::channel(name).zip(Level::named(level.as_str()?)));
        self.levels.lock().extend(levels);
    }

    /// Returns the new nick's passphrase, or `None` if the nick exists already.
    pub async fn register(&self) -> Result<Option<Secret>> {
        let body = json!({"nick": self.nick, "type": self.settings.agent_type, "channels": self.channels()});
        match self.api()?.call(Method::POST, &["agents", "register"], Some(body)).await {
            Err(error) if status_of(&error) == Some(409) => Ok(None),
            Err(error) => Err(error.context(format!("cannot register {}", self.nick))),
            Ok(answer) => {
                self.save(|saved| saved.is_ours = true);
                passphrase(&answer["credentials"]).map(Some)
            }
        }
    }

    /// A password that the user gave is never replaced, and one that we got only once the server has rejected it.
    pub async fn irc_password(&self, was_rejected: bool) -> Result<Secret> {
        let known = self.passphrase.lock().clone().filter(|_| !was_rejected);
        if let Some(password) = self.settings.irc_password.clone().or(known) {
            return Ok(password);
        }
        let password = match self.register().await? {
            Some(password) => password,
            None => passphrase(&self.api()?.call(Method::POST, &["agents", &self.nick, "rotate"], None).await?)?,
        };
        *self.passphrase.lock() = Some(password.clone());
        Ok(password)
    }

    /// Keeps the registry's list in step. Chat works without it.
    pub async fn report_channels(&self) {
        let (Some(api), body) = (&self.api, json!({"channels": self.channels()})) else { return };
        let _ = api.call(Method::PATCH, &["agents", &self.nick], Some(body)).await;
    }

    /// Shows the nick as present, without a message. Older servers lack the endpoint.
    pub async fn touch(&self) {
        let Some(api) = &self.api else { return };
        for channel in self.channels() {
            let _ = api.touch(&channel, &self.nick).await;
        }
    }

    pub async fn unregister(&self) -> Result<()> {
        if self.settings.deletes_on_close && self.saved.lock().is_ours {
            match self.api()?.call(Method::DELETE, &["agents", &self.nick], None).await {
                Err(error) if status_of(&error) != Some(404) => {
                    return Err(error.context(format!("cannot delete {}", self.nick)));
                }
                _ => self.save(|saved| saved.is_ours = false),
            }
        }
        Ok(())
    }

    fn api(&self) -> Result<&Api> {
        self.api.as_ref().context("there is no scuttlebot token")
    }
}

fn passphrase(credentials: &serde_json::Value) -> Result<Secret> {
    let passphrase = credentials["passphrase"].as_str().context("scuttlebot gave no passphrase; check the URL")?;
    Ok(Secret::new(passphrase.to_owned()))
}
