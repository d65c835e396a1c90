//! The `gemini-shadow` command line.

mod demo;
mod manuals;
mod report;
mod rules;
mod watch;

use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use clap::{Parser, Subcommand};

use crate::console::say;
use crate::daemon::Starter;
use crate::hub::Mode;
use crate::paths::Paths;
use crate::wire;
use crate::wire::client::{self, ask};
use crate::{daemon, setup, text};

/// Approve Gemini CLI's tool calls, answer its questions and steer it from your phone.
#[derive(Parser)]
#[command(name = "gemini-shadow", version)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Install the Gemini extension and the stamp policy, and pair a phone
    Setup(setup::Options),
    /// Pair a phone with your Telegram bot
    Pair,
    /// Remove the extension, the stamp policy and the login service
    Uninstall {
        /// Ask nothing
        #[arg(long, short)]
        yes: bool,
    },
    /// Carry over the settings and hooks of the programs that this one replaces
    Migrate(setup::migrate::Options),
    /// Check each link from Gemini to the phone, and name the fix for any fault
    Doctor,
    /// Show the daemon, its channels and the sessions
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Send a sample request to your phone, or else to this terminal
    Demo,
    /// Run the daemon in the foreground, with its live feed
    Daemon {
        /// How hooks start it
        #[arg(long, hide = true)]
        background: bool,
        /// How the login service starts its keeper
        #[arg(long, hide = true)]
        service: bool,
        /// How the keeper starts it
        #[arg(long, hide = true)]
        kept: bool,
        /// Read variables from this file, such as Gemini Claw's .env
        #[arg(long, value_name = "FILE")]
        env_file: Option<PathBuf>,
    },
    /// Start the daemon at login, so that the phone reaches it while no Gemini runs
    Service {
        #[command(subcommand)]
        action: Option<setup::service::Action>,
    },
    /// Stop the daemon; waiting requests go back to Gemini
    Stop,
    /// Show requests in this terminal as they come, and answer them
    Watch,
    /// List the requests that wait for an answer
    Pending {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Approve a request
    Approve {
        /// The request's id
        id: String,
        /// Also allow exactly this from now on, in its project
        #[arg(long)]
        always: bool,
    },
    /// Deny a request
    Deny {
        /// The request's id
        id: String,
        /// Why; the model reads it
        reason: Vec<String>,
    },
    /// Answer one of Gemini's questions
    Answer {
        /// The request's id
        id: String,
        /// An option's number or label, several of them, or your own words
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// List, add, revoke and check the Always Allow rules of this project
    #[command(subcommand)]
    Rules(rules::Command),
    /// Show what was asked, and who or which rule decided
    Log {
        /// Print JSON, with each card as it was shown
        #[arg(long)]
        json: bool,
        /// How many of the newest entries
        #[arg(long, short = 'n', default_value_t = 1000)]
        limit: u32,
    },
    /// Leave approvals to Gemini's own terminal
    Desk {
        /// For how long, such as 45m or 2h [default: until `away`]
        #[arg(value_parser = Mode::parse_stay)]
        duration: Option<Duration>,
    },
    /// Send approvals to your phone again
    Away,
    /// Print shell completions for gemini-shadow and gemini-agent
    Completions {
        /// The shell that will read them
        shell: clap_complete::Shell,
    },
    /// Write the man pages, and completions for bash, zsh and fish
    Manuals {
        /// A share folder, such as ~/.local/share
        dir: PathBuf,
    },
}

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    exit_code("gemini-shadow", Paths::from_home().and_then(|paths| run(command, paths)))
}

/// The one place where an executable's error is printed.
pub fn exit_code(program: &str, result: Result<ExitCode>) -> ExitCode {
    result.unwrap_or_else(|error| {
        // Whoever reads our output has seen enough.
        if error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        let message = text::safe_prose(&format!("{error:#}"));
        let _ = writeln!(std::io::stderr(), "{program}: {message}");
        ExitCode::FAILURE
    })
}

fn run(command: Command, paths: Paths) -> Result<ExitCode> {
    let answer = |command| say(ask::<String>(&paths, command)?);
    let set_mode = |command| say(format!("The mode is {}.", ask::<String>(&paths, command)?));
    match command {
        Command::Setup(options) => setup::install(&paths, &options)?,
        Command::Pair => setup::pair(&paths)?,
        Command::Uninstall { yes } => setup::uninstall(&paths, yes)?,
        Command::Migrate(options) => return setup::migrate::run(&paths, &options),
        Command::Doctor => return setup::doctor(&paths),
        Command::Status { json } => report::status(&paths, json)?,
        Command::Demo => demo::run(&paths)?,
        Command::Daemon { service: true, .. } => return daemon::keeper::run(&paths),
        Command::Daemon { kept: true, .. } => return daemon::run(paths, Starter::Keeper, None),
        Command::Daemon { background: true, .. } => return daemon::run(paths, Starter::Client, None),
        Command::Daemon { env_file, .. } => return daemon::run(paths, Starter::User, env_file),
        Command::Service { action } => return setup::service::run(&paths, action.unwrap_or_default()),
        Command::Stop => say(match client::stop(&paths)? {
            Some(pid) => format!("Stopped the daemon (process {pid}). The next hook starts it again."),
            None => "The daemon is not running.".into(),
        })?,
        Command::Watch => watch::run(&paths)?,
        Command::Pending { json } => report::pending(&paths, json)?,
        Command::Approve { id, always } => answer(wire::Command::Approve { id, always })?,
        Command::Deny { id, reason } => answer(wire::Command::Deny { id, reason: Some(reason.join(" ")) })?,
        Command::Answer { id, text } => answer(wire::Command::Answer { id, text: text.join(" ") })?,
        Command::Rules(command) => return rules::run(&paths, command),
        Command::Log { json, limit } => report::log(&paths, json, limit)?,
        Command::Desk { duration } => set_mode(wire::Command::Desk { seconds: duration.map(|stay| stay.as_secs()) })?,
        Command::Away => set_mode(wire::Command::Away)?,
        Command::Completions { shell } => manuals::print_completions(shell)?,
        Command::Manuals { dir } => manuals::write(&dir)?,
    }
    Ok(ExitCode::SUCCESS)
}
