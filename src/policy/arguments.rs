//! Arguments that a prefix never covers: those that leave the project, and well-known ways to run other code.

use std::path::Path;

use super::paths::follow;
use super::project::is_sensitive;
use super::shell::quote;
use super::{Project, Refusal};

/// Bounds the lookups for one bundle of short options, any of which may take the rest as its value.
const MAX_BUNDLE: usize = 32;

/// Long options that, in most programs, name code to run, a configuration or another folder to work in.
#[rustfmt::skip]
const RISKY_OPTIONS: &[&str] = &[
    "chdir", "config", "config-env", "cwd", "dir", "directory", "editor", "eval", "exec-path", "global", "import",
    "loader", "manifest-path", "node-options", "pager", "plugin", "prefix", "require", "rsh",
];
/// As in `--exec`, `-toolexec`, `--to-command`, `--script-shell` and `--use-compress-program`.
const RISKY_ENDINGS: &[&str] = &["cmd", "command", "exec", "program", "shell", "wrapper"];

/// A program, a subcommand (or any), its risky short options, and its risky long ones, which may be abbreviated.
#[rustfmt::skip]
const RISKY_BY_PROGRAM: &[(&str, &str, &str, &[&str])] = &[
    ("git", "", "", &["exec", "ext-diff", "extcmd", "git-dir", "open-files-in-pager", "receive-pack", "template",
        "upload-pack", "work-tree"]),
    ("git", "clone", "cu", &["config"]),
    ("git", "grep", "O", &[]),
    ("git", "ls-remote", "u", &[]),
    ("git", "rebase", "x", &[]),
    ("cargo", "", "Z", &[]),
    ("go", "", "", &["asmflags", "compiler", "gccgoflags", "gcflags", "ldflags", "overlay", "vettool"]),
    ("npm", "", "g", &["call", "git", "globalconfig", "node-options", "script-shell", "userconfig"]),
    ("find", "", "L", &["delete", "execdir", "files0-from", "fls", "follow", "fprint0", "fprintf", "ok", "okdir"]),
    ("fd", "", "LxX", &["exec-batch", "follow"]),
    ("grep", "", "R", &["dereference-recursive"]),
    ("rg", "", "Lz", &["follow", "hostname-bin", "pre", "search-zip"]),
    ("tar", "", "FIP", &["absolute-names", "checkpoint-action", "directory", "info-script", "new-volume-script",
        "rmt-command", "rsh-command", "to-command", "use-compress-program"]),
    ("zip", "", "T", &["unzip-command"]),
    ("rsync", "", "eM", &["remote-option", "rsync-path"]),
    ("scp", "", "DFoS", &[]),
    ("curl", "", "K", &["config"]),
    ("wget", "", "e", &["config", "execute", "use-askpass"]),
    ("make", "", "Ef", &["directory", "eval", "file", "makefile"]),
    ("cmake", "", "DEP", &[]),
    ("mvn", "", "D", &["define"]),
    ("gradle", "", "DI", &["init-script"]),
    ("rake", "", "eEpr", &["execute-continue", "execute-print"]),
    ("just", "", "c", &["chooser", "set", "shell-arg"]),
    ("pytest", "", "op", &["override-ini", "pdbcls", "tx"]),
    ("sort", "", "", &["compress-program"]),
    ("split", "", "", &["filter"]),
    ("gcc", "", "B", &["fplugin", "specs"]),
    ("hg", "", "", &["config", "ssh"]),
];

/// Whether a prefix may cover `arguments` of the program `name`, run in the project's root.
pub(super) fn check(name: &str, arguments: &[String], project: &Project) -> Result<(), Refusal> {
    let name = match name {
        "bsdtar" | "gtar" | "gfind" | "gmake" => name.trim_start_matches("bsd").trim_start_matches('g'),
        "cc" | "c++" | "g++" | "clang" | "clang++" => "gcc",
        "egrep" | "fgrep" | "ggrep" => "grep",
        "gradlew" | "mvnw" => name.trim_end_matches('w'),
        "fdfind" => "fd",
        name => name,
    };
    let subcommand = arguments.first().map_or("", String::as_str);
    for (position, argument) in arguments.iter().enumerate() {
        let refuse = |reason| Err(Refusal(format!("the argument {} {reason}", quote(argument))));
        // tar reads its first argument as options even without a dash.
        let dashed = (name == "tar" && position == 0 && !argument.starts_with('-')).then(|| format!("-{argument}"));
        if is_risky_option(name, subcommand, dashed.as_ref().unwrap_or(argument)) {
            return refuse("can run other code or change the folder");
        }
        if is_assignment(argument) {
            return refuse("is an assignment");
        }
        if !stays_in_project(argument, project) {
            return refuse("may point outside the project, or at .git, .gemini, .env or Gemini Shadow's files");
        }
    }
    Ok(())
}

fn is_risky_option(name: &str, subcommand: &str, argument: &str) -> bool {
    if !argument.starts_with('-') {
        return false;
    }
    let long = argument.trim_start_matches('-').split('=').next().unwrap_or_default();
    let letters = short_options(argument);
    // find spells long options with one dash, so only a lone letter is a short one.
    let letters = if name == "find" && letters.len() > 1 { "" } else { letters };
    let may_abbreviate = long.len() > 2 || (argument.starts_with("--") && !long.is_empty());
    let mut rows = RISKY_BY_PROGRAM.iter().filter(|row| row.0 == name && (row.1.is_empty() || row.1 == subcommand));
    RISKY_OPTIONS.contains(&long)
        || RISKY_ENDINGS.iter().any(|ending| long.ends_with(ending))
        || (letters.contains('C') && !matches!(name, "grep" | "rg"))
        || rows.any(|(_, _, shorts, longs)| {
            letters.contains(|letter| shorts.contains(letter))
                || longs.iter().any(|risky| *risky == long || (may_abbreviate && risky.starts_with(long)))
        })
}

/// `make CC=./x` and its like.
fn is_assignment(argument: &str) -> bool {
    argument.split_once('=').is_some_and(|(name, _)| {
        let name = name.trim_end_matches([':', '+', '?', '!', ' ']);
        !name.starts_with('-') && name.bytes().all(|b| b.is_ascii_alphanumeric() || b"_.-".contains(&b))
    })
}

/// The `xvf` of `-xvf../a`.
fn short_options(argument: &str) -> &str {
    let bundle = argument.strip_prefix('-').unwrap_or_default();
    bundle.split(|c: char| !c.is_ascii_alphanumeric()).next().unwrap_or_default()
}

/// We cannot know which arguments are paths, so every piece that could be one has to be harmless as one.
fn stays_in_project(argument: &str, project: &Project) -> bool {
    const SEPARATORS: [char; 4] = ['=', ':', ',', '@'];
    let bundle = short_options(argument).len();
    let value = argument.split_once('=').map(|(_, value)| value);
    let pieces = argument.split(SEPARATORS).filter(|piece| piece.len() < argument.len() && Some(*piece) != value);
    let attached = (2..bundle + 2).map(|start| &argument[start..]);
    let is_harmless = |text: &str| {
        let path = Path::new(text);
        !text.starts_with('~')
            && !path.iter().any(is_sensitive)
            && follow(&project.root, path).is_some_and(|resolved| project.is_ordinary(&resolved))
    };
    bundle <= MAX_BUNDLE && [argument].into_iter().chain(value).chain(pieces).chain(attached).all(is_harmless)
}
