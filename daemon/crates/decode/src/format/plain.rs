//! Undoes gzip, byte-order marks and UTF-16.

use std::io::{self, Read, Take};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

const GZIP: &[u8] = &[0x1f, 0x8b];
/// Logs shrink up to a hundredfold, and a run of one byte a thousandfold.
const MAX_EXPANSION: u64 = 500;
/// This much is unpacked whatever the ratio. It has room for an oversized record, which costs only itself.
const FREE_BYTES: u64 = 32 << 20;

/// The content of a file as UTF-8, or as it is if it is binary.
pub fn plain<'a>(mut file: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut head = Vec::new();
    file.by_ref().take(4).read_to_end(&mut head)?;
    let is_plain = is_plain(&head);
    let is_gzip = head.starts_with(GZIP);
    let file = io::Cursor::new(head).chain(file);
    if is_plain {
        return Ok(Box::new(file));
    }
    let bytes: Box<dyn Read + Send> = if is_gzip { Box::new(Gunzip::new(file)) } else { Box::new(file) };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// Whether [`plain`] leaves a file that begins with these bytes as it is, so that offsets in both are the same.
pub fn is_plain(head: &[u8]) -> bool {
    !head.starts_with(GZIP) && encoding_rs::Encoding::for_bom(head).is_none()
}

/// Undoes gzip, and gives up on a bomb.
struct Gunzip<R> {
    /// What is left of the limit tells how much was read.
    archive: MultiGzDecoder<Take<R>>,
    bytes: u64,
}

impl<R: Read> Gunzip<R> {
    fn new(file: R) -> Self {
        Self { archive: MultiGzDecoder::new(file.take(u64::MAX)), bytes: 0 }
    }
}

impl<R: Read> Read for Gunzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let packed = u64::MAX - self.archive.get_ref().limit();
        if self.bytes > FREE_BYTES + packed.saturating_mul(MAX_EXPANSION) {
            return Err(io::Error::other(format!(
                "it unpacks to over {MAX_EXPANSION} times its size; unpack it first"
            )));
        }
        let length = self.archive.read(buffer)?;
        // A log that was truncated under its writer begins with a hole, which may be of any size.
        if self.bytes > 0 || buffer[..length].iter().fold(0, |all, byte| all | byte) != 0 {
            self.bytes += length as u64;
        }
        Ok(length)
    }
}
