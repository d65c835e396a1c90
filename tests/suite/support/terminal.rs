//! A program in a pseudo-terminal, as seen and typed into at the desk.

use std::io::{Read, Write};
use std::mem;
use std::num::NonZeroU16;
use std::process::Command;
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use portable_pty::{Child, CommandBuilder, MasterPty, PtySize, native_pty_system};

use super::home::Home;
use super::process::kill_tree;
use super::wait::{DEADLINE, Watched, until, within};

const ROWS: u16 = 50;
const COLUMNS: u16 = 110;

/// Collects what an xterm would answer to a program's queries.
#[derive(Default)]
struct Answers(String);

impl vt100::Callbacks for Answers {
    fn unhandled_csi(
        &mut self,
        screen: &mut vt100::Screen,
        mark: Option<u8>,
        _: Option<u8>,
        params: &[&[u16]],
        c: char,
    ) {
        let (row, column) = screen.cursor_position();
        match (mark, params.first().and_then(|param| param.first()), c) {
            (None, _, 'c') => self.0 += "\x1b[?62;22c",
            (Some(b'>'), _, 'c') => self.0 += "\x1b[>41;390;0c",
            (Some(b'>'), _, 'q') => self.0 += "\x1bP>|XTerm(390)\x1b\\",
            (None, Some(5), 'n') => self.0 += "\x1b[0n",
            (None, Some(6), 'n') => self.0 += &format!("\x1b[{};{}R", row + 1, column + 1),
            _ => {}
        }
    }

    fn unhandled_osc(&mut self, _: &mut vt100::Screen, params: &[&[u8]]) {
        match params {
            [b"10", b"?"] => self.0 += "\x1b]10;rgb:ffff/ffff/ffff\x1b\\",
            [b"11", b"?"] => self.0 += "\x1b]11;rgb:0000/0000/0000\x1b\\",
            _ => {}
        }
    }
}

struct Display {
    parser: vt100::Parser<Answers>,
    raw: Vec<u8>,
}

/// Dropping it kills the program and its descendants.
pub struct Terminal {
    display: Arc<Watched<Display>>,
    keys: mpsc::Sender<String>,
    master: Box<dyn MasterPty + Send>,
    child: Mutex<Box<dyn Child + Send + Sync>>,
    pid: u32,
}

impl Home {
    /// Starts any program in a terminal, and waits for nothing.
    pub fn terminal(&self, exe: &str, args: &[&str]) -> Terminal {
        Terminal::spawn(self.command(exe).args(args))
    }
}

impl Terminal {
    /// Runs `command` with only the variables that were set on it.
    pub fn spawn(command: &Command) -> Self {
        let mut builder = CommandBuilder::new(command.get_program());
        builder.args(command.get_args());
        builder.cwd(command.get_current_dir().expect("a working directory"));
        builder.env_clear();
        for (name, value) in command.get_envs().filter_map(|(name, value)| Some((name, value?))) {
            builder.env(name, value);
        }
        let pty = native_pty_system().openpty(PtySize { rows: ROWS, cols: COLUMNS, ..PtySize::default() }).unwrap();
        let child = pty.slave.spawn_command(builder).unwrap();

        // On its own thread, so that a program which reads nothing cannot block a test.
        let (keys, typed) = mpsc::channel::<String>();
        let mut writer = pty.master.take_writer().unwrap();
        thread::spawn(move || typed.iter().try_for_each(|keys| writer.write_all(keys.as_bytes())));

        let parser = vt100::Parser::new_with_callbacks(cells(ROWS), cells(COLUMNS), 0, Answers::default());
        let display = Arc::new(Watched::new(Display { parser, raw: Vec::new() }));
        let (reader, shared, answers) = (pty.master.try_clone_reader().unwrap(), display.clone(), keys.clone());
        thread::spawn(move || emulate(reader, &shared, &answers));
        Self { display, keys, master: pty.master, pid: child.process_id().unwrap(), child: Mutex::new(child) }
    }

    /// What is on the screen now.
    pub fn text(&self) -> String {
        let contents = self.display.lock().parser.screen().contents();
        contents.lines().map(str::trim_end).collect::<Vec<_>>().join("\n")
    }

    /// All output so far, escape sequences included.
    pub fn raw(&self) -> String {
        String::from_utf8_lossy(&self.display.lock().raw).into()
    }

    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        until(&format!("{text:?} on the screen"), || self.text().contains(text));
    }

    /// Waits until `condition` has held for `period` on end, which a half-drawn screen does not.
    #[track_caller]
    pub fn wait_steady(&self, what: &str, period: Duration, condition: impl Fn(&Self) -> bool) {
        until(what, || condition(self) && within(period, || !condition(self)).is_none());
    }

    pub fn press(&self, keys: &str) {
        let _ = self.keys.send(keys.into());
    }

    pub fn paste(&self, text: &str) {
        self.press(&format!("\x1b[200~{text}\x1b[201~"));
    }

    /// Reports that the window gained or lost the focus.
    pub fn focus(&self, gained: bool) {
        self.press(if gained { "\x1b[I" } else { "\x1b[O" });
    }

    pub fn resize(&self, rows: u16, cols: u16) {
        self.display.lock().parser.set_size(cells(rows), cells(cols));
        self.master.resize(PtySize { rows, cols, ..PtySize::default() }).unwrap();
    }

    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// `None` while the program runs.
    pub fn exit_code(&self) -> Option<u32> {
        Some(self.child.lock().unwrap().try_wait().unwrap()?.exit_code())
    }

    #[track_caller]
    pub fn wait_exit(&self) -> u32 {
        until("the program in the terminal to end", || self.exit_code())
    }

    pub fn kill(&self) {
        if self.exit_code().is_none() {
            kill_tree(self.pid);
            within(DEADLINE, || self.exit_code());
        }
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("--- screen\n{}", self.text());
        }
        self.kill();
    }
}

fn emulate(mut output: impl Read, display: &Watched<Display>, input: &mpsc::Sender<String>) {
    let mut buffer = [0; 16384];
    while let Ok(count @ 1..) = output.read(&mut buffer) {
        let answers = display.update(|display| {
            display.raw.extend(&buffer[..count]);
            display.parser.process(&buffer[..count]);
            mem::take(&mut display.parser.callbacks_mut().0)
        });
        let _ = input.send(answers);
    }
}

fn cells(count: u16) -> NonZeroU16 {
    NonZeroU16::new(count).expect("a size above zero")
}
