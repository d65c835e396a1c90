//! Reading text as people save it, and writing files that only their owner can read.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::{platform, text};

const MAX_TEXT_FILE_BYTES: u64 = 32 << 20;

/// The file's text, or `None` if there is no such file.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    read(path, text::decode)
}

/// For searching another program's file: as much of it as is text, and nothing if it cannot be read.
pub fn skim(path: &Path) -> String {
    read(path, |bytes| Ok(text::decode_lossy(bytes))).ok().flatten().unwrap_or_default()
}

fn read(path: &Path, decode: fn(&[u8]) -> Result<String>) -> Result<Option<String>> {
    let read = || {
        let metadata = match fs::metadata(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            other => other?,
        };
        // Opening a pipe or a device could block for ever.
        ensure!(metadata.is_file(), "it is not a regular file");
        ensure!(metadata.len() <= MAX_TEXT_FILE_BYTES, "it is larger than {} MB", MAX_TEXT_FILE_BYTES >> 20);
        let mut bytes = Vec::new();
        File::open(path)?.read_to_end(&mut bytes)?;
        decode(&bytes).map(Some)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}

/// Replaces the file in one step. A link is followed, so that a dotfiles setup stays intact.
pub fn write_private(path: &Path, contents: &[u8]) -> Result<()> {
    replace(path, contents, None)
}

/// Like [`write_private`], for a file that is not ours: if it exists, it keeps its mode.
pub fn write_keeping_mode(path: &Path, contents: &[u8]) -> Result<()> {
    replace(path, contents, fs::metadata(path).ok().map(|present| present.permissions()))
}

fn replace(path: &Path, contents: &[u8], mode: Option<fs::Permissions>) -> Result<()> {
    let write = || {
        let target = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        let folder = target.parent().context("it has no folder")?;
        platform::create_private_folder(folder)?;
        let mut file = tempfile::Builder::new().make_in(folder, platform::create_private)?;
        file.write_all(contents)?;
        mode.map_or(Ok(()), |mode| file.as_file().set_permissions(mode))?;
        file.as_file().sync_all()?;
        file.persist(&target)?;
        anyhow::Ok(())
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
