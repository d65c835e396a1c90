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
    // Gemini asks about any line that is not exactly one command, even a chain or pipe of reads.
    let [words] = chain.commands.as_slice() else { return false };
    line == line.trim().trim_end_matches(';')
        && dir.starts_with(workspace)
        && only_reads(words, workspace)
        && !mentions_our_executable(line)
        && words[1..].iter().all(|word| stays_inside(word, dir, workspace))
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

#[cfg(all(test, unix))]
mod tests {
    use super::*;
    use crate::policy::tests::Scratch;

    // https://github.com/anthropics/claude-code/issues/11386
    #[test]
    fn everyday_reads_are_plain() {
        let scratch = Scratch::new();
        let root = &scratch.project.root;
        #[rustfmt::skip]
        let lines = [
            "ls -la", "pwd", "cat inner/a b", "head -n 20 a", "tail -20 a", "wc -l a", "echo 'a b'", "sed -n 1,20p a",
            "grep -rn --include='*.rs' \"a\\|b\" .", "find . -name '*.rs' -type f", "cut -d, -f1 a",
            "git status --short", "git diff HEAD~1 -- src", "git --no-pager log --oneline -n 5", "git show --stat",
            "git branch -a", "git diff --staged", "git log -3", "uniq -c a",
        ];
        for line in lines {
            assert!(is_plain_read(line, root, root), "{line}");
        }
        assert!(is_plain_read("cat ../a", &root.join("src"), root));
    }

    #[test]
    fn line_that_may_write_run_or_read_outside_asks_again() {
        let scratch = Scratch::new();
        let root = &scratch.project.root;
        #[rustfmt::skip]
        let lines = [
            "", "touch a", "ls && touch a", "ls | sh", "ls > a", "ls &", "cat $A", "cat *", "./ls", "A=b ls", "cd src",
            "cat ../a", "cat /a", "cat out/a", "cat out/../a", "cat dangling", "cat '~/a'", "cat .gemini/policies/a",
            "uniq a b", "uniq - b", "uniq a -c", "uniq -- -c -d", "tail -f a", "wc --files0-from=a", "ls -LR",
            "grep -f/outside a", "grep -if a", "grep -R a .", "grep -e -- -R", "grep --deref a", "sed -n 1p -i",
            "sed -n '1w a' b", "find . -delete", "find -L .", "git diff --output=a", "git diff --outp a",
            "git diff --no-index a b", "git diff a ../b", "git diff --ext-diff", "git diff -Oa", "git -C src status",
            "git -c a=b log", "git log --format=%GG", "git branch new", "git branch -D a", "git push",
            "ls && pwd", "git log | head", "ls\npwd", "ls;", "ls ",
        ];
        for line in lines {
            assert!(!is_plain_read(line, root, root), "{line}");
        }
        assert!(!is_plain_read("ls", &scratch.home, root));
    }

    #[test]
    fn git_shows_no_content_from_a_workspace_inside_a_repository() {
        let scratch = Scratch::new();
        let workspace = &scratch.project.root.join("src");
        for line in ["git status", "git log --oneline"] {
            assert!(is_plain_read(line, workspace, workspace), "{line}");
        }
        for line in ["git diff", "git show HEAD:a", "git log -p"] {
            assert!(!is_plain_read(line, workspace, workspace), "{line}");
        }
    }
}
