//! ShadowBridge, the relay of the ShadowAI Android app.
//!
//! The relay gives all that a phone sends to the plugin that shook hands last. So notices travel on a connection that
//! never shakes hands, and requests, one at a time, on another that is open only while they wait.

mod asker;
pub mod claude_shadow;
mod connection;
mod heard;
mod message;
mod notices;
mod outbox;
mod request;
mod unanswered;

use anyhow::Result;
use tokio::sync::mpsc;

pub use self::outbox::probe;

use self::asker::Asker;
use self::notices::Notices;
use self::outbox::Outbox;
use crate::config::Bridge;
use crate::hub::{Event, Events, Link, Mode, Ruling, SessionKind};
use crate::paths::Paths;
use crate::text;

pub const NAME: &str = "ShadowBridge";

pub async fn run(settings: Bridge, link: Link, events: &mut Events) -> Result<()> {
    let (outbox, delivery) = Outbox::new(&settings, &link);
    let (cards, card_events) = mpsc::unbounded_channel();
    let asker = Asker::new(&settings, &link, Paths::from_home()?, outbox.clone(), card_events);
    let (hub, mut notices) = (&link.hub, Notices::new(settings.protocol));
    let sort_events = async move {
        while let Some(event) = events.next().await {
            match &event {
                Event::Notice(session, notice) => {
                    let message = notices.message(session, notice);
                    // Whoever is at the desk sees it all there, and the bot's own sessions speak for themselves.
                    let is_wanted = session.kind != SessionKind::Bot && hub.mode() == Mode::Away;
                    outbox.post(message.filter(|_| is_wanted));
                }
                Event::Announcement(blocks) => outbox.post([notices::announcement(&hub.host, &text::plain(blocks))]),
                Event::Closed(card, outcome) => {
                    if matches!(&outcome.ruling, Ruling::Approved(rules) if !rules.is_empty()) {
                        outbox.post([notices::about(&card.session, "Always Allow", &outcome.to_string())]);
                    }
                    let _ = cards.send(event);
                }
                Event::Opened(_) => _ = cards.send(event),
                // A notice that Gemini waits at the desk follows.
                Event::Stuck(_) | Event::TerminalOpened(_) | Event::TerminalClosed(..) => {}
            }
        }
    };
    tokio::join!(sort_events, asker.run(), delivery);
    Ok(())
}
