//! What a file holds once compression, UTF-16 and a leading hole are undone. All offsets count these bytes.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::sync::Arc;

const UTF8_BOM: &[u8] = b"\xef\xbb\xbf";

/// An open file.
pub(super) struct Content {
    file: Arc<File>,
    coding: Coding,
    /// The bytes last read.
    window: Vec<u8>,
}

enum Coding {
    /// The file's own bytes from this one on, which can be read in any order.
    Plain { base: u64 },
    /// Going back means starting over.
    Encoded { is_archive: bool, stream: Option<EncodedStream> },
}

struct EncodedStream {
    reader: Box<dyn Read + Send>,
    window_start: u64,
    /// How the reader ended, once it has.
    read_end: ReadEnd,
}

/// What follows the bytes that were read.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum ReadEnd {
    More,
    /// Nothing, for now.
    End,
    /// The end of an archive.
    Sealed,
    /// An archive breaks off or is damaged here.
    Broken(String),
}

impl Content {
    pub(super) fn new(file: File) -> io::Result<Self> {
        let mut content = Self { file: Arc::new(file), coding: Coding::Plain { base: 0 }, window: Vec::new() };
        content.look_again()?;
        Ok(content)
    }

    /// Forgets what was learnt of the file, as it may have been rewritten.
    pub(super) fn look_again(&mut self) -> io::Result<()> {
        let mut magic = Vec::new();
        self.raw(0).take(4).read_to_end(&mut magic)?;
        self.coding = if magic.starts_with(UTF8_BOM) {
            Coding::Plain { base: UTF8_BOM.len() as u64 }
        } else if weir_decode::is_plain(&magic) {
            Coding::Plain { base: if magic.first() == Some(&0) { self.hole()? } else { 0 } }
        } else {
            Coding::Encoded { is_archive: weir_decode::is_archive(&magic), stream: None }
        };
        Ok(())
    }

    pub(super) fn file(&self) -> &File {
        &self.file
    }

    pub(super) fn is_encoded(&self) -> bool {
        matches!(self.coding, Coding::Encoded { .. })
    }

    /// Whether closing it would mean decompressing everything again.
    pub(super) fn is_streaming(&self) -> bool {
        matches!(self.coding, Coding::Encoded { stream: Some(_), .. })
    }

    /// Gives back all memory, but keeps the file open.
    pub(super) fn release_memory(&mut self) {
        self.window = Vec::new();
        if let Coding::Encoded { stream, .. } = &mut self.coding {
            *stream = None;
        }
    }

    /// How many of the file's `size` bytes follow `offset`. An encoded file counts in full until it has been read.
    pub(super) fn unread(&self, offset: u64, size: u64) -> u64 {
        match self.coding {
            Coding::Plain { base } => size.saturating_sub(base + offset),
            Coding::Encoded { .. } => size,
        }
    }

    /// Everything, from the start.
    pub(super) fn reader(&self) -> io::Result<Box<dyn Read + Send>> {
        if let Coding::Plain { base } = self.coding {
            return Ok(Box::new(self.raw(base)));
        }
        let mut reader = BufReader::new(weir_decode::plain(self.raw(0))?);
        skip_zeros(&mut reader)?;
        Ok(Box::new(reader))
    }

    /// As much of `range` as there is.
    pub(super) fn read(&mut self, range: Range<u64>) -> io::Result<(&[u8], ReadEnd)> {
        let wanted = range.end - range.start;
        if let Coding::Plain { base } = self.coding {
            let there = self.file.metadata()?.len().saturating_sub(base + range.start);
            self.window.clear();
            self.window.reserve(wanted.min(there) as usize + 1);
            self.raw(base + range.start).take(wanted).read_to_end(&mut self.window)?;
            return Ok((&self.window, if self.window.len() as u64 == wanted { ReadEnd::More } else { ReadEnd::End }));
        }
        let read_end = self.slide(range)?;
        let length = self.window.len().min(wanted as usize);
        Ok((&self.window[..length], if length as u64 == wanted { ReadEnd::More } else { read_end }))
    }

    /// Moves a stream's window to the start of `range` and fills it.
    fn slide(&mut self, range: Range<u64>) -> io::Result<ReadEnd> {
        let usable =
            matches!(&self.coding, Coding::Encoded { stream: Some(open), .. } if open.window_start <= range.start);
        let fresh = (!usable).then(|| self.reader());
        let Coding::Encoded { is_archive, stream } = &mut self.coding else { return Ok(ReadEnd::End) };
        if let Some(reader) = fresh {
            *stream = None;
            self.window = Vec::new();
            match reader {
                Ok(reader) => *stream = Some(EncodedStream { reader, window_start: 0, read_end: ReadEnd::More }),
                Err(error) => return broken(error),
            }
        }
        let Some(stream) = stream else { return Ok(ReadEnd::End) };
        loop {
            let passed = (range.start - stream.window_start).min(self.window.len() as u64);
            self.window.drain(..passed as usize);
            stream.window_start += passed;
            let missing = range.end.saturating_sub(stream.window_start + self.window.len() as u64).min(1 << 20);
            if missing == 0 || stream.read_end != ReadEnd::More {
                return Ok(stream.read_end.clone());
            }
            stream.read_end = match stream.reader.by_ref().take(missing).read_to_end(&mut self.window) {
                Ok(count) if count as u64 == missing => ReadEnd::More,
                Ok(_) if *is_archive => ReadEnd::Sealed,
                Ok(_) => ReadEnd::End,
                Err(error) => broken(error)?,
            };
        }
    }

    /// The length of the zeros that a writer without append mode leaves before its first line after a truncation.
    fn hole(&self) -> io::Result<u64> {
        let start = rustix::fs::seek(&self.file, rustix::fs::SeekFrom::Data(0)).unwrap_or(0);
        Ok(start + skip_zeros(&mut BufReader::with_capacity(1 << 16, self.raw(start)))?)
    }

    fn raw(&self, offset: u64) -> RawReader {
        RawReader { file: self.file.clone(), offset }
    }
}

/// Tells a fault in the bytes from a failure of the disk.
fn broken(error: io::Error) -> io::Result<ReadEnd> {
    if error.raw_os_error().is_some() { Err(error) } else { Ok(ReadEnd::Broken(error.to_string())) }
}

fn skip_zeros(reader: &mut impl BufRead) -> io::Result<u64> {
    let mut skipped = 0;
    loop {
        let zeros = reader.fill_buf()?.iter().take_while(|&&byte| byte == 0).count();
        if zeros == 0 {
            return Ok(skipped);
        }
        reader.consume(zeros);
        skipped += zeros as u64;
    }
}

/// A reader with an offset of its own, so that several can share a descriptor.
struct RawReader {
    file: Arc<File>,
    offset: u64,
}

impl Read for RawReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.file.read_at(buffer, self.offset)?;
        self.offset += count as u64;
        Ok(count)
    }
}
