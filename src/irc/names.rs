//! Nicks and channel names, and how a message mentions a nick.

pub const MAX_NICK: usize = 32;
pub const MAX_CHANNEL: usize = 64;
/// What a setting that names channels must hold.
pub const CHANNEL_RULE: &str = "channel names of at most 64 bytes, with no spaces, such as #general";
pub const NICK_RULE: &str = "a nick of at most 32 letters, digits, - and _, starting with a letter";

const AGENT_PREFIXES: [&str; 3] = ["claude-", "codex-", "gemini-"];
/// scuttlebot's own bots.
const SERVICES: [&str; 11] = [
    "bridge",
    "oracle",
    "sentinel",
    "steward",
    "scribe",
    "warden",
    "snitch",
    "herald",
    "scroll",
    "systembot",
    "auditbot",
];

pub fn is_channel(target: &str) -> bool {
    target.starts_with(['#', '&'])
}

/// The name in lower case and with its `#`, if it can be one.
pub fn channel(name: &str) -> Option<String> {
    let name = if is_channel(name) { name.to_owned() } else { format!("#{name}") };
    let is_plain = !name.contains(|c: char| c.is_whitespace() || c.is_control() || c == ',');
    (is_plain && (2..=MAX_CHANNEL).contains(&name.len())).then(|| name.to_ascii_lowercase())
}

/// Each channel once, in order.
pub fn channels(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<Vec<String>> {
    let mut seen = std::collections::HashSet::new();
    let all: Vec<String> = names.into_iter().map(|name| channel(name.as_ref())).collect::<Option<_>>()?;
    Some(all.into_iter().filter(|name| seen.insert(name.clone())).collect())
}

/// Whether someone else's nick is safe to send a message to.
pub fn is_nick(name: &str) -> bool {
    let is_odd = |c: char| c.is_whitespace() || c.is_control() || ",:#&$@*".contains(c);
    (1..=MAX_CHANNEL).contains(&name.len()) && !name.contains(is_odd)
}

/// A nick that we can ask a server for.
pub fn own_nick(name: &str) -> Option<String> {
    let is_usual = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_[]{}\\|^`".contains(c));
    let starts_well = name.starts_with(|c: char| !c.is_ascii_digit() && c != '-');
    (is_usual && starts_well && name.len() <= MAX_NICK).then(|| name.to_owned())
}

pub fn is_agent(name: &str) -> bool {
    AGENT_PREFIXES.iter().any(|prefix| strip_prefix(name, prefix).is_some())
}

pub fn is_service(name: &str) -> bool {
    SERVICES.iter().any(|service| service.eq_ignore_ascii_case(name))
}

pub fn is_listed(name: &str, list: &[String]) -> bool {
    list.iter().any(|listed| listed.eq_ignore_ascii_case(name))
}

/// Whether `name` is `pattern`, or starts with what comes before its final `*`.
pub fn matches(name: &str, pattern: &str) -> bool {
    pattern.strip_suffix('*').map_or(name.eq_ignore_ascii_case(pattern), |stem| strip_prefix(name, stem).is_some())
}

/// Whether `word` stands by itself in `text`, and not within a longer name or a path. A full stop may follow it.
pub fn mentions(text: &str, word: &str) -> bool {
    let joins = |c: char| c.is_alphanumeric() || "_-./\\".contains(c);
    let text = text.to_ascii_lowercase();
    text.match_indices(&word.to_ascii_lowercase()).any(|(at, _)| {
        !text[..at].ends_with(joins) && !text[at + word.len()..].trim_start_matches('.').starts_with(joins)
    })
}

/// What follows `nick:`, `nick,` or `@nick` at the start of `text`.
pub fn addressed<'a>(text: &'a str, nick: &str) -> Option<&'a str> {
    let rest = strip_prefix(text.strip_prefix('@').unwrap_or(text), nick)?;
    rest.strip_prefix([':', ',', ' ']).map(|rest| rest.trim_start_matches([':', ',', ' ']))
}

fn strip_prefix<'a>(text: &'a str, prefix: &str) -> Option<&'a str> {
    let (start, rest) = text.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix).then_some(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_is_the_whole_nick_in_any_case() {
        for text in ["bot-1: hi", "thanks BOT-1.", "ask (bot-1)", "@bot-1", "é bot-1... then", "bot-12 and bot-1"] {
            assert!(mentions(text, "bot-1"), "{text}");
        }
        for text in ["bot-12", "my-bot-1", "logs/bot-1", "bot-1.log", "bot-1-2: hi", "ébot-1", "bot-1\\x", ""] {
            assert!(!mentions(text, "bot-1"), "{text}");
        }
    }

    #[test]
    fn only_a_leading_nick_is_an_address() {
        assert_eq!(addressed("@Bot:  go on", "bot"), Some("go on"));
        assert_eq!(addressed("bot, go", "bot"), Some("go"));
        for text in ["bots: go", "tell bot: go", "bot", "é"] {
            assert_eq!(addressed(text, "bot"), None);
        }
    }
}
