//! The gemini-shadow shell scripts. Their config is ours already; their hooks must go, as one freezes the relay.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jsonc_parser::cst::CstRootNode;

use super::Migration;
use crate::config::{self, Bridge, Config, Variables};
use crate::files;

const NAME: &str = "gemini-shadow";

pub(super) fn add(migration: &mut Migration) -> Result<()> {
    let paths = migration.paths;
    let mut copies = vec![paths.gemini().join("plugins").join(NAME)];
    copies.extend(std::env::var_os("APPDATA").map(|data| Path::new(&data).join("gemini/plugins").join(NAME)));
    // A copy that was installed as an extension is where ours goes.
    let mut found = paths.extension().join("scripts/hooks").exists();
    let doubtful = RefCell::new(Vec::new());
    for folder in migration.gemini_folders() {
        let (settings, project) = (folder.join("settings.json"), folder.parent().unwrap_or(&folder));
        found |= migration.replace_hooks_in(&settings, |command| {
            is_old(command, project, paths.home()).unwrap_or_else(|| {
                doubtful.borrow_mut().push(format!(
                    "The hook `{command}` in {} stays, as its script cannot be read. Remove it if it is {NAME}'s.",
                    settings.display()
                ));
                false
            })
        });
        found |= migration.edit(&settings, without_plugin_switch).unwrap_or(false);
        copies.push(folder.join(NAME));
    }
    doubtful.take().into_iter().for_each(|note| migration.note(note));
    for copy in copies.iter().filter(|copy| copy.is_dir()) {
        migration
            .note(format!("The old scripts in {} are no longer needed; delete them when you like.", copy.display()));
        found = true;
    }
    if found {
        migration.found("the old gemini-shadow scripts");
        migration.needs_extension = true;
        if Config::parse(migration.config(), &Variables::default())?.bridge.is_none() {
            migration.offer_bridge(Bridge::default());
        }
    }
    Ok(())
}

/// `None` if there is no telling. Users keep scripts of their own in `scripts/hooks` too.
fn is_old(command: &str, project: &Path, home: &Path) -> Option<bool> {
    let command = command.replace('\\', "/");
    let words = shlex::split(&command).unwrap_or_default();
    let is_script = |word: &&String| word.ends_with(".sh") && word.contains("scripts/hooks/");
    let Some(script) = words.last().filter(is_script) else { return Some(false) };
    if script.split('/').any(|folder| folder.strip_suffix("-main").unwrap_or(folder) == NAME) {
        return Some(true);
    }
    let text = Some(files::skim(&locate(script, project, home))).filter(|text| !text.is_empty())?.to_lowercase();
    Some([NAME, "shadowbridge", "shadow-common", "shadowai"].iter().any(|mark| text.contains(mark)))
}

fn locate(script: &str, project: &Path, home: &Path) -> PathBuf {
    match script.replace(['{', '}'], "").split_once('/') {
        Some(("~" | "$HOME", rest)) => home.join(rest),
        Some(("$GEMINI_PROJECT_DIR" | "$CLAUDE_PROJECT_DIR", rest)) => project.join(rest),
        _ => project.join(script),
    }
}

fn without_plugin_switch(json: &str) -> Result<String> {
    config::parse_object(json)?;
    let root = CstRootNode::parse(json, &Default::default())?;
    if let Some(switch) = root.object_value().and_then(|settings| settings.object_value("plugins")?.get(NAME)) {
        switch.remove();
    }
    Ok(root.to_string())
}
