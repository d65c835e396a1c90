//! One permission entry of Claude Code, such as `Bash(npm test:*)`, and the grant that allows no more than it did.

use std::path::Path;

use crate::policy::{self, Action, Grant, Project, shell};

const EDITING: [&str; 3] = ["Edit", "Write", "MultiEdit"];

pub struct Entry<'a> {
    text: &'a str,
    tool: &'a str,
    /// `*` where the entry names only a tool.
    pattern: &'a str,
}

impl<'a> Entry<'a> {
    pub fn parse(text: &'a str) -> Self {
        let parts = text.trim().strip_suffix(')').and_then(|rest| rest.split_once('('));
        let (tool, pattern) = parts.unwrap_or((text.trim(), "*"));
        Self { text, tool, pattern: pattern.trim() }
    }

    /// The error says why there is none.
    pub fn grant(
        &self,
        project: &Project,
        home: &Path,
        is_of_project: bool,
        limits: &[Entry],
    ) -> Result<Grant, String> {
        let unasked = |tool: &str| Err(format!("it needs no rule, as Gemini runs {tool} unasked"));
        let grant = match self.tool {
            "Read" => return unasked("read_file"),
            "Glob" => return unasked("glob"),
            "Grep" => return unasked("grep_search"),
            _ if self.pattern.contains('\\') => return Err("it has a backslash, which may be read in two ways".into()),
            "Bash" => self.command(project)?,
            tool if EDITING.contains(&tool) => self.edit(project, home, is_of_project)?,
            _ => return Err("only Bash, Edit and Write entries become rules".into()),
        };
        match limits.iter().find(|limit| limit.may_limit(&grant)) {
            Some(limit) => Err(format!("Claude's deny or ask entry {} may narrow it", limit.text)),
            None => Ok(grant),
        }
    }

    fn command(&self, project: &Project) -> Result<Grant, String> {
        let prefix = self.pattern.strip_suffix(":*").or_else(|| self.pattern.strip_suffix(" *"));
        match prefix.unwrap_or(self.pattern) {
            "*" => Err("no rule allows every command".into()),
            words if words.contains('*') => Err("a rule has a wildcard only after whole words, at its end".into()),
            words if prefix.is_some() => Grant::prefix(words, project).map_err(|refusal| refusal.to_string()),
            line if shell::parse(line).is_some_and(|chain| !chain.has_pipe && chain.commands.len() > 1) => {
                Err("a rule would also allow each command of the chain alone".into())
            }
            line => exact(&Action::Shell { line: line.into(), dir: project.root.clone() }, project),
        }
    }

    fn edit(&self, project: &Project, home: &Path, is_of_project: bool) -> Result<Grant, String> {
        let root = &*project.root;
        let (base, rest) = match self.pattern.split_once('/') {
            Some(("", rest)) if rest.starts_with('/') => (Path::new("/"), rest.trim_start_matches('/')),
            Some(("", _)) if !is_of_project => return Err("its path starts from Claude's own folder".into()),
            Some(("" | ".", rest)) => (root, rest),
            Some(("~", rest)) => (home, rest),
            _ => (root, self.pattern),
        };
        let is_whole_tree = |tail: &str| rest.strip_suffix(tail).is_some_and(|folder| base.join(folder) == root);
        if self.pattern == "*" && !self.text.contains('(') || is_whole_tree("**") || is_whole_tree("**/*") {
            let sample = Action::Edit { path: root.join("file") };
            let is_offered = policy::offers(&sample, project).wider.contains(&Grant::AllEdits);
            return is_offered.then_some(Grant::AllEdits).ok_or("this folder gets exact rules only".into());
        }
        let path = base.join(rest);
        if rest.contains(['*', '?', '[', '{', '!']) || rest.ends_with('/') || path.is_dir() {
            return Err("a rule covers one file or the whole project, and nothing in between".into());
        }
        if policy::resolve(root, &path) != path {
            return Err("its path leads through a link or `..`".into());
        }
        exact(&Action::Edit { path }, project)
    }

    /// Whether this `deny` or `ask` entry might match something that the grant allows. It errs towards yes.
    fn may_limit(&self, grant: &Grant) -> bool {
        let squeezed = |text: &str| {
            let words = text.split_whitespace().map(|word| word.replace(['"', '\''], "").to_lowercase());
            words.collect::<Vec<_>>().join(" ")
        };
        let pattern = squeezed(&self.pattern.replace(":*", "*"));
        let fits = |text: &str| {
            let text = squeezed(text);
            let mut pieces = pattern.split(['*', '?', '/', '~', ' ']).filter(|piece| !matches!(*piece, "." | ".."));
            pattern.contains(['[', '{', '\\']) || pieces.all(|piece| text.contains(piece))
        };
        let is_about = |tools: &[&str]| tools.contains(&self.tool) || self.tool.contains('*');
        let is_about_files = is_about(&EDITING) || self.tool == "Read";
        match grant {
            Grant::Prefix { words } if is_about(&["Bash"]) => {
                let (ours, head) = (squeezed(&words.join(" ")), pattern.split(['*', '\\']).next().unwrap_or_default());
                ours.starts_with(head.trim_end()) || head.starts_with(&ours)
            }
            Grant::Command { words, .. } => is_about(&["Bash"]) && fits(&words.join(" ")),
            Grant::Line { line, .. } => is_about(&["Bash"]) && fits(line),
            Grant::File { path } => is_about_files && fits(&path.to_string_lossy()),
            Grant::AllEdits => is_about_files,
            _ => false,
        }
    }
}

fn exact(action: &Action, project: &Project) -> Result<Grant, String> {
    let grants: Result<[Grant; 1], _> = policy::offers(action, project).exact.try_into();
    grants.map(|[grant]| grant).map_err(|_| "no rule can cover it".into())
}
