//! Takes old hook entries out of Gemini's `settings.json`, and leaves the rest as the user wrote it.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jsonc_parser::cst::{CstArray, CstNode, CstRootNode};

use super::Migration;
use crate::config;

impl Migration<'_> {
    /// The `.gemini` folders of the user, of the current folder and of its project.
    pub fn gemini_folders(&self) -> Vec<PathBuf> {
        let mut folders = vec![self.paths.gemini()];
        if let Ok(dir) = std::env::current_dir() {
            let root = crate::policy::Project::containing(&dir, self.paths.home(), &[]).root;
            for folder in [dir.join(".gemini"), root.join(".gemini")] {
                if !folders.iter().any(|known| known.canonicalize().ok() == folder.canonicalize().ok()) {
                    folders.push(folder);
                }
            }
        }
        folders
    }

    /// Replaces with our extension every hook whose command `is_old`. Returns whether there was one.
    pub fn replace_hooks(&mut self, is_old: impl Fn(&str) -> bool) -> bool {
        let mut replaced = false;
        for folder in self.gemini_folders() {
            replaced |= self.replace_hooks_in(&folder.join("settings.json"), &is_old);
        }
        replaced
    }

    /// A file that cannot be read is reported as a fault.
    pub fn replace_hooks_in(&mut self, settings: &Path, is_old: impl Fn(&str) -> bool) -> bool {
        let replaced = self.edit(settings, |json| without_hooks(json, is_old));
        let replaced = replaced.inspect_err(|fault| self.fault(fault)).unwrap_or(false);
        self.needs_extension |= replaced;
        replaced
    }
}

fn without_hooks(json: &str, is_old: impl Fn(&str) -> bool) -> Result<String> {
    config::parse_object(json)?;
    let root = CstRootNode::parse(json, &Default::default())?;
    let events = root.object_value().and_then(|settings| settings.object_value("hooks"));
    for event in events.iter().flat_map(|events| events.properties()) {
        if event.array_value().is_some_and(|groups| empties(&groups, &is_old)) && !has_comment(&event.clone().into()) {
            event.remove();
        }
    }
    Ok(root.to_string())
}

/// Removes old hooks, and the groups that held nothing else. Returns whether that emptied the list.
fn empties(list: &CstArray, is_old: &impl Fn(&str) -> bool) -> bool {
    let had_entries = !list.elements().is_empty();
    for entry in list.elements() {
        let Some(object) = entry.as_object() else { continue };
        let command = object.get("command").and_then(|command| command.value()?.as_string_lit()?.decoded_value().ok());
        let is_spent_group = || object.array_value("hooks").is_some_and(|hooks| empties(&hooks, is_old));
        if command.is_some_and(|command| is_old(&command)) || (is_spent_group() && !has_comment(&entry)) {
            entry.remove();
        }
    }
    had_entries && list.elements().is_empty()
}

fn has_comment(node: &CstNode) -> bool {
    node.is_comment() || node.children().iter().any(has_comment)
}
