//! Wires a session together: the pseudo-terminal, the two copying threads, and the pilot's loop.

use std::ffi::OsString;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;
use std::sync::mpsc::{Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use parking_lot::Mutex;

use super::desk::Desk;
use super::emulator::Backlog;
use super::flight::{Event, Flight, Keyboard};
use super::link;
use crate::paths::Paths;
use crate::platform::terminal::{self, Pty};
use crate::wire::relay::RELAY_VARIABLE;

/// Puts the user's terminal back, however the session ends.
struct Restore<'a>(&'a Pty);

impl Drop for Restore<'_> {
    fn drop(&mut self) {
        self.0.restore();
    }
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
    let _restore = Restore(&pty);
    let keyboard = Arc::new(Mutex::new(Keyboard { desk: Desk::default(), to_gemini }));
    let backlog = Backlog::default();
    let (copied, progress) = std::sync::mpsc::sync_channel(1);

    let flight = Flight::new(pty.clone(), keyboard.clone(), backlog.clone());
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
