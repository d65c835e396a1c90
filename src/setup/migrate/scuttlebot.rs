//! scuttlebot's three shell hooks. Its settings file stays in use as it is, so nothing needs carrying over.

use anyhow::Result;

use super::Migration;
use crate::config::{Config, Scuttlebot, Variables};
use crate::{paths, platform};

const HOOKS: [&str; 3] = ["scuttlebot-check.sh", "scuttlebot-post.sh", "scuttlebot-after-agent.sh"];

pub(in crate::setup) fn is_old_hook(command: &str) -> bool {
    command.split(['/', '\\', ' ', '"', '\'']).any(|word| HOOKS.contains(&word))
}

pub(super) fn add(migration: &mut Migration) -> Result<()> {
    let home = migration.paths.home();
    let file = Scuttlebot::default_file(home);
    let config = Config::parse(migration.config(), &Variables::default())?;
    let settings = config.scuttlebot.resolve(home, Some(&Default::default()))?;
    if !migration.replace_hooks(is_old_hook) && !file.exists() {
        return Ok(());
    }
    migration.found("scuttlebot");
    migration.needs_extension = true;
    match settings.as_ref().map(|settings| settings.lack_of_operators()) {
        Some(Some(lack)) => migration.note(format!("Unlike before, {lack}.")),
        Some(None) => {}
        None => migration.note(format!(
            "{} gives no token, or switches scuttlebot off. Plain `gemini` takes no settings from variables; \
             `gemini-shadow setup --url URL --token …` saves them.",
            file.display()
        )),
    }
    if platform::is_private(&file).is_ok_and(|private| !private) {
        migration.note(format!("Others can read the token in {0}; run chmod 600 {0}", file.display()));
    }
    let ours = paths::executable("gemini-relay")?;
    if let Some(other) =
        which::which("gemini-relay").ok().filter(|found| found.canonicalize().is_ok_and(|it| it != ours))
    {
        migration.note(format!("{} comes before our gemini-relay on your PATH; remove it.", other.display()));
    }
    Ok(())
}
