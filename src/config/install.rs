//! What `setup` learns from the user's own environment, for a daemon that starts with a clean one.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::files;
use crate::paths::Paths;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Install {
    pub state_dir: PathBuf,
    /// Gemini CLI's executable, if it was found.
    pub gemini: Option<PathBuf>,
    /// The `PATH` under which Gemini finds Node.js and the user's tools.
    pub search_path: Option<String>,
}

impl Install {
    pub fn file(paths: &Paths) -> PathBuf {
        paths.runtime().join("install.json")
    }

    /// Before any `setup`, state lives where it would with no variable set.
    pub fn load(paths: &Paths) -> Result<Self> {
        let file = Self::file(paths);
        match files::read_text(&file)? {
            Some(json) => serde_json::from_str(&json)
                .with_context(|| format!("{} is damaged; remove it and run `gemini-shadow setup`", file.display())),
            None => Ok(Self { state_dir: usual_state_dir(paths.home()), gemini: None, search_path: None }),
        }
    }

    /// State that already exists stays where it is.
    pub fn detect(paths: &Paths) -> Result<Self> {
        let present = Self::load(paths)?;
        let preferred = directories::BaseDirs::new().map(|dirs| dirs.data_local_dir().join("gemini-shadow"));
        Ok(Self {
            state_dir: preferred.filter(|_| !present.state_dir.exists()).unwrap_or(present.state_dir),
            gemini: which::which("gemini").ok().or(present.gemini.filter(|gemini| gemini.exists())),
            search_path: std::env::var("PATH").ok(),
        })
    }

    pub fn store(&self) -> PathBuf {
        self.state_dir.join("store.db")
    }
}

fn usual_state_dir(home: &Path) -> PathBuf {
    let base = match std::env::consts::OS {
        "macos" => "Library/Application Support",
        "windows" => r"AppData\Local",
        _ => ".local/share",
    };
    home.join(base).join("gemini-shadow")
}
