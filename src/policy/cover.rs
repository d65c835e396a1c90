//! Splits a call into the exact grants that it needs, and finds a rule for each.

use std::fmt;
use std::path::Path;

use url::Url;

use super::paths::follow;
use super::project::mentions_our_executable;
use super::{Action, Grant, Project, prefix, shell};

const MAX_URLS: usize = 64;

/// The first part of a call that no rule covers, and why.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Uncovered(Gap);

#[derive(Clone, Debug, PartialEq, Eq)]
enum Gap {
    Never(&'static str),
    NoRule(Grant),
    TooWide { part: Grant, rule: Box<Grant>, reason: String },
}

impl fmt::Display for Uncovered {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0 {
            Gap::Never(reason) => write!(f, "no rule can cover this: {reason}"),
            Gap::NoRule(part @ Grant::Line { .. }) => {
                write!(f, "no rule to {part}; it is not a plain chain of commands, so it is granted only whole")
            }
            Gap::NoRule(part) => write!(f, "no rule to {part}"),
            Gap::TooWide { part, rule, reason } => {
                write!(f, "no rule to {part}; the rule for {rule} does not apply: {reason}")
            }
        }
    }
}

impl std::error::Error for Uncovered {}

fn never<T>(reason: &'static str) -> Result<T, Uncovered> {
    Err(Uncovered(Gap::Never(reason)))
}

/// The rules that cover `action`, one for each of its parts.
///
/// `find` is asked about each grant that could cover a part, exact before wide, so the cost does not depend on how
/// many rules there are. A rule that it returns may still be turned down.
pub fn covering<R>(
    action: &Action,
    project: &Project,
    mut find: impl FnMut(&Grant) -> Option<R>,
) -> Result<Vec<R>, Uncovered> {
    let parts = exact_grants(action, project)?;
    parts.into_iter().map(|part| find(&part).map_or_else(|| find_wide(part, project, &mut find), Ok)).collect()
}

fn find_wide<R>(part: Grant, project: &Project, find: &mut impl FnMut(&Grant) -> Option<R>) -> Result<R, Uncovered> {
    let mut turned_down = None;
    for rule in wide_candidates(&part) {
        let Some(found) = find(&rule) else { continue };
        match check_wide(&rule, &part, project) {
            Ok(()) => return Ok(found),
            Err(reason) => turned_down = Some((Box::new(rule), reason)),
        }
    }
    Err(Uncovered(match turned_down {
        Some((rule, reason)) => Gap::TooWide { part, rule, reason },
        None => Gap::NoRule(part),
    }))
}

fn wide_candidates(part: &Grant) -> Vec<Grant> {
    match part {
        Grant::Command { words, .. } => {
            (1..=words.len().min(prefix::MAX_WORDS)).map(|n| Grant::Prefix { words: words[..n].to_vec() }).collect()
        }
        Grant::File { .. } => vec![Grant::AllEdits],
        _ => Vec::new(),
    }
}

/// A stored rule is checked afresh on each use, so one that today's tables would refuse covers nothing.
fn check_wide(rule: &Grant, part: &Grant, project: &Project) -> Result<(), String> {
    match (rule, part) {
        (Grant::Prefix { words: start }, Grant::Command { words, dir }) if *dir == project.root => {
            prefix::check(words, start.len(), project).map_err(|refusal| refusal.to_string())
        }
        (_, Grant::File { .. }) if !project.takes_wide_grants() => Err(prefix::EXACT_ONLY.into()),
        (_, Grant::File { path }) if project.is_ordinary(path) && !project.is_sensitive_by_link(path) => Ok(()),
        (_, Grant::File { .. }) => Err("the file is outside the project, or belongs to .git, .gemini or .env".into()),
        _ => Err("a prefix applies only in the project's root folder".into()),
    }
}

/// The grants that permit just this call. Never empty.
pub(super) fn exact_grants(action: &Action, project: &Project) -> Result<Vec<Grant>, Uncovered> {
    match action {
        Action::Shell { line, dir } => shell_grants(line, dir, project),
        Action::Edit { path } if project.is_ours(path) => never("the file is one of Gemini Shadow's own"),
        Action::Edit { path } if !is_settled(path, project) => never("it is not certain where the path leads"),
        Action::Edit { path } => Ok(vec![Grant::File { path: path.clone() }]),
        Action::Fetch { urls } if urls.is_empty() => never("it names no URL"),
        Action::Fetch { urls } if urls.len() > MAX_URLS => never("it names more than 64 URLs"),
        Action::Fetch { urls } => urls.iter().map(|url| host_grant(url)).collect(),
        Action::Mcp { server, tool } if server.is_empty() || tool.is_empty() => never("it names no server or tool"),
        Action::Mcp { server, tool } => Ok(vec![Grant::McpTool { server: server.clone(), tool: tool.clone() }]),
        Action::Other => never("rules are for commands, edits, fetches and MCP tools"),
    }
}

fn shell_grants(line: &str, dir: &Path, project: &Project) -> Result<Vec<Grant>, Uncovered> {
    if line.len() > shell::MAX_LINE_BYTES {
        return never("the line is longer than 16 KiB");
    }
    if line.trim().is_empty() {
        return never("the line is empty");
    }
    if mentions_our_executable(line) || project.line_names_our_file(line) || project.is_ours(dir) {
        return never("the line mentions one of Gemini Shadow's own programs or files");
    }
    if dir.to_str().is_none() || (dir != project.root && !is_settled(dir, project)) {
        return never("it is not certain which folder it runs in");
    }
    Ok(match shell::parse(line) {
        Some(chain) if !chain.has_pipe => {
            chain.commands.into_iter().map(|words| Grant::Command { words, dir: dir.to_owned() }).collect()
        }
        _ => vec![Grant::Line { line: line.to_owned(), dir: dir.to_owned() }],
    })
}

/// Whether the path can be stored and leads to itself, which one that `resolve` gave up on does not.
fn is_settled(path: &Path, project: &Project) -> bool {
    let from_root = path.strip_prefix(&project.root).unwrap_or(path);
    path.to_str().is_some() && follow(&project.root, from_root).is_some_and(|destination| destination == path)
}

fn host_grant(url: &str) -> Result<Grant, Uncovered> {
    let url = Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    match url.as_ref().and_then(|url| Some((url.host_str()?, url.port()))) {
        Some((host, Some(port))) => Ok(Grant::Host { host: format!("{host}:{port}") }),
        Some((host, None)) => Ok(Grant::Host { host: host.to_owned() }),
        None => never("one of its URLs is not a valid http or https address"),
    }
}
