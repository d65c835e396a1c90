//! Env files, read as Node.js programs read them.
//!
//! The `dotenvy` crate follows the shell instead: it refuses a bare value with spaces, and expands `$`.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, bail};

use crate::files;

pub fn read(path: &Path) -> Result<HashMap<String, String>> {
    let text = files::read_text(path)?.with_context(|| format!("the env file {} does not exist", path.display()))?;
    parse(&text).with_context(|| format!("the env file {} needs fixing", path.display()))
}

/// An error names the line and never its text, which may be a secret.
fn parse(text: &str) -> Result<HashMap<String, String>> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let (mut variables, mut rest) = (HashMap::new(), text.trim_start());
    while !rest.is_empty() {
        let line = first_line(rest);
        if !line.starts_with('#') {
            let Some((name, start)) = assignment(line) else {
                bail!("line {} is not NAME=value", text[..text.len() - rest.len()].matches('\n').count() + 1);
            };
            let (value, after) = value(rest[start..].trim_start_matches([' ', '\t']));
            variables.insert(name.to_owned(), value);
            rest = after;
        }
        rest = rest[first_line(rest).len()..].trim_start();
    }
    Ok(variables)
}

fn first_line(text: &str) -> &str {
    text.split('\n').next().unwrap_or_default()
}

/// The name, and where its value starts.
fn assignment(line: &str) -> Option<(&str, usize)> {
    let equals = line.find('=')?;
    let name = line[..equals].strip_prefix("export ").unwrap_or(&line[..equals]).trim();
    let is_name = !name.is_empty() && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte));
    is_name.then_some((name, equals + 1))
}

/// The value at the start of `text`, and what follows it. A quoted one may span lines.
fn value(text: &str) -> (String, &str) {
    if let Some(quote @ ('"' | '\'' | '`')) = text.chars().next() {
        let mut closings = text.match_indices(quote).skip(1).map(|(at, _)| at);
        if let Some(end) = closings.find(|&at| !text[..at].ends_with('\\'))
            && first_line(&text[end + 1..]).trim_start().chars().next().is_none_or(|next| next == '#')
        {
            let inner = &text[1..end];
            return (if quote == '"' { inner.replace("\\n", "\n") } else { inner.to_owned() }, &text[end + 1..]);
        }
    }
    (first_line(text).split('#').next().unwrap_or_default().trim().to_owned(), text)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn values_are_read_as_node_reads_them() {
        let text = "# mine\r\nexport A = two words # why\r\nB=\"x # y\\nz\"\nC='$HOME\nmore' # c\nD=\nE=\"open\nF=1";
        let expected =
            [("A", "two words"), ("B", "x # y\nz"), ("C", "$HOME\nmore"), ("D", ""), ("E", "\"open"), ("F", "1")];
        assert_eq!(parse(text).unwrap(), expected.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
        assert_eq!(parse("A=1\n\nhunter2").unwrap_err().to_string(), "line 3 is not NAME=value");
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_quoted_value_comes_back_whole(value in "[a-cé #=$\"\n]{0,12}") {
            let variables = parse(&format!("A='{value}'\nB=1")).unwrap();
            prop_assert_eq!((&variables["A"], variables.len()), (&value, 2));
        }
    }
}
