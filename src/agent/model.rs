//! Asks the model, through scuttlebot's gateway or the Gemini API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};
use url::Url;

use crate::config::Secret;
use crate::{http, text};

const MAX_ANSWER_BYTES: usize = 1 << 20;
/// A model's thinking counts against this too.
const MAX_OUTPUT_TOKENS: u32 = 2048;

pub enum Source {
    Gateway { base: Url, token: Secret, backend: String },
    Direct { base: Url, key: Secret, model: String },
}

pub struct Model {
    pub http: reqwest::Client,
    pub source: Source,
    pub timeout: Duration,
}

impl Model {
    pub async fn complete(&self, prompt: &str) -> Result<String> {
        let request = match &self.source {
            Source::Gateway { base, token, backend } => (self.http.post(http::below(base, &["v1", "llm", "complete"])))
                .bearer_auth(token.expose())
                .json(&json!({"backend": backend, "prompt": prompt})),
            Source::Direct { base, key, model } => {
                let method = format!("{}:generateContent", model.trim_start_matches("models/"));
                let body = json!({
                    "contents": [{"parts": [{"text": prompt}]}],
                    "generationConfig": {"maxOutputTokens": MAX_OUTPUT_TOKENS},
                });
                let url = http::below(base, &["v1beta", "models", &method]);
                self.http.post(url).header("x-goog-api-key", key.expose()).json(&body)
            }
        };
        let response = request.timeout(self.timeout).send().await.map_err(|error| anyhow!(http::describe(error)))?;
        let status = response.status();
        let body: Value =
            serde_json::from_slice(&http::read_body(response, MAX_ANSWER_BYTES).await?).unwrap_or_default();
        let reply = match (&self.source, status.as_u16()) {
            (Source::Gateway { .. }, 200) => body["text"].as_str().context("the gateway sent no text")?.to_owned(),
            // The gateway's own words are left out, since they may hold its key.
            (Source::Gateway { .. }, 401 | 403) => {
                bail!("the gateway answered {status}; the token needs the bots scope")
            }
            (Source::Gateway { .. }, 404) => bail!("the gateway answered {status}; check --backend and --api-url"),
            (Source::Gateway { .. }, _) => bail!("the gateway answered {status}"),
            (Source::Direct { .. }, 200) => {
                let parts = body["candidates"][0]["content"]["parts"].as_array().into_iter().flatten();
                parts.filter(|part| part["thought"] != true).filter_map(|part| part["text"].as_str()).collect()
            }
            (Source::Direct { .. }, _) => {
                bail!("the Gemini API answered {status}: {}", body["error"]["message"].as_str().unwrap_or_default())
            }
        };
        ensure!(!text::without_controls(&reply).trim().is_empty(), "the model's reply is empty");
        Ok(text::redact_output(&reply).into_owned())
    }
}
