//! The hook table for Windows, where Gemini runs each command in PowerShell.
//!
//! Events, timeouts and messages come from the one table in `plugin/`. No command reads `$input`, so the hook
//! inherits Gemini's pipe and gets its bytes unchanged.
//!
//! Until `setup` has written this one, PowerShell may be given that table itself. So each command there starts with
//! `set x \ #`, which does nothing in either shell, and after which only PowerShell sees a comment. The second line,
//! the answer for a missing executable, suits both.

use std::env::consts::EXE_SUFFIX;
use std::path::Path;

use anyhow::{Context, Result, bail};
use serde_json::Value;

const TABLE: &str = include_str!("../../plugin/hooks/hooks.json");

/// For hook executables in the folder `bin`.
pub fn hook_table(bin: &Path) -> Result<String> {
    let mut table: Value = serde_json::from_str(TABLE)?;
    for groups in table["hooks"].as_object_mut().context("the hook table lists no events")?.values_mut() {
        let command = &mut groups[0]["hooks"][0]["command"];
        *command = translate(command.as_str().unwrap_or_default(), bin)?.into();
    }
    Ok(serde_json::to_string_pretty(&table)? + "\n")
}

fn translate(bash: &str, bin: &Path) -> Result<String> {
    let name = bash.split_once("bin${/}").and_then(|(_, rest)| rest.split('"').next());
    let name = name.context("a command in the hook table names no executable")?;
    let hook = quote(&bin.join(format!("{name}{EXE_SUFFIX}")).to_string_lossy());
    let exists = format!("Test-Path -PathType Leaf -LiteralPath {hook}");
    let messages = bash.split("echo ").skip(1).filter_map(|rest| rest.split(rest.chars().next()?).nth(1));
    Ok(match messages.map(quote).collect::<Vec<_>>().as_slice() {
        [missing] => format!("if ({exists}) {{ & {hook} }} else {{ {missing} }}"),
        // Whatever fails in a `try` leads to the safe answer after it.
        [killed, ask, missing, ..] => format!(
            "if ({exists}) {{ try {{ & {hook}; if ($?) {{ exit 0 }} }} catch {{}}; \
             [Console]::Error.WriteLine({killed}); exit 2 }}; \
             try {{ if (-not [Console]::In.ReadToEnd().Contains('gs-ok-')) {{ {missing}; exit 0 }} }} catch {{}}; \
             {ask}; exit 0"
        ),
        _ => bail!("the command for {name} in the hook table has an unknown form"),
    })
}

/// An expression for exactly this text.
fn quote(text: &str) -> String {
    let mut quoted = String::new();
    for character in text.chars() {
        quoted.push(character);
        match character {
            // PowerShell takes each of these for a single quote.
            '\'' | '\u{2018}'..='\u{201b}' => quoted.push(character),
            // Parted from what follows, so that Gemini finds no variable of its own to fill in.
            '$' => quoted.push_str("'+'"),
            _ => {}
        }
    }
    if text.contains('$') { format!("('{quoted}')") } else { format!("'{quoted}'") }
}
