//! Ends a process together with all that it started.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use super::inspect;
use super::process::{self, ProcessId};

/// How long processes have to end by themselves.
const GRACE: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Each round catches what was started during the last.
const ROUNDS: usize = 50;

/// The living `roots` and their descendants. A process that has lost its parent is still found by `mark`, an entry
/// that it inherited in its environment.
pub fn members(roots: &[ProcessId], mark: Option<&str>) -> Vec<ProcessId> {
    let marked = mark.map(process::with_variable).unwrap_or_default();
    let (mut found, mut children) = (Vec::new(), HashMap::<u32, Vec<ProcessId>>::new());
    for process in process::all_pids().into_iter().filter(|&pid| pid != std::process::id()).filter_map(process::find) {
        if roots.contains(&process.id) || marked.contains(&process.id.pid) {
            found.push(process.id);
        } else {
            children.entry(process.parent).or_default().push(process.id);
        }
    }
    let mut next = 0;
    while let Some(&parent) = found.get(next) {
        found.extend(children.remove(&parent.pid).into_iter().flatten().filter(|it| it.started >= parent.started));
        next += 1;
    }
    found
}

/// Asks the [`members`] to end, then kills those that have not.
pub async fn end(roots: Vec<ProcessId>, mark: Option<String>) {
    let _ = tokio::task::spawn_blocking(move || {
        let mut living = members(&roots, mark.as_deref());
        living.iter().for_each(|member| inspect::end(member.pid, false));
        let asked = Instant::now();
        while asked.elapsed() < GRACE && living.iter().any(|member| member.is_alive()) {
            std::thread::sleep(LOOK_EVERY);
        }
        for _ in 0..ROUNDS {
            living = members(&living, mark.as_deref());
            if living.is_empty() {
                break;
            }
            living.iter().for_each(|member| inspect::end(member.pid, true));
            std::thread::sleep(LOOK_EVERY);
        }
    })
    .await;
}
