//! Offers Claude Code's `permissions.allow` entries as rules of the current project. Its files are only read.

mod entry;

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command as Process, Stdio};

use anyhow::{Context, Result};

use self::entry::Entry;
use super::{Action, Consent, Migration};
use crate::policy::{Grant, Project};
use crate::store::Rule;
use crate::wire::{Command, client};
use crate::{config, files};

const LOCAL: &str = ".claude/settings.local.json";

struct Settings {
    file: PathBuf,
    is_of_project: bool,
    allow: Vec<String>,
    /// `deny` and `ask`, which win over `allow` from whichever file they come.
    limits: Vec<String>,
}

pub(super) fn add(migration: &mut Migration) -> Result<()> {
    let home = migration.paths.home();
    let project = Project::containing(&std::env::current_dir().context("cannot find the current folder")?, home, &[]);
    let mut all = vec![read(home.join(".claude/settings.json"), false)?];
    if dunce::canonicalize(home).is_ok_and(|home| home != project.root) {
        all.push(read(project.root.join(".claude/settings.json"), true)?);
    }
    all.push(read(project.root.join(LOCAL), true)?);
    if all.iter().all(|settings| settings.allow.is_empty()) {
        return Ok(());
    }
    let limits: Vec<Entry> = all.iter().flat_map(|settings| &settings.limits).map(|text| Entry::parse(text)).collect();
    let mut known = None;
    for settings in &all {
        let (mut grants, mut details) = (Vec::new(), Vec::new());
        for text in &settings.allow {
            match Entry::parse(text).grant(&project, home, settings.is_of_project, &limits) {
                Ok(grant) => {
                    let known = match &mut known {
                        Some(known) => known,
                        None => known.insert(present_grants(migration, &project.root)?),
                    };
                    if known.insert(grant.clone()) {
                        details.push(format!("{text} → {grant}"));
                        grants.push(grant);
                    }
                }
                Err(why) => migration.note(format!("{text} is not carried: {why}.")),
            }
        }
        if !grants.is_empty() {
            let is_own =
                !settings.is_of_project || settings.file.ends_with(LOCAL) && is_untracked(&project.root, LOCAL);
            let command = Command::AddRules { dir: project.root.clone(), grants };
            migration.then(Action {
                title: format!("add rules to the project {} from {}", project.name(), settings.file.display()),
                details,
                // A repository's files grant nothing by themselves.
                consent: if is_own { Consent::Usual } else { Consent::InPerson },
                run: Box::new(move |paths| client::ask::<Vec<Rule>>(paths, command).map(drop)),
            });
        }
    }
    if !all[0].allow.is_empty() {
        migration.note("Rules belong to one project. Run `gemini-shadow migrate` in each that should have Claude's.");
    }
    if !limits.is_empty() {
        migration.note("Claude's `deny` and `ask` entries are not carried: rules can only allow.");
    }
    Ok(())
}

fn read(file: PathBuf, is_of_project: bool) -> Result<Settings> {
    let json = files::read_text(&file)?.unwrap_or_default();
    let lists = || {
        let settings = config::parse_object(&json)?;
        let list = |name: &str| {
            let list: Option<Vec<String>> = serde_json::from_value(settings["permissions"][name].clone())
                .ok()
                .with_context(|| format!("`permissions.{name}` must be a list of texts"))?;
            anyhow::Ok(list.unwrap_or_default())
        };
        anyhow::Ok((list("allow")?, [list("deny")?, list("ask")?].concat()))
    };
    let (allow, limits) = lists().with_context(|| format!("cannot use {}, so no rule is offered", file.display()))?;
    Ok(Settings { file, is_of_project, allow, limits })
}

/// A dry run starts no daemon, since that would write files.
fn present_grants(migration: &Migration, root: &Path) -> Result<HashSet<Grant>> {
    let list = Command::ListRules { dir: root.to_owned() };
    let rules: Vec<Rule> = match migration.options.dry_run {
        true => client::ask_if_running(migration.paths, list)?.unwrap_or_default(),
        false => client::ask(migration.paths, list)?,
    };
    let lasting = rules.into_iter().filter(|rule| rule.session.is_none() && rule.expires.is_none());
    Ok(lasting.map(|rule| rule.grant).collect())
}

/// Whether git knows that the file did not come with the repository, under any letter case or through a link.
fn is_untracked(root: &Path, file: &str) -> bool {
    let mut git = Process::new("git");
    git.args(["-c", "core.fsmonitor=false", "ls-files", "--others", "--", file]).current_dir(root);
    let is_listed =
        git.stderr(Stdio::null()).output().is_ok_and(|output| output.stdout.trim_ascii() == file.as_bytes());
    is_listed && dunce::canonicalize(root.join(file)).is_ok_and(|real| real == root.join(file))
}
