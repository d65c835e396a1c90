//! Where a path really leads, including one that does not exist yet.

use std::ffi::OsStr;
use std::fs;
use std::path::{Component, Path, PathBuf, Prefix};

/// As many links as Linux follows in one lookup.
const MAX_LINKS: usize = 40;
/// The shortest `PATH_MAX` of the Unix targets. Past it a lookup fails, which would hide a link.
const MAX_PATH_BYTES: usize = 1024;
const MAX_NAME_BYTES: usize = 255;

/// Resolves `path` from `base` through links, dangling links and names that do not exist yet.
///
/// Where that cannot be done (a link loop, a link in `/proc`, a path too long to look up), the rest is left as
/// written, and no grant covers an edit of the result.
pub fn resolve(base: &Path, path: &Path) -> PathBuf {
    let joined = base.join(path);
    follow(Path::new(""), &joined).unwrap_or(joined)
}

/// Like [`resolve`] from a `base` that is already resolved, but `None` when the destination is not certain.
pub(crate) fn follow(base: &Path, path: &Path) -> Option<PathBuf> {
    let mut walk = Walk { at: base.to_owned(), missing: 0, links: 0 };
    walk.along(path)?;
    Some(walk.at)
}

struct Walk {
    at: PathBuf,
    /// How many names at the end of `at` do not exist. Nothing below them needs a lookup.
    missing: usize,
    links: usize,
}

impl Walk {
    fn along(&mut self, path: &Path) -> Option<()> {
        for component in path.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => {
                    self.at.pop();
                    self.missing = self.missing.saturating_sub(1);
                }
                Component::Prefix(prefix) => match prefix.kind() {
                    Prefix::Disk(drive) | Prefix::VerbatimDisk(drive) => self.at = format!("{}:", drive as char).into(),
                    _ => self.at = prefix.as_os_str().into(),
                },
                Component::RootDir => self.at.push(component),
                Component::Normal(name) => self.enter(name)?,
            }
        }
        Some(())
    }

    fn enter(&mut self, name: &OsStr) -> Option<()> {
        self.at.push(name);
        if self.missing > 0 || name.len() > MAX_NAME_BYTES {
            self.missing += 1;
            return Some(());
        }
        if self.at.as_os_str().len() >= MAX_PATH_BYTES {
            return None;
        }
        match fs::symlink_metadata(&self.at) {
            Ok(metadata) if metadata.is_symlink() => {
                self.links += 1;
                // `/proc/self` leads elsewhere for the process that will do the work.
                if self.links > MAX_LINKS || self.at.starts_with("/proc") {
                    return None;
                }
                let target = fs::read_link(&self.at).ok()?;
                self.at.pop();
                self.along(&target)?;
            }
            Ok(_) => {}
            Err(_) => self.missing = 1,
        }
        Some(())
    }
}

/// Whether `path` is `folder` or lies under it on a file system that ignores letter case.
pub(super) fn is_under_in_any_case(path: &Path, folder: &Path) -> bool {
    let mut names = path.iter();
    folder.iter().all(|wanted| names.next().is_some_and(|name| name.eq_ignore_ascii_case(wanted)))
}
