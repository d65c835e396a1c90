//! The gemini-shadow shell scripts. Their config is ours already; their hooks must go, as one freezes the relay.

use anyhow::Result;

use super::Migration;

pub(super) fn add(migration: &mut Migration) -> Result<()> {
    if migration.replace_hooks(|command| command.contains("gemini-shadow") && command.contains("scripts/hooks/")) {
        migration.found("the old gemini-shadow scripts");
    }
    Ok(())
}
