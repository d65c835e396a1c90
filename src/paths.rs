//! Where our files are. Everything follows from the home folder, the one thing that a hook takes from its environment.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::platform::HOME_VARIABLE;

#[derive(Clone, Debug)]
pub struct Paths {
    home: PathBuf,
}

impl Paths {
    pub fn from_home() -> Result<Self> {
        let home = std::env::home_dir().filter(|home| home.is_absolute());
        Ok(Self {
            home: home
                .with_context(|| format!("{HOME_VARIABLE} does not name a folder; set it to your home folder"))?,
        })
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn config(&self) -> PathBuf {
        self.home.join(".gemini-shadow-config.json")
    }

    pub fn log(&self) -> PathBuf {
        self.home.join(".gemini-shadow-debug.log")
    }

    /// The owner-only folder of the socket, the locks and the install record.
    pub fn runtime(&self) -> PathBuf {
        self.home.join(".gemini-shadow")
    }

    pub fn socket(&self) -> PathBuf {
        self.runtime().join("daemon.sock")
    }

    /// Gemini's own folder.
    pub fn gemini(&self) -> PathBuf {
        self.home.join(".gemini")
    }

    pub fn extension(&self) -> PathBuf {
        self.gemini().join("extensions").join("gemini-shadow")
    }

    /// Named to be read last: of two rules with equal priority the earlier wins, and that must be the user's.
    pub fn stamp_policy(&self) -> PathBuf {
        self.gemini().join("policies").join("zz-gemini-shadow.toml")
    }
}

/// One of our executables, which are installed side by side.
pub fn executable(name: &str) -> Result<PathBuf> {
    let own = std::env::current_exe().context("cannot find the running executable")?;
    // Linux reports the path through links already, and may add " (deleted)" to it after an upgrade.
    let own = if cfg!(target_os = "linux") { own } else { dunce::canonicalize(&own).unwrap_or(own) };
    Ok(own.with_file_name(format!("{name}{}", std::env::consts::EXE_SUFFIX)))
}
