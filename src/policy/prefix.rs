//! Which words make a meaningful prefix: those that do not let the rest of the line choose what runs.

use std::fmt;
use std::path::Path;

use super::paths::follow;
use super::project::mentions_our_executable;
use super::shell::{self, quote};
use super::{Grant, Project, arguments};

pub(super) const MAX_WORDS: usize = 8;
pub(super) const EXACT_ONLY: &str =
    "a home folder, a folder above it, and one in .git or .gemini get exact grants only; work in a project's folder";

/// Shells, interpreters, editors and wrappers, as [`family`] names them.
#[rustfmt::skip]
const RUNS_ANYTHING: &[&str] = &[
    "sh", "ash", "bash", "rbash", "csh", "dash", "elvish", "fish", "ksh", "mksh", "nu", "tcsh", "xonsh", "yash", "zsh",
    "cmd", "powershell", "pwsh", "wsl", "busybox", "toybox", "coreutils",
    "awk", "gawk", "mawk", "nawk", "sed", "gsed", "dc", "m", "expect", "tclsh", "wish", "osascript",
    "python", "pythonw", "py", "pypy", "ipython", "jython", "micropython", "jupyter", "node", "nodejs", "deno", "tsx",
    "ts-node", "zx", "qjs", "perl", "raku", "ruby", "jruby", "irb", "php", "lua", "luajit", "r", "rscript", "julia",
    "java", "jshell", "groovy", "scala", "kotlin", "clojure", "clj", "bb", "guile", "racket", "sbcl", "ghc", "ghci",
    "runghc", "runhaskell", "ocaml", "erl", "escript", "elixir", "iex", "mono", "octave", "gnuplot",
    "sqlite", "duckdb", "psql", "mysql", "mariadb", "mongosh", "gdb", "lldb",
    "ed", "ex", "vi", "view", "vim", "nvim", "emacs", "emacsclient", "less", "man",
    "env", "time", "timeout", "nice", "ionice", "nohup", "setsid", "stdbuf", "unbuffer", "chrt", "taskset", "numactl",
    "prlimit", "setarch", "arch", "flock", "xargs", "parallel", "watch", "watchexec", "entr", "nodemon", "hyperfine",
    "sudo", "doas", "su", "sg", "runuser", "pkexec", "setpriv", "chroot", "unshare", "nsenter", "fakeroot", "bwrap",
    "firejail", "sandbox-exec", "caffeinate", "strace", "ltrace", "valgrind", "perf", "script", "rlwrap", "screen",
    "tmux", "at", "batch", "crontab", "systemd-run", "launchctl", "run-parts", "ld",
    "ssh", "sshpass", "mosh", "nc", "ncat", "socat", "proxychains", "torsocks", "xvfb-run", "dbus-run-session",
    "open", "xdg-open", "xcrun", "npx", "pnpx", "bunx", "uvx", "corepack", "cross-env", "concurrently", "dotenv",
    "direnv", "nix", "nix-shell", "ccache", "sccache", "coverage", "nyc", "gemini", "claude", "codex",
];

/// Programs that need a subcommand in the prefix, each with the subcommands that are wrappers themselves.
/// [`WRAPPING_SUBCOMMANDS`] applies to all of them.
#[rustfmt::skip]
const MULTI_TOOLS: &[(&str, &[&str])] = &[
    ("git", &["bisect", "config", "difftool", "filter-branch", "for-each-repo", "hook", "instaweb", "merge-index",
        "mergetool", "send-email", "submodule"]),
    ("cargo", &["watch"]), ("rustup", &["run"]), ("go", &["env", "run", "tool"]),
    ("npm", &["c", "config", "create", "edit", "exe", "explore", "init", "set"]),
    ("pnpm", &["config", "create", "m", "multi", "recursive"]),
    ("yarn", &["config", "create", "node", "run", "workspace", "workspaces"]), ("bun", &["create", "repl", "run"]),
    ("pip", &["config"]), ("pipx", &["run"]), ("uv", &["run", "tool"]), ("poetry", &["run"]), ("pipenv", &["run"]),
    ("pdm", &["run"]), ("hatch", &["run"]), ("conda", &["run"]), ("mamba", &["run"]), ("micromamba", &["run"]),
    ("pixi", &["run"]), ("mise", &[]), ("asdf", &[]), ("pyenv", &[]), ("rbenv", &[]), ("volta", &["run"]),
    ("bundle", &["config", "e", "ex", "exe"]), ("gem", &[]), ("rails", &["r", "runner"]), ("composer", &[]),
    ("mix", &["cmd", "do", "run"]), ("dotnet", &["fsi", "tool"]), ("swift", &[]), ("stack", &[]), ("cabal", &[]),
    ("docker", &["compose", "container", "create", "run"]), ("podman", &["compose", "container", "create", "run"]),
    ("docker-compose", &["run"]), ("kubectl", &["debug", "run"]), ("helm", &["plugin"]), ("terraform", &[]),
    ("gh", &["alias", "codespace", "config", "extension"]), ("aws", &[]), ("gcloud", &[]), ("az", &[]),
    ("hg", &[]), ("svn", &[]), ("jj", &["config", "util"]), ("brew", &["ruby", "sh"]), ("apt", &[]),
    ("apt-get", &[]), ("systemctl", &[]),
];
const WRAPPING_SUBCOMMANDS: &[&str] = &["dlx", "eval", "exec", "shell", "x"];

