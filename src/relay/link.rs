//! The relay's connection to the daemon, made again whenever it is lost.

use std::sync::mpsc::{Sender, channel};
use std::time::Duration;

use anyhow::Result;

use super::flight::Event;
use crate::paths::Paths;
use crate::platform;
use crate::wire::relay::{Hello, Order};
use crate::wire::{Command, client};

const FIRST_RETRY: Duration = Duration::from_millis(100);
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// Hooks wait somewhat longer than this for the relay, once they have started a daemon.
const WATCH_FOR_DAEMON: Duration = Duration::from_millis(500);

/// Returns when the session is over.
pub fn keep_attached(paths: &Paths, events: &Sender<Event>) {
    let mut retry = FIRST_RETRY;
    loop {
        match attach(paths, events) {
            Ok(Parting::Stopped) => {
                let _ = events.send(Event::Detached);
                while platform::connect(&paths.socket()).is_err() {
                    std::thread::sleep(WATCH_FOR_DAEMON);
                }
                retry = FIRST_RETRY;
            }
            Ok(Parting::Lost) => retry = FIRST_RETRY,
            Err(_) => retry = (retry * 2).min(LONGEST_RETRY),
        }
        if events.send(Event::Detached).is_err() {
            return;
        }
        std::thread::sleep(retry);
    }
}

enum Parting {
    Stopped,
    Lost,
}

fn attach(paths: &Paths, events: &Sender<Event>) -> Result<Parting> {
    let (tell, open_dialog) = channel();
    let _ = events.send(Event::Attaching(tell));
    let variables = super::scuttlebot::VARIABLES.clone();
    let hello = Hello { cwd: std::env::current_dir()?, variables, open_dialog: open_dialog.recv()? };
    let ((), mut connection) = client::converse(paths, Command::Relay(hello))?;
    let _ = events.send(Event::Attached(connection.writer()?));
    while let Ok(Some((number, order))) = connection.next(None) {
        if order == Order::Goodbye {
            // Its socket may still be there for a moment.
            let _ = connection.next::<()>(None);
            return Ok(Parting::Stopped);
        }
        let _ = events.send(Event::Order(number, order));
    }
    Ok(Parting::Lost)
}
