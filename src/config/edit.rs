//! Changes one setting in the text of a JSON file, and leaves the rest as the user wrote it.

use anyhow::{Context, Result};
use jsonc_parser::cst::{CstInputValue, CstObject, CstObjectProp, CstRootNode};
use serde_json::Value;

/// Sets the value at a dotted path. An existing key keeps its letter case.
pub fn set(json: &str, path: &str, value: &Value) -> Result<String> {
    super::parse_object(json)?;
    let root = CstRootNode::parse(json, &Default::default())?;
    let mut object = root.object_value_or_set();
    let mut names = path.split('.');
    let last = names.next_back().context("the path is empty")?;
    for name in names {
        object = property(&object, name).object_value_or_set();
    }
    property(&object, last).set_value(input(value));
    Ok(root.to_string())
}

fn property(object: &CstObject, name: &str) -> CstObjectProp {
    let is_it = |property: &CstObjectProp| {
        property.name().and_then(|key| key.decoded_value().ok()).is_some_and(|key| key.eq_ignore_ascii_case(name))
    };
    object.properties().into_iter().rfind(is_it).unwrap_or_else(|| object.append(name, CstInputValue::Null))
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(flag) => CstInputValue::Bool(*flag),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(fields) => {
            CstInputValue::Object(fields.iter().map(|(name, value)| (name.clone(), input(value))).collect())
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn comments_and_key_case_survive() {
        let edited =
            set("{\n  // mine\n  \"Telegram\": { \"Token\": \"a\" }\n}\n", "telegram.token", &json!("b\"")).unwrap();
        assert_eq!(edited, "{\n  // mine\n  \"Telegram\": { \"Token\": \"b\\\"\" }\n}\n");
    }

    #[test]
    fn missing_sections_are_made() {
        let edited = set("", "a.b", &json!([1])).unwrap();
        assert_eq!(serde_json::from_str::<Value>(&edited).unwrap(), json!({"a": {"b": [1]}}));
    }
}
