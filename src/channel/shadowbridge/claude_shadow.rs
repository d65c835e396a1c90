//! The claude-shadow plugin of Claude Code, which uses the same relay and checks no ids.

use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::config::{self, Bridge, Reader, Variables};
use crate::files;
use crate::paths::Paths;

pub const CONFLICT: &str = "claude-shadow is still enabled on this machine. The relay may hand an answer meant for \
    Claude to Gemini, or the other way round, so an Approve counts here only if the app sends the request's id with \
    it. To end that, disable the plugin in Claude Code, or set `enabled` to false in ~/.claude-shadow-config.json.";

/// What `~/.claude-shadow-config.json` says.
pub struct OldConfig {
    pub enabled: bool,
    pub bridge: Option<Bridge>,
}

pub fn config_file(paths: &Paths) -> PathBuf {
    paths.home().join(".claude-shadow-config.json")
}

pub fn read_config(paths: &Paths) -> Result<Option<OldConfig>> {
    let (file, variables) = (config_file(paths), Variables::default());
    let Some(json) = files::read_text(&file)? else { return Ok(None) };
    let read = || {
        let reader = Reader::new(&json, &variables)?;
        // Once the file exists, claude-shadow applies no default.
        let enabled = reader.key("enabled")?.flag()?.unwrap_or(false);
        anyhow::Ok(OldConfig { enabled, bridge: Bridge::read(&reader)? })
    };
    read().map(Some).with_context(|| format!("cannot use {}", file.display()))
}

/// Whether Claude Code has the plugin switched on, or `None` if it has no record of it.
pub fn plugin(paths: &Paths) -> Option<bool> {
    let claude = paths.home().join(".claude");
    let entries = |file: &str, table: &str| {
        let json = config::read_object(&claude.join(file)).ok()?;
        let named = json[table].as_object()?.iter().filter(|(name, _)| name.split('@').next() == Some("claude-shadow"));
        named.map(|(_, value)| *value != false).max()
    };
    entries("settings.json", "enabledPlugins")
        .or_else(|| entries("plugins/installed_plugins.json", "plugins"))
        .or_else(|| claude.join("plugins/claude-shadow").exists().then_some(true))
}

/// When in doubt it is: a plugin loaded with `--plugin-dir` leaves no trace but its config.
pub fn is_enabled(paths: &Paths) -> bool {
    match read_config(paths) {
        Ok(None) => plugin(paths) == Some(true),
        Ok(Some(OldConfig { enabled: false, .. })) => false,
        _ => plugin(paths) != Some(false),
    }
}
