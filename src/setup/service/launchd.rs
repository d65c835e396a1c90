//! A launchd agent, on macOS.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Manager, tool};
use crate::files;
use crate::paths::Paths;

const LABEL: &str = "local.gemini-shadow";

pub(super) struct Launchd<'a>(pub &'a Paths);

impl Launchd<'_> {
    fn file(&self) -> PathBuf {
        self.0.home().join("Library/LaunchAgents").join(format!("{LABEL}.plist"))
    }

    /// Fails if the agent is not loaded, which is as good.
    fn unload(&self) {
        let _ = tool("launchctl", &["unload", &self.place()]);
    }
}

impl Manager for Launchd<'_> {
    fn place(&self) -> String {
        self.file().display().to_string()
    }

    fn installed(&self) -> Option<String> {
        files::read_text(&self.file()).ok()?
    }

    fn definition(&self, program: &str) -> String {
        property_list(program, &self.0.home().to_string_lossy())
    }

    fn install(&self, definition: &str) -> Result<()> {
        files::write_private(&self.file(), definition.as_bytes())
    }

    /// Loading reads the file anew, and runs it.
    fn start(&self) -> Result<()> {
        self.unload();
        tool("launchctl", &["load", "-w", &self.place()]).map(drop)
    }

    fn remove(&self) -> Result<()> {
        self.unload();
        std::fs::remove_file(self.file()).with_context(|| format!("cannot remove {}", self.place()))
    }
}

fn property_list(program: &str, home: &str) -> String {
    let [program, home] =
        [program, home].map(|text| text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;"));
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0">
<dict>
  <key>Label</key><string>{LABEL}</string>
  <key>ProgramArguments</key>
  <array><string>{program}</string><string>daemon</string><string>--service</string></array>
  <key>EnvironmentVariables</key><dict><key>HOME</key><string>{home}</string></dict>
  <key>RunAtLoad</key><true/>
  <key>KeepAlive</key><dict><key>SuccessfulExit</key><false/></dict>
  <key>ProcessType</key><string>Interactive</string>
</dict>
</plist>
"#
    )
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    #[test]
    fn a_parser_reads_awkward_paths_back_as_they_were() {
        let home = r#"/Users/R&D <100%> $x "y" ]]> &amp; é"#;
        let program = format!("{home}/bin/gemini-shadow");
        let agent: Value = plist::from_bytes(super::property_list(&program, home).as_bytes()).unwrap();
        assert_eq!(agent["ProgramArguments"], json!([program, "daemon", "--service"]));
        assert_eq!(agent["EnvironmentVariables"], json!({ "HOME": home }));
        assert_eq!((&agent["RunAtLoad"], &agent["KeepAlive"]), (&json!(true), &json!({ "SuccessfulExit": false })));
    }
}
