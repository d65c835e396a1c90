//! The daemon's named pipe.
//!
//! All users share one space of pipe names, so a fixed name could be taken by another. Each daemon makes one up, and
//! writes it to the private file that is the socket elsewhere. That file comes and goes exactly as a socket does.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Read, Write};
use std::os::windows::fs::OpenOptionsExt;
use std::os::windows::io::{AsRawHandle, HandleOrNull, OwnedHandle};
use std::path::Path;
use std::ptr::{null, null_mut};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tokio::net::windows::named_pipe::ServerOptions;
use windows_sys::Win32::Foundation::{
    ERROR_IO_PENDING, ERROR_OPERATION_ABORTED, ERROR_PIPE_BUSY, ERROR_PIPE_NOT_CONNECTED, HANDLE, WAIT_OBJECT_0,
};
use windows_sys::Win32::Storage::FileSystem::{FILE_FLAG_OVERLAPPED, ReadFile, SECURITY_IDENTIFICATION, WriteFile};
use windows_sys::Win32::System::IO::{CancelIoEx, GetOverlappedResult, OVERLAPPED};
use windows_sys::Win32::System::Pipes::{GetNamedPipeClientProcessId, WaitNamedPipeW};
use windows_sys::Win32::System::Threading::{CreateEventW, INFINITE, WaitForSingleObject};
use windows_sys::core::BOOL;

use super::security::{self, Descriptor};
use super::{check, create_private, wide};

pub use tokio::net::windows::named_pipe::NamedPipeServer as AsyncStream;

/// The daemon's process id and a random part follow.
const PREFIX: &str = r"\\.\pipe\gemini-shadow-";
/// The pipe is busy from one client's arrival until the daemon has taken it.
const BUSY_PATIENCE: Duration = Duration::from_secs(8);
const BUSY_WAIT_MS: u32 = 50;
/// So that a timeout limits a stall, not a whole long message.
const MAX_TRANSFER: usize = 64 << 10;

pub struct Listener {
    name: String,
    waiting: AsyncStream,
}

impl Listener {
    /// The caller holds the daemon's lock, so a file that is already there is stale.
    pub fn bind(socket: &Path) -> io::Result<Self> {
        let ending = format!("{}-{}", std::process::id(), crate::random::name(24));
        let name = format!("{PREFIX}{ending}");
        let waiting = create_instance(&name, true)?;
        let mut file = tempfile::Builder::new().make_in(socket.parent().unwrap_or(socket), create_private)?;
        file.write_all(ending.as_bytes())?;
        file.persist(socket)?;
        Ok(Self { name, waiting })
    }

    pub async fn accept(&mut self) -> io::Result<AsyncStream> {
        let connected = self.waiting.connect().await;
        // The next instance exists before this one can close, so the name is never free.
        let stream = std::mem::replace(&mut self.waiting, create_instance(&self.name, false)?);
        connected.map(|()| stream)
    }
}

impl Drop for Listener {
    /// A client that was never accepted sees a reset, and so knows that it may ask the next daemon.
    fn drop(&mut self) {
        let _ = self.waiting.disconnect();
    }
}

fn create_instance(name: &str, is_first: bool) -> io::Result<AsyncStream> {
    let descriptor = Descriptor::owner_only(false)?;
    let (mut options, mut attributes) = (ServerOptions::new(), descriptor.attributes());
    options.first_pipe_instance(is_first).reject_remote_clients(true);
    // SAFETY: the attributes and their descriptor outlive the call.
    unsafe { options.create_with_security_attributes_raw(name, (&raw mut attributes).cast()) }
}

pub fn peer_pid(stream: &AsyncStream) -> Option<u32> {
    let mut pid = 0;
    // SAFETY: the handle is open.
    check(unsafe { GetNamedPipeClientProcessId(stream.as_raw_handle(), &mut pid) }).ok().map(|()| pid)
}

/// The daemon's process, even if it is frozen.
pub fn listener_pid(socket: &Path) -> Option<u32> {
    read_ending(socket).ok()?.split('-').next()?.parse().ok()
}

fn read_ending(socket: &Path) -> io::Result<String> {
    let ending = String::from_utf8_lossy(&fs::read(socket)?).into_owned();
    let is_sound = ending.len() < 64 && ending.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-');
    if is_sound { Ok(ending) } else { Err(ErrorKind::ConnectionRefused.into()) }
}

