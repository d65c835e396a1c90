//! Windows.

mod detach;
mod pipe;
mod private;
pub(super) mod process;
mod security;

use std::ffi::OsStr;
use std::os::windows::ffi::OsStrExt;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::{fs, io};

use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close, ctrl_shutdown};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;
use windows_sys::core::BOOL;

pub use detach::{isolate, report_ready, start_detached, system_variables};
pub use pipe::{AsyncStream, Listener, Stream, connect, listener_pid, peer_pid};
pub use private::{create_private, create_private_folder, is_private, make_private, open_private};

pub const HOME_VARIABLE: &str = "USERPROFILE";

/// The process that had this one run as a hook. PowerShell cannot replace itself, so it always stands in between.
pub fn hook_parent() -> u32 {
    super::process::lineage(std::process::id()).skip(1).take(2).last().map_or(0, |parent| parent.id.pid)
}

/// A copy, since links take a privilege that most users lack.
pub fn place_executable(executable: &Path, at: &Path) -> io::Result<()> {
    let unfinished = at.with_extension("new");
    fs::copy(executable, &unfinished)?;
    fs::rename(unfinished, at)
}

pub fn is_executable_placed(executable: &Path, at: &Path) -> bool {
    matches!((fs::read(executable), fs::read(at)), (Ok(original), Ok(copy)) if original == copy)
}

/// Keeps Ctrl-C in our terminal from reaching the child, which we then end ourselves.
pub fn shield_from_terminal(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Resolves when the system or the user asks this process to end.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut quit, mut close, mut shutdown) =
        (ctrl_c()?, ctrl_break()?, ctrl_close()?, ctrl_shutdown()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = quit.recv() => {}
            _ = close.recv() => {}
            _ = shutdown.recv() => {}
        }
    })
}

/// The result of a call that returns zero when it fails.
pub(super) fn check(succeeded: BOOL) -> io::Result<()> {
    if succeeded == 0 { Err(io::Error::last_os_error()) } else { Ok(()) }
}

/// UTF-16 with a closing NUL.
fn wide(text: impl AsRef<OsStr>) -> Vec<u16> {
    text.as_ref().encode_wide().chain([0]).collect()
}

/// # Safety
/// `text` must end in a NUL, and outlive the result.
unsafe fn until_nul<'a>(text: *const u16) -> &'a [u16] {
    // SAFETY: nothing past the NUL is read.
    unsafe { std::slice::from_raw_parts(text, (0..).take_while(|&at| *text.add(at) != 0).count()) }
}
