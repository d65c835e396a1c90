//! Reads text files as editors save them.

use anyhow::{Result, ensure};

/// Decodes UTF-8, or whatever a byte order mark announces. The mark is removed.
pub fn decode(bytes: &[u8]) -> Result<String> {
    let (text, encoding, malformed) = encoding_rs::UTF_8.decode(bytes);
    ensure!(!malformed, "the text is not valid {}; save the file as UTF-8", encoding.name());
    Ok(text.into_owned())
}

/// Like [`decode`], with `�` for whatever is malformed.
pub fn decode_lossy(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_picks_the_encoding() {
        for bytes in [&b"\xC3\xA9"[..], b"\xEF\xBB\xBF\xC3\xA9", b"\xFF\xFE\xE9\0", b"\xFE\xFF\0\xE9"] {
            assert_eq!(decode(bytes).unwrap(), "é");
        }
    }

    #[test]
    fn malformed_bytes_are_refused_with_the_fix() {
        assert_eq!(decode(b"caf\xE9").unwrap_err().to_string(), "the text is not valid UTF-8; save the file as UTF-8");
    }
}
