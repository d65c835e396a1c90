//! Cuts a byte stream into lines, whatever it holds, and reads them as IRC messages.

use std::collections::VecDeque;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use irc_proto::{Command, Message};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::endpoint::Stream;

/// Twice the 8191 bytes of tags that a server may send.
const MAX_LINE_BYTES: usize = 16 << 10;
const WRITE_PATIENCE: Duration = Duration::from_secs(30);

/// A line over the limit is dropped whole, so that no part of it passes for a line. Invalid UTF-8 becomes `�`.
pub struct Lines {
    limit: usize,
    /// `None` within a line that is being dropped.
    partial: Option<Vec<u8>>,
    ready: VecDeque<String>,
}

impl Lines {
    pub fn new(limit: usize) -> Self {
        Self { limit, partial: Some(Vec::new()), ready: VecDeque::new() }
    }

    pub fn feed(&mut self, bytes: &[u8]) {
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.partial.take_if(|partial| partial.len() + piece.len() > self.limit);
            if let Some(partial) = &mut self.partial {
                partial.extend_from_slice(piece);
            }
            if piece.ends_with(b"\n")
                && let Some(line) = self.partial.replace(Vec::new())
            {
                self.ready.push_back(String::from_utf8_lossy(&line).trim_end_matches(['\r', '\n']).to_owned());
            }
        }
    }

    pub fn pop(&mut self) -> Option<String> {
        self.ready.pop_front()
    }
}

pub(super) struct Socket {
    stream: Box<dyn Stream>,
    lines: Lines,
}

impl Socket {
    pub fn new(stream: Box<dyn Stream>) -> Self {
        Self { stream, lines: Lines::new(MAX_LINE_BYTES) }
    }

    /// Skips what does not parse. Safe to cancel.
    pub async fn read(&mut self) -> Result<Message> {
        loop {
            while let Some(line) = self.lines.pop() {
                match line.parse() {
                    Ok(Message { command: Command::ERROR(why), .. }) => bail!("the server hung up: {why}"),
                    Ok(message) => return Ok(message),
                    Err(_) => {}
                }
            }
            let mut buffer = [0; 4096];
            let count = self.stream.read(&mut buffer).await?;
            ensure!(count > 0, "the server closed the connection");
            self.lines.feed(&buffer[..count]);
        }
    }

    /// Every line that we send passes here, so none can carry a second one.
    pub async fn write(&mut self, line: &str) -> Result<()> {
        let line = line.replace(['\r', '\n', '\0'], " ") + "\r\n";
        let write = async {
            self.stream.write_all(line.as_bytes()).await?;
            self.stream.flush().await
        };
        Ok(tokio::time::timeout(WRITE_PATIENCE, write).await.context("the server has stopped reading")??)
    }
}

/// The value of a tag, unless it is empty.
pub(super) fn tag<'a>(message: &'a Message, name: &str) -> Option<&'a str> {
    message.tags.iter().flatten().rfind(|tag| tag.0 == name)?.1.as_deref().filter(|value| !value.is_empty())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn lines_do_not_depend_on_how_the_bytes_arrive(
            bytes in prop::collection::vec(prop::sample::select(&b"ab\n\r\xff\xc3\xa9"[..]), 0..80),
            size in 1..9usize,
        ) {
            let mut lines = Lines::new(8);
            bytes.chunks(size).for_each(|chunk| lines.feed(chunk));
            let whole = bytes.split_inclusive(|&byte| byte == b'\n').filter(|it| it.len() <= 8 && it.ends_with(b"\n"));
            let expected: Vec<_> = whole.map(|line| String::from_utf8_lossy(line).trim_end().to_owned()).collect();
            prop_assert_eq!(Vec::from(lines.ready), expected);
        }

        #[test]
        fn only_a_tag_in_front_names_an_account(line in "(@|:| |;|=|\\\\|é|\r|\\+|o|#a|MODE|PRIVMSG|CAP|account=x){0,14}") {
            if let Ok(message) = line.parse::<Message>() && tag(&message, "account").is_some() {
                prop_assert!(line.starts_with('@') && line.split(' ').next().unwrap().contains("account="));
            }
        }
    }
}
