//! The daemon's side of a relay's connection.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};

use crate::config::Variables;
use crate::gemini::gate::Gate;
use crate::hub::{Control, Instruction, Outcome, Ruling, Terminal};
use crate::wire::relay::{Hello, Order, Report};
use crate::wire::{Peer, Reply, frame};

pub struct Relay {
    orders: mpsc::UnboundedSender<(u64, Order)>,
    /// `None` once the relay has gone.
    listeners: Mutex<Option<HashMap<u64, mpsc::UnboundedSender<Report>>>>,
    /// Held by the one dialog that may be on the screen.
    pub screen: tokio::sync::Mutex<()>,
}

/// An order's number, and the reports on it. They end when the relay goes.
pub struct Exchange {
    relay: Arc<Relay>,
    number: u64,
    reports: mpsc::UnboundedReceiver<Report>,
}

impl Relay {
    /// Numbers are random, so that one from an earlier daemon never meets a new one.
    pub fn exchange(self: &Arc<Self>, number: Option<u64>) -> Exchange {
        let (number, (listener, reports)) = (number.unwrap_or_else(rand::random), mpsc::unbounded_channel());
        self.listeners.lock().as_mut().map(|listeners| listeners.insert(number, listener));
        Exchange { relay: self.clone(), number, reports }
    }

    pub async fn ask(self: &Arc<Self>, order: Order) -> Result<String, String> {
        let mut exchange = self.exchange(None);
        exchange.send(order);
        match exchange.next().await {
            Some(Report::Done(response)) => response,
            _ => Err("the session's terminal has closed".into()),
        }
    }
}

impl Exchange {
    pub fn send(&self, order: Order) {
        let _ = self.relay.orders.send((self.number, order));
    }

    pub async fn next(&mut self) -> Option<Report> {
        self.reports.recv().await
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        self.relay.listeners.lock().as_mut().map(|listeners| listeners.remove(&self.number));
    }
}

/// Closes the terminal however its connection ends.
struct Registration<'a> {
    gate: &'a Gate,
    pid: u32,
    exit_code: Option<u8>,
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        if let Some(relay) = self.gate.relays.lock().remove(&self.pid) {
            *relay.listeners.lock() = None;
        }
        self.gate.hub.close_terminal(self.pid, self.exit_code);
    }
}

impl Gate {
    /// Serves a relay until it goes, or until the daemon is `stopped`.
    pub async fn serve_relay(&self, hello: Hello, peer: &mut Peer, stopped: impl Future<Output = ()>) -> Result<()> {
        let pid = peer.pid().context("cannot tell which process the relay is")?;
        peer.answer(&()).await;
        let ((orders, mut outgoing), (driver, mut controls)) = (mpsc::unbounded_channel(), mpsc::unbounded_channel());
        let relay = Arc::new(Relay { orders, listeners: Mutex::new(Some(HashMap::new())), screen: Default::default() });
        self.relays.lock().insert(pid, relay.clone());
        let mut registration = Registration { gate: self, pid, exit_code: None };
        self.hub.open_terminal(Terminal { pid, cwd: hello.cwd, variables: Variables(hello.variables), driver });

        let (mut reader, mut writer) = tokio::io::split(&mut peer.0);
        let resuming = async {
            if let Some((number, memo)) = hello.open_dialog {
                crate::feed::or_report("relay_error", self.resume_dialog(&relay, number, &memo).await);
            }
            std::future::pending().await
        };
        let reading = async {
            while let Ok(Ok((number, report))) =
                frame::read(&mut reader, frame::MAX_BYTES).await.map(|f| serde_json::from_slice(&f))
            {
                if let Report::Exited { code, unsaid } = report {
                    return Some((code, unsaid));
                }
                let listeners = relay.listeners.lock();
                listeners.as_ref().and_then(|listeners| listeners.get(&number)).map(|listener| listener.send(report));
            }
            None
        };
        let writing = async {
            tokio::pin!(stopped);
            loop {
                let order = tokio::select! {
                    Some(order) = outgoing.recv() => order,
                    Some((control, respond)) = controls.recv() => {
                        self.forward(pid, &relay, control, respond);
                        continue;
                    }
                    () = &mut stopped => (0, Order::Goodbye),
                };
                if frame::write(&mut writer, &Reply::Ok(&order)).await.is_err() || order.1 == Order::Goodbye {
                    return None;
                }
            }
        };
        // The resumed dialog is polled first, so that it has the screen before any new one.
        let exit = tokio::select! { biased; exit = resuming => exit, exit = reading => exit, exit = writing => exit };

        if let Some((code, unsaid)) = exit {
            registration.exit_code = Some(code);
            let unsaid: Vec<_> = unsaid.into_iter().map(|text| Instruction { origin: String::new(), text }).collect();
            if let Some(session) = self.hub.live_session_of(pid) {
                self.hub.report_undelivered(&session, unsaid);
                self.hub.end_session(&session.id);
            }
        }
        Ok(())
    }

    fn forward(
        &self,
        pid: u32,
        relay: &Arc<Relay>,
        control: Control,
        respond: oneshot::Sender<Result<String, String>>,
    ) {
        let order = match control {
            Control::Say(instruction) => Order::Say { text: instruction.text, interrupt: false },
            Control::SayNow(instruction) => Order::Say { text: instruction.text, interrupt: true },
            Control::Stop => Order::Stop,
            Control::Screen => Order::Screen,
        };
        let mut exchange = relay.exchange(None);
        // The order first: the relay must see the dialog that the denial below is about to close.
        let stops = order == Order::Stop;
        exchange.send(order);
        if stops {
            let outcome = Outcome::from(Ruling::Denied(None));
            self.hub.release(&outcome, |card| card.session.terminal == Some(pid));
        }
        tokio::spawn(async move {
            if let Some(Report::Done(response)) = exchange.next().await {
                let _ = respond.send(response);
            }
        });
    }
}
