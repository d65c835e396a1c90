//! `gemini-relay`: runs Gemini in a pseudo-terminal, and types for the phone what the desk would have typed.
//!
//! Two threads only copy bytes. The [`pilot`] and the daemon's link have threads of their own, so neither can hold
//! up a key or a line of output.

mod arguments;
mod desk;
mod emulator;
mod flight;
mod link;
mod pilot;
mod scuttlebot;
mod session;

use std::io::IsTerminal;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use crate::gemini::shim;
use crate::paths::Paths;
use crate::platform::terminal;

pub fn run() -> Result<ExitCode> {
    if let Some(code) = terminal::monitor_if_asked()? {
        return Ok(code);
    }
    let paths = Paths::from_home()?;
    let (dir, arguments) = arguments::take_directory(std::env::args_os().skip(1).collect())?;
    let gemini = arguments::find_gemini(&paths)?;
    let (gemini, script) = shim::see_through(gemini, |name| which::which(name).ok());
    if let Some(dir) = dir {
        std::env::set_current_dir(&dir).with_context(|| format!("cannot change to {}", dir.display()))?;
    }
    std::sync::LazyLock::force(&scuttlebot::VARIABLES);
    // SAFETY: no thread has been started yet.
    crate::config::secret_variables(&paths).iter().for_each(|name| unsafe { std::env::remove_var(name) });
    let has_terminal = std::io::stdin().is_terminal() && std::io::stdout().is_terminal();
    let is_relayed = has_terminal && arguments::start_a_session(&arguments);
    if arguments::start_a_session(&arguments) || arguments::give_a_prompt(&arguments) {
        // SAFETY: no thread has been started yet.
        unsafe { scuttlebot::prepare(&paths, &std::env::current_dir()?) };
        if !is_relayed {
            scuttlebot::leave_variables(&paths);
        }
    }
    let arguments: Vec<_> = script.into_iter().chain(arguments).collect();
    if !is_relayed {
        return terminal::become_process(Command::new(&gemini).args(arguments))
            .with_context(|| format!("cannot run {}", gemini.display()));
    }
    if !paths.extension().exists() {
        eprintln!("gemini-relay: the extension is not installed, so the phone is not asked; run `gemini-shadow setup`");
    }
    session::run(paths, &gemini, &arguments).map(ExitCode::from)
}
