//! The Gemini extension. Its files are built into the executable, so that no checkout is needed.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::plan::Plan;
use super::powershell;
use crate::paths::{self, Paths};

macro_rules! plugin_files {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../plugin/", $name)))),*] };
}

const FILES: [(&str, &str); 6] = plugin_files![
    "gemini-extension.json",
    "hooks/hooks.json",
    "commands/shadow/status.toml",
    "commands/shadow/rules.toml",
    "commands/shadow/desk.toml",
    "commands/shadow/away.toml"
];

/// The executables are linked, so that an upgrade takes effect at the next hook. On Windows they are copied.
pub fn install(plan: &mut Plan, paths: &Paths) -> Result<()> {
    let bin = paths.extension().join("bin");
    for (name, contents) in FILES {
        let is_translated = cfg!(windows) && name.starts_with("hooks/");
        let contents = if is_translated { powershell::hook_table(&bin)? } else { contents.to_owned() };
        plan.write(paths.extension().join(name.split('/').collect::<PathBuf>()), contents);
    }
    // With this record, Gemini would load a linked folder in place of ours, or replace ours when it updates extensions.
    plan.remove(paths.extension().join(".gemini-extension-install.json"));
    for name in std::iter::once("gemini-shadow").chain(env!("GEMINI_SHADOW_HOOKS").split(' ')) {
        let executable = paths::executable(name)?;
        ensure!(executable.is_file(), "{} is missing; install all the executables side by side", executable.display());
        plan.place(bin.join(executable.file_name().unwrap_or_default()), executable);
    }
    Ok(())
}
