//! Turns ShadowBridge on, for a user who has heard what that means.

use anyhow::Result;

use super::plan::Plan;
use crate::config::{self, Bridge, Config};
use crate::console::{ask, confirm, say};
use crate::files;
use crate::paths::Paths;

/// Someone who has Telegram is not asked.
pub(super) fn offer(paths: &Paths, yes: bool) -> Result<()> {
    let config = Config::of_home(paths)?;
    if let Some(bridge) = config.bridge {
        return say(format!("\nThe config names ShadowBridge at {bridge}. {}", Bridge::WARNING));
    }
    if yes || config.telegram.is_some() {
        return Ok(());
    }
    say(format!("\nThe ShadowAI Android app works too, through ShadowBridge.\n{}", Bridge::WARNING))?;
    if !confirm("Turn ShadowBridge on?", false)? {
        return Ok(());
    }
    while let Some(address) = ask(&format!("Its address [{}]:", Bridge::default()))? {
        match if address.is_empty() { Some(Bridge::default()) } else { Bridge::at(&address) } {
            Some(bridge) => return turn_on(paths, &bridge),
            None => say("Give a host, or a host and a port, such as 192.168.1.20:19286.")?,
        }
    }
    Ok(())
}

pub(super) fn turn_on(paths: &Paths, bridge: &Bridge) -> Result<()> {
    let json = files::read_text(&paths.config())?.unwrap_or_default();
    let json = config::set(&json, "bridgeHost", &bridge.host.clone().into())?;
    let mut plan = Plan::default();
    plan.write(paths.config(), config::set(&json, "bridgePort", &bridge.port.into())?);
    plan.apply(paths)
}
