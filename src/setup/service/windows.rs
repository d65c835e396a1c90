//! A value under the user's Run key, which needs no administrator.
//!
//! Windows gives what it starts from there a console, so the value runs `service start`, which detaches and exits.

use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};

use super::{Manager, PATIENCE, tool};
use crate::paths::{self, Paths};
use crate::{files, platform};

const KEY: &str = r"HKCU\Software\Microsoft\Windows\CurrentVersion\Run";
const VALUE: &str = "GeminiShadow";
/// Windows skips a longer command line.
const MAX_LENGTH: usize = 260;

pub(super) struct RunKey<'a>(pub &'a Paths);

impl RunKey<'_> {
    /// A copy of the value, which `reg query` would print in a code page that loses characters.
    fn record(&self) -> PathBuf {
        self.0.runtime().join("service.txt")
    }
}

impl Manager for RunKey<'_> {
    fn place(&self) -> String {
        format!(r"{KEY}\{VALUE}")
    }

    fn installed(&self) -> Option<String> {
        files::read_text(&self.record()).ok()?
    }

    /// No shell reads it, and a path cannot hold a quote.
    fn definition(&self, program: &str) -> String {
        format!("\"{}\" service start", program.strip_prefix(r"\\?\").unwrap_or(program))
    }

    fn install(&self, definition: &str) -> Result<()> {
        ensure!(definition.encode_utf16().count() <= MAX_LENGTH, "the path is too long; install in a shorter one");
        tool("reg", &["add", KEY, "/v", VALUE, "/t", "REG_SZ", "/d", definition, "/f"])?;
        files::write_private(&self.record(), definition.as_bytes())
    }

    fn start(&self) -> Result<()> {
        let mut keeper = Command::new(paths::executable("gemini-shadow")?);
        let complaint = platform::start_detached(keeper.args(["daemon", "--service"]), self.0.home(), PATIENCE)?;
        ensure!(complaint.trim().is_empty(), "the service did not start: {}", complaint.trim());
        Ok(())
    }

    fn remove(&self) -> Result<()> {
        if tool("reg", &["query", KEY, "/v", VALUE]).is_ok() {
            tool("reg", &["delete", KEY, "/v", VALUE, "/f"])?;
        }
        std::fs::remove_file(self.record()).with_context(|| format!("cannot remove {}", self.record().display()))
    }
}
