//! Reaches the daemon, and starts it if need be. Synchronous, so that hooks need no runtime.

use std::fs::{File, TryLockError};
use std::io::{self, BufReader, ErrorKind, Write};
use std::process::Command;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Body, Reply, Request, frame};
use crate::paths::{self, Paths};
use crate::platform::{self, Stream};

/// How long the daemon may take over anything that waits on no person.
const PATIENCE: Duration = Duration::from_secs(8);

pub const SILENT: &str = "the daemon does not answer; run `gemini-shadow doctor`";

/// Each change of daemon costs a try or two. Many more means that two installs are replacing each other.
const MAX_TRIES: usize = 8;

/// Sends the request, to a daemon started for it if none runs, and returns the first answer.
pub fn ask<T: DeserializeOwned>(paths: &Paths, body: &Body) -> Result<(T, Connection)> {
    let (answer, connection) = ask_for_json(paths, body)?;
    Ok((parse(&answer)?, connection))
}

/// Like [`ask`], but leaves the answer as it came.
pub fn ask_for_json(paths: &Paths, body: &Body) -> Result<(String, Connection)> {
    for _ in 0..MAX_TRIES {
        // Ready before the connection wakes the daemon, and gone before a large answer comes.
        let request = encode(body)?;
        let mut connection = match Connection::open(paths)? {
            Some(connection) => connection,
            None => start_daemon(paths)?,
        };
        if let Some(answer) = connection.exchange(request)? {
            return Ok((answer, connection));
        }
    }
    bail!("the daemon keeps restarting; run `gemini-shadow setup` so that hooks and daemon are one version")
}

/// Like [`ask`], but `None` if no daemon runs.
pub fn ask_if_running<T: DeserializeOwned>(paths: &Paths, body: &Body) -> Result<Option<T>> {
    let Some(mut connection) = Connection::open(paths)? else { return Ok(None) };
    match connection.exchange(encode(body)?)? {
        Some(answer) => Ok(Some(parse(&answer)?)),
        None => Ok(Some(ask(paths, body)?.0)),
    }
}

/// Asks a running daemon to make way. Unlike [`ask`], it never starts another.
pub fn ask_to_hand_over(paths: &Paths) -> Result<()> {
    let request = encode(&Body::Command(super::Command::HandOver))?;
    Connection::open(paths)?.map_or(Ok(()), |mut connection| connection.exchange(request).map(drop))
}

fn encode(body: &Body) -> io::Result<Vec<u8>> {
    frame::encode(&Request::new(body), frame::MAX_BYTES)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context("the daemon's answer makes no sense")
}

pub struct Connection(BufReader<Stream>);

impl Connection {
    fn open(paths: &Paths) -> Result<Option<Self>> {
        let socket = paths.socket();
        match platform::connect(&socket) {
            Ok(stream) => Ok(Some(Self(BufReader::with_capacity(1024, stream)))),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(lost(error)),
            Err(error) => Err(error).with_context(|| format!("cannot connect to {}", socket.display())),
        }
    }

    fn exchange(&mut self, request: Vec<u8>) -> Result<Option<String>> {
        let stream = self.0.get_mut();
        // macOS refuses this once the peer has closed, which the write then tells.
        let _ = stream.set_write_timeout(Some(PATIENCE));
        let written = stream.write_all(&request);
        drop(request);
        match written {
            // It was on its way out, and has not acted on the request.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Ok(None),
            Err(error) => Err(lost(error)),
            Ok(()) => self.next_json(Some(PATIENCE)),
        }
    }

    /// The next answer, or `None` if the daemon is making way for another.
    pub fn next<T: DeserializeOwned>(&mut self, patience: Option<Duration>) -> Result<Option<T>> {
        self.next_json(patience)?.map(|answer| parse(&answer)).transpose()
    }

    fn next_json(&mut self, mut patience: Option<Duration>) -> Result<Option<String>> {
        loop {
            // macOS refuses this once the peer has closed, while its answer can still be read.
            let _ = self.0.get_ref().set_read_timeout(patience);
            let reply = match frame::read_blocking(&mut self.0, frame::MAX_BYTES) {
                // A reset means that it closed with our request unread.
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(None),
                reply => reply.map_err(lost)?,
            };
            let mut reply = String::from_utf8(reply).context("the daemon's answer is not text")?;
            match parse::<Reply<&RawValue>>(&reply)? {
                Reply::Ok(answer) => {
                    // Cut out in place, as it may hold a whole file.
                    let (start, length) = (answer.get().as_ptr().addr() - reply.as_ptr().addr(), answer.get().len());
                    reply.truncate(start + length);
                    reply.drain(..start);
                    return Ok(Some(reply));
                }
                Reply::Error(cause) => return Err(anyhow::Error::msg(cause)),
                Reply::Wait(seconds) => patience = Some(Duration::from_secs(seconds).saturating_add(PATIENCE)),
                Reply::Restarting => return Ok(None),
            }
        }
    }

    /// For a conversation that goes on in both directions.
    pub fn writer(&self) -> io::Result<Stream> {
        self.0.get_ref().try_clone()
    }
}

fn lost(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => {
            anyhow!(SILENT)
        }
        ErrorKind::UnexpectedEof => anyhow!("the daemon stopped before it answered"),
        _ => anyhow::Error::new(error).context("lost the daemon"),
    }
}

fn start_daemon(paths: &Paths) -> Result<Connection> {
    let mut found = None;
    let _turn = wait_for_turn(paths, || {
        found = Connection::open(paths).ok().flatten();
        found.is_some()
    })?;
    if let Some(connection) = found.map_or_else(|| Connection::open(paths), |found| Ok(Some(found)))? {
        return Ok(connection);
    }
    let daemon = paths::executable("gemini-shadow")?;
    let complaint =
        platform::start_detached(Command::new(&daemon).args(["daemon", "--background"]), paths.home(), PATIENCE)
            .with_context(|| format!("cannot start {}", daemon.display()))?;
    Connection::open(paths)?.with_context(|| format!("the daemon did not start: {}", complaint.trim()))
}

/// Of many clients that find no daemon, one starts it while the others wait here, until there is no more need.
pub fn wait_for_turn(paths: &Paths, mut is_needless: impl FnMut() -> bool) -> Result<Option<File>> {
    let lock = platform::create_private_folder(&paths.runtime())
        .and_then(|()| platform::open_private(&paths.runtime().join("start.lock")))
        .with_context(|| format!("cannot use {}", paths.runtime().display()))?;
    let began = Instant::now();
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the daemon's start"),
            Err(TryLockError::WouldBlock) if is_needless() => return Ok(None),
            Err(TryLockError::WouldBlock) => ensure!(began.elapsed() < PATIENCE, "another start is stuck"),
        }
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Stops the daemon and waits until it has gone. Returns its process id, if one ran.
pub fn stop(paths: &Paths) -> Result<Option<u32>> {
    let Some(pid) = ask_if_running(paths, &Body::Command(super::Command::Stop))? else { return Ok(None) };
    let began = Instant::now();
    while platform::process::find(pid).is_some() {
        ensure!(began.elapsed() < PATIENCE, "the daemon does not stop; end process {pid} yourself");
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(Some(pid))
}
