//! Reaches the daemon, and starts it if need be.

use std::fs::{File, TryLockError};
use std::io;
use std::process;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;

use super::connection::{PATIENCE, parse};
use super::{Body, Command, Connection, Request, frame};
use crate::paths::{self, Paths};
use crate::platform;

/// Each change of daemon costs a try or two. Many more means that two installs are replacing each other.
const MAX_TRIES: usize = 8;

/// Sends the command, to a daemon started for it if none runs, and returns the answer.
pub fn ask<T: DeserializeOwned>(paths: &Paths, command: Command) -> Result<T> {
    Ok(converse(paths, command)?.0)
}

/// Like [`ask`], for a command to which more answers follow.
pub fn converse<T: DeserializeOwned>(paths: &Paths, command: Command) -> Result<(T, Connection)> {
    let (answer, connection) = send(paths, &mut encode(command)?)?;
    Ok((parse(&answer)?, connection))
}

/// Like [`ask`], but `None` if no daemon runs.
pub fn ask_if_running<T: DeserializeOwned>(paths: &Paths, command: Command) -> Result<Option<T>> {
    let Some(mut connection) = Connection::open(paths)? else { return Ok(None) };
    let mut request = encode(command)?;
    let answer = match connection.exchange(&mut request)? {
        Some(answer) => answer,
        None => send(paths, &mut request)?.0,
    };
    parse(&answer).map(Some)
}

/// Asks a running daemon to make way. Unlike [`ask`], it never starts another.
pub fn ask_to_hand_over(paths: &Paths) -> Result<()> {
    let mut request = encode(Command::HandOver)?;
    Connection::open(paths)?.map_or(Ok(()), |mut connection| connection.exchange(&mut request).map(drop))
}

fn encode(command: Command) -> io::Result<Vec<u8>> {
    frame::encode(&Request::new(Body::Command(command)), frame::MAX_BYTES)
}

/// Returns the first answer as it came.
pub(super) fn send(paths: &Paths, request: &mut Vec<u8>) -> Result<(String, Connection)> {
    for _ in 0..MAX_TRIES {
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
    let complaint = platform::start_detached(
        process::Command::new(&daemon).args(["daemon", "--background"]),
        paths.home(),
        PATIENCE,
    )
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
    let Some(pid) = ask_if_running(paths, Command::Stop)? else { return Ok(None) };
    let began = Instant::now();
    while platform::process::find(pid).is_some() {
        ensure!(began.elapsed() < PATIENCE, "the daemon does not stop; end process {pid} yourself");
        std::thread::sleep(Duration::from_millis(2));
    }
    Ok(Some(pid))
}
