//! All that differs between operating systems: the local socket, private files, detached children and processes.

#[cfg_attr(target_os = "linux", path = "process_linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "process_portable.rs")]
mod inspect;
mod monitor;
pub mod process;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows/mod.rs")]
mod system;
pub mod tcp;
#[cfg_attr(unix, path = "terminal_unix.rs")]
#[cfg_attr(windows, path = "terminal_windows.rs")]
pub mod terminal;
pub mod tree;

pub use system::*;

/// All our async work is short, so one thread serves.
pub fn runtime() -> std::io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}

/// Gives freed memory back to the system. glibc otherwise keeps all that it needed at the busiest moment.
pub fn release_memory() {
    // SAFETY: it touches only memory that is free.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::malloc_trim(0);
    }
}
