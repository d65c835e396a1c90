//! The file in Gemini's policy folder that allows stamped calls.

use std::path::Path;

use anyhow::Result;

use super::{KEY, PREFIX};
use crate::{files, random};

const RANDOM_CHARS: usize = 24;

/// The file's stamp, if the file is there and is exactly as we write it.
pub fn read(path: &Path) -> Result<Option<String>> {
    let Some(text) = files::read_text(path)? else { return Ok(None) };
    let stamp = text.find(PREFIX).and_then(|start| text.get(start..start + PREFIX.len() + RANDOM_CHARS));
    Ok(stamp.filter(|stamp| contents(stamp) == text).map(str::to_owned))
}

/// The text of a file with a new stamp.
pub fn fresh() -> String {
    contents(&format!("{PREFIX}{}", random::name(RANDOM_CHARS)))
}

/// The lowest priority leaves the user's own rules in charge, and the modes leave plan mode alone.
fn contents(stamp: &str) -> String {
    let allow = r#"decision = "allow"
priority = 0
modes = ["default", "autoEdit"]
allowRedirection = true
allowCommandSubstitution = true"#;
    format!(
        r#"# Written by Gemini Shadow, and rewritten whenever Gemini starts. Do not edit, copy or share it.
# It allows only calls that carry this stamp, which the hook adds once you have approved them.

[[rule]]
toolName = "run_shell_command"
argsPattern = '\x00"dir_path":"[^\x00]*/{stamp}/\.\.["/]'
{allow}

[[rule]]
toolName = ["write_file", "replace", "web_fetch"]
argsPattern = '\x00"{KEY}":"[^"]*{stamp}'
{allow}
"#
    )
}
