//! Undoes gzip, byte-order marks and UTF-16.

use std::io::{self, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = &[0x1f, 0x8b];

/// The content of a file as UTF-8, or as it is if it is binary.
pub fn plain<'a>(mut file: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut head = Vec::new();
    file.by_ref().take(4).read_to_end(&mut head)?;
    let (is_plain, is_gzip) = (is_plain(&head), head.starts_with(GZIP));
    let file = io::Cursor::new(head).chain(file);
    if is_plain {
        return Ok(Box::new(file));
    }
    let bytes: Box<dyn Read + Send> = if is_gzip { Box::new(MultiGzDecoder::new(file)) } else { Box::new(file) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// Whether [`plain`] leaves a file that begins with these bytes as it is, so that offsets in both are the same.
pub fn is_plain(head: &[u8]) -> bool {
    !head.starts_with(GZIP) && encoding_rs::Encoding::for_bom(head).is_none()
}
