//! The little that the relay needs to know of its command line. The rest is Gemini's.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::config::Install;
use crate::paths::Paths;

const SUBCOMMANDS: &str = "mcp extensions extension skills skill hooks hook gemma models help completion";
const WITHOUT_SESSION: &str = "-h --help -v -V --version -l --list-extensions --list-models --list-sessions \
    --delete-session -p --prompt --acp --experimental-acp";

/// `-C DIR` or `--cd DIR`, which Gemini itself does not know.
pub fn take_directory(mut arguments: Vec<OsString>) -> Result<(Option<PathBuf>, Vec<OsString>)> {
    let options = arguments.iter().take_while(|argument| *argument != "--");
    let Some(index) = options.map(name).position(|name| name == "-C" || name == "--cd") else {
        return Ok((None, arguments));
    };
    let dir = match arguments.remove(index).to_string_lossy().split_once('=') {
        Some((_, dir)) => Some(dir.into()),
        None => (index < arguments.len()).then(|| arguments.remove(index).into()),
    };
    Ok((Some(dir.context("-C needs a folder")?), arguments))
}

/// Whether Gemini will show its interactive screen.
pub fn start_a_session(arguments: &[OsString]) -> bool {
    let is_among = |words: &str, argument: &OsString| words.split(' ').any(|word| word == name(argument));
    let mut options = arguments.iter().take_while(|argument| *argument != "--");
    !arguments.first().is_some_and(|first| is_among(SUBCOMMANDS, first))
        && !options.any(|option| is_among(WITHOUT_SESSION, option))
}

/// Whether Gemini will run one prompt, with no screen.
pub fn give_a_prompt(arguments: &[OsString]) -> bool {
    arguments.iter().take_while(|argument| *argument != "--").any(|option| matches!(name(option), "-p" | "--prompt"))
}

fn name(argument: &OsString) -> &str {
    argument.to_str().and_then(|argument| argument.split('=').next()).unwrap_or_default()
}

pub fn find_gemini(paths: &Paths) -> Result<PathBuf> {
    // The user may have linked `gemini` to the relay.
    let own = std::env::current_exe().and_then(|own| own.canonicalize()).ok();
    let find = |name: &Path| which::which_all(name).ok()?.find(|found| found.canonicalize().ok() != own);
    match std::env::var_os("GEMINI_BIN").filter(|name| !name.is_empty()).map(PathBuf::from) {
        Some(name) => find(&name).with_context(|| format!("GEMINI_BIN names {}, which cannot be run", name.display())),
        None => find(Path::new("gemini"))
            .or_else(|| find(&Install::load(paths).ok()?.gemini?))
            .context("cannot find Gemini CLI; run `npm install -g @google/gemini-cli`, or set GEMINI_BIN"),
    }
}
