//! The process that a login service runs. It stays attached to the service manager, and runs the daemon as its child:
//! with a clean environment, and again as the new build after an upgrade.
//!
//! It holds the clients' turn to start a daemon all the while, so that they wait for its own and start no rival.

use std::fs::File;
use std::io::Read;
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use tokio::process::Command;
use tokio_util::sync::CancellationToken;

use crate::paths::{self, Paths};
use crate::platform;
use crate::wire::client;

/// The daemon's exit codes when it has made way for one in a terminal, and for a newer build.
pub(super) const HANDED_OVER: u8 = 75;
pub(super) const OUTDATED: u8 = 76;

pub fn run(paths: &Paths) -> Result<ExitCode> {
    super::ensure_started_by_user()?;
    let mark = open_mark(paths)?;
    // `is_running` holds it for a moment too.
    let is_taken = |_| mark.try_lock().inspect_err(|_| std::thread::sleep(Duration::from_millis(10))).is_ok();
    ensure!((0..50).any(is_taken), "the service is already running");
    let _turn = client::wait_for_turn(paths, || false)?;
    // There it has no manager, and whoever started it is waiting.
    if cfg!(windows) {
        platform::report_ready()?;
    }
    platform::runtime()?.block_on(keep(paths))?;
    Ok(ExitCode::SUCCESS)
}

pub fn is_running(paths: &Paths) -> bool {
    paths.runtime().exists() && open_mark(paths).is_ok_and(|mark| mark.try_lock_shared().is_err())
}

fn open_mark(paths: &Paths) -> Result<File> {
    let path = paths.runtime().join("service.lock");
    let mark = platform::create_private_folder(&paths.runtime()).and_then(|()| platform::open_private(&path));
    mark.with_context(|| format!("cannot open {}", path.display()))
}

async fn keep(paths: &Paths) -> Result<()> {
    let mut termination = std::pin::pin!(platform::termination()?);
    let program = paths::executable("gemini-shadow")?;
    let installed_at = || program.metadata().and_then(|file| file.modified()).ok();
    loop {
        let started_from = installed_at();
        let mut command = Command::new(&program);
        platform::isolate(command.as_std_mut(), paths.home());
        let daemon = command.args(["daemon", "--kept"]).stdin(Stdio::piped()).spawn();
        let mut daemon = daemon.with_context(|| format!("cannot start {}", program.display()))?;
        let tether = daemon.stdin.take();
        let status = tokio::select! {
            status = daemon.wait() => status?,
            () = &mut termination => {
                drop(tether);
                daemon.wait().await?;
                return Ok(());
            }
        };
        match status.code().and_then(|code| u8::try_from(code).ok()) {
            Some(HANDED_OVER) => {}
            Some(OUTDATED) if installed_at().is_some_and(|now| Some(now) != started_from) => {}
            // Stopped, or the newer build is installed elsewhere and will start a daemon of its own.
            Some(0 | OUTDATED) => return Ok(()),
            _ => bail!("the daemon failed ({status}); its log is {}", paths.log().display()),
        }
    }
}

/// The daemon's end of the tether: cancelled when the keeper lets go, or dies.
pub(super) fn released() -> CancellationToken {
    let released = CancellationToken::new();
    let on_end = released.clone().drop_guard();
    std::thread::spawn(move || {
        let _ = std::io::stdin().read(&mut [0]);
        drop(on_end);
    });
    released
}
