//! What Telegram makes of a text: its HTML mode, and the characters that it changes in transit.

use std::sync::LazyLock;

use regex::Regex;

const TAGS: [&str; 17] = [
    "b",
    "strong",
    "i",
    "em",
    "u",
    "ins",
    "s",
    "strike",
    "del",
    "code",
    "pre",
    "a",
    "blockquote",
    "span",
    "tg-spoiler",
    "tg-emoji",
    "tg-time",
];

static TAG: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"^<(/?)([a-zA-Z][a-zA-Z0-9-]*)((?: +[a-z-]+(?:="[^"<>]*"|='[^'<>]*')?)*) *>"#).unwrap()
});

pub fn alter_in_transit(text: &str) -> String {
    let kept =
        text.chars().filter(|c| !matches!(c, '\r' | '\u{2028}'..='\u{202e}' | '\u{30a}' | '\u{333}' | '\u{33f}'));
    kept.map(|c| if c < ' ' && c != '\n' { ' ' } else { c }).collect()
}

/// The visible text, and the number of entities in it.
pub fn parse(html: &str) -> Result<(String, usize), String> {
    let (mut text, mut entities, mut open) = (String::new(), 0, Vec::<String>::new());
    let mut rest = html;
    while let Some(next) = rest.chars().next() {
        let at = html.len() - rest.len();
        let length = match next {
            '<' => {
                let tag = TAG.captures(rest).ok_or_else(|| format!("Unsupported start tag at byte offset {at}"))?;
                let name = tag[2].to_lowercase();
                if tag[1].is_empty() {
                    check_start_tag(&name, &tag[3], &open).map_err(|why| format!("{why} at byte offset {at}"))?;
                    entities += usize::from(open.last().is_none_or(|parent| parent != "pre"));
                    open.push(name);
                } else if open.pop().as_ref() != Some(&name) {
                    return Err(format!("Unmatched end tag \"{name}\" at byte offset {at}"));
                }
                tag[0].len()
            }
            '&' => {
                let (c, length) = entity(rest).ok_or_else(|| format!("Unescaped \"&\" at byte offset {at}"))?;
                text.push(c);
                length
            }
            '>' => return Err(format!("Unescaped \">\" at byte offset {at}")),
            c => {
                text.push(c);
                c.len_utf8()
            }
        };
        rest = &rest[length..];
    }
    match open.pop() {
        Some(name) => Err(format!("Can't find end tag corresponding to start tag \"{name}\"")),
        None => Ok((text, entities)),
    }
}

fn check_start_tag(name: &str, attributes: &str, open: &[String]) -> Result<(), String> {
    let inside = |tag: &str| open.iter().any(|it| it == tag);
    if !TAGS.contains(&name) || (name == "span" && !attributes.contains("tg-spoiler")) {
        Err(format!("Unsupported start tag \"{name}\""))
    } else if inside("code") || (inside("pre") && name != "code") || (name == "blockquote" && inside(name)) {
        Err(format!("Tag \"{name}\" cannot nest here"))
    } else {
        Ok(())
    }
}

/// The character that the entity at the start of `html` stands for, and the entity's length.
fn entity(html: &str) -> Option<(char, usize)> {
    let (name, _) = html[1..].split_once(';')?;
    let c = match name {
        "lt" => '<',
        "gt" => '>',
        "amp" => '&',
        "quot" => '"',
        _ => char::from_u32(match name.strip_prefix("#x") {
            Some(hex) => u32::from_str_radix(hex, 16).ok()?,
            None => name.strip_prefix('#')?.parse().ok()?,
        })?,
    };
    Some((c, name.len() + 2))
}
