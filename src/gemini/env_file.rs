//! The env files that Gemini loads by itself. It skips what it cannot read in one, and takes the rest.

use std::path::{Path, PathBuf};

use crate::{files, text};

/// Where Gemini looks for an env file, nearest first.
pub fn places<'a>(folder: &'a Path, home: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
    folder.ancestors().chain([home]).flat_map(|dir| [dir.join(".gemini").join(".env"), dir.join(".env")])
}

/// Each line's name, and all that follows its `=` or `:`.
fn assignments(file: &Path) -> Vec<(String, String)> {
    let assignment = |line: &str| {
        let (name, rest) = line.split_once(['=', ':']).filter(|(name, _)| !name.contains(['\0', '#']))?;
        Some((name.split_whitespace().last()?.to_owned(), rest.to_owned()))
    };
    files::skim(file).split(['\n', '\r']).filter_map(assignment).collect()
}

fn bare(rest: &str) -> &str {
    rest.split(" #").next().unwrap_or_default().trim().trim_matches(['"', '\'', '`'])
}

pub fn value(file: &Path, name: &str) -> Option<String> {
    assignments(file).iter().rfind(|(found, _)| found == name).map(|(_, rest)| bare(rest).to_owned())
}

pub fn names_of_our_secrets(file: &Path) -> impl Iterator<Item = String> + use<> {
    let is_ours = |rest: &str| text::holds_our_secret(rest) || text::holds_our_secret(bare(rest));
    assignments(file).into_iter().filter(move |(_, rest)| is_ours(rest)).map(|(name, _)| name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stray_lines_and_bytes_hide_neither_a_value_nor_our_secret() {
        text::remember_secret("env-file-secret-4711");
        let file = tempfile::NamedTempFile::new().unwrap();
        let lines =
            b"caf\xe9\nOTHER: x\rexport BOT='env-file-secret-4711' # mine\nALSO: env-file-secret-4711\n# OTHER=y";
        std::fs::write(&file, lines).unwrap();
        assert_eq!(names_of_our_secrets(file.path()).collect::<Vec<_>>(), ["BOT", "ALSO"]);
        assert_eq!(value(file.path(), "OTHER").as_deref(), Some("x"));
    }
}
