//! Whether Gemini already trusts a folder, by the user's own word.

use std::path::{Path, PathBuf};

use anyhow::Result;
use serde_json::Value;

use super::program::Surroundings;
use crate::{config, policy};

pub const VARIABLE: &str = "GEMINI_CLI_TRUST_WORKSPACE";

/// `None` if the user has never said.
pub fn of(surroundings: &Surroundings) -> Result<Option<bool>> {
    match (surroundings.get("GEMINI_RESTRICTED_MODE"), surroundings.get(VARIABLE)) {
        (Some("true"), _) | (_, Some("false")) => return Ok(Some(false)),
        (_, Some("true")) => return Ok(Some(true)),
        _ => {}
    }
    let home = surroundings.gemini_home();
    if config::read_object(&home.join("settings.json"))?["security"]["folderTrust"]["enabled"] == false {
        return Ok(Some(true));
    }
    let named = surroundings.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH").map(PathBuf::from);
    Ok(by_rules(
        &config::read_object(&named.unwrap_or_else(|| home.join("trustedFolders.json")))?,
        &surroundings.folder,
    ))
}

/// The rule with the longest path decides.
fn by_rules(rules: &Value, folder: &Path) -> Option<bool> {
    let applying = rules.as_object()?.iter().filter(|(path, level)| {
        let path = Path::new(path);
        let covered = if *level == "TRUST_PARENT" { path.parent().unwrap_or(path) } else { path };
        covered.is_absolute() && folder.starts_with(policy::resolve(folder, covered))
    });
    let (_, level) = applying.max_by_key(|(path, _)| path.len())?;
    Some(level == "TRUST_FOLDER" || level == "TRUST_PARENT")
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn the_nearest_rule_decides() {
        let rules = serde_json::json!({"/w/a": "TRUST_FOLDER", "/w/a/no": "DO_NOT_TRUST", "/v/x": "TRUST_PARENT"});
        let found = ["/w/a/b", "/w/a/no/c", "/w/ab", "/v/y"].map(|folder| by_rules(&rules, Path::new(folder)));
        assert_eq!(found, [Some(true), Some(false), None, Some(true)]);
    }
}
