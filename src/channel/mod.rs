//! The ways to reach a person. Each channel turns the hub's events into its own wire format, and answers back.

pub mod irc;
pub mod local;
pub mod scuttlebot;
pub mod shadowbridge;
pub mod telegram;

use std::sync::Arc;

use anyhow::Result;

use crate::config::{self, Config};
use crate::hub::{Events, Link};
use crate::operator::Operator;

/// A channel that the config asks for. When its settings change, it is stopped and started anew.
#[derive(Clone, PartialEq)]
pub enum Channel {
    Telegram(config::Telegram),
    Bridge(config::Bridge),
    Irc(config::Irc),
}

/// What channels share with the rest of the daemon, beside the hub.
pub struct Shared {
    pub operator: Arc<Operator>,
    pub pairing: telegram::Pairing,
}

impl Channel {
    pub fn configured(config: &Config) -> Vec<Self> {
        let channels = [
            config.telegram.clone().map(Self::Telegram),
            config.bridge.clone().map(Self::Bridge),
            config.irc.clone().map(Self::Irc),
        ];
        channels.into_iter().flatten().filter(|_| config.enabled).collect()
    }

    pub fn name(&self) -> &'static str {
        match self {
            Self::Telegram(_) => "Telegram",
            Self::Bridge(_) => shadowbridge::NAME,
            Self::Irc(_) => "IRC",
        }
    }

    /// Whether anybody may decide there.
    pub fn takes_cards(&self) -> bool {
        match self {
            Self::Telegram(settings) => !settings.allowed_user_ids.is_empty(),
            Self::Bridge(_) => true,
            Self::Irc(settings) => !settings.operators.is_empty(),
        }
    }

    /// Runs until the events end, then sends what it still holds. An error is a failure to start.
    pub async fn run(self, link: Link, events: &mut Events, shared: Arc<Shared>) -> Result<()> {
        match self {
            Self::Bridge(settings) => shadowbridge::run(settings, link, events).await,
            Self::Telegram(settings) => telegram::run(settings, link, events, shared).await,
            Self::Irc(settings) => irc::run(settings, link, events).await,
        }
    }
}
