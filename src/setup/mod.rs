//! Installing, pairing, checking and uninstalling.

mod alias;
mod bridge;
mod doctor;
mod extension;
pub mod migrate;
mod pairing;
mod plan;
pub mod powershell;
mod scuttlebot;
pub mod service;

use std::path::PathBuf;

use anyhow::{Context, Result, bail};

pub use doctor::doctor;
pub use pairing::pair;

use self::plan::Plan;
use crate::config::{Config, Install};
use crate::console::{confirm, say};
use crate::gemini::stamp::policy_file;
use crate::paths::Paths;
use crate::wire::client;
use crate::{files, platform, text};

#[derive(clap::Args)]
pub struct Options {
    /// Ask nothing, and keep the present config
    #[arg(long, short)]
    pub yes: bool,
    #[command(flatten)]
    scuttlebot: scuttlebot::Options,
}

pub fn install(paths: &Paths, options: &Options) -> Result<()> {
    let install = Install::detect(paths)?;
    let mut plan = Plan::default();
    plan_hooks(&mut plan, paths)?;
    let present = files::read_text(&paths.config())?;
    let json = present.clone().unwrap_or_else(|| "{\n  \"enabled\": true\n}\n".into());
    let json = scuttlebot::apply(&options.scuttlebot, json, &mut plan, paths)?;
    if present.as_ref() != Some(&json) {
        plan.write(paths.config(), json);
    }
    if plan.is_empty() {
        say("The extension and the stamp policy are up to date.")?;
    } else if !plan.carry_out(paths, options.yes)? {
        bail!("nothing was installed; `gemini-shadow setup --yes` installs without asking");
    }
    files::write_private(&Install::file(paths), &serde_json::to_vec_pretty(&install)?)?;
    for path in private_files(paths)?.iter().filter(|path| path.exists()) {
        platform::make_private(path).with_context(|| format!("cannot make {} private", path.display()))?;
    }
    service::follow_executables(paths).or_else(|error| carry_on("The login service was not updated", &error))?;
    if install.gemini.is_none() {
        say(
            "Gemini CLI is not on your PATH. Install it with `npm install -g @google/gemini-cli`, and run setup again.",
        )?;
    }

    migrate::offer(paths, options.yes)?;
    let config = Config::of_home(paths)?;
    let is_paired = config.telegram.as_ref().is_some_and(|telegram| !telegram.allowed_user_ids.is_empty());
    if !is_paired && !options.yes && confirm("\nPair a phone through Telegram now?", true)? {
        pair(paths).or_else(|error| carry_on("No phone was paired", &error))?;
    } else if !is_paired {
        say(
            "No phone is paired with Telegram. `gemini-shadow pair` does that, and `gemini-shadow watch` needs no account.",
        )?;
    }
    config.chat_advice(paths.home(), &Default::default()).iter().try_for_each(|note| say(format!("Note: {note}.")))?;
    bridge::offer(paths, options.yes)?;
    alias::offer(paths, options.yes)?;
    say("\nReady. Try `gemini-shadow demo`, then start `gemini`. Restart any Gemini that is already running.")?;
    if which::which("gemini-shadow").is_err() {
        let own = crate::paths::executable("gemini-shadow")?;
        say(format!("First add {} to your PATH.", own.parent().unwrap_or(&own).display()))?;
    }
    Ok(())
}

/// A step that can be done later is no reason to leave setup unfinished.
fn carry_on(outcome: &str, error: &anyhow::Error) -> Result<()> {
    say(format!("{outcome}: {}.", text::visible_line(&text::redact_output(&format!("{error:#}")))))
}

fn private_files(paths: &Paths) -> Result<[PathBuf; 6]> {
    let install = Install::load(paths)?;
    Ok([paths.config(), paths.log(), paths.runtime(), paths.stamp_policy(), install.store(), install.state_dir])
}

fn plan_hooks(plan: &mut Plan, paths: &Paths) -> Result<()> {
    extension::install(plan, paths)?;
    if policy_file::read(&paths.stamp_policy()).ok().flatten().is_none() {
        plan.write(paths.stamp_policy(), policy_file::fresh());
    }
    Ok(())
}

pub fn uninstall(paths: &Paths, yes: bool) -> Result<()> {
    let mut plan = Plan::default();
    // The policy first: if anything fails after it, nothing is left that allows anything.
    plan.remove(paths.stamp_policy());
    plan.remove(paths.extension());
    alias::remove(&mut plan, paths);
    let has_service = service::is_installed(paths);
    if has_service {
        say("The login service will be removed too.")?;
    }
    if plan.is_empty() && !has_service {
        say("Gemini has nothing of ours installed.")?;
    } else if !plan.carry_out(paths, yes)? {
        bail!("nothing was removed; `gemini-shadow uninstall --yes` removes without asking");
    }
    // Only if they are empty.
    for folder in [paths.stamp_policy(), paths.extension()].iter().filter_map(|path| path.parent()) {
        let _ = std::fs::remove_dir(folder);
    }
    if has_service {
        service::remove(paths)?;
    }
    client::stop(paths)?;
    say("Uninstalled. Restart any Gemini that is still running. These stay, for you to delete:")?;
    let kept = [paths.config(), Install::load(paths)?.state_dir, paths.runtime(), paths.log()];
    kept.iter().filter(|path| path.exists()).try_for_each(|path| say(format!("  {}", path.display())))?;
    say(format!(
        "  {}, and the other gemini-* executables of ours beside it",
        crate::paths::executable("gemini-shadow")?.display()
    ))
}
