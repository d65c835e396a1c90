//! Sees through the `gemini.cmd` that npm installs on Windows.
//!
//! A batch file cannot be given an argument with a line break, and asks a question of its own after Ctrl-C.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::files;

/// The program to run for `gemini`, and its first argument. `find` looks a program up in the search path.
pub fn see_through(gemini: PathBuf, find: impl FnOnce(&str) -> Option<PathBuf>) -> (PathBuf, Option<OsString>) {
    let direct = script_of(&gemini).and_then(|script| {
        let beside = Some(gemini.with_file_name("node.exe")).filter(|node| node.is_file());
        Some((beside.or_else(|| find("node"))?, Some(script.into())))
    });
    direct.unwrap_or((gemini, None))
}

fn script_of(shim: &Path) -> Option<PathBuf> {
    shim.extension().filter(|ending| ending.eq_ignore_ascii_case("cmd"))?;
    let text = files::read_text(shim).ok()??;
    let script = text.split('"').filter_map(|word| word.strip_prefix(r"%dp0%\")).find(|word| word.ends_with(".js"))?;
    Some(shim.parent()?.join(script.split('\\').collect::<PathBuf>())).filter(|script| script.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shim_of_npm_becomes_node_and_any_other_stays() {
        let folder = tempfile::tempdir().unwrap();
        let (shim, script) = (folder.path().join("gemini.CMD"), folder.path().join("bundle").join("gemini.js"));
        files::write_private(&script, b"").unwrap();
        let run = |text: &str| {
            std::fs::write(&shim, text).unwrap();
            see_through(shim.clone(), |name| Some(name.into()))
        };
        let npm = r#"IF EXIST "%dp0%\node.exe" (SET "_prog=%dp0%\node.exe") & "%_prog%"  "%dp0%\bundle\gemini.js" %*"#;
        assert_eq!(run(npm), ("node".into(), Some(script.into())));
        assert_eq!(run("@volta run gemini %*"), (shim.clone(), None));
    }
}
