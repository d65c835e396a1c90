//! Linux and macOS.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};

pub use std::os::unix::fs::symlink as place_executable;
pub use std::os::unix::net::UnixStream as Stream;
pub use std::os::unix::process::parent_id as hook_parent;
pub use tokio::net::UnixStream as AsyncStream;

pub const HOME_VARIABLE: &str = "HOME";

/// The longest socket path that macOS takes; Linux takes four bytes more.
const MAX_SOCKET_PATH: usize = 103;

pub fn connect(socket: &Path) -> io::Result<Stream> {
    by_short_path(socket, |path| Stream::connect(path))
}

/// The daemon's process, even if it is frozen.
pub fn listener_pid(socket: &Path) -> Option<u32> {
    let runtime = crate::platform::runtime().ok()?;
    let (_inside, stream) = (runtime.enter(), connect(socket).ok()?);
    stream.set_nonblocking(true).ok()?;
    peer_pid(&AsyncStream::from_std(stream).ok()?)
}

pub struct Listener(tokio::net::UnixListener);

impl Listener {
    /// The caller holds the daemon's lock, so a socket that is already there is stale.
    pub fn bind(socket: &Path) -> io::Result<Self> {
        let _ = fs::remove_file(socket);
        let listener = by_short_path(socket, |path| tokio::net::UnixListener::bind(path))?;
        fs::set_permissions(socket, Permissions::from_mode(0o600))?;
        Ok(Self(listener))
    }

    pub async fn accept(&mut self) -> io::Result<AsyncStream> {
        Ok(self.0.accept().await?.0)
    }
}

pub fn peer_pid(stream: &AsyncStream) -> Option<u32> {
    stream.peer_cred().ok()?.pid()?.try_into().ok()
}

fn by_short_path<T>(socket: &Path, open: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    match (socket.parent(), socket.file_name()) {
        (Some(folder), Some(name)) if cfg!(target_os = "linux") && socket.as_os_str().len() > MAX_SOCKET_PATH => {
            let folder = File::open(folder)?;
            open(&Path::new(&format!("/proc/self/fd/{}", folder.as_raw_fd())).join(name))
        }
        _ if socket.as_os_str().len() > MAX_SOCKET_PATH => {
            Err(io::Error::other("the home folder's path is too long for a socket; set HOME to a short link to it"))
        }
        _ => open(socket),
    }
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Fails if the file exists.
pub fn create_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().create_new(true).write(true).mode(0o600).open(path)
}

/// Opens for appending, and creates the file for its owner alone.
pub fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new().create(true).append(true).read(true).mode(0o600).open(path)
}

pub fn is_private(path: &Path) -> io::Result<bool> {
    Ok(fs::metadata(path)?.permissions().mode() & 0o077 == 0)
}

pub fn make_private(path: &Path) -> io::Result<()> {
    fs::set_permissions(path, Permissions::from_mode(fs::metadata(path)?.permissions().mode() & 0o700))
}

pub fn is_executable_placed(executable: &Path, at: &Path) -> bool {
    fs::read_link(at).is_ok_and(|target| target == executable)
}

/// What no program can do without.
pub fn system_variables() -> Vec<(String, String)> {
    Vec::new()
}

/// Has the process know only `home`, and keep no folder in use.
pub fn isolate(command: &mut Command, home: &Path) {
    command.env_clear().env(HOME_VARIABLE, home).current_dir("/");
}

/// Starts a process that is nobody's child and knows only `home`, and waits until it calls [`report_ready`] or exits.
/// Returns what it wrote to standard error.
pub fn start_detached(command: &mut Command, home: &Path, patience: Duration) -> io::Result<String> {
    let (mut ours, theirs) = Stream::pair()?;
    isolate(command, home);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(OwnedFd::from(theirs));
    // Now, since macOS refuses it once the other end has closed.
    ours.set_read_timeout(Some(patience))?;
    // SAFETY: setsid, fork and _exit are async-signal-safe, and nothing else runs between fork and exec.
    unsafe {
        command.pre_exec(|| {
            rustix::process::setsid()?;
            match libc::fork() {
                -1 => Err(io::Error::last_os_error()),
                0 => Ok(()),
                _ => libc::_exit(0),
            }
        });
    }
    command.spawn()?.wait()?;
    // Drops our copy of the child's end, without which the read below would never finish.
    command.stderr(Stdio::null());
    let mut complaint = String::new();
    ours.read_to_string(&mut complaint)?;
    Ok(complaint)
}

/// Keeps Ctrl-C in our terminal from reaching the child, which we then end ourselves.
pub fn shield_from_terminal(command: &mut Command) {
    command.process_group(0);
}

/// Makes a write to a closed pipe an error, as Rust's start-up does.
pub fn survive_closed_pipes() {
    // SAFETY: ignoring a signal runs no code of ours.
    unsafe { libc::signal(libc::SIGPIPE, libc::SIG_IGN) };
}

/// Lets [`start_detached`] return.
pub fn report_ready() -> io::Result<()> {
    Ok(rustix::stdio::dup2_stderr(OpenOptions::new().write(true).open("/dev/null")?)?)
}

/// Resolves when the system or the user asks this process to end.
pub fn termination() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}
