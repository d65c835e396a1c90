//! `/diff`: what has changed in a working tree since the last commit, new files included.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{Input, Operator, Output, chat, field};
use crate::files;
use crate::gemini::program::Surroundings;
use crate::gemini::subcommand::{Ending, Subcommand};
use crate::hub::commands::Reply;
use crate::text::{self, Block};

/// A longer diff goes as a file.
const MAX_INLINE_BYTES: usize = 3000;
/// Past this much in all, new files are only named.
const MAX_NEW_BYTES: u64 = 4 << 20;

impl Operator {
    /// Of the terminal session that the message is for, else of the chat's folder.
    pub(super) fn diff(self: &Arc<Self>, input: &Input) -> Result<Reply> {
        let (operator, chat) = (self.clone(), input.chat);
        let terminal = input.sender.session.clone().or(self.memory(chat)?.target).and_then(|id| self.terminal(&id));
        let folder = terminal.map_or_else(|| self.folder(chat), |terminal| Ok(terminal.cwd.clone()))?;
        self.in_background(chat, async move {
            let diff = operator.changes(chat, &folder).await?;
            let mut reply = Reply::of(vec![field("Working tree", folder.to_string_lossy())]);
            if diff.len() > MAX_INLINE_BYTES {
                return Ok(Output::File { name: "changes.diff".into(), bytes: diff.into_bytes(), reply });
            }
            reply.blocks.push(match diff.trim_end() {
                "" => Block::Text("Nothing has changed since the last commit.".into()),
                diff => Block::Code { language: "diff", text: text::visible(diff) },
            });
            Ok(Output::Reply(reply))
        })
    }

    async fn changes(&self, chat: i64, folder: &Path) -> Result<String> {
        // A repository's own config can make git run programs.
        let place = self.trusted_surroundings(&(chat::name(chat) + chat::ASIDE), folder).await?;
        self.git(&place, "rev-parse --show-toplevel").await?;
        let base = match self.git(&place, "rev-parse --verify HEAD").await {
            Ok(commit) => commit,
            Err(_) => self.git(&place, "hash-object -t tree --stdin").await?,
        };
        let tracked = self.git(&place, &format!("diff --no-color --no-ext-diff --no-textconv {base} -- .")).await?;
        let untracked = self.git(&place, "ls-files --others --exclude-standard -z").await?;
        let whole = move || text::redact_output(&(tracked + &new_files(&place.folder, &untracked))).into_owned();
        Ok(tokio::task::spawn_blocking(whole).await?)
    }

    async fn git(&self, place: &Surroundings, line: &str) -> Result<String> {
        let git = place.find(Path::new("git")).context("git was not found")?;
        let words: Vec<&str> = ["--no-optional-locks"].into_iter().chain(line.split_whitespace()).collect();
        let printed =
            Subcommand::new(place.start(&git, &words)?, self.command_timeout()).without_input().advance().await?;
        ensure!(printed.ending == Ending::Success, "git failed: {}", printed.stderr.trim());
        Ok(printed.stdout)
    }
}

fn new_files(folder: &Path, names: &str) -> String {
    let mut room = MAX_NEW_BYTES;
    let mut content = |path: PathBuf| {
        room = room.checked_sub(path.symlink_metadata().ok().filter(|file| file.is_file())?.len())?;
        files::read_text(&path).ok()?.filter(|content| !content.contains('\0'))
    };
    let show = |name: &str| match (content(folder.join(name)), text::visible_line(name)) {
        (Some(content), name) => format!("--- /dev/null\n+++ b/{name}\n{}", text::unified_diff("", &content)),
        (None, name) => format!("New, and not shown as it is large or no text: {name}\n"),
    };
    names.split_terminator('\0').map(show).collect()
}
