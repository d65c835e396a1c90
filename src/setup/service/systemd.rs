//! A systemd user unit.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Manager, tool};
use crate::files;
use crate::paths::Paths;

const UNIT: &str = "gemini-shadow.service";

pub(super) struct Systemd<'a>(pub &'a Paths);

impl Systemd<'_> {
    /// The manager starts before any shell, so an `XDG_CONFIG_HOME` of ours says nothing about where it looks.
    fn file(&self) -> PathBuf {
        self.0.home().join(".config/systemd/user").join(UNIT)
    }
}

impl Manager for Systemd<'_> {
    fn place(&self) -> String {
        self.file().display().to_string()
    }

    fn installed(&self) -> Option<String> {
        files::read_text(&self.file()).ok()?
    }

    fn definition(&self, program: &str) -> String {
        // systemd refuses a program whose path has one of these. It expands `$` in arguments, but not in that path.
        let command = if program.contains(['"', '\'', '\\']) {
            format!(r#"/bin/sh -c 'exec "$$0" "$$@"' {}"#, quoted(&program.replace('$', "$$")))
        } else {
            quoted(program)
        };
        let home = quoted(&format!("HOME={}", self.0.home().display()));
        format!(
            "# Written by `gemini-shadow service`. Put your own changes in a drop-in.\n\
             [Unit]\nDescription=Gemini Shadow\n\n\
             [Service]\nExecStart={command} daemon --service\nEnvironment={home}\n\
             Restart=on-failure\nRestartSec=5\nKillMode=mixed\nTimeoutStopSec=20\n\n\
             [Install]\nWantedBy=default.target\n"
        )
    }

    fn install(&self, definition: &str) -> Result<()> {
        // First, so that nothing is left behind where systemd does not run.
        systemctl(&["show", "--property=Version"])?;
        files::write_private(&self.file(), definition.as_bytes())?;
        systemctl(&["daemon-reload"])?;
        systemctl(&["enable", UNIT])
    }

    fn start(&self) -> Result<()> {
        systemctl(&["restart", UNIT])
    }

    /// Works without the manager too, which a shell under `su` or in a container cannot reach.
    fn remove(&self) -> Result<()> {
        if systemctl(&["disable", "--now", UNIT]).is_err() {
            let _ = fs::remove_file(self.file().with_file_name("default.target.wants").join(UNIT));
        }
        fs::remove_file(self.file()).with_context(|| format!("cannot remove {}", self.place()))?;
        let _ = systemctl(&["daemon-reload"]);
        Ok(())
    }
}

fn systemctl(arguments: &[&str]) -> Result<()> {
    tool("systemctl", &[&["--user"], arguments].concat()).map(drop)
}

fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\"").replace('%', "%%"))
}
