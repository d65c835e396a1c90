//! `rules`, for the project of the current folder.

use std::process::ExitCode;

use anyhow::{Context, Result};
use chrono::Local;

use crate::console::say;
use crate::daemon::Checked;
use crate::paths::Paths;
use crate::store::Rule;
use crate::wire::client::ask;
use crate::{text, wire};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List this project's rules
    List {
        /// Print JSON
        #[arg(long)]
        json: bool,
    },
    /// Allow commands that start with some words
    Add {
        /// The words, such as "cargo test"
        #[arg(long, value_name = "WORDS", required = true, num_args = 1..)]
        prefix: Vec<String>,
    },
    /// Remove a rule
    Revoke {
        /// The rule's number, as `rules list` shows it
        id: i64,
    },
    /// Say whether a command would run without asking, and why; exits with 1 if it would ask
    Check {
        /// The command line, best in quotes
        #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

pub fn run(paths: &Paths, command: Command) -> Result<ExitCode> {
    let dir = std::env::current_dir().context("cannot find the current folder")?;
    match command {
        Command::List { json } => match ask::<Vec<Rule>>(paths, wire::Command::ListRules { dir })? {
            rules if json => say(serde_json::to_string_pretty(&rules)?)?,
            rules if rules.is_empty() => say("This project has no rules. Always Allow on a card makes one.")?,
            rules => say(describe(&rules))?,
        },
        Command::Add { prefix } => {
            let rules: Vec<Rule> = ask(paths, wire::Command::AddPrefix { dir, words: prefix.join(" ") })?;
            rules.iter().try_for_each(|rule| say(format!("Added {rule}")))?;
        }
        Command::Revoke { id } => say(format!("Revoked {}", ask::<Rule>(paths, wire::Command::RevokeRule { id })?))?,
        Command::Check { command } => match ask(paths, wire::Command::CheckCommand { dir, line: command.join(" ") })? {
            Checked::PlainRead => say("Allowed: it only reads, so Gemini runs it unasked.")?,
            Checked::Allowed(rules) => say(format!("Allowed by\n{}", describe(&rules)))?,
            Checked::Asks(why) => {
                say(format!("Asks: {}", text::visible_line(&why)))?;
                return Ok(ExitCode::FAILURE);
            }
        },
    }
    Ok(ExitCode::SUCCESS)
}

fn describe(rules: &[Rule]) -> String {
    let line =
        |rule: &Rule| format!("{rule}  [{}, {}]", rule.author, rule.created.with_timezone(&Local).format("%Y-%m-%d"));
    rules.iter().map(line).collect::<Vec<_>>().join("\n")
}
