//! A throwaway home in which the Windows executables run.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Once;

use serde_json::Value;

use crate::provided;
use crate::support::{Home, Output, Payloads, Running};

pub struct Windows {
    pub home: Home,
    /// Where the executables are taken from.
    pub bin: PathBuf,
}

/// The path as Windows programs see it.
pub fn on_drive(path: &Path) -> String {
    format!("Z:{}", path.display()).replace('/', r"\")
}

impl Windows {
    pub fn new() -> Self {
        // Wine's own services would otherwise be started by a hook, and keep its pipes open. This program keeps them
        // running until the tests' process ends, which closes its input.
        static SERVICES: Once = Once::new();
        SERVICES.call_once(|| {
            let mut keeper = Command::new("wine");
            let keeper = Box::leak(Box::new(Running::spawn(keeper.arg("cmd"))));
            keeper.wait_for(">");
        });
        let home = Home::new();
        // Windows names the folder for new state itself, and wine's is shared by all tests.
        home.write("AppData/Local/gemini-shadow/kept", "");
        Self { home, bin: provided("WINDOWS_BUILD") }
    }

    /// Wine sets `USERPROFILE` itself, so a batch file has to set it again.
    pub fn command(&self, name: &str, arguments: &str) -> Command {
        let (home, program) = (on_drive(&self.home.path), on_drive(&self.bin.join(format!("{name}.exe"))));
        let mut command = self.home.command("sh");
        command.env("WINEPREFIX", provided("WINEPREFIX")).env("WINEDEBUG", "-all");
        let script = format!("run-{}.bat", gemini_shadow::random::name(8));
        let lines = format!("set USERPROFILE={home}\r\nset LOCALAPPDATA=\r\n\"{program}\" {arguments} 2>&1");
        self.home.write(self.home.project.join(&script), format!("@echo off\r\n{lines}\r\n"));
        // Every wine process gets the Unix standard error of its starter, whatever handles it inherits.
        command.args(["-c", &format!("exec wine cmd /c {script} 2>/dev/null")]);
        command
    }

    pub fn cli(&self, arguments: &str) -> Output {
        Running::spawn(&mut self.command("gemini-shadow", arguments)).output()
    }

    pub fn session(&self) -> Payloads {
        let mut session = self.home.session("one");
        session.0["cwd"] = on_drive(&self.home.project).into();
        session
    }

    pub fn before_tool(&self, payload: &Value) -> Running {
        Running::spawn(&mut self.command("gemini-shadow-before-tool", "")).feed(payload.to_string())
    }

    pub fn ask(&self, command: &str) -> Running {
        self.before_tool(&self.session().before_shell(command))
    }
}

impl Drop for Windows {
    fn drop(&mut self) {
        self.bin = provided("WINDOWS_BUILD");
        let _ = Running::spawn(&mut self.command("gemini-shadow", "stop")).try_output();
    }
}
