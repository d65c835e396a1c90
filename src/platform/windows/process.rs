//! One process, without the snapshot of all of them that `sysinfo` takes, and with its exact start time: Windows
//! reuses process ids within a second.

use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::ptr::null_mut;

use windows_sys::Wdk::System::Threading::{NtQueryInformationProcess, ProcessBasicInformation};
use windows_sys::Win32::Foundation::{FILETIME, STILL_ACTIVE};
use windows_sys::Win32::System::Threading::{
    GetProcessTimes, OpenProcess, PROCESS_BASIC_INFORMATION, PROCESS_QUERY_LIMITED_INFORMATION,
};

use crate::platform::process::{Process, ProcessId};

/// A living process. One that has exited while somebody still holds it open does not count.
pub fn find(pid: u32) -> Option<Process> {
    let mut basics = PROCESS_BASIC_INFORMATION::default();
    let [mut start, mut exit, mut kernel, mut user] = [FILETIME::default(); 4];
    // SAFETY: a handle that is not null is ours, and each call is given the structures that it fills.
    let is_known = unsafe {
        let opened = HandleOrNull::from_raw_handle(OpenProcess(PROCESS_QUERY_LIMITED_INFORMATION, 0, pid));
        let opened = OwnedHandle::try_from(opened).ok()?;
        let (handle, size) = (opened.as_raw_handle(), size_of_val(&basics) as u32);
        NtQueryInformationProcess(handle, ProcessBasicInformation, (&raw mut basics).cast(), size, null_mut()) >= 0
            && GetProcessTimes(handle, &mut start, &mut exit, &mut kernel, &mut user) != 0
    };
    let started = u64::from(start.dwHighDateTime) << 32 | u64::from(start.dwLowDateTime);
    let process = Process { id: ProcessId { pid, started }, parent: basics.InheritedFromUniqueProcessId as u32 };
    (is_known && basics.ExitStatus == STILL_ACTIVE).then_some(process)
}
