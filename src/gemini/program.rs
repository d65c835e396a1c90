//! Starts Gemini CLI for the daemon, in an environment that holds none of our secrets.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use tokio::process::{Child, Command};

use super::{env_file, shim};
use crate::config::{self, Install};
use crate::platform::process::{self, ProcessId};
use crate::platform::{self, HOME_VARIABLE, tree};
use crate::{random, text};

const OUR_PREFIXES: [&str; 4] = ["TELEGRAM_", "SCUTTLEBOT_", "OPERATOR_", "GEMINI_SHADOW_"];
const USUAL_PATH: &str = "/usr/local/bin:/opt/homebrew/bin:/usr/bin:/bin";
/// Gemini hands every `GEMINI_CLI_` variable on to what it runs.
const MARK: &str = "GEMINI_CLI_SHADOW_RUN";

/// Where a program runs, and with which variables.
pub struct Surroundings {
    pub folder: PathBuf,
    pub variables: HashMap<String, String>,
}

/// A child, on pipes.
pub struct Running {
    pub child: Child,
    pub id: Option<ProcessId>,
    /// The entry in its environment by which its descendants are known.
    pub mark: String,
}

impl Surroundings {
    pub fn new(settings: &config::Operator, install: &Install, home: &Path, folder: &Path) -> Self {
        let ours = config::Operator::keys_and_variables();
        let mut variables = settings.variables.0.clone();
        variables.retain(|name, value| {
            !OUR_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
                && ours.iter().all(|(_, variable)| variable != name)
                && !text::holds_our_secret(value)
        });
        // Gemini reads the nearest `.env` by itself, but leaves alone what is already set.
        let secrets = env_file::places(folder, home).flat_map(|file| env_file::names_of_our_secrets(&file));
        variables.extend(secrets.map(|name| (name, String::new())));
        for (name, value) in platform::system_variables() {
            if !variables.keys().any(|known| known.eq_ignore_ascii_case(&name)) {
                variables.insert(name, value);
            }
        }
        variables.insert(HOME_VARIABLE.into(), home.to_string_lossy().into());
        if !variables.keys().any(|name| name.eq_ignore_ascii_case("PATH")) {
            variables.insert("PATH".into(), install.search_path.clone().unwrap_or_else(|| USUAL_PATH.into()));
        }
        // Without its launcher, Gemini is one process and not two.
        variables.insert("GEMINI_CLI_NO_RELAUNCH".into(), "true".into());
        Self { folder: folder.to_owned(), variables }
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.variables.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|(_, value)| value.as_str())
    }

    /// Gemini's own folder, as a Gemini started here finds it.
    pub fn gemini_home(&self) -> PathBuf {
        let home = self.get("GEMINI_CLI_HOME").filter(|home| !home.is_empty()).or(self.get(HOME_VARIABLE));
        Path::new(home.unwrap_or_default()).join(".gemini")
    }

    /// A name is looked up in `PATH`, and never in the project.
    pub fn find(&self, program: &Path) -> Option<PathBuf> {
        let whole = std::env::split_paths(self.get("PATH")?).filter(|dir| dir.is_absolute());
        which::which_in(program, std::env::join_paths(whole).ok(), self.get(HOME_VARIABLE)?).ok()
    }

    pub fn start(&self, executable: &Path, arguments: &[impl AsRef<std::ffi::OsStr>]) -> Result<Running> {
        ensure!(self.folder.is_dir(), "the folder {} does not exist", self.folder.display());
        let run = random::name(16);
        let (program, script) = shim::see_through(executable.to_owned(), |name| self.find(Path::new(name)));
        let mut command = Command::new(program);
        command.args(script);
        command.args(arguments).current_dir(&self.folder).env_clear().envs(&self.variables).env(MARK, &run);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        platform::shield_from_terminal(command.as_std_mut());
        let child = command.spawn().with_context(|| format!("cannot start {}", executable.display()))?;
        let id = child.id().and_then(process::find).map(|process| process.id);
        Ok(Running { child, id, mark: format!("{MARK}={run}") })
    }
}

impl Running {
    /// The process and its descendants.
    pub async fn family(&self) -> Vec<ProcessId> {
        let roots = Vec::from_iter(self.id);
        tokio::task::spawn_blocking(move || tree::members(&roots, None)).await.unwrap_or_default()
    }

    /// Ends the process and its descendants. What has detached itself, as a server does, lives on.
    pub async fn end(&mut self) {
        tree::end(Vec::from_iter(self.id), None).await;
        let _ = self.child.try_wait();
    }

    /// Ends all that the process ever started, too.
    pub async fn end_everything(&mut self) {
        tree::end(Vec::from_iter(self.id), Some(self.mark.clone())).await;
        let _ = self.child.try_wait();
    }
}
