//! Wires a session together: the pseudo-terminal, the two copying threads, and the pilot's loop.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::desk::Desk;
use super::emulator::{Backlog, Emulator};
use super::link;
use super::pilot::{Moment, Pilot};
use crate::gemini::screen::Screen;
use crate::paths::Paths;
use crate::platform::Stream;
use crate::platform::terminal::{self, Pty};
use crate::wire::frame;
use crate::wire::relay::{Order, RELAY_VARIABLE, Report};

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
struct Keyboard {
    desk: Desk,
    to_gemini: Box<dyn Write + Send>,
}

/// Returns Gemini's exit code.
pub fn run(paths: Paths, gemini: &Path, arguments: &[OsString]) -> Result<u8> {
    let (events, inbox) = channel();
    let on_resize = {
        let events = events.clone();
        move |size| _ = events.send(Event::Resized(size))
    };
    let marker = (RELAY_VARIABLE, &*std::process::id().to_string());
    let (pty, from_gemini, to_gemini) =
        Pty::start(gemini, arguments, marker, on_resize).context("cannot start Gemini")?;
    let _restore = pty.restore_on_drop();
    let keyboard = Arc::new(Mutex::new(Keyboard { desk: Desk::default(), to_gemini }));
    let backlog = Backlog::default();
    let (copied, progress) = std::sync::mpsc::sync_channel(1);

    let emulator = Emulator::new(terminal::size(), backlog.clone());
    let (screen, since) = (Screen::Unknown, Instant::now());
    let flight = Flight {
        pty: pty.clone(),
        keyboard: keyboard.clone(),
        emulator,
        screen,
        since,
        drawn: since,
        pilot: Pilot::default(),
        daemon: None,
    };
    let flight = thread::spawn(move || flight.fly(&inbox));
    let writing = Arc::new(Mutex::new(()));
    thread::spawn({
        let (events, writing) = (events.clone(), writing.clone());
        move || copy_output(from_gemini, &backlog, &events, &writing, || _ = copied.try_send(()))
    });
    thread::spawn({
        let events = events.clone();
        move || copy_input(&keyboard, &events)
    });
    thread::spawn({
        let events = events.clone();
        move || link::keep_attached(&paths, &events)
    });

    let code = pty.wait()?;
    // A process that Gemini left behind may keep the terminal open, so silence also ends the output.
    let deadline = Instant::now() + Duration::from_secs(5);
    while Instant::now() < deadline
        && (progress.recv_timeout(Duration::from_millis(100)).is_ok() || writing.is_locked())
    {}
    let _ = events.send(Event::Exited(code));
    if let (Ok(reset), 1..) = (flight.join(), code) {
        let _ = terminal::output().and_then(|mut output| output.write_all(reset.as_bytes()));
    }
    Ok(code)
}

fn copy_output(
    mut from_gemini: impl Read,
    backlog: &Backlog,
    events: &Sender<Event>,
    writing: &Mutex<()>,
    copied: impl Fn(),
) {
    let Ok(mut output) = terminal::output() else { return };
    let mut buffer = vec![0; 64 << 10];
    while let Some(bytes) = read_some(&mut from_gemini, &mut buffer) {
        let _writing = writing.lock();
        // With the desk's terminal gone, reading on lets Gemini reach its exit.
        let _ = output.write_all(bytes);
        if backlog.add(bytes) {
            let _ = events.send(Event::Stirred);
        }
        copied();
    }
}

fn copy_input(keyboard: &Mutex<Keyboard>, events: &Sender<Event>) {
    let (mut input, mut buffer) = (terminal::input(), vec![0; 16 << 10]);
    while let Some(bytes) = read_some(&mut input, &mut buffer) {
        let mut keyboard = keyboard.lock();
        while keyboard.desk.hold_until.is_some_and(|until| Instant::now() < until) {
            parking_lot::MutexGuard::unlocked(&mut keyboard, || thread::sleep(Duration::from_millis(2)));
        }
        if keyboard.desk.admit(bytes, Instant::now()) {
            let _ = keyboard.to_gemini.write_all(bytes);
        }
        if keyboard.desk.is_watched {
            let _ = events.send(Event::Stirred);
        }
    }
}

fn read_some<'a>(source: &mut impl Read, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
    loop {
        match source.read(buffer) {
            Ok(count @ 1..) => return Some(&buffer[..count]),
            Err(error) if error.kind() == std::io::ErrorKind::Interrupted => {}
            _ => return None,
        }
    }
}

/// The pilot, with its instruments.
struct Flight {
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
    /// Returns what would reset the terminal's modes.
    fn fly(mut self, inbox: &Receiver<Event>) -> String {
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
