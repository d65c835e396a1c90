//! `service`: has the system start the daemon at login. What it starts is the daemon's [`keeper`].

mod launchd;
mod systemd;
mod windows;

use std::ffi::OsStr;
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use crate::console::say;
use crate::daemon::{self, keeper};
use crate::paths::{self, Paths};
use crate::wire::{self, client};

const PATIENCE: Duration = Duration::from_secs(15);

#[derive(clap::Subcommand, Default)]
pub enum Action {
    /// Install the service and start it; the default
    #[default]
    Install,
    /// Start it now, such as after `stop`
    Start,
    /// Say whether it is installed and running
    Status,
    /// Stop it and remove it
    #[command(alias = "uninstall")]
    Remove,
}

/// One system's way to run a program at login.
trait Manager {
    /// Where the definition is kept, for the user to read.
    fn place(&self) -> String;
    fn installed(&self) -> Option<String>;
    fn definition(&self, program: &str) -> String;
    fn install(&self, definition: &str) -> Result<()>;
    fn start(&self) -> Result<()>;
    fn remove(&self) -> Result<()>;
}

fn manager(paths: &Paths) -> Box<dyn Manager + '_> {
    match std::env::consts::OS {
        "macos" => Box::new(launchd::Launchd(paths)),
        "windows" => Box::new(windows::RunKey(paths)),
        _ => Box::new(systemd::Systemd(paths)),
    }
}

pub fn run(paths: &Paths, action: Action) -> Result<ExitCode> {
    if !matches!(action, Action::Status) {
        daemon::ensure_started_by_user()?;
    }
    match action {
        Action::Install => install(paths)?,
        Action::Start => {
            ensure!(is_installed(paths), "the service is not installed; run `gemini-shadow service`");
            start(paths)?;
            say("The service is running.")?;
        }
        Action::Status => {
            let state = if is_installed(paths) { check(paths) } else { Err(anyhow::anyhow!("not installed")) };
            say(format!("The service is {}.", state.as_ref().map_or_else(ToString::to_string, Clone::clone)))?;
            return Ok(if state.is_ok() { ExitCode::SUCCESS } else { ExitCode::FAILURE });
        }
        Action::Remove if is_installed(paths) => remove(paths)?,
        Action::Remove => say("The service is not installed.")?,
    }
    Ok(ExitCode::SUCCESS)
}

pub(super) fn is_installed(paths: &Paths) -> bool {
    manager(paths).installed().is_some()
}

/// The state of an installed service, in words that follow "is".
pub(super) fn check(paths: &Paths) -> Result<String> {
    ensure!(!is_stale(paths)?, "set up for other executables, or was edited; run `gemini-shadow service`");
    ensure!(keeper::is_running(paths), "installed, but not running; run `gemini-shadow service start`");
    Ok(format!("running, from {}", manager(paths).place()))
}

/// Whether a service is installed that would start something other than this executable.
fn is_stale(paths: &Paths) -> Result<bool> {
    let manager = manager(paths);
    manager.installed().map_or(Ok(false), |installed| Ok(installed != definition(&*manager, paths)?))
}

/// For `setup`, after which hooks and service must be one install.
pub(super) fn follow_executables(paths: &Paths) -> Result<()> {
    if is_stale(paths)? { install(paths) } else { Ok(()) }
}

fn definition(manager: &dyn Manager, paths: &Paths) -> Result<String> {
    let program = paths::executable("gemini-shadow")?;
    as_text(paths.home())?;
    Ok(manager.definition(as_text(&program)?))
}

fn as_text(path: &Path) -> Result<&str> {
    let text = path.to_str().filter(|text| !text.contains(char::is_control));
    text.with_context(|| format!("a service cannot name {path:?}; use a path in UTF-8 with no control characters"))
}

fn install(paths: &Paths) -> Result<()> {
    let manager = manager(paths);
    let definition = definition(&*manager, paths)?;
    if is_stale(paths)? {
        stop(paths)?;
    }
    manager.install(&definition).context("cannot install the service (hooks start the daemon without one)")?;
    start(paths)?;
    say(format!("The daemon is running, and will start when you log in. The service is {}.", manager.place()))
}

fn start(paths: &Paths) -> Result<()> {
    if !keeper::is_running(paths) {
        manager(paths).start()?;
    }
    let began = Instant::now();
    while !keeper::is_running(paths) {
        ensure!(began.elapsed() < PATIENCE, "the service did not start; `gemini-shadow daemon` shows why");
        std::thread::sleep(Duration::from_millis(20));
    }
    client::ask::<crate::hub::Status>(paths, wire::Command::Status).map(drop)
}

/// The keeper ends with its daemon, which may first have to take the place of another.
fn stop(paths: &Paths) -> Result<()> {
    let began = Instant::now();
    while keeper::is_running(paths) {
        ensure!(began.elapsed() < PATIENCE, "the service does not stop; run `gemini-shadow doctor`");
        client::stop(paths)?;
        std::thread::sleep(Duration::from_millis(20));
    }
    Ok(())
}

pub(super) fn remove(paths: &Paths) -> Result<()> {
    manager(paths).remove()?;
    stop(paths)?;
    say("Removed the login service.")
}

/// Runs one of the system's tools, and returns what it prints.
fn tool(program: &str, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
    let output = Command::new(program).args(arguments).stdin(Stdio::null()).output();
    let output = output.with_context(|| format!("cannot run {program}"))?;
    ensure!(output.status.success(), "{program} failed: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}