/// Programs that destroy data or send it away. A prefix for one can be typed, but is not one tap away.
const NEVER_SUGGESTED: &[&str] =
    &["chmod", "chown", "curl", "dd", "kill", "killall", "ln", "pkill", "rm", "rsync", "scp", "shred", "wget"];

/// Why some words cannot be a prefix, or why a prefix does not reach a command.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal(pub(super) String);

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Refusal {}

impl Grant {
    /// The grant for commands that start with `words`, which are quoted as in a shell.
    pub fn prefix(words: &str, project: &Project) -> Result<Grant, Refusal> {
        let refuse = |reason: &str| Err(Refusal(reason.into()));
        if cfg!(windows) {
            return refuse("PowerShell lines are granted only whole; use Always Allow on a card");
        }
        if mentions_our_executable(words) {
            return refuse("Gemini Shadow's own programs are never granted");
        }
        let Some(Ok([words])) = shell::parse(words).map(|chain| <[_; 1]>::try_from(chain.commands)) else {
            return refuse(
                "a prefix is the first words of one program's command, such as `cargo test`, with no operator, \
                 assignment, redirection, expansion or shell builtin such as cd",
            );
        };
        if words.len() > MAX_WORDS {
            return Err(Refusal(format!("a prefix has at most {MAX_WORDS} words")));
        }
        check(&words, words.len(), project)?;
        Ok(Grant::Prefix { words })
    }
}

/// Whether the first `length` of a command's `words` may stand for all of it.
pub(super) fn check(words: &[String], length: usize, project: &Project) -> Result<(), Refusal> {
    if !project.takes_wide_grants() {
        return Err(Refusal(EXACT_ONLY.into()));
    }
    let name = family(&words[0]);
    check_start(&name, &words[..length])?;
    if words[0].contains('/') {
        let target = follow(&project.root, Path::new(&words[0])).filter(|target| !project.is_ours(target));
        let target = target.ok_or_else(|| Refusal(format!("{} cannot be granted", quote(&words[0]))))?;
        let real_name = family(&target.to_string_lossy());
        if real_name != name {
            check_start(&real_name, &words[..length])?;
            arguments::check(&real_name, &words[1..], project)?;
        }
    }
    arguments::check(&name, &words[1..], project)
}

fn check_start(name: &str, prefix: &[String]) -> Result<(), Refusal> {
    let runs_anything = |length: usize| {
        let start = shell::join(&prefix[..length]);
        Err(Refusal(format!("`{start}` runs whatever its arguments say; grant exact commands instead")))
    };
    let without_variant = name.rsplit_once('-').filter(|(_, variant)| matches!(*variant, "dbg" | "cli" | "static"));
    if RUNS_ANYTHING.contains(&without_variant.map_or(name, |(name, _)| name)) {
        return runs_anything(1);
    }
    let Some(wrappers) = wrapping_subcommands(name) else { return Ok(()) };
    match prefix.get(1).map(String::as_str).filter(|word| is_subcommand(word)) {
        None => Err(Refusal(format!("`{}` can run anything; put a subcommand right after it", quote(&prefix[0])))),
        Some(word) if wrappers.contains(&word) || WRAPPING_SUBCOMMANDS.contains(&word) => runs_anything(2),
        Some(word) if RUNS_ANYTHING.contains(&word) && matches!(name, "yarn" | "pnpm") => runs_anything(2),
        Some(_) => Ok(()),
    }
}

/// Prefixes worth proposing for a command, narrowest first. They still have to pass [`check`].
pub(super) fn suggestions(words: &[String]) -> Vec<Grant> {
    let name = family(&words[0]);
    let lengths: &[usize] = match wrapping_subcommands(&name) {
        _ if NEVER_SUGGESTED.contains(&name.as_str()) => &[],
        Some(_) => &[3, 2],
        None => &[2, 1],
    };
    let starts = lengths.iter().filter_map(|&length| words.get(..length));
    starts
        .filter(|start| start[1..].iter().all(|word| is_subcommand(word)))
        .map(|start| Grant::Prefix { words: start.to_vec() })
        .collect()
}

fn wrapping_subcommands(name: &str) -> Option<&'static [&'static str]> {
    MULTI_TOOLS.iter().find(|(tool, _)| *tool == name).map(|(_, wrappers)| *wrappers)
}

fn is_subcommand(word: &str) -> bool {
    word.starts_with(|c: char| c.is_ascii_lowercase())
        && word.bytes().all(|b| b.is_ascii_lowercase() || b.is_ascii_digit() || b"-:".contains(&b))
}

/// A program's name without folder, version, extension or letter case: `/usr/bin/Python3.13t` is `python`.
fn family(program: &str) -> String {
    let name = shell::base_name(program);
    let stem = name.split(|c: char| c.is_ascii_digit() || c == '.').next().unwrap_or_default();
    let stem = stem.trim_end_matches(['-', '_']);
    if stem.starts_with("ld-") { "ld".into() } else { stem.to_ascii_lowercase() }
}
