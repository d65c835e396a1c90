//! A client's end of a connection. Synchronous, so that hooks need no runtime.

use std::io::{self, BufReader, ErrorKind, Write};
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;

use super::{Reply, frame};
use crate::paths::Paths;
use crate::platform::{self, Stream};

/// How long the daemon may take over anything that waits on no person.
pub(super) const PATIENCE: Duration = Duration::from_secs(8);

pub const SILENT: &str = "the daemon does not answer; run `gemini-shadow doctor`";

/// No reply but an answer is longer.
const LONGEST_ASIDE: usize = 64 << 10;

pub struct Connection(BufReader<Stream>);

impl Connection {
    pub(super) fn open(paths: &Paths) -> Result<Option<Self>> {
        let socket = paths.socket();
        match platform::connect(&socket) {
            Ok(stream) => Ok(Some(Self(BufReader::with_capacity(1024, stream)))),
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::ConnectionRefused) => Ok(None),
            Err(error) if error.kind() == ErrorKind::TimedOut => Err(lost(error)),
            Err(error) => Err(error).with_context(|| format!("cannot connect to {}", socket.display())),
        }
    }

    /// `None` if the request has to be sent again, to the next daemon.
    pub(super) fn exchange(&mut self, request: &mut Vec<u8>) -> Result<Option<String>> {
        let stream = self.0.get_mut();
        // macOS refuses this once the peer has closed, which the write then tells.
        let _ = stream.set_write_timeout(Some(PATIENCE));
        match stream.write_all(request) {
            // It was on its way out, and has not acted on the request.
            Err(error) if matches!(error.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset) => Ok(None),
            Err(error) => Err(lost(error)),
            Ok(()) => self.next_json(Some(PATIENCE), request),
        }
    }

    /// The next answer, or `None` if the daemon is making way for another.
    pub fn next<T: DeserializeOwned>(&mut self, patience: Option<Duration>) -> Result<Option<T>> {
        self.next_json(patience, &mut Vec::new())?.map(|answer| parse(&answer)).transpose()
    }

    fn next_json(&mut self, mut patience: Option<Duration>, request: &mut Vec<u8>) -> Result<Option<String>> {
        loop {
            // macOS refuses this once the peer has closed, while its answer can still be read.
            let _ = self.0.get_ref().set_read_timeout(patience);
            let length = match frame::read_length(&mut self.0, frame::MAX_BYTES) {
                // A reset means that it closed with our request unread.
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return Ok(None),
                length => length.map_err(lost)?,
            };
            // A stamped write comes back whole. Its request is not needed again, and gives up its room.
            let room = if length > LONGEST_ASIDE { std::mem::take(request) } else { Vec::with_capacity(length) };
            let reply = frame::read_body(&mut self.0, length, room).map_err(lost)?;
            let mut reply = String::from_utf8(reply).context("the daemon's answer is not text")?;
            match parse::<Reply<&RawValue>>(&reply)? {
                Reply::Ok(answer) => {
                    // Cut out in place, as it may hold a whole file.
                    let (start, length) = (answer.get().as_ptr().addr() - reply.as_ptr().addr(), answer.get().len());
                    reply.truncate(start + length);
                    reply.drain(..start);
                    return Ok(Some(reply));
                }
                Reply::Error(cause) => return Err(anyhow::Error::msg(cause)),
                Reply::Wait(seconds) => patience = Some(Duration::from_secs(seconds).saturating_add(PATIENCE)),
                Reply::Restarting => return Ok(None),
            }
        }
    }

    /// For a conversation that goes on in both directions.
    pub fn writer(&self) -> io::Result<Stream> {
        self.0.get_ref().try_clone()
    }
}

pub(super) fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    serde_json::from_str(json).context("the daemon's answer makes no sense")
}

fn lost(error: io::Error) -> anyhow::Error {
    match error.kind() {
        ErrorKind::WouldBlock | ErrorKind::TimedOut => anyhow!(SILENT),
        ErrorKind::UnexpectedEof => anyhow!("the daemon stopped before it answered"),
        _ => anyhow::Error::new(error).context("lost the daemon"),
    }
}
