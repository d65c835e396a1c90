//! The pilot's loop: it reads the screen, takes the daemon's orders, and types.

use std::io::Write;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::desk::Desk;
use super::emulator::{Backlog, Emulator};
use super::pilot::{Moment, Pilot};
use crate::gemini::screen::Screen;
use crate::platform::Stream;
use crate::platform::terminal::{self, Pty};
use crate::wire::frame;
use crate::wire::relay::{Order, Report};

const TICK: Duration = Duration::from_millis(15);

/// With nothing to watch for, output is emulated once it has paused for this long.
const PAUSE: Duration = Duration::from_millis(40);

/// A screen that has just changed is looked at for this long, since what it means depends on how long it stays.
const AFTERGLOW: Duration = Duration::from_secs(4);

pub enum Event {
    /// There is new output, or a key.
    Stirred,
    Resized((u16, u16)),
    /// Asks for the dialog to hand to the next daemon.
    Attaching(Sender<Option<(u64, String)>>),
    Attached(Stream),
    Detached,
    Order(u64, Order),
    Exited(u8),
}

/// Whoever holds this decides what Gemini reads next.
pub struct Keyboard {
    pub desk: Desk,
    pub to_gemini: Box<dyn Write + Send>,
}

/// The pilot, with its instruments.
pub struct Flight {
    pty: Arc<Pty>,
    keyboard: Arc<Mutex<Keyboard>>,
    emulator: Emulator,
    screen: Screen,
    since: Instant,
    drawn: Instant,
    pilot: Pilot,
    daemon: Option<Stream>,
}

impl Flight {
    pub fn new(pty: Arc<Pty>, keyboard: Arc<Mutex<Keyboard>>, backlog: Backlog) -> Self {
        let (emulator, now) = (Emulator::new(terminal::size(), backlog), Instant::now());
        Self {
            pty,
            keyboard,
            emulator,
            screen: Screen::Unknown,
            since: now,
            drawn: now,
            pilot: Pilot::default(),
            daemon: None,
        }
    }

    /// Returns what would reset the terminal's modes.
    pub fn fly(mut self, inbox: &Receiver<Event>) -> String {
        loop {
            let is_timely =
                self.pilot.is_waiting_on_time() || self.pilot.is_watching() && self.since.elapsed() < AFTERGLOW;
            let event = match (is_timely, self.emulator.backlog.unread_since()) {
                (true, _) => inbox.recv_timeout(TICK),
                (false, Some(_)) => inbox.recv_timeout(PAUSE),
                (false, None) => inbox.recv().map_err(RecvTimeoutError::from),
            };
            let is_flowing = self.emulator.backlog.unread_since().is_some_and(|at| at.elapsed() < PAUSE);
            match event {
                Ok(Event::Exited(code)) => return self.land(code),
                Err(RecvTimeoutError::Disconnected) => return String::new(),
                Ok(Event::Stirred) | Err(_) if is_flowing && !self.pilot.is_watching() => {}
                event => self.handle(event.unwrap_or(Event::Stirred)),
            }
        }
    }

    fn handle(&mut self, event: Event) {
        self.read_screen();
        // The lock lasts from the look to the keys, so that none from the desk can come between them.
        let mut keyboard = self.keyboard.lock();
        let (now, gemini_in_front) = (Instant::now(), self.pty.is_in_front() && !self.emulator.is_mid_frame());
        let moment = &mut Moment {
            now,
            screen: &self.screen,
            since: self.since,
            drawn: self.drawn,
            desk: &mut keyboard.desk,
            gemini_in_front,
        };
        match event {
            Event::Resized(size) => self.emulator.resize(size),
            Event::Attaching(tell) => _ = tell.send(self.pilot.open_dialog(moment)),
            Event::Attached(stream) => {
                self.daemon = Some(stream);
                self.pilot.gain_daemon();
            }
            Event::Detached => {
                self.daemon = None;
                self.pilot.lose_daemon(moment);
            }
            Event::Order(number, Order::Screen) => {
                let rows: Vec<String> = self.emulator.rows().iter().map(|row| row.trim_end().to_owned()).collect();
                self.pilot.effects.reports.push((number, Report::Done(Ok(rows.join("\n").trim_matches('\n').into()))));
            }
            Event::Order(number, order) => self.pilot.order(number, order, moment),
            Event::Stirred | Event::Exited(_) => {}
        }
        self.pilot.look(moment);
        moment.desk.is_watched = self.pilot.is_watching();
        let effects = std::mem::take(&mut self.pilot.effects);
        let _ = keyboard.to_gemini.write_all(effects.keys.as_bytes());
        drop(keyboard);
        effects.reports.into_iter().for_each(|(number, report)| report_to(&mut self.daemon, number, report));
    }

    fn read_screen(&mut self) {
        self.drawn = self.emulator.backlog.unread_since().unwrap_or(self.drawn);
        if self.emulator.catch_up() && !self.emulator.is_mid_frame() {
            let screen = Screen::read(&self.emulator.rows(), self.emulator.title());
            if screen != self.screen {
                (self.screen, self.since) = (screen, self.drawn);
            }
        }
    }

    fn land(mut self, code: u8) -> String {
        self.emulator.catch_up();
        report_to(&mut self.daemon, 0, Report::Exited { code, unsaid: self.pilot.unsaid() });
        self.emulator.reset_sequence()
    }
}

/// A daemon that does not take it is noticed by the link's own thread.
fn report_to(daemon: &mut Option<Stream>, number: u64, report: Report) {
    if let (Some(daemon), Ok(frame)) = (daemon, frame::encode(&(number, report), frame::MAX_BYTES)) {
        let _ = daemon.write_all(&frame);
    }
}
