//! Compresses the text that the library holds for drivers, which would otherwise be most of its size.

use std::io::{self, Write};

use lzma_rust2::{LzmaOptions, LzmaWriter};

/// In the `.lzma` format, which `src/backend/sources.rs` reads.
pub fn compress(text: &[u8]) -> io::Result<Vec<u8>> {
    // Each use allocates the dictionary, and few texts are longer than this. Text has no alignment for `pb` to learn.
    let options = LzmaOptions { dict_size: 1 << 18, pb: 0, ..LzmaOptions::with_preset(5) };
    let mut writer = LzmaWriter::new_use_header(Vec::new(), &options, Some(text.len() as u64))?;
    writer.write_all(text)?;
    writer.finish()
}
