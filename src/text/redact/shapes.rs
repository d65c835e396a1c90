//! Finds secrets that their own form gives away: vendors' tokens, credentials in URLs and headers, private keys.

use std::sync::LazyLock;

use regex::Regex;

use super::{
    Span,
    context::{Context, pattern},
    value::{has_digit, has_meaning, in_base64_alphabet, is_base64, is_random},
};

const SHORTEST_TOKEN: usize = 20;
const VENDOR_HINTS: &[&str] = &[
    "ghp_",
    "gho_",
    "ghu_",
    "ghs_",
    "ghr_",
    "github_pat_",
    "glpat-",
    "sk-",
    "k_live_",
    "aiza",
    "ya29.",
    "akia",
    "asia",
    "xox",
    "xapp-",
    "eyj",
    "npm_",
];

static VENDOR: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b((gh[pousr]|npm|[sr]k_live)_[A-Za-z0-9]+|A[KS]IA[A-Z0-9]+|eyJ[\w-]+\.[\w-]+\.[\w-]+",
        r"|(github_pat_|glpat-|sk-|AIza|ya29\.|xox[a-z]-|xapp-)[\w-]+)"
    ))
});
static TELEGRAM: LazyLock<Regex> = LazyLock::new(|| pattern(r"[0-9]{5,}(:|%3A)[\w-]{30,}"));
// No `/`, `?` or `#`: after one of those, what looks like a user name is really the host.
static USERINFO: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[\w.%+-]*:([\w.~%+=!^@-]+)@"));
static HEADER: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"(?i)(authorization["']?: *["']?(?:bearer|basic|token)|\bbearer) +([\w.~+/=-]+)"#));

pub fn find(context: &Context, spans: &mut Vec<Span>) {
    let text = context.text;
    if context.mentions(VENDOR_HINTS) {
        // `sk-` also starts ordinary names, which have no digits.
        let is_token = |token: &str| token.len() >= SHORTEST_TOKEN && (!token.starts_with("sk-") || has_digit(token));
        let found = VENDOR.find_iter(text).filter(|found| is_token(found.as_str()));
        spans.extend(found.map(|found| found.range()).filter(|span| context.is_data(span)));
    }
    if text
        .match_indices([':', '%'])
        .any(|(at, _)| at >= 5 && text.as_bytes()[at - 5..at].iter().all(u8::is_ascii_digit))
    {
        let found = TELEGRAM.find_iter(text).map(|found| found.range());
        spans.extend(found.filter(|span| text[..span.start].ends_with("/bot") || context.is_data(span)));
    }
    if text.contains("://") && text.contains('@') && !context.evaluates() {
        spans.extend(USERINFO.captures_iter(text).filter_map(|found| Some(found.get(1)?.range())));
    }
    if context.mentions(&["bearer ", "authorization"]) {
        find_headers(context, spans);
    }
    if text.contains("PRIVATE KEY") {
        find_private_keys(context, spans);
    }
}

fn find_headers(context: &Context, spans: &mut Vec<Span>) {
    for found in HEADER.captures_iter(context.text) {
        let Some(value) = found.get(2) else { continue };
        let credential = value.as_str();
        let likely = found[1].contains(':') || has_digit(credential);
        if !has_meaning(credential) && (is_random(credential) || (likely && !context.may_be_run(value.start()))) {
            spans.push(value.range());
        }
    }
}

/// Hides the base64 that follows a private key's header, on real lines or on the `\n` lines of a JSON string.
///
/// In code the key ends at the first other line, and a line that could be an absolute path stays in view.
fn find_private_keys(context: &Context, spans: &mut Vec<Span>) {
    let (text, mut inside) = (context.text, false);
    for line in text.lines().flat_map(|line| line.split("\\n")) {
        if line.contains("-----") {
            inside = line.contains("-----BEGIN") && line.contains("PRIVATE KEY");
        } else if inside {
            let body = line.strip_prefix(['+', '-']).unwrap_or(line).trim();
            // A short last line is told from a command, such as `halt`, by its padding, and from `PATH=` by its case.
            let padded = body.ends_with('=') && in_base64_alphabet(body) && body.contains(char::is_lowercase);
            let is_header = body.is_empty() || body.starts_with("Proc-Type: ") || body.starts_with("DEK-Info: ");
            if !is_base64(body) && !padded {
                inside = !context.may_run || is_header && !body.ends_with('\\');
            } else if !(context.may_run && body.starts_with('/')) {
                let start = body.as_ptr().addr() - text.as_ptr().addr();
                spans.push(start..start + body.len());
            }
        }
    }
}
