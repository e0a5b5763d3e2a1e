//! A reader that knows its line number and can bound what one record takes.

use std::io::{self, BufRead, Read};

use crate::MAX_RECORD_BYTES;

pub(super) struct LineCounter<R> {
    inner: R,
    /// The line that the next byte is on.
    pub line: u64,
    /// The bytes read since it was last set to zero. Past the size of a record, reading fails.
    pub taken: usize,
}

impl<R: BufRead> LineCounter<R> {
    pub fn new(inner: R) -> Self {
        Self { inner, line: 1, taken: 0 }
    }
}

impl<R: BufRead> BufRead for LineCounter<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.taken > MAX_RECORD_BYTES {
            return Err(io::Error::other(format!("a record is over {} MiB", MAX_RECORD_BYTES >> 20)));
        }
        self.inner.fill_buf()
    }

    fn consume(&mut self, amount: usize) {
        // The bytes are already buffered, so this reads nothing.
        if amount > 0
            && let Ok(buffer) = self.inner.fill_buf()
        {
            self.line += buffer.iter().take(amount).filter(|&&byte| byte == b'\n').count() as u64;
        }
        self.taken += amount;
        self.inner.consume(amount);
    }
}

impl<R: BufRead> Read for LineCounter<R> {
    fn read(&mut self, out: &mut [u8]) -> io::Result<usize> {
        let length = self.fill_buf()?.read(out)?;
        self.consume(length);
        Ok(length)
    }
}
