//! A scratch project shared by the policy's tests. They need Unix links and bash's grammar.

mod against_bash;
mod commands;
mod files;
mod remote;
mod syntax;

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::*;
use crate::seeded;

/// `home/proj` is a repository, and `home/proj-other` is not part of it.
pub(crate) struct Scratch {
    _folder: TempDir,
    pub home: PathBuf,
    pub project: Project,
}

impl Scratch {
    pub fn new() -> Scratch {
        let folder = tempfile::tempdir().unwrap();
        let home = folder.path().canonicalize().unwrap().join("home");
        for dir in ["proj/.git", "proj/src", "proj/state", "proj-other/deep"] {
            fs::create_dir_all(home.join(dir)).unwrap();
        }
        let links = [
            ("out", "../proj-other/deep"),
            ("dangling", "../proj-other/new"),
            ("inner", "src"),
            ("hooks", ".git/hooks"),
            ("loop", "loop"),
        ];
        for (link, target) in links {
            symlink(target, home.join("proj").join(link)).unwrap();
        }
        let project = Project::containing(&home.join("proj/src"), &home, &[home.join("proj/state")]);
        Scratch { _folder: folder, home, project }
    }

    fn shell(&self, line: &str) -> Action {
        Action::Shell { line: line.into(), dir: self.project.root.clone() }
    }

    fn edit(&self, path: &str) -> Action {
        Action::Edit { path: resolve(&self.project.root, Path::new(path)) }
    }

    fn covers(&self, rules: &[Grant], action: &Action) -> bool {
        covering(action, &self.project, |grant| rules.contains(grant).then_some(())).is_ok()
    }

    fn always_allow(&self, line: &str) -> Vec<Grant> {
        offers(&self.shell(line), &self.project).exact
    }

    fn prefixes(&self, prefixes: &[&str]) -> Vec<Grant> {
        prefixes.iter().map(|words| Grant::prefix(words, &self.project).unwrap()).collect()
    }
}
