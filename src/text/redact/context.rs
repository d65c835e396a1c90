//! Judges a value by the text around it: could it be run, or name a file or host?
//!
//! The text may be any language or a fragment of one, so this reads it loosely, as a shell might.

use std::{cell::OnceCell, collections::HashMap, sync::LazyLock};

use regex::Regex;

use super::{Span, value::is_name_char};

/// How far back a command's start is sought. The bound keeps the whole search linear.
const LOOK_BACK: usize = 256;

/// Words whose operands are programs, paths or hosts.
const TAKES_NAMES: &str = ". bash builtin busybox cd chmod chown command cp dash dd doas env eval exec find fish ln mv \
    nice node nohup npx perl powershell pwsh python python3 rm rmdir rsync ruby scp setsid sh shred source ssh stdbuf \
    su sudo tee time timeout watch xargs zsh";
const KEYWORDS: [&str; 9] = ["!", "{", "do", "elif", "else", "if", "then", "until", "while"];

static EVALUATES: LazyLock<Regex> = LazyLock::new(|| {
    // `exec`, `source` and `system` are everyday words too, so they count only as a command or a call.
    let words =
        r"(?m:^[+-]?|[;&|({`]|\b(then|do|else) ) *(exec|source) |-exec\b|\b(exec|system) *\(|\b(eval|iex|xargs)\b";
    pattern(&(words.to_owned() + r"|sh +(-[a-z]*c\b|<)|\| *(sudo +)?[a-z/]*(sh|python3?|perl|node)\b"))
});
static DECODES: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"base(32|64)[a-z -]* --?[dD]|b64decode|FromBase64|atob\(|xxd +-[pr]|openssl +enc"));

/// Compiles without Unicode tables, which would cost far more memory than the patterns do.
pub fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?-u){source}")).expect("the built-in pattern is valid")
}

/// What the text does with a shell variable, in rising order of danger.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Usage {
    Unused,
    Expanded,
    Run,
}

pub struct Context<'a> {
    pub text: &'a str,
    lower_case: String,
    pub may_run: bool,
    evaluates: OnceCell<bool>,
    variables: OnceCell<HashMap<&'a str, Usage>>,
}

impl<'a> Context<'a> {
    pub fn of_code(text: &'a str) -> Self {
        let lower_case = text.to_ascii_lowercase();
        Self { text, lower_case, may_run: true, evaluates: OnceCell::new(), variables: OnceCell::new() }
    }

    pub fn of_output(text: &'a str) -> Self {
        Self { may_run: false, ..Self::of_code(text) }
    }

    /// A cheap test that spares most text from building and running a pattern.
    pub fn mentions(&self, hints: &[&str]) -> bool {
        hints.iter().any(|hint| self.lower_case.contains(hint))
    }

    /// Whether the text runs strings as code.
    pub fn evaluates(&self) -> bool {
        self.may_run && *self.evaluates.get_or_init(|| EVALUATES.is_match(self.text))
    }

    pub fn runs_decoded_text(&self) -> bool {
        self.evaluates() && DECODES.is_match(self.text)
    }

    pub fn usage(&self, variable: &str) -> Usage {
        let variables = self.variables.get_or_init(|| {
            let mut variables = HashMap::new();
            for (at, _) in self.text.match_indices('$').filter(|_| self.may_run) {
                let after = self.text[at + 1..].trim_start_matches(['{', '!']);
                let name = &after[..after.find(|c| !is_name_char(c)).unwrap_or(after.len())];
                let usage = variables.entry(name).or_insert(Usage::Expanded);
                if *usage != Usage::Run && self.may_be_run(at) {
                    *usage = Usage::Run;
                }
            }
            variables
        });
        variables.get(variable).copied().unwrap_or(Usage::Unused)
    }

    /// Whether `span` is a whole word that is no command, path, host or identifier.
    pub fn is_data(&self, span: &Span) -> bool {
        if !self.may_run {
            return true;
        }
        let (before, after) = (self.before(span.start), &self.text[span.end..]);
        if before.ends_with([':', '/']) && after.starts_with('@') {
            return true;
        }
        let joined = before.ends_with(|c| is_name_char(c) || "/\\.-@$".contains(c))
            || after.starts_with(|c| is_name_char(c) || "/(=".contains(c))
            || after.strip_prefix('.').is_some_and(|rest| rest.starts_with(is_name_char));
        match before.trim_end_matches(['"', '\'']).strip_suffix('=') {
            _ if joined => false,
            Some(name) => self.usage(&name[name.trim_end_matches(is_name_char).len()..]) != Usage::Run,
            None => !self.may_be_run(span.start),
        }
    }

    /// Whether the word at `at` may be a program, or the target of a redirection or of a command that takes names.
    pub fn may_be_run(&self, at: usize) -> bool {
        if !self.may_run {
            return false;
        }
        let before = self.before(at);
        let unquoted = before.trim_end_matches(['"', '\'']);
        let string_argument =
            unquoted != before && unquoted.strip_suffix('(').is_some_and(|f| f.ends_with(is_name_char));
        if string_argument || unquoted.ends_with('=') {
            return false;
        }
        if unquoted.trim_end().ends_with(['<', '>']) || unquoted.trim_end().ends_with(" -c") {
            return true;
        }
        // An escaped newline continues the command.
        let joined = unquoted.replace("\\\n", " ");
        let command = joined.rsplit(['\n', ';', '|', '&', '(', ')', '`']).next().unwrap_or_default();
        let words = shlex::split(command).unwrap_or_else(|| command.split_whitespace().map(str::to_owned).collect());
        let is_prelude = |word: &&String| KEYWORDS.contains(&word.as_str()) || word.contains(['=', '<', '>']);
        words.iter().find(|word| !is_prelude(word)).is_none_or(|program| {
            let program = program.rsplit('/').next().unwrap_or_default();
            TAKES_NAMES.split(' ').any(|name| name == program)
        })
    }

    fn before(&self, at: usize) -> &'a str {
        &self.text[self.text.ceil_char_boundary(at.saturating_sub(LOOK_BACK))..at]
    }
}
