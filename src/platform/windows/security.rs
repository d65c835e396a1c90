//! Who we are, and security descriptors: making one for this user alone, and reading an object's.

use std::ffi::c_void;
use std::io;
use std::os::windows::io::{AsRawHandle, FromRawHandle, OwnedHandle};
use std::ptr::{null, null_mut};

use windows_sys::Win32::Foundation::LocalFree;
use windows_sys::Win32::Security::Authorization::{
    ConvertSidToStringSidW, ConvertStringSecurityDescriptorToSecurityDescriptorW, GetSecurityInfo, SDDL_REVISION_1,
    SE_KERNEL_OBJECT,
};
use windows_sys::Win32::Security::{
    ACCESS_ALLOWED_ACE, ACL, DACL_SECURITY_INFORMATION, GetAce, GetSecurityDescriptorDacl, GetSecurityDescriptorOwner,
    GetTokenInformation, OWNER_SECURITY_INFORMATION, PSID, SECURITY_ATTRIBUTES, TOKEN_DUPLICATE, TOKEN_QUERY,
    TOKEN_USER, TokenUser,
};
use windows_sys::Win32::System::Threading::{GetCurrentProcess, OpenProcessToken};

use super::{check, until_nul, wide};

const ACCESS_ALLOWED: u8 = 0;
const EVERYONE: &str = "S-1-1-0";

pub fn own_token() -> io::Result<OwnedHandle> {
    let mut token = null_mut();
    // SAFETY: on success the handle is open and ours.
    unsafe {
        check(OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY | TOKEN_DUPLICATE, &mut token))?;
        Ok(OwnedHandle::from_raw_handle(token))
    }
}

/// The user's SID, as text.
pub fn user() -> io::Result<String> {
    // Aligned for the structure, with room for the longest SID after it.
    let (mut buffer, mut length) = ([0usize; 32], 0);
    let (token, size) = (own_token()?, size_of_val(&buffer) as u32);
    // SAFETY: the call fills the buffer with a TOKEN_USER whose SID lies in the same buffer.
    unsafe {
        check(GetTokenInformation(token.as_raw_handle(), TokenUser, buffer.as_mut_ptr().cast(), size, &mut length))?;
        sid_text((*buffer.as_ptr().cast::<TOKEN_USER>()).User.Sid)
    }
}

/// # Safety
/// `sid` must be null or point to a SID.
unsafe fn sid_text(sid: PSID) -> io::Result<String> {
    let mut text = null_mut();
    // SAFETY: on success `text` ends in a NUL, and is ours to free.
    unsafe {
        check(ConvertSidToStringSidW(sid, &mut text))?;
        let copy = String::from_utf16_lossy(until_nul(text));
        LocalFree(text.cast());
        Ok(copy)
    }
}

pub struct Descriptor(*mut c_void);

impl Descriptor {
    /// Owned by the user and open to nobody else. It inherits nothing, and a folder passes it on.
    pub fn owner_only(is_folder: bool) -> io::Result<Self> {
        let (user, inheritance) = (user()?, if is_folder { "OICI" } else { "" });
        let (text, mut made) = (wide(format!("O:{user}D:P(A;{inheritance};FA;;;{user})")), null_mut());
        // SAFETY: the text ends in a NUL.
        check(unsafe {
            ConvertStringSecurityDescriptorToSecurityDescriptorW(text.as_ptr(), SDDL_REVISION_1, &mut made, null_mut())
        })?;
        Ok(Self(made))
    }

    pub fn of(object: &impl AsRawHandle) -> io::Result<Self> {
        let (handle, parts) = (object.as_raw_handle(), OWNER_SECURITY_INFORMATION | DACL_SECURITY_INFORMATION);
        let mut found = null_mut();
        // SAFETY: the handle is open, and the parts that are not asked for may be null.
        status(unsafe {
            GetSecurityInfo(handle, SE_KERNEL_OBJECT, parts, null_mut(), null_mut(), null_mut(), null_mut(), &mut found)
        })?;
        Ok(Self(found))
    }

    /// Valid for as long as the descriptor lives.
    pub fn attributes(&self) -> SECURITY_ATTRIBUTES {
        let length = size_of::<SECURITY_ATTRIBUTES>() as u32;
        SECURITY_ATTRIBUTES { nLength: length, lpSecurityDescriptor: self.0, bInheritHandle: 0 }
    }

    pub fn owner(&self) -> io::Result<String> {
        let mut owner = null_mut();
        // SAFETY: the SID lies in the descriptor.
        unsafe { check(GetSecurityDescriptorOwner(self.0, &mut owner, &mut 0)).and_then(|()| sid_text(owner)) }
    }

    /// Valid for as long as the descriptor lives. Null lets everybody in.
    fn access_list(&self) -> io::Result<*const ACL> {
        let (mut is_present, mut list) = (0, null_mut());
        // SAFETY: the descriptor is valid.
        check(unsafe { GetSecurityDescriptorDacl(self.0, &mut is_present, &mut list, &mut 0) })?;
        Ok(if is_present == 0 { null() } else { list })
    }

    /// The SIDs that are allowed anything.
    pub fn allowed(&self) -> io::Result<Vec<String>> {
        let (list, mut allowed) = (self.access_list()?, Vec::new());
        // SAFETY: the list lies in the descriptor. Each entry starts with a header, which tells if a SID follows.
        unsafe {
            let Some(count) = list.as_ref().map(|list| list.AceCount) else { return Ok(vec![EVERYONE.into()]) };
            for index in 0..count {
                let mut entry = null_mut();
                check(GetAce(list, index.into(), &mut entry))?;
                let entry = entry.cast::<ACCESS_ALLOWED_ACE>();
                if (*entry).Header.AceType == ACCESS_ALLOWED {
                    allowed.push(sid_text((&raw mut (*entry).SidStart).cast())?);
                }
            }
        }
        Ok(allowed)
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: both constructors get memory that is theirs to free in this way.
        unsafe { LocalFree(self.0) };
    }
}

/// The result of a call that returns its error code.
fn status(code: u32) -> io::Result<()> {
    if code == 0 { Ok(()) } else { Err(io::Error::from_raw_os_error(code as i32)) }
}
