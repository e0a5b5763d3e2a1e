//! Undoes gzip, zstd, byte-order marks and UTF-16.

use std::io::{self, Read};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::logs::Counted;

const GZIP: &[u8] = &[0x1f, 0x8b];
const ZSTD: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];
/// What `pzstd` begins with.
const ZSTD_SKIPPABLE: &[u8] = &[0x50, 0x2a, 0x4d, 0x18];
/// Logs shrink up to a hundredfold, and a run of one byte a thousandfold.
const MAX_EXPANSION: u64 = 500;
/// This much is unpacked whatever the ratio. It has room for an oversized record, which costs only itself.
const FREE_BYTES: u64 = 32 << 20;

/// The content of a file as UTF-8, or as it is if it is binary.
pub fn plain<'a>(mut file: impl Read + Send + 'a) -> io::Result<Box<dyn Read + Send + 'a>> {
    let mut head = Vec::new();
    file.by_ref().take(4).read_to_end(&mut head)?;
    let file = io::Cursor::new(head.clone()).chain(file);
    if is_plain(&head) {
        return Ok(Box::new(file));
    }
    let packed = Arc::<AtomicU64>::default();
    let file = Counted { inner: file, count: packed.clone() };
    let bytes: Box<dyn Read + Send> = match is_archive(&head) {
        true if head.starts_with(GZIP) => Box::new(Bounded { archive: MultiGzDecoder::new(file), packed, bytes: 0 }),
        true => Box::new(Bounded { archive: zstd::Decoder::new(file)?, packed, bytes: 0 }),
        false => Box::new(file),
    };
    Ok(Box::new(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes)))
}

/// Whether [`plain`] leaves a file that begins with these bytes as it is, so that offsets in both are the same.
pub fn is_plain(head: &[u8]) -> bool {
    !is_archive(head) && encoding_rs::Encoding::for_bom(head).is_none()
}

/// Whether a file that begins with these bytes is compressed.
pub fn is_archive(head: &[u8]) -> bool {
    [GZIP, ZSTD, ZSTD_SKIPPABLE].iter().any(|magic| head.starts_with(magic))
}

/// Unpacks an archive, and gives up on a bomb.
struct Bounded<R> {
    archive: R,
    /// How much of the archive has been read.
    packed: Arc<AtomicU64>,
    bytes: u64,
}

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let packed = self.packed.load(Ordering::Relaxed);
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
