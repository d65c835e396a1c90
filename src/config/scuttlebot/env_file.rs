//! scuttlebot's settings file. Its relay reads it by rules of its own, which are not those of a shell or of dotenv.

use std::collections::HashMap;

/// The last of two equal names wins.
pub fn parse(text: &str) -> HashMap<String, String> {
    text.lines().filter_map(assignment).map(|(name, value)| (name.to_owned(), unquoted(value))).collect()
}

/// Gives a name a new value wherever the text sets it.
pub fn replace(text: &str, name: &str, value: &str) -> String {
    let replaced = text.split_inclusive('\n').map(|line| match assignment(line) {
        Some((found, _)) if found == name => {
            let (start, _) = line.split_once('=').unwrap_or_default();
            format!("{start}={}{}", quoted(value), &line[line.trim_end().len()..])
        }
        _ => line.to_owned(),
    });
    replaced.collect()
}

/// Safe for a shell too, as which scuttlebot's hooks run the file.
pub fn quoted(value: &str) -> String {
    format!("'{}'", value.replace('\'', r"'\''"))
}

fn assignment(line: &str) -> Option<(&str, &str)> {
    let line = Some(line.trim()).filter(|line| !line.starts_with('#'))?;
    let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
    Some((name.trim(), without_comment(value.trim())))
}

/// As scuttlebot's hooks read it. A `#` after a comma starts the next channel of a list.
fn without_comment(value: &str) -> &str {
    let quote = value.chars().next().filter(|first| matches!(first, '"' | '\''));
    let ends_there =
        |before: &&str| quote.map_or(!before.ends_with(','), |quote| before.len() > 1 && before.ends_with(quote));
    let hashes = value.match_indices('#').map(|(at, _)| &value[..at]).filter(|before| before.ends_with([' ', '\t']));
    hashes.map(str::trim_end).find(ends_there).unwrap_or(value)
}

fn unquoted(value: &str) -> String {
    if value.starts_with(['"', '\'']) {
        return value.trim_matches(['"', '\'']).replace(r"'\''", "'");
    }
    // scuttlebot's installer writes `general\,ops`. A backslash before a letter is part of a Windows path.
    let (mut out, mut chars) = (String::new(), value.chars().peekable());
    while let Some(c) = chars.next() {
        out.push(chars.next_if(|next| c == '\\' && !next.is_alphanumeric()).unwrap_or(c));
    }
    out
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comment_after_a_value_is_no_part_of_it() {
        for (line, expected) in
            [("A=0 # off", "0"), ("A='x #y'\t#z", "x #y"), ("A=#a, #b # c", "#a, #b"), ("A=x#y", "x#y")]
        {
            assert_eq!(parse(line)["A"], expected);
        }
    }

    #[test]
    fn the_installers_quoting_is_undone_and_nothing_is_expanded() {
        let text = "# A=no\r\nexport A=first\r\nA = \"$HOME #x\"\r\nB=general\\,\\#ops\nC=''\nD=C:\\ca.pem\nstray\n";
        let expected = [("A", "$HOME #x"), ("B", "general,#ops"), ("C", ""), ("D", "C:\\ca.pem")];
        assert_eq!(parse(text), expected.map(|(name, value)| (name.to_owned(), value.to_owned())).into());
        assert_eq!(parse(&replace(text, "A", "it's $(x)"))["A"], "it's $(x)");
    }
}
