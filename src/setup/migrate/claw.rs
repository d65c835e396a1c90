//! Gemini Claw: its `.env` becomes config keys, and the daemon is pointed at its sessions and tasks.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Migration;
use crate::config::{self, Config, Operator, Variables, env_file};
use crate::operator::import::{USUAL_SESSIONS, USUAL_TASKS};
use crate::{files, policy};

pub fn add(migration: &mut Migration) -> Result<()> {
    let Some(folder) = find(migration)? else { return Ok(()) };
    let file = folder.join(".env");
    let mut variables = env_file::read(&file)?;
    variables.retain(|_, value| !value.trim().is_empty());
    // Taken out before the rest is checked, since it clashes with a list of allowed tools.
    let mode = variables.get("GEMINI_APPROVAL_MODE").map(|mode| mode.trim().to_ascii_lowercase());
    let unasked = mode.filter(|mode| matches!(mode.as_str(), "yolo" | "auto_edit"));
    variables.retain(|name, _| unasked.is_none() || name != "GEMINI_APPROVAL_MODE");
    let old = Config::parse("", &Variables(variables.clone()));
    let old = old.with_context(|| format!("cannot use {}", file.display()))?.operator;
    migration.found("Gemini Claw");
    migration.note("Stop Gemini Claw before you go on: two programs cannot share one bot.");

    // Claw's sample file has the first, and Claw ignored the second, so neither is known to be the user's choice.
    if variables.remove("GEMINI_TRUST_WORKSPACE").is_some() && old.trust_every_folder {
        migration.note("GEMINI_TRUST_WORKSPACE is not carried over: the bot asks once for each folder.");
    }
    if let Some(mode) = unasked {
        migration.note(format!("Tool calls now come to you for approval. For {mode}, set `operator.approvalMode`."));
    }
    if variables.remove("GEMINI_SETTINGS").is_some() {
        migration.note(format!("{}.", Operator::SETTINGS_FILE_ADVICE));
    }
    anchor_paths(&mut variables, &folder, migration.paths.home());
    if variables.get("GEMINI_CWD").is_some_and(|works_in| file.starts_with(works_in)) {
        migration
            .note(format!("Gemini can read {}, which holds the bot token. Move it away afterwards.", file.display()));
    }
    for (key, variable) in Operator::keys_and_variables() {
        if let Some(value) = variables.remove(&variable) {
            migration.carry(&key, value)?;
        }
    }
    keep_for_gemini(migration, variables)
}

fn find(migration: &Migration) -> Result<Option<PathBuf>> {
    let here = std::env::current_dir().context("cannot find the current folder")?;
    if let Some(named) = &migration.options.claw {
        return Ok(Some(policy::resolve(&here, named)));
    }
    // Any bot's project has a token in its `.env`, so it takes more than that.
    let is_claw = |folder: &PathBuf| {
        let says = |file, word| files::skim(&folder.join(file)).contains(word);
        says(".env", "TELEGRAM_ALLOWED_USER_IDS")
            && (says("package.json", "gemini-claw")
                || says(".env", "GEMINI_CLI_COMMAND")
                || says(USUAL_SESSIONS, "geminiSessionId"))
    };
    Ok([here, migration.paths.home().join("gemini-claw")].into_iter().find(is_claw))
}

/// Claw reads paths from its own folder. Its sessions can be resumed only in the folder where they began.
fn anchor_paths(variables: &mut HashMap<String, String>, folder: &Path, home: &Path) {
    let whole = |path: &str| config::locate(path, home, folder).components().collect::<PathBuf>();
    for (name, usual) in [("GEMINI_CWD", "."), ("SESSION_STORE_PATH", USUAL_SESSIONS), ("TASK_STORE_PATH", USUAL_TASKS)]
    {
        let path = whole(variables.remove(name).as_deref().unwrap_or(usual));
        variables.extend(path.exists().then(|| (name.into(), path.to_string_lossy().into())));
    }
    if let Some(command) = variables.get_mut("GEMINI_CLI_COMMAND").filter(|it| it.contains(std::path::is_separator)) {
        *command = whole(command).to_string_lossy().into();
    }
}

/// The rest, such as `GEMINI_API_KEY`, was meant for Gemini and the tools that it runs.
fn keep_for_gemini(migration: &mut Migration, variables: HashMap<String, String>) -> Result<()> {
    let line = |(name, value): (String, String)| {
        let quote = ['\'', '`', '"'].into_iter().find(|quote| !value.contains(*quote) && !value.ends_with('\\'));
        let quote = quote.map(String::from).unwrap_or_default();
        format!("{name}={quote}{value}{quote}\n")
    };
    let text: String = BTreeMap::from_iter(variables).into_iter().map(line).collect();
    if text.is_empty() {
        return Ok(());
    }
    let file = migration.paths.runtime().join("operator.env");
    migration.carry(Operator::ENV_FILE_KEY, file.to_string_lossy())?;
    if !file.exists() {
        migration.plan.write(file, text);
    }
    Ok(())
}
