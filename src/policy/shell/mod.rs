//! Reads a bash line as a chain of commands whose words are all literal.
//!
//! tree-sitter proposes where the commands and words are. It is more forgiving than bash, so every byte is then
//! checked here too: each word must be a literal, and the text between words and commands must be a known separator.

mod syntax;
mod word;

use std::ops::Range;

use tree_sitter::Node;

pub(super) use word::{base_name, join, quote};

/// A longer line is not parsed, and no rule covers it.
pub const MAX_LINE_BYTES: usize = 16 * 1024;

/// Keywords, and builtins that change the shell's state or evaluate their arguments (`test -v`, `printf -v`).
#[rustfmt::skip]
const NOT_PROGRAMS: &[&str] = &[
    "!", "[[", "]]", "{", "}", "case", "coproc", "do", "done", "elif", "else", "esac", "fi", "for", "function", "if",
    "in", "select", "then", "time", "until", "while",
    ".", ":", "[", "alias", "bg", "bind", "break", "builtin", "caller", "cd", "command", "compgen", "complete",
    "compopt", "continue", "declare", "dirs", "disown", "enable", "eval", "exec", "exit", "export", "fc", "fg",
    "getopts", "hash", "history", "jobs", "let", "local", "logout", "mapfile", "popd", "printf", "pushd", "read",
    "readarray", "readonly", "return", "set", "shift", "shopt", "source", "suspend", "test", "trap", "typeset",
    "ulimit", "umask", "unalias", "unset", "wait",
];
const BLANKS: [char; 2] = [' ', '\t'];
const BLANK_LINES: [char; 3] = [' ', '\t', '\n'];

/// Commands joined by `&&`, `||`, `;`, `|` or new lines.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Chain {
    /// Each command's words as its program receives them. Neither the list nor a command is empty.
    pub commands: Vec<Vec<String>>,
    pub has_pipe: bool,
}

/// The line's commands, or `None` if it holds anything but literal words and the operators of a [`Chain`].
///
/// Always `None` on Windows, where lines are PowerShell.
pub fn parse(line: &str) -> Option<Chain> {
    if cfg!(windows) || line.len() > MAX_LINE_BYTES {
        return None;
    }
    // Most lines are one command with no quoting, and building a tree would be most of their cost.
    let chain = if line.bytes().all(|byte| byte == b' ' || word::is_inert(byte)) {
        Chain { commands: vec![line.split_ascii_whitespace().map(str::to_owned).collect()], has_pipe: false }
    } else {
        parse_tree(line)?
    };
    chain.commands.iter().all(|words| words.first().is_some_and(|first| is_program(first))).then_some(chain)
}

/// The base names of the commands anywhere in a line, in substitutions and loops too. Empty if it does not parse.
pub fn programs(line: &str) -> Vec<String> {
    let Some(tree) = syntax::tree(line) else { return Vec::new() };
    let names = syntax::nodes(&tree, |_| true).filter(|node| node.kind() == "command_name");
    names
        .filter_map(|node| line.get(node.byte_range()))
        .map(|text| base_name(&shlex::split(text).map_or_else(|| text.to_owned(), |words| words.join(" "))).to_owned())
        .collect()
}

fn is_program(word: &str) -> bool {
    !word.is_empty() && !word.contains('=') && !word.starts_with('%') && !NOT_PROGRAMS.contains(&word)
}

fn parse_tree(line: &str) -> Option<Chain> {
    let tree = syntax::tree(line)?;
    let mut chain = Chain { commands: Vec::new(), has_pipe: false };
    let mut end = 0;
    for node in syntax::nodes(&tree, |node| node.kind() != "command") {
        match node.kind() {
            "program" | "list" | "pipeline" | "&&" | "||" | ";" | "|" => continue,
            "command" => {}
            _ => return None,
        }
        let gap = line.get(end..node.start_byte())?;
        match (chain.commands.is_empty(), operator(gap)) {
            (true, "") | (false, "&&" | "||" | ";") => {}
            (false, "") if gap.contains('\n') => {}
            (false, "|") => chain.has_pipe = true,
            _ => return None,
        }
        end = node.start_byte();
        chain.commands.push(words(line, node, &mut end)?);
    }
    (!chain.commands.is_empty() && matches!(operator(line.get(end..)?), "" | ";")).then_some(chain)
}

/// What stands between two commands. A new line may follow an operator, but not come before it.
fn operator(gap: &str) -> &str {
    gap.trim_end_matches(BLANK_LINES).trim_start_matches(BLANKS)
}

/// Reads a command's words, and moves `end` past the last.
fn words(line: &str, command: Node, end: &mut usize) -> Option<Vec<String>> {
    let mut words = Vec::new();
    for node in command.children(&mut command.walk()) {
        let Range { start, end: next } = node.byte_range();
        let gap = line.get(*end..start)?;
        let is_word =
            matches!(node.kind(), "command_name" | "word" | "number" | "string" | "raw_string" | "concatenation");
        if !is_word || gap.is_empty() != words.is_empty() || !gap.trim_matches(BLANKS).is_empty() {
            return None;
        }
        words.push(word::literal(line.get(start..next)?)?);
        *end = next;
    }
    Some(words)
}
