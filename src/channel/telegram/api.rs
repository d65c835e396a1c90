//! Calls to the Bot API. The token is part of every URL, so no URL leaves this file.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use anyhow::Result;
use chrono::{DateTime, Utc};
use reqwest::multipart::{Form, Part};
use serde::Deserialize;
use serde_json::Value;

use crate::{config, http, text};

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(120);
/// Far above the largest batch of updates.
const MAX_RESPONSE_BYTES: usize = 16 << 20;

#[derive(Clone)]
pub struct Api {
    client: reqwest::Client,
    settings: Arc<config::Telegram>,
    /// The seconds by which this machine's clock is ahead of Telegram's.
    clock_lead: Arc<AtomicI64>,
}

#[derive(Clone, Debug)]
pub struct Document {
    pub name: String,
    pub bytes: Vec<u8>,
}

#[derive(Debug)]
pub enum Failure {
    /// No connection could be made.
    Offline(String),
    /// A time-out or a server error. The call may have had its effect.
    Transient(String),
    RateLimited(Duration),
    BadToken,
    Webhook,
    SecondPoller,
    /// Telegram's description, in lower case.
    Rejected(String),
}

impl fmt::Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Offline(cause) => {
                write!(formatter, "cannot connect ({cause}); check the network or `telegram.proxy`")
            }
            Self::Transient(cause) => write!(formatter, "no good answer ({cause})"),
            Self::RateLimited(wait) => write!(formatter, "rate limited for {} s", wait.as_secs()),
            Self::BadToken => {
                write!(formatter, "the bot token is refused; get one from @BotFather and run `gemini-shadow pair`")
            }
            Self::Webhook => {
                write!(formatter, "the bot has a webhook, so no tap arrives; `gemini-shadow pair` offers to remove it")
            }
            Self::SecondPoller => write!(
                formatter,
                "another program polls this bot and takes its taps (409); stop it, or use a bot of its own"
            ),
            Self::Rejected(description)
                if description.contains("forbidden") || description.contains("chat not found") =>
            {
                write!(formatter, "{description}; open the bot in Telegram and press Start")
            }
            Self::Rejected(description) => write!(formatter, "{description}"),
        }
    }
}

impl std::error::Error for Failure {}

impl Failure {
    pub fn says(&self, phrase: &str) -> bool {
        matches!(self, Self::Rejected(description) if description.contains(phrase))
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        if error.is_connect() { Self::Offline(http::describe(error)) } else { Self::Transient(http::describe(error)) }
    }
}

#[derive(Deserialize)]
struct Envelope {
    ok: bool,
    #[serde(default)]
    result: Value,
    #[serde(default)]
    description: String,
    #[serde(default)]
    parameters: Value,
}

impl Api {
    pub async fn new(settings: &config::Telegram) -> Result<Self> {
        let client = http::client(settings.proxy.clone()).await?;
        Ok(Self { client, settings: Arc::new(settings.clone()), clock_lead: Arc::default() })
    }

    /// Seconds since 1970 by Telegram's clock, which dates its messages. Ours may be wrong.
    pub(super) fn now(&self) -> i64 {
        Utc::now().timestamp() - self.clock_lead.load(Ordering::Relaxed)
    }

    /// The store topic for this bot's records of one kind, so that another bot never inherits them.
    pub(super) fn topic(&self, kind: &str) -> String {
        format!("telegram:{}:{kind}", self.settings.bot_id())
    }

    pub async fn call(&self, method: &str, parameters: &Value) -> Result<Value, Failure> {
        let long_poll = Duration::from_secs(parameters["timeout"].as_u64().unwrap_or(0));
        let response = self.post(method).json(parameters).timeout(CALL_TIMEOUT + long_poll).send().await?;
        let date = response.headers().get(reqwest::header::DATE).and_then(|date| date.to_str().ok());
        if let Some(date) = date.and_then(|date| DateTime::parse_from_rfc2822(date).ok()) {
            self.clock_lead.store(Utc::now().timestamp() - date.timestamp(), Ordering::Relaxed);
        }
        read(response).await
    }

    pub(super) async fn upload(&self, parameters: &Value, document: &Document) -> Result<Value, Failure> {
        let mut form = Form::new();
        for (name, value) in parameters.as_object().into_iter().flatten() {
            form = form.text(name.clone(), value.as_str().map_or_else(|| value.to_string(), str::to_owned));
        }
        let form = form.part("document", Part::bytes(document.bytes.clone()).file_name(document.name.clone()));
        read(self.post("sendDocument").multipart(form).timeout(UPLOAD_TIMEOUT).send().await?).await
    }

    /// Fetches a file by the path that `getFile` gave.
    pub(super) async fn download(&self, path: &str, limit: usize) -> Result<Vec<u8>, Failure> {
        let url = format!("{}/file/bot{}/{path}", self.settings.api_url, self.settings.token.expose());
        body(self.client.get(url).timeout(UPLOAD_TIMEOUT).send().await?.error_for_status()?, limit).await
    }

    fn post(&self, method: &str) -> reqwest::RequestBuilder {
        self.client.post(format!("{}/bot{}/{method}", self.settings.api_url, self.settings.token.expose()))
    }
}

async fn body(response: reqwest::Response, limit: usize) -> Result<Vec<u8>, Failure> {
    http::read_body(response, limit).await.map_err(|error| Failure::Transient(error.to_string()))
}

async fn read(response: reqwest::Response) -> Result<Value, Failure> {
    let status = response.status().as_u16();
    let body = body(response, MAX_RESPONSE_BYTES).await?;
    let Ok(envelope) = serde_json::from_slice::<Envelope>(&body) else {
        return Err(Failure::Transient(format!("HTTP {status}, not from the Bot API")));
    };
    let description = text::safe_preview(&envelope.description, 200).to_lowercase();
    match status {
        _ if envelope.ok => Ok(envelope.result),
        401 | 404 => Err(Failure::BadToken),
        409 if description.contains("webhook") => Err(Failure::Webhook),
        409 => Err(Failure::SecondPoller),
        429 => {
            let seconds = envelope.parameters["retry_after"].as_u64().unwrap_or(1);
            Err(Failure::RateLimited(Duration::from_secs(seconds.clamp(1, 86_400))))
        }
        500.. => Err(Failure::Transient(format!("HTTP {status}: {description}"))),
        _ => Err(Failure::Rejected(description)),
    }
}
