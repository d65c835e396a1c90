//! Files and folders that are their owner's alone from the moment that they exist.

use std::fs::{File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{HandleOrInvalid, OwnedHandle};
use std::path::Path;
use std::ptr::null_mut;

use windows_sys::Win32::Foundation::GENERIC_WRITE;
use windows_sys::Win32::Security::{DACL_SECURITY_INFORMATION, SetFileSecurityW};
use windows_sys::Win32::Storage::FileSystem::{
    CREATE_NEW, CreateDirectoryW, CreateFileW, FILE_ATTRIBUTE_NORMAL, FILE_FLAG_BACKUP_SEMANTICS, FILE_SHARE_DELETE,
    FILE_SHARE_READ, FILE_SHARE_WRITE, READ_CONTROL,
};

use super::security::{self, Descriptor};
use super::{check, wide};

/// The system and the administrators, who can read anything anyway, and two names for the owner.
const NOT_OTHERS: [&str; 4] = ["S-1-5-18", "S-1-5-32-544", "S-1-3-0", "S-1-3-4"];

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    if path.is_dir() || path.as_os_str().is_empty() {
        return Ok(());
    }
    path.parent().map(create_private_folder).transpose()?;
    let descriptor = Descriptor::owner_only(true)?;
    // SAFETY: the path ends in a NUL, and the descriptor outlives the call.
    let made = check(unsafe { CreateDirectoryW(wide(path).as_ptr(), &descriptor.attributes()) });
    made.or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })
}

/// Fails if the file exists.
pub fn create_private(path: &Path) -> io::Result<File> {
    let (name, descriptor) = (wide(path), Descriptor::owner_only(false)?);
    let (sharing, attributes) = (FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE, descriptor.attributes());
    // SAFETY: the path ends in a NUL, the descriptor outlives the call, and a valid handle is ours.
    let handle = unsafe {
        let (name, flags) = (name.as_ptr(), FILE_ATTRIBUTE_NORMAL);
        let handle = CreateFileW(name, GENERIC_WRITE, sharing, &attributes, CREATE_NEW, flags, null_mut());
        HandleOrInvalid::from_raw_handle(handle)
    };
    OwnedHandle::try_from(handle).map(File::from).map_err(|_| io::Error::last_os_error())
}

/// Opens for appending, and creates the file for its owner alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    match create_private(path) {
        Err(error) if error.kind() != ErrorKind::AlreadyExists => Err(error),
        _ => OpenOptions::new().append(true).read(true).open(path),
    }
}

pub fn is_private(path: &Path) -> io::Result<bool> {
    let file = OpenOptions::new().access_mode(READ_CONTROL).custom_flags(FILE_FLAG_BACKUP_SEMANTICS).open(path)?;
    let user = security::user()?;
    Ok(Descriptor::of(&file)?.allowed()?.iter().all(|sid| *sid == user || NOT_OTHERS.contains(&sid.as_str())))
}

pub fn make_private(path: &Path) -> io::Result<()> {
    if is_private(path)? {
        return Ok(());
    }
    let descriptor = Descriptor::owner_only(path.is_dir())?;
    let security = descriptor.attributes().lpSecurityDescriptor;
    // SAFETY: the path ends in a NUL, and the descriptor outlives the call.
    check(unsafe { SetFileSecurityW(wide(path).as_ptr(), DACL_SECURITY_INFORMATION, security) })
}
