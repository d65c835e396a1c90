//! `migrate`: moves over from the programs that Gemini Shadow replaces.
//!
//! Each source is one file. It only looks, and adds what it wants done to the one [`Migration`].

mod claude_rules;
mod claude_shadow;
mod claw;
mod gemini_settings;
mod migration;
mod old_hooks;
pub(super) mod scuttlebot;

use std::process::ExitCode;

use anyhow::{Result, bail};

pub use self::migration::{Action, Consent, Migration};
use crate::console::{confirm, say};
use crate::paths::Paths;

#[derive(clap::Args, Default)]
pub struct Options {
    /// Ask nothing
    #[arg(long, short)]
    pub yes: bool,
    /// Show the plan, and change nothing
    #[arg(long)]
    pub dry_run: bool,
    /// Gemini Claw's folder [default: this one or ~/gemini-claw, if Claw is there]
    #[arg(long, value_name = "FOLDER")]
    pub claw: Option<std::path::PathBuf>,
}

/// A source that fails is reported and the others go on, so each reads all that it needs before it adds anything.
const SOURCES: &[fn(&mut Migration) -> Result<()>] = &[
    // Where two sources have a value for one key, the earlier wins.
    claw::add,
    scuttlebot::add,
    // After the others: whether it may switch us off depends on what else the config holds.
    claude_shadow::add,
    old_hooks::add,
    claude_rules::add,
];

pub fn run(paths: &Paths, options: &Options) -> Result<ExitCode> {
    let migration = survey(paths, options)?;
    let outcome = if migration.has_faults() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
    migration.show()?;
    if !migration.has_work() {
        say("There is nothing to migrate.")?;
    } else if options.dry_run {
        say("This was a dry run, so nothing was changed.")?;
    } else {
        if migration.changes_files() && !options.yes && !confirm("Go ahead?", true)? {
            bail!("nothing was changed; `gemini-shadow migrate --yes` migrates without asking");
        }
        migration.carry_out()?;
        say("Migrated. Restart any Gemini that is running, then run `gemini-shadow doctor`.")?;
    }
    Ok(outcome)
}

/// For `setup`, whose `--yes` keeps the present config.
pub(super) fn offer(paths: &Paths, yes: bool) -> Result<()> {
    let only_look = Options { dry_run: true, ..Options::default() };
    let migration = survey(paths, &only_look)?;
    if migration.programs().is_empty() || !(migration.has_work() || migration.has_faults()) {
        return Ok(());
    }
    let found = format!("\nFound {}.", migration.programs().join(", "));
    if yes || !confirm(&format!("{found} See what can be carried over?"), true)? {
        return say(format!(
            "{} `gemini-shadow migrate` carries the settings over.",
            if yes { &found } else { "Later," }
        ));
    }
    // Declining the plan is no reason to leave setup unfinished.
    run(paths, &Options::default()).map(drop).or_else(|error| say(crate::text::visible_line(&format!("{error:#}"))))
}

fn survey<'a>(paths: &'a Paths, options: &'a Options) -> Result<Migration<'a>> {
    let mut migration = Migration::new(paths, options)?;
    for add in SOURCES {
        if let Err(fault) = add(&mut migration) {
            migration.fault(&fault);
        }
    }
    migration.finish()?;
    Ok(migration)
}
