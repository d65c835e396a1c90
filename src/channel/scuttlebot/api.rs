//! scuttlebot's HTTP API. No error here carries a URL, since that of a stream holds the token.

use std::fmt;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use chrono::{DateTime, SecondsFormat, Utc};
use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use crate::config::Secret;
use crate::http;

const PATIENCE: Duration = Duration::from_secs(5);
const MAX_ANSWER_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Api {
    pub http: reqwest::Client,
    pub base: Url,
    pub token: Secret,
}

#[derive(Clone, Debug, Deserialize, PartialEq, Eq, Hash)]
pub struct Message {
    /// By the server's clock.
    pub at: DateTime<Utc>,
    pub nick: String,
    pub text: String,
    #[serde(default)]
    msgid: Option<String>,
}

/// The server answered, with an error.
#[derive(Debug)]
struct Refused(StatusCode);

impl fmt::Display for Refused {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let hint = match self.0.as_u16() {
            401 => "; check the token",
            403 => "; the token lacks a scope that this needs",
            404 => "; check the URL, and that the channel belongs to the token's team",
            _ => "",
        };
        write!(formatter, "scuttlebot answered {}{hint}", self.0)
    }
}

impl std::error::Error for Refused {}

/// The status code behind an error, if the server answered at all.
pub fn status_of(error: &anyhow::Error) -> Option<u16> {
    error.downcast_ref::<Refused>().map(|refused| refused.0.as_u16())
}

impl Api {
    pub async fn call(&self, method: Method, path: &[&str], body: Option<Value>) -> Result<Value> {
        let request = self.request(method, path);
        self.finish(if let Some(body) = body { request.json(&body) } else { request }).await
    }

    /// The channel's history, oldest first. An entry that cannot be read is left out.
    pub async fn messages(&self, channel: &str, since: Option<DateTime<Utc>>) -> Result<Vec<Message>> {
        let since: Vec<_> = since.iter().map(|at| ("since", at.to_rfc3339_opts(SecondsFormat::Nanos, true))).collect();
        let answer = self.finish(self.request(Method::GET, &in_channel(channel, "messages")).query(&since)).await?;
        let messages = answer.get("messages").context("the answer is not scuttlebot's; check the URL")?;
        Ok(messages.as_array().into_iter().flatten().filter_map(|entry| Message::deserialize(entry).ok()).collect())
    }

    pub async fn post(&self, channel: &str, nick: &str, text: &str) -> Result<()> {
        let body = json!({"text": text, "nick": nick});
        self.call(Method::POST, &in_channel(channel, "messages"), Some(body)).await.map(drop)
    }

    pub async fn touch(&self, channel: &str, nick: &str) -> Result<()> {
        self.call(Method::POST, &in_channel(channel, "presence"), Some(json!({ "nick": nick }))).await.map(drop)
    }

    /// This endpoint takes the token in the query only.
    pub async fn stream(&self, channel: &str) -> Result<Response> {
        let request = self.http.get(self.url(&in_channel(channel, "stream")));
        self.send(request.query(&[("token", self.token.expose())])).await
    }

    fn url(&self, path: &[&str]) -> Url {
        http::below(&self.base, &[&["v1"], path].concat())
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.http.request(method, self.url(path)).bearer_auth(self.token.expose()).timeout(PATIENCE)
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let origin = self.base.origin().ascii_serialization();
        let response =
            request.send().await.map_err(|error| anyhow!("cannot reach {origin}: {}", http::describe(error)))?;
        if response.status().is_success() { Ok(response) } else { Err(Refused(response.status()).into()) }
    }

    async fn finish(&self, request: RequestBuilder) -> Result<Value> {
        let body = http::read_body(self.send(request).await?, MAX_ANSWER_BYTES).await?;
        Ok(serde_json::from_str(&String::from_utf8_lossy(&body)).unwrap_or_default())
    }
}

fn in_channel<'a>(channel: &'a str, what: &'a str) -> [&'a str; 3] {
    ["channels", channel.strip_prefix('#').unwrap_or(channel), what]
}
