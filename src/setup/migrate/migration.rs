//! All that a migration will do, gathered from every source before anything is changed.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde_json::Value;

use super::Options;
use crate::config::{self, Config, Install, Reader, Variables};
use crate::console::{confirm, say};
use crate::paths::Paths;
use crate::setup::plan::Plan;
use crate::{files, setup, text};

pub struct Migration<'a> {
    pub paths: &'a Paths,
    pub options: &'a Options,
    /// For whole files. One that another source may change too goes through [`Self::edit`].
    pub plan: Plan,
    /// Set by a source that takes old hooks away, so that ours take their place.
    pub needs_extension: bool,
    config: String,
    keys_set: Vec<String>,
    edited: BTreeMap<PathBuf, String>,
    actions: Vec<Action>,
    programs: Vec<&'static str>,
    notes: Vec<String>,
    faults: Vec<String>,
}

/// Done once the files are in place, most often through the daemon. Add one only if it is not done yet.
pub struct Action {
    /// Follows "This will:", such as "add these rules".
    pub title: String,
    pub details: Vec<String>,
    pub consent: Consent,
    pub run: Step,
}

type Step = Box<dyn FnOnce(&Paths) -> Result<()>>;

#[derive(Clone, Copy, PartialEq)]
pub enum Consent {
    /// Asked about by itself, unless `--yes` is given.
    Usual,
    /// Never done under `--yes`.
    InPerson,
}

impl<'a> Migration<'a> {
    pub fn new(paths: &'a Paths, options: &'a Options) -> Result<Self> {
        Config::of_home(paths)?;
        Ok(Self {
            paths,
            options,
            plan: Plan::default(),
            needs_extension: false,
            config: files::read_text(&paths.config())?.unwrap_or_default(),
            keys_set: Vec::new(),
            edited: BTreeMap::new(),
            actions: Vec::new(),
            programs: Vec::new(),
            notes: Vec::new(),
            faults: Vec::new(),
        })
    }

    /// Names a program whose install was seen. `setup` offers to migrate only if there is one.
    pub fn found(&mut self, program: &'static str) {
        if !self.programs.contains(&program) {
            self.programs.push(program);
        }
    }

    pub fn note(&mut self, note: impl Into<String>) {
        self.notes.push(note.into());
    }

    /// Something that could not be read or carried. The command then ends in failure, having done the rest.
    pub fn fault(&mut self, fault: &anyhow::Error) {
        let fault = format!("{fault:#}");
        if !self.faults.contains(&fault) {
            self.faults.push(fault);
        }
    }

    pub fn then(&mut self, action: Action) {
        if !self.actions.iter().any(|known| known.title == action.title) {
            self.actions.push(action);
        }
    }

    /// The text of our config, with the changes so far.
    pub fn config(&self) -> &str {
        &self.config
    }

    /// Sets a key of our config that has no value yet. What the user has there stays, so a second run undoes nothing.
    pub fn carry(&mut self, key: &str, value: impl Into<Value>) -> Result<()> {
        let carried = config::set(&self.config, key, &value.into())?;
        let read = |json: &str| Reader::new(json, &Variables::default())?.key(key)?.list();
        let present = read(&self.config)?;
        if present.is_empty() {
            self.config = carried;
            self.keys_set.push(key.to_owned());
        } else if present != read(&carried)? {
            self.note(format!("`{key}` already has another value in your config, which stays."));
        }
        Ok(())
    }

    /// Changes the text of a file, if there is one, on top of what other sources have changed.
    pub fn edit(&mut self, path: &Path, change: impl FnOnce(&str) -> Result<String>) -> Result<bool> {
        let before = match self.edited.get(path) {
            Some(text) => Some(text.clone()),
            None => files::read_text(path)?,
        };
        let Some(before) = before else { return Ok(false) };
        let after = change(&before).with_context(|| format!("cannot use {}", path.display()))?;
        Ok(after != before && {
            self.edited.insert(path.to_owned(), after);
            true
        })
    }

    /// Turns the edits into changes of the plan.
    pub fn finish(&mut self) -> Result<()> {
        if !self.keys_set.is_empty() {
            Config::parse(&self.config, &Variables::default()).context("the old settings make no valid config")?;
            self.plan.write(self.paths.config(), self.config.clone());
        }
        // Ours go in before the old ones go out.
        if self.needs_extension {
            setup::plan_hooks(&mut self.plan, self.paths)?;
        }
        for (path, text) in std::mem::take(&mut self.edited) {
            self.plan.write(path, text);
        }
        Ok(())
    }

    pub fn programs(&self) -> &[&'static str] {
        &self.programs
    }

    pub fn changes_files(&self) -> bool {
        !self.plan.is_empty()
    }

    pub fn has_work(&self) -> bool {
        self.changes_files() || !self.actions.is_empty()
    }

    pub fn has_faults(&self) -> bool {
        !self.faults.is_empty()
    }

    /// Names the keys and never their values, which may be secrets.
    pub fn show(&self) -> Result<()> {
        if !self.programs.is_empty() {
            say(format!("Found {}.", self.programs.join(", ")))?;
        }
        if self.has_work() {
            say("This will:")?;
            self.plan.show(self.paths)?;
        }
        if !self.keys_set.is_empty() {
            say(format!("  set {} in the config", self.keys_set.join(", ")))?;
        }
        for action in &self.actions {
            say_line("  ", &action.title)?;
            action.details.iter().try_for_each(|detail| say_line("    ", detail))?;
        }
        self.notes.iter().try_for_each(|note| say_line("! ", note))?;
        self.faults.iter().try_for_each(|fault| say_line("✗ ", &format!("{fault}; it is left as it is")))
    }

    pub fn carry_out(self) -> Result<()> {
        self.plan.apply(self.paths)?;
        if self.needs_extension {
            let install = serde_json::to_vec_pretty(&Install::detect(self.paths)?)?;
            files::write_private(&Install::file(self.paths), &install)?;
        }
        for action in self.actions {
            let (title, is_usual) = (text::visible_line(&action.title), action.consent == Consent::Usual);
            if self.options.yes && !is_usual {
                say(format!("Run `gemini-shadow migrate` without --yes to {title}."))?;
            } else if self.options.yes || confirm(&format!("Now {title}?"), is_usual)? {
                (action.run)(self.paths).with_context(|| format!("cannot {title}"))?;
            }
        }
        Ok(())
    }
}

fn say_line(mark: &str, line: &str) -> Result<()> {
    say(format!("{mark}{}", text::safe_line(line)))
}
