//! The ShadowBridge keys. They sit at the top level, where the old hook scripts had them.

use std::fmt;
use std::net::{IpAddr, Ipv6Addr};

use anyhow::Result;

use super::Reader;

#[derive(Clone, Debug, PartialEq)]
pub struct Bridge {
    pub host: String,
    pub port: u16,
    pub protocol: BridgeProtocol,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BridgeProtocol {
    /// What the ShadowBridge relay accepts.
    Relay,
    /// What gemini-shadow 1.0.0 documented. It freezes that relay.
    Published,
}

impl Bridge {
    pub const WARNING: &str = "ShadowBridge has no password and no encryption: anyone on its network can read \
        requests and answer them, and so approve commands on this machine.";

    /// The relay cannot tell who answers, so it is off until the user names its host or port.
    pub fn read(reader: &Reader) -> Result<Option<Self>> {
        let host = reader.key("bridgeHost")?.parsed("a host name or an IP address, without a port", host)?;
        let port = reader.key("bridgePort")?.number(1..=u16::MAX)?;
        let protocols = [("relay", BridgeProtocol::Relay), ("published", BridgeProtocol::Published)];
        let protocol = reader.key("bridgeProtocol")?.one_of(&protocols)?;
        let usual = Self::default();
        Ok((host.is_some() || port.is_some()).then(|| Self {
            host: host.unwrap_or(usual.host),
            port: port.unwrap_or(usual.port),
            protocol: protocol.unwrap_or(usual.protocol),
        }))
    }

    /// `HOST` or `HOST:PORT`.
    pub fn at(address: &str) -> Option<Self> {
        host(address).map(|host| Self { host, ..Self::default() }).or_else(|| {
            let (name, port) = address.rsplit_once(':')?;
            Some(Self { host: host(name)?, port: port.parse().ok().filter(|port| *port > 0)?, ..Self::default() })
        })
    }

    pub(super) fn authority(&self) -> String {
        format!("anyone who can reach ShadowBridge at {self} may decide")
    }
}

impl Default for Bridge {
    fn default() -> Self {
        Self { host: "127.0.0.1".into(), port: 19286, protocol: BridgeProtocol::Relay }
    }
}

impl fmt::Display for Bridge {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.host.parse::<Ipv6Addr>() {
            Ok(host) => write!(formatter, "[{host}]:{}", self.port),
            Err(_) => write!(formatter, "{}:{}", self.host, self.port),
        }
    }
}

fn host(text: &str) -> Option<String> {
    let bare = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
    let is_name = (1..=253).contains(&bare.len()) && bare.chars().all(|c| c.is_alphanumeric() || "-._".contains(c));
    (is_name || bare.parse::<IpAddr>().is_ok()).then(|| bare.to_owned())
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, Variables};

    #[test]
    fn naming_host_or_port_turns_it_on() {
        for (json, expected) in [
            (r#"{"enabled": true, "bridgeProtocol": "published"}"#, None),
            (r#"{"bridgeHost": "[::1]"}"#, Some("[::1]:19286")),
            (r#"{"BRIDGEPORT": "7"}"#, Some("127.0.0.1:7")),
        ] {
            let bridge = Config::parse(json, &Variables::default()).unwrap().bridge;
            assert_eq!(bridge.map(|bridge| bridge.to_string()).as_deref(), expected);
        }
        for json in [r#"{"bridgeHost": "pc:1"}"#, r#"{"bridgePort": 65536}"#, r#"{"bridgeProtocol": "x"}"#] {
            assert!(Config::parse(json, &Variables::default()).unwrap_err().to_string().starts_with("`bridge"));
        }
    }
}
