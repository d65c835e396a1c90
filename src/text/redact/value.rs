//! Judges a value by its looks alone.

/// The characters that may be hidden. No shell gives them a meaning in the middle of a word.
pub fn is_token_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || "_-+/=.:~%@!#^".contains(c)
}

pub fn is_name_char(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

pub fn has_digit(value: &str) -> bool {
    value.contains(|c: char| c.is_ascii_digit())
}

fn long_runs(value: &str) -> impl Iterator<Item = &[u8]> {
    value.as_bytes().split(|byte| !byte.is_ascii_alphanumeric()).filter(|run| run.len() >= 12)
}

/// Whether a machine made this up, so that it names no ordinary program, file or variable.
pub fn is_random(value: &str) -> bool {
    let mixed = |run: &[u8]| {
        let changes = run.windows(2).filter(|pair| pair[0].is_ascii_digit() != pair[1].is_ascii_digit()).count();
        changes >= 3 || run.iter().filter(|byte| byte.is_ascii_digit()).count() >= 4
    };
    long_runs(value).any(mixed) || is_base64(value)
}

pub fn in_base64_alphabet(value: &str) -> bool {
    value.trim_end_matches('=').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
}

/// Base64 has slashes as a path does, but far more capitals and longer words.
pub fn is_base64(value: &str) -> bool {
    value.len() >= 24
        && in_base64_alphabet(value)
        && value.bytes().filter(u8::is_ascii_uppercase).count() * 5 >= value.len()
        && long_runs(value).next().is_some()
}

/// Whether this reads as a path, host, option or setting, whatever name it is given.
pub fn has_meaning(value: &str) -> bool {
    let random = is_random(value);
    let dotted = value.rsplit_once('.').is_some_and(|(_, ending)| !random || ending.len() <= 6);
    dotted
        || value.len() < 4
        || value.starts_with(['.', '~', '@', '#', '=', ':', '%'])
        || (value.starts_with('-') && !random)
        || (value.contains('/') && !is_base64(value))
        || ["true", "false", "null", "none", "bearer", "basic"].iter().any(|word| value.eq_ignore_ascii_case(word))
}
