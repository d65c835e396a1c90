//! The link through ShadowBridge, tried afresh: the daemon knows only how its last message fared.

use anyhow::Result;

use super::Report;
use crate::channel::shadowbridge::{self, NAME, claude_shadow};
use crate::config::{Bridge, BridgeProtocol};
use crate::paths::Paths;

pub(super) async fn check(report: &mut Report, paths: &Paths, bridge: &Bridge) -> Result<()> {
    let finding = shadowbridge::probe(bridge).await.map(|()| match bridge.protocol {
        BridgeProtocol::Relay => format!("healthy: the relay at {bridge} answers, and a phone is connected"),
        BridgeProtocol::Published => format!("something listens at {bridge}; the published protocol tells no more"),
    });
    report.check(NAME, finding.map_err(anyhow::Error::msg))?;
    if claude_shadow::is_enabled(paths) {
        report.note(NAME, claude_shadow::CONFLICT)?;
    }
    Ok(())
}
