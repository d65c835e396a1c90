//! A frame is a 4-byte big-endian length, then that many bytes of JSON.

use std::io::{self, ErrorKind, Read};

use byteorder::{BigEndian, ByteOrder, ReadBytesExt};
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

/// Gemini's report of a written file holds its text four times, so this allows for files of some 15 MB.
pub const MAX_BYTES: usize = 64 << 20;

/// Memory is taken as bytes arrive, never on a length's word alone.
const FIRST_ALLOCATION: usize = 64 << 10;

/// The whole frame, so that it goes out in one write.
pub fn encode(message: &impl Serialize, limit: usize) -> io::Result<Vec<u8>> {
    let mut frame = Vec::with_capacity(1024);
    frame.extend([0; 4]);
    serde_json::to_writer(&mut frame, message)?;
    write_length(&mut frame, limit)?;
    Ok(frame)
}

pub(super) fn write_length(frame: &mut [u8], limit: usize) -> io::Result<()> {
    let length = checked(frame.len() - 4, limit)?;
    BigEndian::write_u32(frame, length as u32);
    Ok(())
}

pub fn read_length(reader: &mut impl Read, limit: usize) -> io::Result<usize> {
    checked(reader.read_u32::<BigEndian>()? as usize, limit)
}

/// Uses the room that `body` has, in place of what it holds.
pub fn read_body(reader: &mut impl Read, length: usize, mut body: Vec<u8>) -> io::Result<Vec<u8>> {
    body.clear();
    Read::take(reader, length as u64).read_to_end(&mut body)?;
    whole(body, length)
}

/// Not safe to cancel: a part of the frame may have been consumed.
pub async fn read(reader: &mut (impl AsyncRead + Unpin), limit: usize) -> io::Result<Vec<u8>> {
    let length = checked(reader.read_u32().await? as usize, limit)?;
    let mut body = Vec::with_capacity(length.min(FIRST_ALLOCATION));
    reader.take(length as u64).read_to_end(&mut body).await?;
    whole(body, length)
}

pub async fn write(writer: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    writer.write_all(&encode(message, MAX_BYTES)?).await
}

fn checked(length: usize, limit: usize) -> io::Result<usize> {
    if length > limit {
        let message = format!("a message of {length} bytes is over the limit of {limit} bytes");
        return Err(io::Error::new(ErrorKind::InvalidData, message));
    }
    Ok(length)
}

fn whole(body: Vec<u8>, length: usize) -> io::Result<Vec<u8>> {
    if body.len() < length {
        return Err(io::Error::new(ErrorKind::UnexpectedEof, "the connection ended in the middle of a message"));
    }
    Ok(body)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn read_blocking(reader: &mut impl Read, limit: usize) -> io::Result<Vec<u8>> {
        let length = read_length(reader, limit)?;
        read_body(reader, length, Vec::new())
    }

    proptest! {
        #![proptest_config(crate::seeded(512))]

        #[test]
        fn a_frame_reads_back_and_a_cut_one_never_does(text in ".*", cut in any::<prop::sample::Index>()) {
            let frame = encode(&text, MAX_BYTES).unwrap();
            let body = read_blocking(&mut frame.as_slice(), MAX_BYTES).unwrap();
            prop_assert_eq!(serde_json::from_slice::<String>(&body).unwrap(), text);
            prop_assert!(read_blocking(&mut &frame[..cut.index(frame.len())], MAX_BYTES).is_err());
        }

        #[test]
        fn any_bytes_give_an_error_or_exactly_the_stated_length(length in 0u32..80, rest in any::<Vec<u8>>()) {
            let bytes = [&length.to_be_bytes()[..], &rest].concat();
            let expected = rest.get(..length as usize).filter(|_| length <= 64);
            let read = read_blocking(&mut bytes.as_slice(), 64).ok();
            prop_assert_eq!(read.as_deref(), expected);
        }
    }
}
