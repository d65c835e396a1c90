//! A call's parameters, from a JSON or multipart body.

use std::ops::Index;

use regex::bytes::Regex;
use serde_json::{Value, json};

use super::http::Request;
use super::message::Document;
use super::state::{Refusal, require};

pub struct Params {
    pub values: Value,
    pub upload: Option<Document>,
}

impl Index<&str> for Params {
    type Output = Value;
    fn index(&self, name: &str) -> &Value {
        &self.values[name]
    }
}

impl Params {
    pub fn read(request: &Request) -> Result<Self, Refusal> {
        require(!request.target.contains('?'), "parameters belong in the body")?;
        let content_type = request.header("content-type");
        if let Some(boundary) = content_type.strip_prefix("multipart/form-data; boundary=") {
            return multipart(&request.body, boundary).ok_or_else(|| Refusal::mistake("broken multipart body"));
        }
        if request.body.is_empty() {
            return Ok(Self { values: json!({}), upload: None });
        }
        require(content_type.starts_with("application/json"), "the body is neither JSON nor multipart")?;
        let values: Value = serde_json::from_slice(&request.body).unwrap_or_default();
        require(values.is_object(), "the body is no JSON object")?;
        Ok(Self { values, upload: None })
    }

    /// The string `name`, or `""`.
    pub fn text(&self, name: &str) -> &str {
        self[name].as_str().unwrap_or_default()
    }
}

fn multipart(body: &[u8], boundary: &str) -> Option<Params> {
    let delimiter = Regex::new(&format!("(?:^|\r\n)--{}(?:\r\n|--\\s*$)", regex::escape(boundary))).ok()?;
    let disposition = regex::Regex::new(r#"; name="([^"]*)"(?:; filename="((?:[^"\\]|\\.)*)")?"#).ok()?;
    let mut params = Params { values: json!({}), upload: None };
    for part in delimiter.split(body).filter(|part| !part.is_empty()) {
        let mut headers = [httparse::EMPTY_HEADER; 8];
        let httparse::Status::Complete((start, headers)) = httparse::parse_headers(part, &mut headers).ok()? else {
            return None;
        };
        let header = headers.iter().find(|header| header.name.eq_ignore_ascii_case("content-disposition"))?;
        let names = disposition.captures(str::from_utf8(header.value).ok()?)?;
        params.values[&names[1]] = match names.get(2) {
            Some(file_name) => {
                params.upload = Some(Document { name: file_name.as_str().into(), bytes: part[start..].into() });
                file_name.as_str().into()
            }
            None => form_value(&names[1], str::from_utf8(&part[start..]).ok()?),
        };
    }
    Some(params)
}

/// A form carries numbers, flags and objects as JSON text.
fn form_value(name: &str, text: &str) -> Value {
    serde_json::from_str(text).ok().filter(|_| name != "caption").unwrap_or_else(|| text.into())
}
