//! Child processes that cannot hang a test or outlive it.

use std::io::{Read, Write};
use std::process::{Child, ChildStdin, Command, ExitStatus, Stdio};
use std::sync::Arc;
use std::thread;

pub use rustix::process::Signal;
use serde_json::Value;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System};

use super::wait::{DEADLINE, Watched, within};

#[derive(Debug)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    pub success: bool,
    /// `None` when a signal ended the process.
    pub code: Option<i32>,
}

impl Output {
    /// Asserts success, and returns stdout.
    #[track_caller]
    pub fn ok(&self) -> &str {
        assert!(self.success, "the command failed: {self:#?}");
        &self.stdout
    }

    /// Asserts success, and that stdout is exactly one JSON value.
    #[track_caller]
    pub fn json(&self) -> Value {
        let Ok(value) = serde_json::from_str(self.ok()) else { panic!("stdout is not one JSON value: {self:#?}") };
        value
    }
}

/// What has come out of a pipe so far.
#[derive(Default)]
struct Captured {
    bytes: Vec<u8>,
    closed: bool,
}

fn capture(mut pipe: impl Read + Send + 'static) -> Arc<Watched<Captured>> {
    let captured = Arc::<Watched<Captured>>::default();
    let shared = captured.clone();
    thread::spawn(move || {
        let mut buffer = [0; 16384];
        while let Ok(count @ 1..) = pipe.read(&mut buffer) {
            shared.update(|captured| captured.bytes.extend(&buffer[..count]));
        }
        shared.update(|captured| captured.closed = true);
    });
    captured
}

/// A process on pipes. Dropping it kills it and its descendants.
pub struct Running {
    name: String,
    child: Child,
    stdout: Arc<Watched<Captured>>,
    stderr: Arc<Watched<Captured>>,
}

impl Running {
    /// Starts `command` with its stdin left open.
    #[track_caller]
    pub fn spawn(command: &mut Command) -> Self {
        let name = format!("{:?} {:?}", command.get_program(), command.get_args().collect::<Vec<_>>());
        let spawned = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        let (stdout, stderr) = (capture(child.stdout.take().unwrap()), capture(child.stderr.take().unwrap()));
        Self { name, child, stdout, stderr }
    }

    /// Sends `input` and closes stdin, whether or not the process cares to read it.
    pub fn feed(mut self, input: impl Into<Vec<u8>>) -> Self {
        let (mut stdin, input) = (self.child.stdin.take().unwrap(), input.into());
        thread::spawn(move || stdin.write_all(&input));
        self
    }

    pub fn stdin(&mut self) -> &mut ChildStdin {
        self.child.stdin.as_mut().expect("stdin is closed")
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&self.stdout.lock().bytes).into()
    }

    /// The whole lines of stdout that follow its first `skipped` bytes.
    pub fn stdout_lines_after(&self, skipped: usize) -> String {
        let rest = &self.stdout.lock().bytes[skipped..];
        String::from_utf8_lossy(&rest[..rest.iter().rposition(|&byte| byte == b'\n').map_or(0, |end| end + 1)]).into()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&self.stderr.lock().bytes).into()
    }

    /// Waits for `text` on stdout or stderr.
    #[track_caller]
    pub fn wait_for(&self, text: &str) {
        let printed = || self.stdout() + &self.stderr();
        let found = within(DEADLINE, || printed().contains(text));
        assert!(found.is_some(), "timed out waiting for {text:?} from {}:\n{}", self.name, printed());
    }

    pub fn is_running(&mut self) -> bool {
        self.status().is_none()
    }

    fn status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().unwrap()
    }

    /// Waits, as Gemini does for a hook, until the process has ended and both its pipes are closed.
    #[track_caller]
    pub fn output(self) -> Output {
        self.try_output().unwrap_or_else(|why| panic!("{why}"))
    }

    pub fn try_output(mut self) -> Result<Output, String> {
        drop(self.child.stdin.take());
        let closed = [&self.stdout, &self.stderr].iter().all(|pipe| pipe.within(DEADLINE, |it| it.closed).is_some());
        let status = if closed { within(DEADLINE, || self.status()) } else { None };
        let (stdout, stderr) = (self.stdout(), self.stderr());
        match status {
            Some(status) => Ok(Output { stdout, stderr, success: status.success(), code: status.code() }),
            None => Err(format!("timed out waiting for {} to end and close its pipes:\n{stdout}{stderr}", self.name)),
        }
    }

    pub fn kill(&mut self) {
        if self.is_running() {
            kill_tree(self.pid());
            let _ = self.child.wait();
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Signals one process, which may be gone already.
pub fn signal(pid: u32, signal: Signal) {
    let pid = i32::try_from(pid).ok().and_then(rustix::process::Pid::from_raw).expect("a process id");
    let _ = rustix::process::kill_process(pid, signal);
}

pub fn is_alive(pid: u32) -> bool {
    let pid = sysinfo::Pid::from_u32(pid);
    processes(ProcessesToUpdate::Some(&[pid])).process(pid).is_some_and(|it| it.status() != ProcessStatus::Zombie)
}

/// A line of a Linux process's status, such as `VmRSS`.
pub fn kilobytes(pid: u32, kind: &str) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    status.lines().find(|line| line.starts_with(kind))?.split_whitespace().nth(1)?.parse().ok()
}

/// Kills `root` and its descendants. A daemon that one of them started is meant to outlive them, and is left to `Home`.
pub fn kill_tree(root: u32) {
    let system = processes(ProcessesToUpdate::All);
    let mut doomed = vec![root];
    while let Some(pid) = doomed.pop() {
        signal(pid, Signal::KILL);
        let children = system.processes().values().filter(|it| it.parent() == Some(sysinfo::Pid::from_u32(pid)));
        doomed.extend(children.filter(|it| it.name() != "gemini-shadow").map(|it| it.pid().as_u32()));
    }
}

fn processes(which: ProcessesToUpdate) -> System {
    let mut system = System::new().unwrap();
    system.refresh_processes_specifics(which, true, ProcessRefreshKind::nothing().without_tasks());
    system
}
