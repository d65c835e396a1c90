//! The user's terminal and Gemini's pseudo-terminal, on Linux and macOS.
//!
//! The kernel ignores Ctrl-Z for a process whose parent is outside its session. So the pseudo-terminal's session is
//! led by a monitor, a second run of this executable, which has Gemini as its job and reports when that stops.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::sync::Arc;

use anyhow::{Context, Result};
use portable_pty::PtySize;
use rustix::process::{self, Pid, Signal, WaitOptions, WaitStatus};
use rustix::termios::{self, OptionalActions, Termios};
use signal_hook::consts::signal::*;

use super::monitor::{self, Started};

pub struct Pty {
    master: OwnedFd,
    monitor: Pid,
    /// The user's terminal as we found it.
    original: Termios,
}

impl Pty {
    /// Starts the program and puts the user's terminal in raw mode. Signals and sizes are passed on from then on.
    pub fn start(
        program: &Path,
        arguments: &[OsString],
        marker: (&str, &str),
        on_resize: impl Fn((u16, u16)) + Send + 'static,
    ) -> Result<Started> {
        let mut signals = signal_hook::iterator::Signals::new([
            SIGWINCH, SIGCONT, SIGTSTP, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2,
        ])?;
        let original = termios::tcgetattr(io::stdin())?;
        let pair = portable_pty::native_pty_system().openpty(PtySize::default())?;
        let master = pair.master.as_raw_fd().context("the pseudo-terminal has no descriptor")?;
        // SAFETY: `pair` keeps the descriptor open until after it has been duplicated.
        let master = unsafe { BorrowedFd::borrow_raw(master) }.try_clone_to_owned()?;
        termios::tcsetattr(&master, OptionalActions::Now, &original)?;
        termios::tcsetwinsize(&master, termios::tcgetwinsize(io::stdin())?)?;

        let command = monitor::command(program, arguments, marker)?;
        let monitor = pair.slave.spawn_command(command)?.process_id().and_then(|pid| Pid::from_raw(pid as i32));
        let (reader, writer) = (File::from(master.try_clone()?), File::from(master.try_clone()?));
        let pty = Arc::new(Self { master, monitor: monitor.context("the monitor has no process id")?, original });
        pty.enter_raw_mode();
        let handler = pty.clone();
        std::thread::spawn(move || signals.forever().for_each(|signal| handler.handle(signal, &on_resize)));
        Ok((pty, Box::new(reader), Box::new(writer)))
    }

    /// The exit code, as a shell would give it.
    pub fn wait(&self) -> Result<u8> {
        Ok(exit_code(wait_for(self.monitor, WaitOptions::empty())?))
    }

    /// Whether the monitor's job is what reads the terminal.
    pub fn is_in_front(&self) -> bool {
        let front = termios::tcgetpgrp(&self.master).ok().and_then(|job| super::process::find(job.as_raw_pid() as u32));
        front.is_some_and(|job| job.parent == self.monitor.as_raw_pid() as u32)
    }

    fn handle(&self, signal: i32, on_resize: &impl Fn((u16, u16))) {
        let job = termios::tcgetpgrp(&self.master).unwrap_or(self.monitor);
        match signal {
            SIGWINCH | SIGCONT => {
                if signal == SIGCONT {
                    self.enter_raw_mode();
                }
                on_resize(size());
                let _ = termios::tcgetwinsize(io::stdin()).and_then(|size| termios::tcsetwinsize(&self.master, size));
            }
            // From the monitor: its job has stopped.
            SIGUSR2 => {
                // Lets Gemini's last output through first.
                std::thread::sleep(std::time::Duration::from_millis(50));
                self.restore();
                stop_own_job();
                self.enter_raw_mode();
                let _ = process::kill_process_group(job, Signal::CONT);
            }
            SIGTSTP => _ = process::kill_process_group(job, Signal::TSTP),
            // It would open Node's debugger.
            SIGUSR1 => {}
            other => _ = Signal::from_named_raw(other).map(|signal| process::kill_process(job, signal)),
        }
    }

    fn enter_raw_mode(&self) {
        let mut raw = self.original.clone();
        raw.make_raw();
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &raw);
    }

    pub fn restore(&self) {
        let _ = termios::tcsetattr(io::stdin(), OptionalActions::Now, &self.original);
    }
}

/// Rows and columns of the user's terminal.
pub fn size() -> (u16, u16) {
    termios::tcgetwinsize(io::stdin()).map_or((0, 0), |size| (size.ws_row, size.ws_col))
}

pub fn input() -> impl Read {
    io::stdin().lock()
}

/// Standard output without a buffer.
pub fn output() -> io::Result<impl Write> {
    Ok(File::from(io::stdout().as_fd().try_clone_to_owned()?))
}

/// Replaces this process, so that nothing of the relay is left.
pub fn become_process(command: &mut Command) -> io::Result<ExitCode> {
    Err(command.exec())
}

/// Runs the monitor and returns its exit code, if that is what this process was started as.
pub fn monitor_if_asked() -> Result<Option<ExitCode>> {
    let Some(mut command) = monitor::job() else { return Ok(None) };
    // SAFETY: signal, getpid and tcsetpgrp are async-signal-safe.
    unsafe {
        command.process_group(0).pre_exec(|| {
            libc::signal(SIGTTOU, libc::SIG_IGN);
            termios::tcsetpgrp(rustix::stdio::stdin(), process::getpid())?;
            libc::signal(SIGTTOU, libc::SIG_DFL);
            Ok(())
        });
    }
    let child = command.spawn().with_context(|| format!("cannot run {}", command.get_program().display()))?;
    let job = Pid::from_child(&child);
    loop {
        let status = wait_for(job, WaitOptions::UNTRACED)?;
        if !status.stopped() {
            return Ok(Some(exit_code(status).into()));
        }
        process::getppid().map(|relay| process::kill_process(relay, Signal::USR2)).transpose()?;
    }
}

fn wait_for(pid: Pid, options: WaitOptions) -> Result<WaitStatus> {
    let waited = rustix::io::retry_on_intr(|| process::waitpid(Some(pid), options))?;
    Ok(waited.context("the process is not ours")?.1)
}

fn exit_code(status: WaitStatus) -> u8 {
    status.exit_status().or(status.terminating_signal().map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// Returns once the shell continues us, or at once where there is no shell to do so.
fn stop_own_job() {
    // SAFETY: both structures are valid, and the handler that is taken away is put back as it was.
    unsafe {
        let mut handler = std::mem::zeroed();
        libc::sigaction(SIGTSTP, &std::mem::zeroed(), &mut handler);
        libc::kill(0, SIGTSTP);
        // Another thread may be the one that takes the signal.
        std::thread::sleep(std::time::Duration::from_millis(50));
        libc::sigaction(SIGTSTP, &handler, std::ptr::null_mut());
    }
}
