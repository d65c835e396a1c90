//! The stamp, which makes a remote Approve really run the tool.
//!
//! A hook's "allow" does not spare Gemini's dialog. So the hook adds a random stamp to the approved call's arguments,
//! and a policy file allows stamped calls only. With our side dead nothing is stamped, and Gemini asks.

mod ledger;
pub mod policy_file;

use serde_json::{Map, Value};

pub use ledger::{Stamps, Withheld};

use super::tools;

const PREFIX: &str = "gs-ok-";
const KEY: &str = "approval_stamp";

/// Other tools would hand the extra argument on, or reject it.
pub fn fits(tool: &str) -> bool {
    [tools::SHELL, tools::WRITE_FILE, tools::REPLACE, tools::WEB_FETCH].contains(&tool)
}

/// Adds every stamp that the process may have loaded.
pub fn apply(tool: &str, arguments: &mut Map<String, Value>, stamps: &[String]) {
    if tool == tools::SHELL {
        // Gemini checks each part of a chain again with only `command` and `dir_path`, so an extra key would be lost.
        let dir = arguments.get("dir_path").and_then(Value::as_str).filter(|dir| !dir.is_empty()).unwrap_or(".");
        let detours: String = stamps.iter().map(|stamp| format!("/{stamp}/..")).collect();
        arguments.insert("dir_path".into(), format!("{dir}{detours}").into());
    } else {
        arguments.insert(KEY.into(), stamps.join(" ").into());
    }
}

/// Removes whatever could match the policy, and says whether there was any.
pub fn strip(arguments: &mut Map<String, Value>) -> bool {
    let mut found = arguments.shift_remove(KEY).is_some();
    if let Some(Value::String(dir)) = arguments.get_mut("dir_path")
        && dir.contains(PREFIX)
    {
        let mut kept: Vec<&str> = Vec::new();
        for part in dir.split('/') {
            if part == ".." && kept.pop_if(|last| last.starts_with(PREFIX)).is_some() {
                found = true;
            } else {
                kept.push(part);
            }
        }
        *dir = match kept.as_slice() {
            [] => ".".into(),
            [""] => "/".into(),
            parts => parts.join("/"),
        };
    }
    found
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn nothing_that_the_policy_matches_survives_stripping(
            parts in prop::collection::vec(prop::sample::select(vec!["gs-ok-a", "gs-ok-b", "..", ".", "", "src"]), 0..10),
        ) {
            let dir = parts.join("/");
            let mut arguments = Map::from_iter([("dir_path".to_owned(), json!(dir))]);
            let matches = |dir: &str| format!("{dir}/").contains("/gs-ok-a/../");
            prop_assert!(strip(&mut arguments) || !matches(&dir));
            prop_assert!(!matches(arguments["dir_path"].as_str().unwrap()));
        }
    }

    #[test]
    fn stripping_undoes_stamping() {
        let dirs = ["../src", r"C:\my app\src", r"C:\", r"\\?\C:\app", r"..\src\"];
        for (tool, dir) in dirs.map(|dir| (tools::SHELL, dir)).into_iter().chain([(tools::WRITE_FILE, "src")]) {
            let original = Map::from_iter([("dir_path".to_owned(), json!(dir))]);
            let mut arguments = original.clone();
            apply(tool, &mut arguments, &["gs-ok-a".into(), "gs-ok-b".into()]);
            assert!(strip(&mut arguments));
            assert_eq!(arguments, original);
        }
    }
}
