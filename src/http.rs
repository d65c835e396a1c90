//! The HTTP client, set up so that a token goes only where it was sent.

use std::time::Duration;

use anyhow::{Context, Result};

use crate::text::{self, Secret};

/// ring lacks post-quantum key exchange, but builds with a plain C compiler on every target.
pub fn tls_provider() -> rustls::crypto::CryptoProvider {
    #[allow(deprecated)]
    rustls::crypto::ring::default_provider()
}

pub fn install_tls_provider() {
    let _ = tls_provider().install_default();
}

/// Reads the system's certificates, which takes a while: a daemon calls this off its own thread.
pub fn client_blocking(proxy: Option<&Secret>) -> Result<reqwest::Client> {
    install_tls_provider();
    let mut builder =
        reqwest::Client::builder().connect_timeout(Duration::from_secs(5)).redirect(reqwest::redirect::Policy::none());
    // A burst of taps opens a connection each.
    builder = builder.pool_max_idle_per_host(4);
    if let Some(proxy) = proxy {
        builder = builder.proxy(reqwest::Proxy::all(proxy.expose()).map_err(|error| anyhow::anyhow!(describe(error)))?);
    }
    builder.build().context("cannot set up HTTPS; install your system's CA certificates")
}

pub async fn client(proxy: Option<Secret>) -> Result<reqwest::Client> {
    tokio::task::spawn_blocking(move || client_blocking(proxy.as_ref())).await?
}

/// The cause without the URL, which may hold a token.
pub fn describe(error: reqwest::Error) -> String {
    text::redact_output(&format!("{:#}", anyhow::Error::new(error.without_url()))).into_owned()
}

/// The whole body, unless it is over `limit` bytes.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> Result<Vec<u8>> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| anyhow::anyhow!(describe(error)))? {
        anyhow::ensure!(body.len() + chunk.len() <= limit, "the answer is over {limit} bytes");
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// `base` with more segments, each escaped as it needs.
pub fn below(base: &url::Url, segments: &[&str]) -> url::Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(segments);
    }
    url
}
