//! claude-shadow: where its relay is, and whether it was on. Its files are only read.

use anyhow::Result;

use super::{Action, Consent, Migration};
use crate::channel::shadowbridge::claude_shadow::{self, OldConfig};
use crate::config::{self, Bridge, Config, Variables};
use crate::setup;

pub(super) fn add(migration: &mut Migration) -> Result<()> {
    let paths = migration.paths;
    let plugin = claude_shadow::plugin(paths);
    if plugin.is_none() && !claude_shadow::config_file(paths).exists() {
        return Ok(());
    }
    migration.found("claude-shadow");
    if claude_shadow::is_enabled(paths) {
        migration.note(claude_shadow::CONFLICT);
    }
    let old = claude_shadow::read_config(paths)?.unwrap_or(OldConfig { enabled: plugin == Some(true), bridge: None });
    migration.needs_extension |= old.enabled;
    let ours = Config::parse(migration.config(), &Variables::default())?.bridge;
    let has_settings = config::parse_object(migration.config())?.as_object().is_some_and(|keys| !keys.is_empty());
    match (old.bridge, ours) {
        (Some(old), Some(ours)) if old.to_string() != ours.to_string() => {
            migration.note(format!("claude-shadow uses the relay at {old}. Your config names {ours}, which stays."));
        }
        (_, Some(_)) => {}
        // Our `enabled` switches off every channel, so it cannot stand for this one.
        (bridge, None) if !old.enabled && (has_settings || bridge.is_none()) => migration
            .note("claude-shadow is switched off, so ShadowBridge stays off. Setting `bridgeHost` turns it on."),
        (None, None) => migration.offer_bridge(Bridge::default()),
        (Some(bridge), None) => {
            migration.carry("bridgeHost", &*bridge.host)?;
            migration.carry("bridgePort", bridge.port)?;
            migration.carry("enabled", old.enabled)?;
            migration.note(format!("The config will name the relay at {bridge}. {}", Bridge::WARNING));
            if !old.enabled {
                migration
                    .note("claude-shadow's `enabled` is false or missing, so ours is false. Set it to true to start.");
            }
        }
    }
    Ok(())
}

impl Migration<'_> {
    /// For an address that the user never wrote down: only they can turn on a channel that anyone may answer.
    pub(super) fn offer_bridge(&mut self, bridge: Bridge) {
        self.then(Action {
            title: format!("turn on ShadowBridge at {bridge}"),
            details: vec![Bridge::WARNING.into()],
            consent: Consent::InPerson,
            run: Box::new(move |paths| setup::bridge::turn_on(paths, &bridge)),
        });
    }
}
