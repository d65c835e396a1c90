//! Whether the user is away or at the desk.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use chrono::{DateTime, Local, Utc};
use serde::{Deserialize, Serialize};

use super::{Hub, Outcome, Person, Ruling, SessionKind};
use crate::feed;
use crate::store::Store;

const LONGEST_STAY: Duration = Duration::from_secs(366 * 86_400);

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", tag = "mode")]
pub enum Mode {
    #[default]
    Away,
    Desk {
        until: Option<DateTime<Utc>>,
    },
}

impl Mode {
    pub(super) fn load(store: &Store) -> Result<Self> {
        Ok(store.note("hub", "mode")?.unwrap_or_default())
    }

    pub fn desk_for(stay: Option<Duration>) -> Result<Self> {
        ensure!(stay.is_none_or(|stay| stay <= LONGEST_STAY), "that is over a year; leave the duration out instead");
        Ok(Self::Desk { until: stay.map(|stay| Utc::now() + stay) })
    }

    /// Such as `45m` or `2h`. A bare number is minutes.
    pub fn parse_stay(text: &str) -> Result<Duration> {
        let minutes = text.parse::<u32>().map(|minutes| Duration::from_secs(u64::from(minutes) * 60));
        minutes.or_else(|_| humantime::parse_duration(text)).ok().context("give a duration such as 45m or 2h")
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Away => write!(formatter, "away (approvals go to your channels)"),
            Self::Desk { until: None } => write!(formatter, "desk (Gemini asks in its own terminal)"),
            Self::Desk { until: Some(until) } => {
                let until = until.with_timezone(&Local).format("%a %H:%M");
                write!(formatter, "desk until {until} (Gemini asks in its own terminal)")
            }
        }
    }
}

impl Hub {
    pub fn mode(&self) -> Mode {
        match self.state.lock().mode {
            Mode::Desk { until: Some(until) } if until <= Utc::now() => Mode::Away,
            mode => mode,
        }
    }

    pub fn set_mode(self: &Arc<Self>, mode: Mode, by: &Person) -> Result<()> {
        self.change_mode(mode, &format!("{by} set the mode to {mode}"))?;
        if mode != Mode::Away {
            // The bot's own sessions have no desk to go back to.
            let outcome = Outcome { ruling: Ruling::Desk, by: Some(by.clone()) };
            self.release(&outcome, |card| card.session.kind != SessionKind::Bot);
        }
        self.await_end_of_stay();
        Ok(())
    }

    /// Announces the return to `away` when a timed stay at the desk is over.
    pub fn await_end_of_stay(self: &Arc<Self>) {
        let stay = self.state.lock().mode;
        let Mode::Desk { until: Some(until) } = stay else { return };
        let hub = self.clone();
        tokio::spawn(async move {
            tokio::time::sleep((until - Utc::now()).to_std().unwrap_or_default()).await;
            if hub.state.lock().mode == stay {
                let news = format!("the time at the desk is over, and the mode is {}", Mode::Away);
                feed::or_report("store_error", hub.change_mode(Mode::Away, &news));
            }
        });
    }

    fn change_mode(&self, mode: Mode, news: &str) -> Result<()> {
        self.store.put_note("hub", "mode", &mode, None).context("cannot save the mode")?;
        self.state.lock().mode = mode;
        self.reach.send_replace(());
        feed::info("mode").with("change", news).emit();
        self.announce(news, Vec::new());
        Ok(())
    }
}
