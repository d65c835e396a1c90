//! Changes to files: shown first, then made, with a backup of whatever they overwrite.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::Scuttlebot;
use crate::console::{confirm, say};
use crate::paths::Paths;
use crate::{files, platform};

#[derive(Default)]
pub struct Plan(Vec<(PathBuf, Change)>);

enum Change {
    Write(Vec<u8>),
    Link(PathBuf),
    Remove,
}

impl Plan {
    /// Each of these plans nothing if it is already so.
    pub fn write(&mut self, path: PathBuf, contents: impl Into<Vec<u8>>) {
        let contents = contents.into();
        if fs::read(&path).ok().as_ref() != Some(&contents) {
            self.0.push((path, Change::Write(contents)));
        }
    }

    pub fn link(&mut self, path: PathBuf, executable: PathBuf) {
        if fs::read_link(&path).ok().as_ref() != Some(&executable) {
            self.0.push((path, Change::Link(executable)));
        }
    }

    pub fn remove(&mut self, path: PathBuf) {
        if path.symlink_metadata().is_ok() {
            self.0.push((path, Change::Remove));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn show(&self, paths: &Paths) -> Result<()> {
        self.0.iter().try_for_each(|(path, change)| {
            let verb = match change {
                Change::Remove => "remove",
                Change::Link(_) => "link  ",
                Change::Write(_) if path.exists() => "change",
                Change::Write(_) => "create",
            };
            let short = path.strip_prefix(paths.home()).map_or(path.clone(), |rest| Path::new("~").join(rest));
            say(format!("  {verb} {}", crate::text::visible_line(&short.to_string_lossy())))
        })
    }

    /// Returns whether the user agreed.
    pub fn carry_out(self, paths: &Paths, yes: bool) -> Result<bool> {
        say("This will:")?;
        self.show(paths)?;
        let agreed = yes || confirm("Go ahead?", true)?;
        if agreed {
            self.apply(paths)?;
        }
        Ok(agreed)
    }

    pub fn apply(self, paths: &Paths) -> Result<()> {
        let name = format!("{}-{}", chrono::Local::now().format("%Y%m%d-%H%M%S"), crate::random::name(4));
        let backups = paths.runtime().join("backups").join(name);
        for (path, change) in self.0 {
            if let (Change::Write(_), Ok(old)) = (&change, fs::read(&path)) {
                let inside = path.strip_prefix(paths.home()).unwrap_or(&path);
                let names = inside.components().filter(|part| matches!(part, std::path::Component::Normal(_)));
                files::write_private(&backups.join(names.collect::<PathBuf>()), &old)?;
            }
            change.make(&path, paths).with_context(|| format!("cannot change {}", path.display()))?;
        }
        if backups.exists() {
            say(format!("The earlier versions are in {}.", backups.display()))?;
        }
        Ok(())
    }
}

impl Change {
    fn make(self, path: &Path, paths: &Paths) -> Result<()> {
        // Our own, and the one file of another program into which we write a token.
        let tokens = Scuttlebot::default_file(paths.home());
        let private = [paths.config(), paths.runtime(), paths.extension(), paths.stamp_policy(), tokens];
        match self {
            Self::Write(contents) if private.iter().any(|place| path.starts_with(place)) => {
                files::write_private(path, &contents)?
            }
            Self::Write(contents) => files::write_keeping_mode(path, &contents)?,
            Self::Link(executable) => {
                platform::create_private_folder(path.parent().context("it has no folder")?)?;
                let _ = fs::remove_file(path);
                platform::link_executable(&executable, path)?;
            }
            Self::Remove if path.symlink_metadata()?.is_dir() => fs::remove_dir_all(path)?,
            Self::Remove => fs::remove_file(path)?,
        }
        Ok(())
    }
}
