//! One shell word: its value when that needs no expansion, and how to show it.

/// Whether bash gives this byte no meaning outside quotes.
pub(super) fn is_inert(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_-./:=,@+%^".contains(&byte)
}

/// The value of exactly one word, or `None` if bash might expand it, split it or read it as syntax.
pub(super) fn literal(text: &str) -> Option<String> {
    if text.is_empty() || text.contains(|c: char| c.is_control() && c != '\n' && c != '\t') {
        return None;
    }
    let mut value = String::with_capacity(text.len());
    let mut open_quote = None;
    let mut chars = text.chars();
    while let Some(c) = chars.next() {
        match (open_quote, c) {
            (None, '\'' | '"') => open_quote = Some(c),
            (Some(quote), _) if c == quote => open_quote = None,
            (Some('"'), '$' | '`') => return None,
            (Some('"'), '\\') => match chars.next()? {
                '\n' => return None,
                escaped @ ('"' | '\\' | '$' | '`') => value.push(escaped),
                other => value.extend(['\\', other]),
            },
            (Some(_), _) => value.push(c),
            // As in `HEAD~1`. A tilde is expanded at the start of a word, and after `=` or `:`.
            (None, '~') if value.ends_with(|last: char| last.is_ascii_alphanumeric()) => value.push(c),
            (None, _) if c.is_alphanumeric() || u8::try_from(c).is_ok_and(is_inert) => value.push(c),
            (None, _) => return None,
        }
    }
    open_quote.is_none().then_some(value)
}

/// A word for people to read: bare when that is unambiguous, else quoted, with hidden characters escaped.
pub(in crate::policy) fn quote(word: &str) -> String {
    if !word.is_empty() && word.bytes().all(is_inert) { word.to_owned() } else { format!("{word:?}") }
}

pub(in crate::policy) fn join(words: &[String]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

pub(in crate::policy) fn base_name(program: &str) -> &str {
    program.rsplit(['/', '\\']).next().unwrap_or(program)
}
