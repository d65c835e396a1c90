//! Finds values that a name calls secret: `TOKEN=x`, `"password": "x"`, `?key=x` and `--token x`.

use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::{
    Span,
    context::{Context, Usage, pattern},
    value::{has_digit, has_meaning, is_name_char, is_random},
};

const HINTS: &[&str] = &["token", "secret", "pass", "pwd", "key", "credential", "auth"];
/// Endings that always mean a secret. Others, such as a bare `key`, need a value that looks like one.
const SURE_ENDINGS: &str =
    "token secret password passwd passphrase _pass sshpass _pwd apikey api_key access_key secret_key private_key";

static ASSIGNED: LazyLock<Regex> = LazyLock::new(|| named(r"[\w-]*", r#"\\?["']?\]? *(?::=|=>|[:=])[ \t]*"#));
static FLAG: LazyLock<Regex> = LazyLock::new(|| named(r"--[\w-]*", " +"));

fn named(prefix: &str, separator: &str) -> Regex {
    let name = format!("{prefix}(?:{})(?:word|wd|phrase)?", HINTS.join("|"));
    pattern(&format!(r#"(?i)({name})({separator})(\\?["']|)([\w+/=.:~%@!#^-]+)"#))
}

pub fn find(context: &Context, spans: &mut Vec<Span>) {
    if !context.mentions(HINTS) {
        return;
    }
    for (regex, hints) in [(&ASSIGNED, &["=", ":"][..]), (&FLAG, &["--"])] {
        if context.mentions(hints) {
            spans.extend(regex.captures_iter(context.text).filter_map(|found| secret_in(context, &found)));
        }
    }
}

fn secret_in(context: &Context, found: &Captures) -> Option<Span> {
    let (_, [name, separator, quote, value]) = found.extract();
    let span = found.get(4)?.range();
    let (before, after) = (&context.text[..found.get(0)?.start()], &context.text[span.end..]);
    let pair = Pair { before, name, separator, quote, value, after };
    if has_meaning(value) || pair.is_code() {
        return None;
    }
    let usage = context.usage(name);
    let secret = if is_random(value) {
        usage == Usage::Unused || (usage == Usage::Expanded && !value.contains('/'))
    } else {
        // An ordinary word could be a program or a file, so nothing may be able to use it as one.
        let own_word = separator.ends_with([' ', '\t']) && !separator.contains(['=', '"', '\'']);
        usage == Usage::Unused
            && pair.name_is_sure()
            && pair.is_literal()
            && !context.evaluates()
            && !(own_word && context.may_be_run(span.start))
    };
    secret.then_some(span)
}

struct Pair<'a> {
    before: &'a str,
    name: &'a str,
    separator: &'a str,
    quote: &'a str,
    value: &'a str,
    after: &'a str,
}

impl Pair<'_> {
    fn in_query(&self) -> bool {
        self.before.ends_with(['?', '&']) && self.separator == "="
    }

    /// A diff puts a `-` before a removed line, so one dash makes no flag.
    fn is_flag(&self) -> bool {
        self.name.starts_with("--")
    }

    fn name_is_sure(&self) -> bool {
        let name = format!("_{}", self.name.to_ascii_lowercase().replace('-', "_"));
        SURE_ENDINGS.split(' ').any(|ending| name.ends_with(ending)) || (self.in_query() && name == "_key")
    }

    fn value_names_a_secret(&self) -> bool {
        let value = self.value.to_ascii_lowercase();
        HINTS.iter().any(|hint| value.contains(hint))
    }

    fn is_code(&self) -> bool {
        let bare = self.quote.is_empty();
        // After `NAME= ` comes the command, and `NAME=>x` writes a file.
        let shell_syntax = self.separator.starts_with('=') && self.separator != "=";
        let called = bare && self.after.starts_with(['(', '[', '<']);
        let identifier = bare
            && self.separator != "="
            && !self.is_flag()
            && self.value.chars().all(is_name_char)
            && self.value_names_a_secret();
        shell_syntax || called || identifier || self.before.ends_with(['/', '\\'])
    }

    /// Whether an ordinary word here is a whole value, and not a variable or type in source code.
    fn is_literal(&self) -> bool {
        if !self.quote.is_empty() {
            return self.after.starts_with(self.quote);
        }
        if self.is_flag() || self.in_query() {
            return true;
        }
        let argument = self.after.starts_with([',', ')']);
        let one_word = !self.value.contains('_');
        let password = one_word && self.name.to_ascii_lowercase().contains("pass");
        let digits = one_word && has_digit(self.value);
        !argument
            && match self.separator {
                "=" => digits || (password && !self.value_names_a_secret()) || !self.name.contains(char::is_lowercase),
                ": " => digits && password,
                _ => false,
            }
    }
}
