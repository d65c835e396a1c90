//! The user's console and Gemini's pseudo-console, on Windows.
//!
//! The pseudo-console starts a monitor, a second run of this executable, and that starts Gemini. Only the standard
//! library quotes arguments safely for a `.cmd` file.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use parking_lot::Mutex;
use portable_pty::{Child, PtySize};
use windows_sys::Win32::System::Console::*;
use windows_sys::core::BOOL;

use super::monitor::{self, Started};
use super::system::check;

/// A console that is read as text does not report its new size.
const MEASURE_EVERY: Duration = Duration::from_millis(100);
/// The pseudo-console's request for keys as records. Once it has had one, it no longer takes a lone Escape as a key.
const ASK_FOR_KEY_RECORDS: &[u8] = b"\x1b[?9001h";
const CTRL_Z: u8 = 0x1a;
const UTF_8: u32 = 65001;

pub struct Pty {
    monitor: Mutex<Box<dyn Child + Send + Sync>>,
    /// The user's console as we found it.
    original: Modes,
}

impl Pty {
    /// Starts the program and puts the user's console in raw mode. Sizes are passed on from then on.
    pub fn start(
        program: &Path,
        arguments: &[OsString],
        marker: (&str, &str),
        on_resize: impl Fn((u16, u16)) + Send + 'static,
    ) -> Result<Started> {
        let (original, mut known) = (Modes::read()?, size());
        let pair = portable_pty::native_pty_system().openpty(pty_size(known))?;
        let (reader, writer) = (pair.master.try_clone_reader()?, pair.master.take_writer()?);
        let monitor = Mutex::new(pair.slave.spawn_command(monitor::command(program, arguments, marker)?)?);
        outlast_interrupts()?;
        original.raw().apply();
        let master = pair.master;
        std::thread::spawn(move || {
            loop {
                std::thread::sleep(MEASURE_EVERY);
                let now = size();
                if std::mem::replace(&mut known, now) != now {
                    on_resize(now);
                    let _ = master.resize(pty_size(now));
                }
            }
        });
        Ok((Arc::new(Self { monitor, original }), Box::new(WithPlainKeys(reader)), writer))
    }

    pub fn restore(&self) {
        // The pseudo-console asks for focus events, and is never closed in a way that takes this back.
        let _ = output().and_then(|mut output| output.write_all(b"\x1b[?1004l"));
        self.original.apply();
    }

    pub fn wait(&self) -> Result<u8> {
        Ok(exit_code(self.monitor.lock().wait()?.exit_code()))
    }

    /// Windows has no job control.
    pub fn is_in_front(&self) -> bool {
        true
    }
}

#[derive(Clone, Copy)]
struct Modes {
    input: CONSOLE_MODE,
    output: CONSOLE_MODE,
    code_page: u32,
}

impl Modes {
    fn read() -> io::Result<Self> {
        let (mut input, mut output) = (0, 0);
        // SAFETY: the calls only fill in the numbers.
        unsafe {
            check(GetConsoleMode(io::stdin().as_raw_handle(), &mut input))?;
            check(GetConsoleMode(io::stdout().as_raw_handle(), &mut output))?;
            Ok(Self { input, output, code_page: GetConsoleOutputCP() })
        }
    }

    fn raw(self) -> Self {
        let cooked = ENABLE_ECHO_INPUT | ENABLE_LINE_INPUT | ENABLE_PROCESSED_INPUT;
        let sequences = ENABLE_PROCESSED_OUTPUT | ENABLE_VIRTUAL_TERMINAL_PROCESSING | DISABLE_NEWLINE_AUTO_RETURN;
        let input = self.input & !cooked | ENABLE_VIRTUAL_TERMINAL_INPUT;
        Self { input, output: self.output | sequences, code_page: UTF_8 }
    }

    fn apply(self) {
        // SAFETY: the calls take only handles and numbers.
        unsafe {
            SetConsoleMode(io::stdin().as_raw_handle(), self.input);
            SetConsoleMode(io::stdout().as_raw_handle(), self.output);
            SetConsoleOutputCP(self.code_page);
        }
    }
}

/// Keeps [`ASK_FOR_KEY_RECORDS`], which comes whole at the start, from the user's terminal.
struct WithPlainKeys(Box<dyn Read + Send>);

impl Read for WithPlainKeys {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, length) = (self.0.read(buffer)?, ASK_FOR_KEY_RECORDS.len());
        if let Some(at) = buffer[..count].windows(length).position(|bytes| bytes == ASK_FOR_KEY_RECORDS) {
            // The same sequence with this ending switches the mode off.
            buffer[at + length - 1] = b'l';
        }
        Ok(count)
    }
}

struct Keys;

impl Read for Keys {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match io::stdin().read(buffer)? {
            // The standard library takes this key for the end of the input.
            0 => [CTRL_Z].as_slice().read(buffer),
            count => Ok(count),
        }
    }
}

/// Rows and columns of the user's console window.
pub fn size() -> (u16, u16) {
    let mut screen = CONSOLE_SCREEN_BUFFER_INFO::default();
    // SAFETY: the call only fills in the structure.
    let found = check(unsafe { GetConsoleScreenBufferInfo(io::stdout().as_raw_handle(), &mut screen) });
    let window = screen.srWindow;
    found.map_or((24, 80), |()| (window.Bottom.abs_diff(window.Top) + 1, window.Right.abs_diff(window.Left) + 1))
}

fn pty_size((rows, cols): (u16, u16)) -> PtySize {
    PtySize { rows, cols, ..PtySize::default() }
}

pub fn input() -> impl Read {
    Keys
}

/// Standard output without a buffer.
pub fn output() -> io::Result<impl Write> {
    Ok(File::from(io::stdout().as_handle().try_clone_to_owned()?))
}

/// A process cannot be replaced here, so this one stays, and only passes the exit code on.
pub fn become_process(command: &mut Command) -> io::Result<ExitCode> {
    outlast_interrupts()?;
    Ok(exit_code(command.status()?.code().unwrap_or(1).cast_unsigned()).into())
}

/// Runs the monitor and returns its exit code, if that is what this process was started as.
pub fn monitor_if_asked() -> Result<Option<ExitCode>> {
    let Some(mut job) = monitor::job() else { return Ok(None) };
    become_process(&mut job).map(Some).with_context(|| format!("cannot run {}", job.get_program().display()))
}

/// Ctrl-C is Gemini's to act on. Unlike ignoring it outright, a handler is not inherited.
fn outlast_interrupts() -> io::Result<()> {
    extern "system" fn handle(event: u32) -> BOOL {
        matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT).into()
    }
    // SAFETY: the handler lives as long as the process.
    check(unsafe { SetConsoleCtrlHandler(Some(handle), 1) })
}

fn exit_code(code: u32) -> u8 {
    code.try_into().unwrap_or(u8::MAX)
}
