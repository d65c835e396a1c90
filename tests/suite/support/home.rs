//! A throwaway home and project, in which Gemini CLI starts with no question and no network.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::{Value, json};
use tempfile::{NamedTempFile, TempDir};

use super::gemini::{self, Slot};
use super::model::Model;
use super::process::{Output, Running, Signal, is_alive, signal};
use super::wait::{until, within};

pub struct Home {
    /// Has a space in it.
    pub path: PathBuf,
    /// A git repository inside the home.
    pub project: PathBuf,
    pub model: Model,
    pub(super) gemini_slot: OnceLock<Arc<Slot>>,
    _scratch: TempDir,
}

/// Where our own executables are.
pub fn bin_dir() -> &'static Path {
    Path::new(env!("CARGO_BIN_EXE_gemini-shadow")).parent().unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

impl Default for Home {
    fn default() -> Self {
        Self::new()
    }
}

impl Home {
    pub fn new() -> Self {
        // Not $TMPDIR, which can be too long for the path of a socket.
        let scratch = tempfile::Builder::new().prefix("gs home").tempdir_in("/tmp").unwrap();
        let path = scratch.path().canonicalize().unwrap();
        let project = path.join("project");
        fs::create_dir(&project).unwrap();
        let home = Self { path, project, model: Model::start(), gemini_slot: OnceLock::new(), _scratch: scratch };
        home.run("git", &["init", "--quiet", "--initial-branch=main"]).ok();
        home.gemini_settings(json!({
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "privacy": {"usageStatisticsEnabled": false},
            "general": {"enableAutoUpdate": false, "enableAutoUpdateNotification": false},
            "model": {"name": "gemini-2.5-flash"},
        }));
        home
    }

    /// Replaces a file, named from the home, in one step and for the owner alone.
    pub fn write(&self, path: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let path = self.path.join(path);
        let folder = path.parent().unwrap();
        fs::create_dir_all(folder).unwrap();
        let mut file = NamedTempFile::new_in(folder).unwrap();
        file.write_all(content.as_ref()).unwrap();
        file.persist(&path).unwrap();
    }

    /// The text of a file named from the home, or `""` when there is none.
    pub fn read(&self, path: impl AsRef<Path>) -> String {
        String::from_utf8_lossy(&fs::read(self.path.join(path)).unwrap_or_default()).into()
    }

    pub fn config(&self, config: Value) {
        self.write(".gemini-shadow-config.json", config.to_string());
    }

    /// Merges `changes` into Gemini's user settings.
    pub fn gemini_settings(&self, changes: Value) {
        let path = ".gemini/settings.json";
        let mut settings = serde_json::from_str(&self.read(path)).unwrap_or_default();
        merge(&mut settings, changes);
        self.write(path, settings.to_string());
    }

    pub fn log(&self) -> String {
        self.read(".gemini-shadow-debug.log")
    }

    /// Whether the project holds `file`.
    pub fn has(&self, file: &str) -> bool {
        self.project.join(file).exists()
    }

    #[track_caller]
    pub fn wait_file(&self, file: &str) {
        until(&format!("{file} in the project"), || self.has(file));
    }

    /// A command that runs in the project and sees nothing of the test's own environment.
    pub fn command(&self, exe: impl AsRef<Path>) -> Command {
        let ours = bin_dir().join(&exe);
        let mut command = Command::new(if ours.is_file() { &ours } else { exe.as_ref() });
        command.current_dir(&self.project).env_clear().env("HOME", &self.path).env("PATH", search_path()).envs([
            ("TERM", "xterm-256color"),
            ("LANG", "C.UTF-8"),
            ("GEMINI_API_KEY", "unused"),
            ("GOOGLE_GEMINI_BASE_URL", &self.model.url()),
            ("GEMINI_CLI_TRUST_WORKSPACE", "true"),
        ]);
        command
    }

    #[track_caller]
    pub fn spawn(&self, exe: &str, args: &[&str]) -> Running {
        Running::spawn(self.command(exe).args(args))
    }

    #[track_caller]
    pub fn run(&self, exe: &str, args: &[&str]) -> Output {
        self.spawn(exe, args).output()
    }

    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Output {
        self.run("gemini-shadow", args)
    }

    #[track_caller]
    pub fn setup(&self) {
        self.cli(&["setup", "--yes"]).ok();
    }

    pub fn daemon_pid(&self) -> Option<u32> {
        let status = self.spawn("gemini-shadow", &["status", "--json"]).try_output().ok()?;
        serde_json::from_str::<Value>(&status.stdout).ok()?["pid"].as_u64()?.try_into().ok()
    }

    /// Ends the daemon as a crash would.
    #[track_caller]
    pub fn kill_daemon(&self) {
        let pid = self.daemon_pid().expect("a running daemon");
        signal(pid, Signal::KILL);
        until("the daemon to die", || !is_alive(pid));
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        if let Some(pid) = self.daemon_pid() {
            let _ = self.spawn("gemini-shadow", &["stop"]).try_output();
            if within(Duration::from_secs(2), || !is_alive(pid)).is_none() {
                signal(pid, Signal::KILL);
            }
        }
        if thread::panicking() {
            eprintln!("--- debug log\n{}", self.log());
        }
    }
}

fn search_path() -> std::ffi::OsString {
    let node = which::which("node").ok().and_then(|node| Some(node.parent()?.to_owned()));
    let system = ["/usr/local/bin", "/usr/bin", "/bin", "/usr/sbin", "/sbin"].map(PathBuf::from);
    env::join_paths([bin_dir().into(), gemini::bin_dir()].into_iter().chain(node).chain(system)).unwrap()
}

/// Lays `changes` over `base`, object by object.
pub fn merge(base: &mut Value, changes: Value) {
    match (base, changes) {
        (Value::Object(base), Value::Object(changes)) => {
            for (key, value) in changes {
                merge(base.entry(key).or_insert(Value::Null), value);
            }
        }
        (base, changes) => *base = changes,
    }
}
