//! Keeps the Parquet library from allocating whatever size a file claims for a page or for its footer.

use std::sync::Arc;

use bytes::Bytes;
use parquet::errors::{ParquetError, Result};
use parquet::file::reader::{ChunkReader, Length};

const MAX_PAGE_BYTES: u64 = 256 << 20;
/// In Thrift's compact form: the next field, a 32-bit integer.
const NEXT_INTEGER: u8 = 0x15;

/// A file whose page headers are looked at as the library comes to them.
pub(super) struct SmallPages<R>(pub Arc<R>);

impl<R> Clone for SmallPages<R> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<R: Length> Length for SmallPages<R> {
    fn len(&self) -> u64 {
        self.0.len()
    }
}

impl<R: ChunkReader> ChunkReader for SmallPages<R> {
    type T = R::T;

    /// A page header opens with the page's type, and then twice its size when unpacked.
    fn get_read(&self, start: u64) -> Result<R::T> {
        if let Ok(head) = self.0.get_bytes(start, 16)
            && let [NEXT_INTEGER, _, NEXT_INTEGER, size @ ..] = &head[..]
        {
            check(prost::decode_length_delimiter(size).map_or(0, |doubled| doubled / 2))?;
        }
        self.0.get_read(start)
    }

    fn get_bytes(&self, start: u64, length: usize) -> Result<Bytes> {
        check(length).and_then(|()| self.0.get_bytes(start, length))
    }
}

fn check(bytes: usize) -> Result<()> {
    if bytes as u64 > MAX_PAGE_BYTES {
        let message = format!("a page is over {} MiB; write the file with smaller pages", MAX_PAGE_BYTES >> 20);
        return Err(ParquetError::General(message));
    }
    Ok(())
}
