//! Lets one of Gemini's dialogs onto the screen when it is its turn, and follows it there.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;

use super::Relay;
use super::answers::Asked;
use super::connection::Exchange;
use super::phone::{Run, Stage};
use crate::config::MAX_TIMEOUT_SECONDS;
use crate::gemini::gate::{Caller, Gate};
use crate::gemini::output::Output;
use crate::gemini::payload::Payload;
use crate::hub::SessionKind;
use crate::wire::Peer;
use crate::wire::relay::{Order, Report};

impl Gate {
    /// Answers the Notification hook when it is this dialog's turn. Returns false, having sent nothing, for a dialog
    /// that only the desk can answer.
    pub(in crate::gemini::gate) async fn relay_dialog(
        &self,
        caller: &Caller,
        payload: &Payload<'_>,
        peer: &mut Peer,
    ) -> bool {
        let Some(relay) = self.relay_of(caller).await else { return false };
        let asked = Asked::read(payload, &caller.announced, &caller.session.cwd);
        let exchange = relay.exchange(None);
        peer.ask_to_wait(Duration::from_secs(MAX_TIMEOUT_SECONDS)).await;
        if relay.screen.try_lock().is_err() {
            exchange.send(Order::Queued);
        }
        let Some(asked) = asked else {
            let _screen = relay.screen.lock().await;
            exchange.send(Order::Unexpected);
            return false;
        };
        self.follow_dialog(caller, &relay, exchange, &asked, Some(peer)).await;
        true
    }

    /// Takes over a dialog that was open when the last daemon went away.
    pub(super) async fn resume_dialog(&self, relay: &Arc<Relay>, number: u64, memo: &str) -> Result<()> {
        let (exchange, asked) = (relay.exchange(Some(number)), serde_json::from_str::<Asked>(memo)?);
        if let Some(session) =
            self.hub.live_session(&asked.session).filter(|session| session.kind == SessionKind::Relay)
        {
            self.follow_dialog(&Caller::of_session(session), relay, exchange, &asked, None).await;
        }
        Ok(())
    }

    async fn follow_dialog(
        &self,
        caller: &Caller,
        relay: &Arc<Relay>,
        mut exchange: Exchange,
        asked: &Asked,
        mut hook: Option<&mut Peer>,
    ) {
        let (stage, watched) = watch::channel(if hook.is_some() { Stage::Held } else { Stage::LetThrough });
        let mut run = Run::new(self, caller, asked, watched);
        let (press, mut presses) = tokio::sync::mpsc::unbounded_channel();
        let at_desk = async {
            let _screen = relay.screen.lock().await;
            if hook.is_some() {
                let memo = serde_json::to_string(asked).unwrap_or_default();
                exchange.send(Order::Expect { dialog: asked.expected.clone(), memo });
            }
            loop {
                let report = tokio::select! {
                    report = exchange.next() => report,
                    Some(order) = presses.recv() => { exchange.send(order); continue }
                };
                if let Some(hook) = hook.take() {
                    hook.answer(&Output::no_opinion()).await;
                }
                match report {
                    Some(Report::Ready) => _ = stage.send_replace(Stage::LetThrough),
                    Some(Report::Shown { warning }) => _ = stage.send_replace(Stage::Shown(warning)),
                    ending => return ending,
                }
            }
        };
        let on_phone = async {
            if let Some(order) = run.press().await {
                let _ = press.send(order);
            }
            std::future::pending().await
        };
        let ending = tokio::select! { biased; ending = at_desk => ending, ending = on_phone => ending };
        run.finish(ending, relay).await;
    }
}
