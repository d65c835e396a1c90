//! Checks parameters against the machine-readable Bot API reference, where a copy is at hand.
//!
//! That is `api.json` of github.com/PaulSonOfLars/telegram-bot-api-spec, named by `BOT_API_SCHEMA`.

use std::path::Path;
use std::sync::LazyLock;
use std::{env, fs};

use serde_json::Value;

use super::params::Params;
use super::state::Refusal;

static SCHEMA: LazyLock<Option<Value>> = LazyLock::new(|| {
    let bytes = match env::var_os("BOT_API_SCHEMA") {
        Some(path) => fs::read(path).expect("BOT_API_SCHEMA names no readable file"),
        None => fs::read(Path::new(env!("CARGO_MANIFEST_DIR")).join("../shared/telegram/bot-api.json")).ok()?,
    };
    Some(serde_json::from_slice(&bytes).expect("the Bot API schema is no JSON"))
});

/// Reads the schema now, so that no call pays for it.
pub fn load() {
    LazyLock::force(&SCHEMA);
}

pub fn check(method: &str, params: &Params) -> Result<(), Refusal> {
    let Some(schema) = &*SCHEMA else { return Ok(()) };
    check_fields(schema, &schema["methods"][method], &params.values).map_err(|why| Refusal::mistake(&why))
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn check_fields(schema: &Value, definition: &Value, value: &Value) -> Result<(), String> {
    let given = value.as_object().ok_or_else(|| format!("{value} is no {}", definition["name"]))?;
    let fields = list(&definition["fields"]);
    for (name, value) in given {
        let field = fields.iter().find(|field| field["name"] == *name).ok_or_else(|| format!("{name} is unknown"))?;
        check_any(schema, list(&field["types"]), value).map_err(|why| format!("{name}: {why}"))?;
    }
    let mut required =
        fields.iter().filter(|field| field["required"] == true).filter_map(|field| field["name"].as_str());
    required.find(|name| !given.contains_key(*name)).map_or(Ok(()), |name| Err(format!("{name} is missing")))
}

fn check_any(schema: &Value, types: &[Value], value: &Value) -> Result<(), String> {
    let failures: Option<Vec<_>> = types.iter().map(|name| check_type(schema, name.as_str()?, value).err()).collect();
    failures.map_or(Ok(()), |failures| Err(failures.join(", or ")))
}

fn check_type(schema: &Value, name: &str, value: &Value) -> Result<(), String> {
    let fits = match (name, name.strip_prefix("Array of "), value) {
        (_, Some(item), Value::Array(items)) => return items.iter().try_for_each(|it| check_type(schema, item, it)),
        (_, Some(_), _) => false,
        ("Integer", ..) => value.is_i64(),
        ("Float", ..) => value.is_number(),
        ("Boolean", ..) => value.is_boolean(),
        ("String" | "InputFile", ..) => value.is_string(),
        _ => {
            let definition = &schema["types"][name];
            return match list(&definition["subtypes"]) {
                [] => check_fields(schema, definition, value),
                subtypes => check_any(schema, subtypes, value),
            };
        }
    };
    if fits { Ok(()) } else { Err(format!("{value} is no {name}")) }
}