pub fn connect(socket: &Path) -> io::Result<Stream> {
    let (name, began) = (format!("{PREFIX}{}", read_ending(socket)?), Instant::now());
    let mut options = OpenOptions::new();
    // Whoever listens may learn who we are, but not act as us.
    options.read(true).write(true).custom_flags(FILE_FLAG_OVERLAPPED).security_qos_flags(SECURITY_IDENTIFICATION);
    loop {
        match options.open(&name) {
            Ok(pipe) if Descriptor::of(&pipe)?.owner()? == security::user()? => return Ok(Stream::new(pipe)),
            // Another user has taken the name of a daemon that died. The next daemon will have a new one.
            Ok(_) => return Err(ErrorKind::ConnectionRefused.into()),
            Err(error) if error.kind() == ErrorKind::PermissionDenied => {
                return Err(ErrorKind::ConnectionRefused.into());
            }
            Err(error) if !has_code(&error, ERROR_PIPE_BUSY) => return Err(error),
            Err(_) if began.elapsed() > BUSY_PATIENCE => return Err(ErrorKind::TimedOut.into()),
            // SAFETY: the name ends in a NUL.
            Err(_) => _ = unsafe { WaitNamedPipeW(wide(&name).as_ptr(), BUSY_WAIT_MS) },
        }
    }
}

/// A client's end. It is overlapped, or a read could not time out, and would hold up another thread's write.
pub struct Stream {
    pipe: File,
    read_timeout_ms: AtomicU32,
    write_timeout_ms: AtomicU32,
}

impl Stream {
    fn new(pipe: File) -> Self {
        Self { pipe, read_timeout_ms: INFINITE.into(), write_timeout_ms: INFINITE.into() }
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        let write_timeout_ms = self.write_timeout_ms.load(Relaxed).into();
        Ok(Self { write_timeout_ms, ..Self::new(self.pipe.try_clone()?) })
    }

    pub fn set_read_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.read_timeout_ms.store(milliseconds(timeout), Relaxed);
        Ok(())
    }

    pub fn set_write_timeout(&self, timeout: Option<Duration>) -> io::Result<()> {
        self.write_timeout_ms.store(milliseconds(timeout), Relaxed);
        Ok(())
    }

    /// Returns only when the system has finished with whatever buffer `begin` gave it.
    fn transfer(&self, timeout: &AtomicU32, begin: impl FnOnce(HANDLE, *mut OVERLAPPED) -> BOOL) -> io::Result<usize> {
        let (pipe, mut count) = (self.pipe.as_raw_handle(), 0);
        // SAFETY: the event and the OVERLAPPED live until the operation has ended, which the last call waits for.
        let ended = unsafe {
            let event = OwnedHandle::try_from(HandleOrNull::from_raw_handle(CreateEventW(null(), 1, 0, null())))
                .map_err(|_| io::Error::last_os_error())?;
            let mut operation = OVERLAPPED { hEvent: event.as_raw_handle(), ..Default::default() };
            let operation = &raw mut operation;
            match check(begin(pipe, operation)) {
                Err(error) if !has_code(&error, ERROR_IO_PENDING) => Err(error),
                _ => {
                    if WaitForSingleObject(event.as_raw_handle(), timeout.load(Relaxed)) != WAIT_OBJECT_0 {
                        CancelIoEx(pipe, operation);
                    }
                    check(GetOverlappedResult(pipe, operation, &mut count, 1))
                }
            }
        };
        match ended {
            Ok(()) => Ok(count as usize),
            Err(error) if has_code(&error, ERROR_OPERATION_ABORTED) => Err(ErrorKind::TimedOut.into()),
            Err(error) if has_code(&error, ERROR_PIPE_NOT_CONNECTED) => Err(ErrorKind::ConnectionReset.into()),
            Err(error) => Err(error),
        }
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = buffer.len().min(MAX_TRANSFER) as u32;
        // SAFETY: the buffer outlives the transfer.
        let read = self.transfer(&self.read_timeout_ms, |pipe, operation| unsafe {
            ReadFile(pipe, buffer.as_mut_ptr(), length, null_mut(), operation)
        });
        read.or_else(|error| if error.kind() == ErrorKind::BrokenPipe { Ok(0) } else { Err(error) })
    }
}

impl Write for Stream {
    fn write(&mut self, buffer: &[u8]) -> io::Result<usize> {
        let length = buffer.len().min(MAX_TRANSFER) as u32;
        // SAFETY: the buffer outlives the transfer.
        self.transfer(&self.write_timeout_ms, |pipe, operation| unsafe {
            WriteFile(pipe, buffer.as_ptr(), length, null_mut(), operation)
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn milliseconds(timeout: Option<Duration>) -> u32 {
    timeout.and_then(|timeout| timeout.as_millis().try_into().ok()).unwrap_or(INFINITE)
}

fn has_code(error: &io::Error, code: u32) -> bool {
    error.raw_os_error() == Some(code as i32)
}
