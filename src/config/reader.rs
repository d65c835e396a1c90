//! Typed access to a JSON settings file as people write it: comments, any key case, quoted numbers.
//!
//! A setting may also name a variable that overrides it. Errors name the setting and never its value, which may be
//! a secret in the wrong place.

use std::cell::RefCell;
use std::collections::{BTreeSet, HashMap};
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::json::{BACKSLASH_ADVICE, parse_object, refuse_repeated_keys};
use crate::text::{self, Secret};

/// Variables that override the file. An empty one counts as unset.
#[derive(Clone, Default, PartialEq)]
pub struct Variables(pub HashMap<String, String>);

impl Variables {
    /// Only for commands that the user launched: a hook's environment holds the repository's `.env`.
    pub fn of_this_process() -> Self {
        let pairs =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        Self(pairs.collect())
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }
}

impl std::fmt::Debug for Variables {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "[{} variables]", self.0.len())
    }
}

pub struct Reader<'a> {
    root: Value,
    variables: &'a Variables,
    known: RefCell<BTreeSet<String>>,
    overridable: RefCell<Vec<(String, String)>>,
}

impl<'a> Reader<'a> {
    pub fn new(json: &str, variables: &'a Variables) -> Result<Self> {
        let root = parse_object(json)?;
        refuse_repeated_keys(json)?;
        Ok(Self { root, variables, known: RefCell::default(), overridable: RefCell::default() })
    }

    /// The setting at a dotted path, such as `telegram.token`.
    pub fn key(&self, path: &str) -> Result<Setting> {
        self.known.borrow_mut().insert(path.to_ascii_lowercase());
        let mut value = &self.root;
        let mut section = "";
        for name in path.split('.') {
            let found = match value {
                Value::Object(object) => object.iter().find(|(key, _)| key.eq_ignore_ascii_case(name)),
                Value::Null => break,
                _ => bail!("`{section}` must be an object, in braces"),
            };
            value = found.map_or(&Value::Null, |(_, value)| value);
            section = name;
        }
        Ok(Setting { name: path.to_owned(), value: value.clone() })
    }

    /// The variable if it is set, else the key.
    pub fn key_or(&self, path: &str, variable: &str) -> Result<Setting> {
        self.overridable.borrow_mut().push((path.into(), variable.into()));
        let in_file = self.key(path)?;
        let overriding = self.variables.get(variable);
        Ok(overriding.map_or(in_file, |value| Setting { name: variable.to_owned(), value: value.into() }))
    }

    /// Each key and variable that [`Reader::key_or`] was asked for.
    pub fn overridable(self) -> Vec<(String, String)> {
        self.overridable.into_inner()
    }

    pub fn known_keys(self) -> Vec<String> {
        self.known.into_inner().into_iter().collect()
    }

    /// The keys that nothing has asked for, most likely misspelt.
    pub fn unknown_keys(&self) -> Vec<String> {
        let known = self.known.borrow();
        let mut paths = Vec::new();
        for (name, value) in self.root.as_object().into_iter().flatten() {
            match value.as_object() {
                Some(section) => paths.extend(section.keys().map(|key| format!("{name}.{key}"))),
                None if value.is_null() => {}
                None => paths.push(name.clone()),
            }
        }
        paths.retain(|path| !known.contains(&path.to_ascii_lowercase()));
        paths.iter().map(|path| text::safe_preview(path, 60)).collect()
    }
}

pub struct Setting {
    name: String,
    value: Value,
}

impl Setting {
    pub fn text(&self) -> Result<Option<String>> {
        match &self.value {
            Value::Null => Ok(None),
            // JSON has read the `\t` of `C:\temp` as a tab.
            Value::String(path) if is_mangled_path(path) => {
                Err(self.must_be(&format!("free of control characters; {BACKSLASH_ADVICE}")))
            }
            Value::String(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            // Some programs write every whole number with a point.
            Value::Number(_) | Value::Bool(_) => Ok(Some(self.value.to_string().trim_end_matches(".0").to_owned())),
            _ => Err(self.must_be("a single value, not a list or an object")),
        }
    }

    /// Text that is hidden from then on wherever it turns up.
    pub fn secret(&self) -> Result<Option<Secret>> {
        Ok(self.text()?.map(Secret::new))
    }

    pub fn flag(&self) -> Result<Option<bool>> {
        let yes = ["true", "1", "yes", "on"].map(|word| (word, true));
        let no = ["false", "0", "no", "off"].map(|word| (word, false));
        self.one_of(&[yes, no].concat()).map_err(|_| self.must_be("true or false"))
    }

    pub fn one_of<T: Copy>(&self, choices: &[(&str, T)]) -> Result<Option<T>> {
        let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
        self.parsed(&format!("one of {}", names.join(", ")), |text| {
            choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, choice)| *choice)
        })
    }

    pub fn number<T: FromStr + PartialOrd + Display>(&self, range: RangeInclusive<T>) -> Result<Option<T>> {
        self.parsed(&format!("a whole number from {} to {}", range.start(), range.end()), |text| {
            text.strip_suffix(".0").unwrap_or(text).parse().ok().filter(|number| range.contains(number))
        })
    }

    /// An http or https address, without its final slash.
    pub fn url(&self) -> Result<Option<String>> {
        self.parsed("an address that starts with https:// or http://", |text| {
            let url = reqwest::Url::parse(text).ok()?;
            matches!(url.scheme(), "http" | "https").then(|| text.trim_end_matches('/').to_owned())
        })
    }

    pub fn parsed<T>(&self, expected: &str, parse: impl FnOnce(&str) -> Option<T>) -> Result<Option<T>> {
        self.text()?.map(|text| parse(&text).ok_or_else(|| self.must_be(expected))).transpose()
    }

    /// A JSON list, or one text with commas between the items.
    pub fn list(&self) -> Result<Vec<String>> {
        if let Value::Array(items) = &self.value {
            let texts = items.iter().map(|item| Setting { name: self.name.clone(), value: item.clone() }.text());
            return texts.filter_map(Result::transpose).collect();
        }
        let text = self.text()?.unwrap_or_default();
        Ok(text.split(',').map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect())
    }

    pub fn must_be(&self, expected: &str) -> anyhow::Error {
        anyhow!("`{}` must be {expected}", self.name)
    }
}

fn is_mangled_path(text: &str) -> bool {
    let after_drive =
        text.strip_prefix(|drive: char| drive.is_ascii_alphabetic()).and_then(|rest| rest.strip_prefix(':'));
    after_drive.is_some_and(|path| !path.starts_with(' ') && path.trim_end().contains(char::is_control))
}
