//! Starts the daemon with nothing of its starter.
//!
//! `std::process::Command` would pass on every inheritable handle. Among a hook's are Gemini's pipes, and Gemini waits
//! until those are closed.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::path::Path;
use std::process::Command;
use std::ptr::{null, null_mut};
use std::time::Duration;

use windows_sys::Win32::Foundation::{CloseHandle, HANDLE, HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{GetStdHandle, STD_ERROR_HANDLE, SetStdHandle};
use windows_sys::Win32::System::Environment::{CreateEnvironmentBlock, DestroyEnvironmentBlock};
use windows_sys::Win32::System::Threading::{
    CREATE_BREAKAWAY_FROM_JOB, CREATE_NO_WINDOW, CREATE_UNICODE_ENVIRONMENT, CreateProcessW,
    DeleteProcThreadAttributeList, EXTENDED_STARTUPINFO_PRESENT, InitializeProcThreadAttributeList,
    PROC_THREAD_ATTRIBUTE_HANDLE_LIST, PROCESS_INFORMATION, STARTF_USESTDHANDLES, STARTUPINFOEXW,
    UpdateProcThreadAttribute,
};

use super::{HOME_VARIABLE, check, security, until_nul, wide};

/// Closing the pipe is not enough, since the console's own process may have inherited it.
const READY: u8 = 0;
const SYSTEM_VARIABLES: &str =
    "APPDATA COMSPEC LOCALAPPDATA PATHEXT PROGRAMDATA PROGRAMFILES SYSTEMDRIVE SYSTEMROOT TEMP TMP USERNAME WINDIR";

/// What sockets, Node.js and PowerShell cannot do without. The values are those of a fresh login, never this
/// process's own, which a repository may have set.
pub fn system_variables() -> Vec<(String, String)> {
    let mut variables = login_variables().unwrap_or_default();
    variables.retain(|(name, _)| SYSTEM_VARIABLES.split(' ').any(|wanted| wanted == name));
    variables
}

fn login_variables() -> io::Result<Vec<(String, String)>> {
    let (token, mut block, mut variables) = (security::own_token()?, null_mut(), Vec::new());
    // SAFETY: the block is a run of strings that each end in a NUL, the last one empty.
    unsafe {
        check(CreateEnvironmentBlock(&mut block, token.as_raw_handle(), 0))?;
        let mut next = block.cast::<u16>().cast_const();
        while let entry @ [_, ..] = until_nul(next) {
            next = next.add(entry.len() + 1);
            let entry = String::from_utf16_lossy(entry);
            variables.extend(entry.split_once('=').map(|(name, value)| (name.to_uppercase(), value.to_owned())));
        }
        DestroyEnvironmentBlock(block);
    }
    Ok(variables)
}

/// Has the process know only `home` and the [`system_variables`], and keep no other folder in use.
pub fn isolate(command: &mut Command, home: &Path) {
    command.env_clear().envs(system_variables()).env(HOME_VARIABLE, home).current_dir(home);
}

/// Starts an isolated process with a hidden console of its own, and waits until it calls [`report_ready`] or exits.
/// Returns what it wrote to standard error. Its arguments must need no quotes.
pub fn start_detached(command: &mut Command, home: &Path, patience: Duration) -> io::Result<String> {
    isolate(command, home);
    let (ours, theirs) = io::pipe()?;
    let start = |flags| spawn(command, home, theirs.as_raw_handle(), flags);
    // A job, such as an SSH session's, ends its processes when it closes. Not every job lets one leave.
    start(CREATE_BREAKAWAY_FROM_JOB).or_else(|_| start(0))?;
    drop(theirs);

    let (tell, told) = std::sync::mpsc::channel();
    std::thread::spawn(move || {
        let mut complaint = Vec::new();
        let read = BufReader::new(ours).read_until(READY, &mut complaint);
        complaint.pop_if(|last| *last == READY);
        tell.send(read.map(|_| String::from_utf8_lossy(&complaint).into_owned()))
    });
    told.recv_timeout(patience).map_err(|_| ErrorKind::TimedOut)?
}

fn spawn(command: &Command, folder: &Path, stderr: HANDLE, flags: u32) -> io::Result<()> {
    let words: String = command.get_args().map(|word| format!(" {}", word.display())).collect();
    let mut line = wide(format!("\"{}\"{words}", command.get_program().display()));
    let entries =
        command.get_envs().filter_map(|(name, value)| Some(format!("{}={}\0", name.display(), value?.display())));
    let environment = wide(entries.collect::<String>());
    let (mut startup, mut started) = (STARTUPINFOEXW::default(), PROCESS_INFORMATION::default());
    // Aligned, and several times what a list of one attribute takes.
    let mut list = [0usize; 32];
    startup.lpAttributeList = list.as_mut_ptr().cast();
    startup.StartupInfo.cb = size_of_val(&startup) as u32;
    startup.StartupInfo.dwFlags = STARTF_USESTDHANDLES;
    startup.StartupInfo.hStdError = stderr;
    // SAFETY: all that is pointed to outlives the calls, each string ends in a NUL, and the new handles are ours.
    unsafe {
        check(SetHandleInformation(stderr, HANDLE_FLAG_INHERIT, HANDLE_FLAG_INHERIT))?;
        check(InitializeProcThreadAttributeList(startup.lpAttributeList, 1, 0, &mut size_of::<[usize; 32]>()))?;
        let created = check(UpdateProcThreadAttribute(
            startup.lpAttributeList,
            0,
            PROC_THREAD_ATTRIBUTE_HANDLE_LIST as usize,
            (&raw const stderr).cast(),
            size_of::<HANDLE>(),
            null_mut(),
            null(),
        ))
        .and_then(|()| {
            check(CreateProcessW(
                wide(command.get_program()).as_ptr(),
                line.as_mut_ptr(),
                null(),
                null(),
                1,
                flags | CREATE_NO_WINDOW | CREATE_UNICODE_ENVIRONMENT | EXTENDED_STARTUPINFO_PRESENT,
                environment.as_ptr().cast(),
                wide(folder).as_ptr(),
                (&raw const startup).cast(),
                &mut started,
            ))
        });
        DeleteProcThreadAttributeList(startup.lpAttributeList);
        created.map(|()| drop([started.hProcess, started.hThread].map(|handle| OwnedHandle::from_raw_handle(handle))))
    }
}

/// Lets [`start_detached`] return.
pub fn report_ready() -> io::Result<()> {
    // Its starter may have given up.
    let _ = io::stderr().write_all(&[READY]);
    // SAFETY: the standard library looks the handle up for each write, and takes a null one for a sink.
    unsafe {
        let stderr = GetStdHandle(STD_ERROR_HANDLE);
        check(SetStdHandle(STD_ERROR_HANDLE, null_mut()))?;
        CloseHandle(stderr);
    }
    Ok(())
}
