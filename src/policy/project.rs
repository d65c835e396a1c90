//! The project that rules belong to, and the places that its grants must keep away from.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use super::paths::{follow, is_under_in_any_case, resolve};

const OUR_EXECUTABLES: [&str; 3] = ["gemini-shadow", "gemini-relay", "gemini-agent"];
/// Each of these holds secrets, or decides which code runs next.
const SENSITIVE_NAMES: [&str; 3] = [".git", ".gemini", ".env"];

/// A repository, or a folder that is in none.
#[derive(Clone, Debug)]
pub struct Project {
    /// Resolved through links.
    pub root: PathBuf,
    exact_only: bool,
    own_paths: Vec<PathBuf>,
}

impl Project {
    /// The project of a session in `dir`. `own_paths` are our config, log, state and executables.
    pub fn containing(dir: &Path, home: &Path, own_paths: &[PathBuf]) -> Project {
        let resolved = |path: &Path| resolve(Path::new(""), path);
        let (dir, home) = (resolved(dir), resolved(home));
        let holds_home = |folder: &Path| folder.parent().is_none() || is_under_in_any_case(&home, folder);
        // The search stops short of home, or a dotfiles repository would make one project of everything.
        let repository = dir.ancestors().take_while(|folder| !holds_home(folder)).find(|at| at.join(".git").exists());
        let root = repository.unwrap_or(&dir).to_owned();
        Project {
            exact_only: holds_home(&root) || lies_in_sensitive_folder(&root),
            own_paths: own_paths.iter().map(|path| resolved(path)).collect(),
            root,
        }
    }

    /// The root folder's name, for people to read.
    pub fn name(&self) -> String {
        self.root.file_name().unwrap_or(self.root.as_os_str()).to_string_lossy().into_owned()
    }

    pub(super) fn takes_wide_grants(&self) -> bool {
        !self.exact_only
    }

    pub(super) fn is_ours(&self, resolved: &Path) -> bool {
        self.own_paths.iter().any(|own| is_under_in_any_case(resolved, own))
    }

    pub(super) fn line_names_our_file(&self, line: &str) -> bool {
        self.own_paths.iter().filter_map(|own| own.to_str()).any(|own| line.contains(own))
    }

    /// Whether a wide grant may reach this path.
    pub(super) fn is_ordinary(&self, resolved: &Path) -> bool {
        resolved.strip_prefix(&self.root).is_ok_and(|inside| !inside.iter().any(is_sensitive))
            && !self.is_ours(resolved)
    }

    /// Whether the root's `.git`, `.gemini` or `.env` is a link to this path, which resolving has hidden.
    pub(super) fn is_sensitive_by_link(&self, resolved: &Path) -> bool {
        SENSITIVE_NAMES
            .iter()
            .filter_map(|name| follow(&self.root, Path::new(name)))
            .any(|target| is_under_in_any_case(resolved, &target))
    }
}

/// Gemini keeps its worktrees, which are ordinary checkouts, in `.gemini/worktrees`.
fn lies_in_sensitive_folder(root: &Path) -> bool {
    let is_worktree = root.parent().is_some_and(|parent| parent.ends_with(".gemini/worktrees"));
    root.iter().rev().skip(if is_worktree { 3 } else { 0 }).any(is_sensitive)
}

pub(super) fn is_sensitive(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_lowercase();
    // Windows ignores a stream name and trailing dots and spaces, and knows `.git` by a short name too.
    let name = name.split(':').next().unwrap_or_default().trim_end_matches(['.', ' ']);
    SENSITIVE_NAMES.contains(&name) || name.starts_with(".env.") || matches!(name, "git~1" | "gemini~1" | "env~1")
}

/// Whether the text names one of our executables, however it is quoted.
pub(crate) fn mentions_our_executable(line: &str) -> bool {
    let is_quoting = |c: &char| matches!(c, '\'' | '"' | '\\' | '`' | '$' | '\n');
    let bare: String = line.chars().filter(|c| !is_quoting(c)).map(|c| c.to_ascii_lowercase()).collect();
    OUR_EXECUTABLES.iter().any(|name| bare.contains(name))
}
