//! Where a server is, and the plain or TLS stream to it.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use url::Host;

const PLAIN_PORT: u16 = 6667;
const TLS_PORT: u16 = 6697;

#[derive(Clone, Debug, PartialEq)]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
    pub tls: bool,
    /// The certificates to trust in place of the system's.
    pub ca_file: Option<PathBuf>,
    /// Whether a password may cross a network unencrypted.
    pub allows_plain_login: bool,
}

pub(crate) trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Stream for T {}

impl Endpoint {
    /// Reads `host` or `host:port`. Unless `tls` says otherwise, it is on for port 6697 and for any other machine.
    pub fn parse(address: &str, tls: Option<bool>) -> Option<Self> {
        let (host, port) = match address.rsplit_once(':').filter(|_| !address.ends_with(']')) {
            Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port != 0)?)),
            None => (address, None),
        };
        let host = Host::parse(host).ok()?.to_string().trim_matches(['[', ']']).to_owned();
        let tls = tls.unwrap_or(port == Some(TLS_PORT) || !is_loopback(&host));
        let port = port.unwrap_or(if tls { TLS_PORT } else { PLAIN_PORT });
        Some(Self { host, port, tls, ca_file: None, allows_plain_login: false })
    }

    pub fn may_carry_password(&self) -> bool {
        self.tls || self.allows_plain_login || is_loopback(&self.host)
    }

    pub(crate) async fn connect(&self) -> Result<Box<dyn Stream>> {
        let stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
        stream.set_nodelay(true)?;
        if !self.tls {
            return Ok(Box::new(stream));
        }
        let ca_file = self.ca_file.clone();
        let config = tokio::task::spawn_blocking(move || tls_config_blocking(ca_file.as_deref())).await??;
        let name = ServerName::try_from(self.host.clone())?;
        let stream = tokio_rustls::TlsConnector::from(Arc::new(config)).connect(name, stream).await;
        Ok(Box::new(stream.context("TLS failed (is this a TLS port, and does a private CA need its file named?)")?))
    }
}

impl fmt::Display for Endpoint {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Self { host, port, .. } = self;
        if host.contains(':') { write!(formatter, "[{host}]:{port}") } else { write!(formatter, "{host}:{port}") }
    }
}

pub fn is_loopback(host: &str) -> bool {
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn tls_config_blocking(ca_file: Option<&Path>) -> Result<rustls::ClientConfig> {
    let provider = Arc::new(crate::http::tls_provider());
    let builder = rustls::ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let Some(path) = ca_file else {
        let builder = builder.with_platform_verifier().context("cannot read the system's CA certificates")?;
        return Ok(builder.with_no_client_auth());
    };
    let pem = crate::files::read_text(path)?.with_context(|| format!("there is no CA file {}", path.display()))?;
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(CertificateDer::pem_slice_iter(pem.as_bytes()).flatten());
    ensure!(!roots.is_empty(), "{} holds no certificate in PEM form", path.display());
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_machine_gets_tls_unless_told_otherwise() {
        for (address, tls, expected) in [
            ("irc.example.org", None, ("irc.example.org:6697", true, true)),
            ("IRC.example.org:7000", None, ("irc.example.org:7000", true, true)),
            ("irc.example.org", Some(false), ("irc.example.org:6667", false, false)),
            ("localhost", None, ("localhost:6667", false, true)),
            ("[::1]:6697", None, ("[::1]:6697", true, true)),
            ("[::1]", None, ("[::1]:6667", false, true)),
        ] {
            let endpoint = Endpoint::parse(address, tls).unwrap();
            assert_eq!((&*endpoint.to_string(), endpoint.tls, endpoint.may_carry_password()), expected);
        }
        for address in ["", ":6667", "host:", "host:0", "host:99999", "irc://host:6667", "a b"] {
            assert_eq!(Endpoint::parse(address, None), None, "{address}");
        }
    }
}
