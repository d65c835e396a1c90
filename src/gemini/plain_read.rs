//! Shell lines that Gemini runs without asking and that do nothing but read inside the workspace.
//!
//! Under `--yolo` such a line runs with nobody asked, so programs and options are listed one by one, and the lists
//! are narrower than Gemini's own.

use std::path::Path;

use crate::policy::{follow, mentions_our_executable, shell};

/// A program, its harmless short options and its harmless long ones. None of them takes a file, follows links found
/// on the way or waits for more input.
#[rustfmt::skip]
const READERS: &[(&str, &str, &[&str])] = &[
    ("cat", "AbeEnstTv", &["number", "show-all"]),
    ("cut", "bcdfs", &["bytes", "characters", "delimiter", "fields"]),
    ("echo", "eEn", &[]),
    ("false", "", &[]),
    ("grep", "aABbcCeEFGhHiIlLmnoPqrsvwx", &["after-context", "before-context", "color", "context", "count", "exclude",
        "exclude-dir", "extended-regexp", "files-with-matches", "fixed-strings", "ignore-case", "include",
        "invert-match", "line-number", "max-count", "only-matching", "recursive", "word-regexp"]),
    ("head", "cnqv", &["bytes", "lines"]),
    ("id", "gGnu", &[]),
    ("ls", "aAdFghilnopRrsStu", &["all", "color", "group-directories-first", "human-readable"]),
    ("nl", "abw", &[]),
    ("paste", "ds", &[]),
    ("pwd", "LP", &[]),
    ("rev", "", &[]),
    ("stat", "c", &["format"]),
    ("tac", "", &[]),
    ("tail", "cnqv", &["bytes", "lines"]),
    ("tr", "cds", &[]),
    ("true", "", &[]),
    ("uname", "amnrsv", &[]),
    ("uniq", "cdiu", &["count"]),
    ("wc", "clLmw", &["bytes", "chars", "lines", "words"]),
    ("which", "a", &[]),
    ("whoami", "", &[]),
];
#[rustfmt::skip]
const FIND_OPTIONS: &[&str] = &[
    "-a", "-and", "-empty", "-iname", "-ipath", "-maxdepth", "-mindepth", "-name", "-not", "-o", "-or", "-path",
    "-print", "-print0", "-prune", "-type",
];
/// Long options of git that list commits and names.
#[rustfmt::skip]
const GIT_LISTING: &[&str] = &[
    "abbrev-commit", "all", "author", "branch", "color", "date", "decorate", "first-parent", "follow", "format", "graph",
    "grep", "ignored", "max-count", "merges", "name-only", "name-status", "no-color", "no-merges", "numstat", "oneline",
    "porcelain", "pretty", "reverse", "short", "shortstat", "since", "stat", "until", "untracked-files",
];
const GIT_CONTENT: &[&str] = &["cached", "check", "no-ext-diff", "no-patch", "patch", "staged", "unified", "word-diff"];
const GIT_BRANCH: &[&str] = &["--all", "--list", "--remotes", "--show-current", "--verbose", "-a", "-r", "-v", "-vv"];

/// Whether `line`, run in `dir`, is such a read. Both paths are resolved. False when in doubt.
pub fn is_plain_read(line: &str, dir: &Path, workspace: &Path) -> bool {
    let Some(chain) = shell::parse(line) else { return false };
    dir.starts_with(workspace)
        && chain.commands.iter().all(|words| only_reads(words, workspace))
        && gemini_passes_chain(&chain.commands)
        && !mentions_our_executable(line)
        && chain.commands.iter().flat_map(|words| &words[1..]).all(|word| stays_inside(word, dir, workspace))
}

fn only_reads(words: &[String], workspace: &Path) -> bool {
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    match words.as_slice() {
        ["git", "--no-pager", rest @ ..] | ["git", rest @ ..] => git_only_reads(rest, workspace),
        ["find", rest @ ..] => rest.iter().all(|word| !word.starts_with('-') || FIND_OPTIONS.contains(word)),
        ["sed", "-n", script] => prints_lines(script),
        ["sed", "-n", script, file] => prints_lines(script) && !file.starts_with('-'),
        // What follows uniq's input is its output.
        ["uniq", options @ .., _] if options.iter().any(|word| !is_option(word)) => false,
        // A search of a home folder would reach our token and the stamp.
        ["grep", rest @ ..]
            if rest.iter().any(|word| is_option(word) && word.contains('r')) && holds_home(workspace) =>
        {
            false
        }
        [program, rest @ ..] => {
            READERS.iter().any(|(name, shorts, longs)| name == program && has_only_options(rest, shorts, &[longs]))
        }
        [] => false,
    }
}

fn git_only_reads(words: &[&str], workspace: &Path) -> bool {
    match words {
        // `%G` in a format runs gpg.
        _ if words.iter().any(|word| word.contains("%G") || word.contains("%(signature")) => false,
        ["branch", rest @ ..] => rest.iter().all(|word| GIT_BRANCH.contains(word)),
        ["status", rest @ ..] => has_only_options(rest, "bsu", &[GIT_LISTING]) || matches!(rest, ["-uno" | "-uall"]),
        ["log", rest @ ..] if has_only_options(rest, "n", &[GIT_LISTING]) => true,
        // In a repository that is larger than the workspace, these print files from outside it.
        ["diff" | "log" | "show", rest @ ..] => {
            has_only_options(rest, "bMnpsUw", &[GIT_LISTING, GIT_CONTENT]) && workspace.join(".git").exists()
        }
        _ => false,
    }
}

/// Besides judging each command, Gemini judges the whole line as if it were all arguments of the first.
fn gemini_passes_chain(commands: &[Vec<String>]) -> bool {
    let [first, _, ..] = commands else { return true };
    match first[0].as_str() {
        "sed" => false,
        "git" => !first.iter().any(|word| word == "branch") && !commands.iter().flatten().any(|w| w.starts_with("-c")),
        _ => true,
    }
}

fn is_option(word: &str) -> bool {
    word.starts_with('-') && !matches!(word, "-" | "--")
}

/// Words after `--` are held to the same lists, since that `--` may itself be an option's value.
fn has_only_options(words: &[&str], shorts: &str, longs: &[&[&str]]) -> bool {
    words.iter().filter(|word| is_option(word)).all(|option| match option.strip_prefix("--") {
        Some(long) => longs.iter().any(|list| list.contains(&long.split('=').next().unwrap_or_default())),
        None => option[1..].chars().all(|c| c.is_ascii_digit() || shorts.contains(c) || ",: ".contains(c)),
    })
}

/// `12p` or `12,40p`.
fn prints_lines(script: &str) -> bool {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    script.strip_suffix('p').is_some_and(|range| range.splitn(2, ',').all(is_number))
}

fn holds_home(workspace: &Path) -> bool {
    std::env::home_dir().and_then(|home| follow(workspace, &home)).is_none_or(|home| home.starts_with(workspace))
}

/// Like Gemini, takes every word, and an option's value, for a path.
fn stays_inside(word: &str, dir: &Path, workspace: &Path) -> bool {
    let value = word.split_once('=').filter(|_| is_option(word)).map(|(_, value)| value);
    [word].into_iter().chain(value).all(|text| {
        let is_private = |inside: &Path| {
            inside.iter().any(|name| name.eq_ignore_ascii_case(".gemini"))
                || mentions_our_executable(&inside.to_string_lossy())
        };
        !text.starts_with('~')
            && !text.contains(['$', '`'])
            && follow(dir, Path::new(text))
                .is_some_and(|path| path.strip_prefix(workspace).is_ok_and(|inside| !is_private(inside)))
    })
}
