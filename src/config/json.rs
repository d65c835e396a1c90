//! JSON as people write it in settings files.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail};
use jsonc_parser::ParseOptions;
use jsonc_parser::cst::{CstObject, CstRootNode};
use serde_json::Value;

use crate::{files, text};

pub(super) const BACKSLASH_ADVICE: &str = r"in a Windows path, write \\ or / for each \";

/// JSON with comments, as Gemini's own settings are. An empty file is an empty object.
pub fn parse_object(json: &str) -> Result<Value> {
    // Those escapes would swallow the backslashes of a path.
    let options = ParseOptions { allow_extended_string_escapes: false, ..Default::default() };
    let parsed: Option<Value> = jsonc_parser::parse_to_serde_value(json, &options).map_err(|error| {
        let cause = text::redact(&error.to_string()).into_owned();
        let advice = if cause.contains("escape") || cause.contains("hex") {
            format!("; {BACKSLASH_ADVICE}")
        } else {
            String::new()
        };
        anyhow!("it is not valid JSON: {cause}{advice}")
    })?;
    match parsed {
        None => Ok(Value::Object(Default::default())),
        Some(object @ Value::Object(_)) => Ok(object),
        Some(_) => bail!("it must hold one JSON object, in braces"),
    }
}

/// A file of that form. A missing one is an empty object too.
pub fn read_object(file: &Path) -> Result<Value> {
    parse_object(&files::read_text(file)?.unwrap_or_default())
        .with_context(|| format!("{} needs fixing", file.display()))
}

/// A parser keeps only the last, so that a pasted section would silently take the place of the first.
pub(super) fn refuse_repeated_keys(json: &str) -> Result<()> {
    let root = CstRootNode::parse(json, &Default::default())?;
    let mut objects: Vec<CstObject> = Vec::from_iter(root.object_value());
    while let Some(object) = objects.pop() {
        let mut seen = HashMap::new();
        for property in object.properties() {
            let name = property.name().and_then(|name| name.decoded_value().ok()).unwrap_or_default();
            let value = property.to_serde_value();
            if seen.insert(name.to_ascii_lowercase(), value.clone()).is_some_and(|earlier| earlier != value) {
                bail!("`{}` is given twice; keep one, or merge them", text::safe_preview(&name, 60));
            }
            objects.extend(property.object_value());
        }
    }
    Ok(())
}
