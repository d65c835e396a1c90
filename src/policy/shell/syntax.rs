//! Runs tree-sitter-bash within bounds.

use std::cell::RefCell;

use tree_sitter::{Node, ParseOptions, ParseState, Parser, Tree};

use super::MAX_LINE_BYTES;

/// The grammar's scanner keeps the names of open here-documents in 1 KiB, and aborts the process on overflow.
const MAX_HEREDOC_STATE: usize = 900;
const CHUNK_BYTES: usize = 64;

thread_local! {
    static PARSER: RefCell<Parser> = RefCell::new({
        let mut parser = Parser::new();
        parser.set_language(&tree_sitter_bash::LANGUAGE.into()).expect("the grammar suits this tree-sitter");
        parser
    });
}

/// The syntax tree of a line that has no syntax error.
pub(super) fn tree(line: &str) -> Option<Tree> {
    if line.len() > MAX_LINE_BYTES || !heredocs_fit(line) {
        return None;
    }
    // To bash, all that is not ASCII is part of a word. The scanner would pass it to C's locale functions instead.
    let bytes: Vec<u8> = line.bytes().map(|byte| if byte.is_ascii() { byte } else { b'_' }).collect();
    // Recovering from errors is slow, and its result is of no use here.
    let mut should_stop = |state: &ParseState| state.has_error();
    let options = ParseOptions::new().progress_callback(&mut should_stop);
    // On some lines the scanner looks far ahead from every token. Rationing its reads keeps the time linear.
    let mut reads_left = Some(line.len() + 64);
    let mut read = |at: usize, _| {
        reads_left = reads_left.and_then(|left| left.checked_sub(1));
        reads_left.and_then(|_| bytes.get(at..)?.chunks(CHUNK_BYTES).next()).unwrap_or_default()
    };
    let tree = PARSER.with_borrow_mut(|parser| {
        parser.reset();
        parser.parse_with_options(&mut read, None, Some(options))
    })?;
    let is_valid = reads_left.is_some() && !tree.root_node().has_error();
    is_valid.then_some(tree)
}

/// Overestimates each name as the rest of its line, or of the text where a backslash may continue the line.
fn heredocs_fit(line: &str) -> bool {
    let mut state = 0;
    line.match_indices("<<").all(|(at, _)| {
        let rest = line[at..].trim_start_matches(['<', '-']).trim_start();
        let name = rest.lines().next().filter(|name| !name.ends_with('\\')).unwrap_or(rest);
        state += name.len() + 16;
        state <= MAX_HEREDOC_STATE
    })
}

/// The tree's nodes in the order of the text, without recursion. Children are visited where `enter` says so.
pub(super) fn nodes(tree: &Tree, enter: impl Fn(Node) -> bool) -> impl Iterator<Item = Node<'_>> {
    let mut cursor = tree.walk();
    std::iter::successors(Some(cursor.node()), move |&node| {
        if !(enter(node) && cursor.goto_first_child()) {
            while !cursor.goto_next_sibling() {
                cursor.goto_parent().then_some(())?;
            }
        }
        Some(cursor.node())
    })
}
