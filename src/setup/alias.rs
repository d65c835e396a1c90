//! Makes `gemini` run `gemini-relay`, by one marked line in the shell's start-up file.

use std::path::PathBuf;

use anyhow::Result;

use super::plan::Plan;
use crate::console::{confirm, say};
use crate::paths::{self, Paths};

const MARK: &str = " # added by gemini-shadow setup";

/// Each shell's name, and its file.
const SHELLS: [(&str, &str); 4] =
    [("bash", ".bashrc"), ("zsh", ".zshrc"), ("fish", ".config/fish/config.fish"), ("bash", ".bash_profile")];

pub fn offer(paths: &Paths, ask_nothing: bool) -> Result<()> {
    let has_mark = |file: &PathBuf| std::fs::read(file).is_ok_and(|bytes| lines(&bytes).any(is_ours));
    if SHELLS.iter().any(|(_, file)| has_mark(&paths.home().join(file))) {
        return Ok(());
    }
    say(
        "\nRecommended: start Gemini as `gemini-relay`. The phone can then answer every dialog and wake an idle session,",
    )?;
    say("while the desk stays live too.")?;
    if cfg!(windows) {
        return say("To make that the default, add this to PowerShell's $PROFILE: Set-Alias gemini gemini-relay");
    }
    let shell = PathBuf::from(std::env::var_os("SHELL").unwrap_or_default());
    // Terminals on macOS start login shells, which do not read `.bashrc`.
    let mut candidates = SHELLS.iter().filter(|(name, _)| shell.ends_with(name));
    let found = if cfg!(target_os = "macos") { candidates.next_back() } else { candidates.next() };
    let Some((_, name)) = found.filter(|_| !ask_nothing) else {
        return say("To make that the default, add this to your shell's start-up file: alias gemini=gemini-relay");
    };
    if !confirm(&format!("Make `gemini` an alias for it, in ~/{name}?"), false)? {
        return Ok(());
    }
    let file = paths.home().join(name);
    let mut contents = match std::fs::read(&file) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Vec::new(),
        other => other?,
    };
    if contents.last().is_some_and(|last| *last != b'\n') {
        contents.push(b'\n');
    }
    let relay = paths::executable("gemini-relay")?;
    let command = shlex::try_quote(&relay.to_string_lossy())?.into_owned();
    contents.extend(format!("alias gemini={}{MARK}\n", shlex::try_quote(&command)?).bytes());
    let mut plan = Plan::default();
    plan.write(file, contents);
    plan.apply(paths)?;
    say("It takes effect in the next terminal that you open.")
}

pub fn remove(plan: &mut Plan, paths: &Paths) {
    for file in SHELLS.map(|(_, name)| paths.home().join(name)) {
        if let Ok(contents) = std::fs::read(&file) {
            plan.write(file, lines(&contents).map(without_alias).collect::<Vec<_>>().concat());
        }
    }
}

/// As bytes, so that a file in any encoding is written back as it was.
fn lines(contents: &[u8]) -> impl Iterator<Item = &[u8]> {
    contents.split_inclusive(|byte| *byte == b'\n')
}

/// A line that the user has indented may be all of a block, which a shell does not allow to be empty.
fn without_alias(line: &[u8]) -> Vec<u8> {
    match line.len() - line.trim_ascii_start().len() {
        _ if !is_ours(line) => line.to_vec(),
        0 => Vec::new(),
        indent => [&line[..indent], b"true\n"].concat(),
    }
}

fn is_ours(line: &[u8]) -> bool {
    line.trim_ascii_start().starts_with(b"alias gemini=") && line.trim_ascii_end().ends_with(MARK.as_bytes())
}
