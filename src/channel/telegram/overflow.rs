//! Blocks that are too long for a message: they go as a file, and their start as a message.

use super::api::Document;
use crate::text::{self, Block};

fn content(block: &Block) -> &str {
    match block {
        Block::Title(text) | Block::Text(text) | Block::Quote(text) | Block::Markdown(text) => text,
        Block::Field { value: text, .. } | Block::Code { text, .. } => text,
    }
}

pub fn byte_size(blocks: &[Block]) -> usize {
    blocks.iter().map(|block| content(block).len() + 16).sum()
}

/// The blocks as a file, with code exactly as it is.
pub fn document(name: &str, blocks: &[Block]) -> Document {
    let part = |block: &Block| match block {
        Block::Code { text, .. } | Block::Markdown(text) => format!("\n{text}\n\n"),
        other => text::plain(std::slice::from_ref(other)) + "\n",
    };
    Document { name: name.into(), bytes: blocks.iter().map(part).collect::<String>().into_bytes() }
}

/// The start of blocks that went as a file, and a pointer to it.
pub fn opening(blocks: &[Block]) -> Vec<Block> {
    let start = |text: &str, limit: usize| match text.floor_char_boundary(limit) {
        cut if cut < text.len() => format!("{}…", &text[..cut]),
        _ => text.to_owned(),
    };
    let shorten = |block: &Block| match block {
        Block::Code { language, text } => Block::Code { language, text: start(text, 500) },
        Block::Field { label, value } => Block::Field { label: label.clone(), value: start(value, 200) },
        Block::Markdown(text) | Block::Quote(text) => Block::Quote(start(text, 500)),
        Block::Title(text) => Block::Title(start(text, 200)),
        Block::Text(text) => Block::Text(start(text, 200)),
    };
    let pointer = Block::Text("This is only the start. All of it is in the file above.".into());
    blocks.iter().take(3).map(shorten).chain([pointer]).collect()
}
