//! Looks at other processes.

use serde::{Deserialize, Serialize};

pub use super::inspect::{all_pids, arguments, environment, find, with_arguments, with_variable};

/// Deeper than any real chain of shells.
const MAX_ANCESTORS: usize = 256;

/// A process, told apart by its start time from a later one with the same number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct ProcessId {
    pub pid: u32,
    pub started: u64,
}

#[derive(Clone, Copy, Debug)]
pub struct Process {
    pub id: ProcessId,
    pub parent: u32,
}

impl ProcessId {
    pub fn is_alive(self) -> bool {
        find(self.pid).is_some_and(|process| process.id == self)
    }
}

/// The process itself, then its parent, and so on.
pub fn lineage(pid: u32) -> impl Iterator<Item = Process> {
    std::iter::successors(find(pid), |child| find(child.parent).filter(|parent| parent.id.started <= child.id.started))
        .take(MAX_ANCESTORS)
}
