//! What a call does, and what a rule permits.

use std::fmt;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::shell;

/// A tool call, reduced to what rules look at. Paths have been through [`resolve`](super::resolve).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    Shell {
        line: String,
        dir: PathBuf,
    },
    Edit {
        path: PathBuf,
    },
    Fetch {
        urls: Vec<String>,
    },
    Mcp {
        server: String,
        tool: String,
    },
    /// Never granted.
    Other,
}

/// What one rule permits. It is stored on disk, so names of variants and fields must not change.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Grant {
    /// One command with exactly these words, alone or in a plain chain.
    Command {
        words: Vec<String>,
        dir: PathBuf,
    },
    /// A line that is not a plain chain, byte for byte.
    Line {
        line: String,
        dir: PathBuf,
    },
    /// Commands that start with these words, in the project's root.
    Prefix {
        words: Vec<String>,
    },
    File {
        path: PathBuf,
    },
    AllEdits,
    /// With `:port` where that is not the scheme's default.
    Host {
        host: String,
    },
    McpTool {
        server: String,
        tool: String,
    },
}

impl Grant {
    /// Whether it permits more than a card showed.
    pub fn is_wide(&self) -> bool {
        matches!(self, Grant::Prefix { .. } | Grant::AllEdits)
    }
}

impl fmt::Display for Grant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path_text = |path: &PathBuf| shell::quote(&path.to_string_lossy());
        match self {
            Grant::Command { words, dir } => write!(f, "run `{}` in {}", shell::join(words), path_text(dir)),
            Grant::Line { line, dir } => write!(f, "run the line {line:?} in {}", path_text(dir)),
            Grant::Prefix { words } => write!(f, "commands starting with `{}`", shell::join(words)),
            Grant::File { path } => write!(f, "edit {}", path_text(path)),
            Grant::AllEdits => f.write_str("all edits in the project"),
            Grant::Host { host } => write!(f, "fetch from {host}"),
            Grant::McpTool { server, tool } => write!(f, "MCP tool {} of {}", shell::quote(tool), shell::quote(server)),
        }
    }
}
