//! Photos, voice notes and documents, as input for the model.

use std::pin::Pin;

use anyhow::{Result, bail, ensure};

use crate::gemini::acp::Part;
use crate::text;

/// The model takes requests of 20 MB, and encoding adds a third.
pub const MAX_ATTACHMENT_BYTES: usize = 14 << 20;
const MAX_TEXT_BYTES: usize = 1 << 20;
const IMAGES: [&str; 5] = ["image/jpeg", "image/png", "image/webp", "image/heic", "image/heif"];

pub struct Attachment {
    /// As the sender's device gave them, and so not to be relied on.
    pub name: String,
    pub mime_type: String,
    /// Fetched only when the message's turn comes, so that messages keep their order.
    pub bytes: Pin<Box<dyn Future<Output = Result<Vec<u8>>> + Send>>,
}

impl Attachment {
    /// Nothing is written to disk.
    pub(super) async fn into_part(self) -> Result<Part> {
        let (bytes, name) = (self.bytes.await?, text::preview(&self.name, 100));
        ensure!(!bytes.is_empty(), "the file is empty");
        let mime_type = if bytes.starts_with(b"%PDF-") { "application/pdf".into() } else { self.mime_type };
        if IMAGES.contains(&&*mime_type) || mime_type.starts_with("audio/") || mime_type == "application/pdf" {
            return Ok(Part::Media { mime_type, bytes });
        }
        let Some(content) = text::decode(&bytes).ok().filter(|content| !content.contains('\0')) else {
            bail!("Gemini reads text, PDF, pictures and sound, and this file is none of those");
        };
        ensure!(content.len() <= MAX_TEXT_BYTES, "a text file may have at most {} MB", MAX_TEXT_BYTES >> 20);
        Ok(Part::Text(format!("\n\nThe attached file {name:?}:\n{content}\n(End of the attached file.)")))
    }
}
