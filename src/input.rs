//! Reads the text files that users supply, with a size limit, and decodes them to UTF-8.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use encoding_rs_io::DecodeReaderBytes;

/// Why a text file could not be read. The caller adds the file's name to the message.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("the file is larger than {} MiB", limit >> 20)]
    TooLarge { limit: u64 },
}

/// Reads a file of at most `limit` bytes of text.
pub fn read_file(path: &Path, limit: u64) -> Result<String, InputError> {
    read(File::open(path)?, limit)
}

/// Reads a stream of at most `limit` bytes of text. Invalid bytes, as in a Latin-1 comment,
/// become U+FFFD.
pub fn read(source: impl Read, limit: u64) -> Result<String, InputError> {
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(InputError::TooLarge { limit });
    }
    let mut text = String::with_capacity(bytes.len());
    decode(bytes.as_slice()).read_to_string(&mut text)?;
    Ok(text)
}

/// Wraps `source` in a reader that decodes it to UTF-8, for a stream that is too long to hold in
/// memory. The caller must limit how much it keeps.
pub fn decode<R: Read>(source: R) -> DecodeReaderBytes<R, Vec<u8>> {
    encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(source)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_saved_on_windows_read_as_clean_ones() {
        let utf16 = "\u{feff}é = 1".encode_utf16().flat_map(u16::to_le_bytes);
        for bytes in [utf16.collect(), Vec::from("\u{feff}é = 1"), "é = 1".into()] {
            assert_eq!(read(bytes.as_slice(), 64).unwrap(), "é = 1");
        }
        assert_eq!(read(&b"# \xe9\nx"[..], 64).unwrap(), "# \u{fffd}\nx");
    }

    #[test]
    fn an_endless_stream_is_refused() {
        let error = read(io::repeat(b' '), 1 << 20).unwrap_err();
        assert_eq!(error.to_string(), "the file is larger than 1 MiB");
    }
}
