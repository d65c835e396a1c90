//! Changes to files: shown first, then made, with a backup of whatever they overwrite.

use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};

use crate::config::Scuttlebot;
use crate::console::{confirm, say};
use crate::paths::Paths;
use crate::{files, platform};

#[derive(Default)]
pub struct Plan(Vec<(PathBuf, Change)>);

enum Change {
    Write(Vec<u8>),
    Place(PathBuf),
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

    pub fn place(&mut self, path: PathBuf, executable: PathBuf) {
        if !platform::is_executable_placed(&executable, &path) {
            self.0.push((path, Change::Place(executable)));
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
                Change::Place(_) if cfg!(windows) => "copy  ",
                Change::Place(_) => "link  ",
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
        // What still runs stays for a later time.
        aside(paths).read_dir().into_iter().flatten().flatten().for_each(|file| _ = fs::remove_file(file.path()));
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
            Self::Place(executable) => {
                platform::create_private_folder(path.parent().context("it has no folder")?)?;
                let _ = remove(path, &aside(paths));
                platform::place_executable(&executable, path)?;
            }
            Self::Remove => remove(path, &aside(paths))?,
        }
        Ok(())
    }
}

fn aside(paths: &Paths) -> PathBuf {
    paths.runtime().join("replaced")
}

/// Follows no link. Windows does not let a running executable be deleted, but lets it be moved `aside`.
fn remove(path: &Path, aside: &Path) -> io::Result<()> {
    let kind = path.symlink_metadata()?.file_type();
    if kind.is_dir() {
        path.read_dir()?.try_for_each(|entry| remove(&entry?.path(), aside))?;
        return fs::remove_dir(path);
    }
    match fs::remove_file(path) {
        // A link to a folder is a folder on Windows.
        Err(_) if cfg!(windows) && kind.is_symlink() => fs::remove_dir(path),
        Err(_) if cfg!(windows) => {
            platform::create_private_folder(aside)?;
            fs::rename(path, aside.join(crate::random::name(12)))
        }
        other => other,
    }
}
