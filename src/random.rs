//! Unguessable names.

/// No look-alike characters, so that an id can be read off a phone and typed.
const ALPHABET: &[u8] = b"abcdefghjkmnpqrstuvwxyz23456789";

/// Nearly five bits a character, from a cryptographic generator.
pub fn name(length: usize) -> String {
    (0..length).map(|_| char::from(ALPHABET[rand::random_range(..ALPHABET.len())])).collect()
}
