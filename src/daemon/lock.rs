//! The lock that makes a daemon the only one of its home.

use std::fs::{File, TryLockError};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio_util::sync::CancellationToken;

use super::Starter;
use crate::paths::Paths;
use crate::platform;
use crate::wire::client;

const PATIENCE: Duration = Duration::from_secs(7);

/// `None` if another daemon serves this home, and this one is not needed.
pub(super) fn take(paths: &Paths, starter: Starter, released: &CancellationToken) -> Result<Option<File>> {
    let path = paths.runtime().join("daemon.lock");
    let open = || {
        platform::create_private_folder(&paths.runtime())?;
        platform::make_private(&paths.runtime())?;
        platform::open_private(&path)
    };
    let lock = open().with_context(|| format!("cannot open {}", path.display()))?;
    let began = Instant::now();
    let mut was_refused = false;
    loop {
        match lock.try_lock() {
            Ok(()) => return Ok(Some(lock)),
            Err(TryLockError::Error(error)) => return Err(error).context("cannot lock the daemon's file"),
            Err(TryLockError::WouldBlock) if released.is_cancelled() => return Ok(None),
            Err(TryLockError::WouldBlock) if starter == Starter::User => client::ask_to_hand_over(paths)?,
            // The service outwaits a daemon in a terminal, however long that runs.
            Err(TryLockError::WouldBlock) if starter == Starter::Keeper => {
                was_refused = was_refused || client::ask_to_hand_over(paths).is_err();
                std::thread::sleep(Duration::from_millis(if was_refused { 250 } else { 10 }));
                continue;
            }
            Err(TryLockError::WouldBlock) if platform::connect(&paths.socket()).is_ok() => return Ok(None),
            Err(TryLockError::WouldBlock) => {}
        }
        ensure!(began.elapsed() < PATIENCE, "another daemon holds {} and does not answer", path.display());
        std::thread::sleep(Duration::from_millis(2));
    }
}
