//! `doctor`: checks each link from Gemini to the phone. Every fault comes with its fix.

mod bridge;
mod channels;
mod gemini;
mod scuttlebot;

use std::process::ExitCode;

use anyhow::{Result, anyhow, bail, ensure};

use super::plan::Plan;
use super::{extension, service};
use crate::config::{Config, Install};
use crate::console::say;
use crate::gemini::stamp::policy_file;
use crate::hub::{Mode, Status};
use crate::paths::Paths;
use crate::wire::{self, Command, client};
use crate::{platform, text};

#[derive(Default)]
struct Report {
    faults: usize,
}

impl Report {
    /// A check gives what it found to be well, or the fault and its fix.
    fn check(&mut self, link: &str, result: Result<String>) -> Result<()> {
        self.faults += usize::from(result.is_err());
        match result {
            Ok(finding) => self.line('✓', link, &finding),
            Err(fault) => self.line('✗', link, &format!("{fault:#}")),
        }
    }

    /// Worth knowing, and no fault.
    fn note(&self, link: &str, note: &str) -> Result<()> {
        self.line('!', link, note)
    }

    fn line(&self, mark: char, link: &str, text: &str) -> Result<()> {
        say(format!("{mark} {link}: {}", text::safe_preview(text, 1000)))
    }
}

pub fn doctor(paths: &Paths) -> Result<ExitCode> {
    let mut report = Report::default();
    gemini::check(&mut report, paths)?;
    report.check("Extension", check_extension(paths))?;
    report.check("Stamp policy", check_stamp_policy(paths))?;
    report.check("File modes", check_modes(paths))?;
    let config = match Config::of_home(paths) {
        Ok(config) => report.check("Config", check_config(&config)).map(|()| config)?,
        Err(fault) => report.check("Config", Err(fault)).map(|()| Config::default())?,
    };
    match client::ask::<Status>(paths, Command::Status) {
        Ok(status) => {
            report.check("Daemon", Ok(format!("version {}, process {}", status.version, status.pid)))?;
            if status.mode != Mode::Away {
                report.note("Mode", &format!("{}; `gemini-shadow away` sends approvals to the phone", status.mode))?;
            }
            channels::check(&mut report, paths, &config)?;
        }
        Err(fault) => report.check("Daemon", Err(explain_daemon_fault(paths, &fault)))?,
    }
    if service::is_installed(paths) {
        // Hooks start a daemon without it, so approvals still work.
        match service::check(paths) {
            Ok(state) => report.check("Service", Ok(state))?,
            Err(state) => report.note("Service", &state.to_string())?,
        }
    }
    check_store(&report, paths)?;
    say(match report.faults {
        0 => "\nNo faults found.".into(),
        faults => format!("\n{} found.", text::counted(faults, "fault")),
    })?;
    Ok(if report.faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn explain_daemon_fault(paths: &Paths, fault: &anyhow::Error) -> anyhow::Error {
    let listener = || platform::listener_pid(&paths.socket());
    match (fault.to_string() == wire::SILENT).then(listener).flatten() {
        Some(pid) => anyhow!("it is frozen or stuck; end process {pid} by force, and the next hook starts another"),
        None => anyhow!("{fault:#} (its log is {})", paths.log().display()),
    }
}

fn check_extension(paths: &Paths) -> Result<String> {
    ensure!(paths.extension().exists(), "it is not installed; run `gemini-shadow setup`");
    let mut plan = Plan::default();
    extension::install(&mut plan, paths)?;
    ensure!(plan.is_empty(), "its files or hook executables are missing or out of date; run `gemini-shadow setup`");
    Ok("installed, with all seven hooks".into())
}

fn check_stamp_policy(paths: &Paths) -> Result<String> {
    let path = paths.stamp_policy();
    match policy_file::read(&path) {
        Ok(Some(_)) => Ok("in place".into()),
        _ if path.exists() => bail!("{} is stale or was edited; run `gemini-shadow setup`", path.display()),
        _ => bail!("it is missing, so Gemini asks again after every Approve; run `gemini-shadow setup`"),
    }
}

fn check_modes(paths: &Paths) -> Result<String> {
    let ours = super::private_files(paths)?;
    let loose = ours.iter().filter(|path| platform::is_private(path).is_ok_and(|private| !private));
    let loose: Vec<String> = loose.map(|path| format!("\"{}\"", path.display())).collect();
    let fix = if cfg!(windows) { "`gemini-shadow setup` to close" } else { "chmod go-rwx" };
    ensure!(loose.is_empty(), "others can read these; run {fix} {}", loose.join(" "));
    Ok("our files are yours alone".into())
}

fn check_config(config: &Config) -> Result<String> {
    ensure!(config.enabled, "`enabled` is false, so nothing is asked; set it to true");
    ensure!(config.unknown_keys.is_empty(), "unknown keys, to correct or remove: {}", config.unknown_keys.join(", "));
    Ok("valid".into())
}

fn check_store(report: &Report, paths: &Paths) -> Result<()> {
    let files = Install::load(paths).ok().and_then(|install| install.state_dir.read_dir().ok());
    let paths = files.into_iter().flatten().flatten().map(|file| file.path().to_string_lossy().into_owned());
    let mut damaged = paths.filter(|path| path.contains("store.corrupt-") && path.ends_with(".db"));
    damaged.try_for_each(|path| report.note("Store", &format!("a damaged one was kept as {path}; delete it when done")))
}
