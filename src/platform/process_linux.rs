//! Processes from `/proc`. Start times stay in ticks since boot, which a change of the clock cannot move.

use std::fs;

use rustix::process::{Pid, Signal, kill_process};

use super::process::{Process, ProcessId};

/// A living process. One that has exited and waits to be reaped does not count.
pub fn find(pid: u32) -> Option<Process> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    // The name comes first, in brackets, and may hold anything.
    let after_name = &stat[stat.iter().rposition(|&byte| byte == b')')? + 1..];
    let mut fields = std::str::from_utf8(after_name).ok()?.split_ascii_whitespace();
    if matches!(fields.next()?, "Z" | "X") {
        return None;
    }
    let parent = fields.next()?.parse().ok()?;
    let started = fields.nth(17)?.parse().ok()?;
    Some(Process { id: ProcessId { pid, started }, parent })
}

pub fn arguments(pid: u32) -> Vec<String> {
    strings(pid, "cmdline").unwrap_or_default()
}

/// `NAME=value` entries as the process started with them, or `None` if it is not ours to read.
pub fn environment(pid: u32) -> Option<Vec<String>> {
    strings(pid, "environ")
}

pub fn all_pids() -> Vec<u32> {
    let entries = fs::read_dir("/proc").into_iter().flatten().flatten();
    entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect()
}

/// Asks the process to end, or with `force` kills it.
pub fn end(pid: u32, force: bool) {
    if let Some(pid) = pid.try_into().ok().and_then(Pid::from_raw) {
        let _ = kill_process(pid, if force { Signal::KILL } else { Signal::TERM });
    }
}

pub fn with_arguments(is_wanted: impl Fn(&[String]) -> bool) -> Vec<u32> {
    all_pids().into_iter().filter(|&pid| is_wanted(&arguments(pid))).collect()
}

/// The processes that started with this `NAME=value` entry.
pub fn with_variable(entry: &str) -> Vec<u32> {
    let has_entry = |pid: &u32| environment(*pid).is_some_and(|entries| entries.iter().any(|it| it == entry));
    all_pids().into_iter().filter(has_entry).collect()
}

fn strings(pid: u32, file: &str) -> Option<Vec<String>> {
    let bytes = fs::read(format!("/proc/{pid}/{file}")).ok()?;
    Some(String::from_utf8_lossy(&bytes).split_terminator('\0').map(str::to_owned).collect())
}
