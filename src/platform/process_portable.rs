//! Processes on macOS and Windows.

use std::ffi::OsString;

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

#[cfg(windows)]
pub use super::system::process::find;

/// A living process. One that has exited and waits to be reaped does not count.
#[cfg(not(windows))]
pub fn find(pid: u32) -> Option<super::process::Process> {
    inspect(pid, ProcessRefreshKind::nothing(), |process| {
        (process.status() != sysinfo::ProcessStatus::Zombie).then(|| super::process::Process {
            id: super::process::ProcessId { pid, started: process.start_time() },
            parent: process.parent().map_or(0, Pid::as_u32),
        })
    })
}

pub fn arguments(pid: u32) -> Vec<String> {
    let kind = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    inspect(pid, kind, |process| strings(process.cmd())).unwrap_or_default()
}

/// `NAME=value` entries as the process started with them, or `None` if it is not ours to read.
pub fn environment(pid: u32) -> Option<Vec<String>> {
    inspect(pid, ProcessRefreshKind::nothing().with_environ(UpdateKind::Always), |process| strings(process.environ()))
}

pub fn all_pids() -> Vec<u32> {
    select(ProcessRefreshKind::nothing(), |_| true)
}

pub fn with_arguments(is_wanted: impl Fn(&[String]) -> bool) -> Vec<u32> {
    let kind = ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always);
    select(kind, |process| is_wanted(&strings(process.cmd()).unwrap_or_default()))
}

/// The processes that started with this `NAME=value` entry.
pub fn with_variable(entry: &str) -> Vec<u32> {
    let kind = ProcessRefreshKind::nothing().with_environ(UpdateKind::Always);
    select(kind, |process| process.environ().iter().any(|it| it == entry))
}

/// In one pass, since each look at a single process lists them all.
fn select(kind: ProcessRefreshKind, is_wanted: impl Fn(&sysinfo::Process) -> bool) -> Vec<u32> {
    let Ok(mut system) = System::new() else { return Vec::new() };
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, kind);
    system.processes().values().filter(|process| is_wanted(process)).map(|process| process.pid().as_u32()).collect()
}

/// Asks the process to end, or with `force` kills it. Windows has no way to ask.
pub fn end(pid: u32, force: bool) {
    inspect(pid, ProcessRefreshKind::nothing(), |process| {
        let asked = if force { None } else { process.kill_with(sysinfo::Signal::Term) };
        asked.or_else(|| Some(process.kill()))
    });
}

fn inspect<T>(pid: u32, kind: ProcessRefreshKind, read: impl FnOnce(&sysinfo::Process) -> Option<T>) -> Option<T> {
    let pid = Pid::from_u32(pid);
    let mut system = System::new().ok()?;
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), true, kind);
    read(system.process(pid)?)
}

fn strings(entries: &[OsString]) -> Option<Vec<String>> {
    (!entries.is_empty()).then(|| entries.iter().map(|entry| entry.to_string_lossy().into_owned()).collect())
}
