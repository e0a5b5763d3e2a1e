//! Temporary storage for what does not fit in memory. Analysis code is handed a [`Spill`], and so touches no file.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use arrow_buffer::{Buffer, MutableBuffer};

/// Space is freed a file at a time.
const FILE_BYTES: u64 = 256 << 20;

/// Somewhere to put bytes for a while.
pub trait Spill: Send + Sync {
    /// Stores `bytes`.
    fn store(&self, bytes: &[u8]) -> io::Result<Box<dyn Spilled>>;
}

/// Bytes that have been spilled. Dropping it frees their space.
pub trait Spilled: Send + Sync {
    /// Reads them back.
    fn load(&self) -> io::Result<Buffer>;
}

/// A [`Spill`] that keeps everything in memory after all.
#[derive(Clone, Copy, Debug, Default)]
pub struct InMemory;

impl Spill for InMemory {
    fn store(&self, bytes: &[u8]) -> io::Result<Box<dyn Spilled>> {
        Ok(Box::new(Buffer::from(bytes)))
    }
}

impl Spilled for Buffer {
    fn load(&self) -> io::Result<Buffer> {
        Ok(self.clone())
    }
}

/// Spills to files that have no name, and so vanish with their last [`Spilled`] or with the process.
#[derive(Debug)]
pub struct TempFiles {
    folder: PathBuf,
    /// The file that is being filled, and its length.
    current: Mutex<(Weak<File>, u64)>,
}

struct FileRange {
    file: Arc<File>,
    offset: u64,
    length: usize,
}

impl TempFiles {
    /// Spills to `folder`.
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, current: Mutex::default() }
    }

    fn append(&self, bytes: &[u8]) -> io::Result<FileRange> {
        let mut current = self.current.lock().unwrap_or_else(PoisonError::into_inner);
        let (file, offset) = match current.0.upgrade().filter(|_| current.1 < FILE_BYTES) {
            Some(file) => (file, current.1),
            None => (Arc::new(tempfile::tempfile_in(&self.folder)?), 0),
        };
        *current = (Arc::downgrade(&file), offset + bytes.len() as u64);
        drop(current);
        file.write_all_at(bytes, offset)?;
        Ok(FileRange { file, offset, length: bytes.len() })
    }
}

impl Spill for TempFiles {
    fn store(&self, bytes: &[u8]) -> io::Result<Box<dyn Spilled>> {
        let explain = |error: io::Error| {
            io::Error::new(error.kind(), format!("cannot sort events in {}: {error}", self.folder.display()))
        };
        Ok(Box::new(self.append(bytes).map_err(explain)?))
    }
}

impl Spilled for FileRange {
    fn load(&self) -> io::Result<Buffer> {
        let mut bytes = MutableBuffer::from_len_zeroed(self.length);
        self.file.read_exact_at(&mut bytes, self.offset)?;
        Ok(bytes.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_spilled_comes_back_and_leaves_no_file() {
        let folder = tempfile::tempdir().unwrap();
        let spill = TempFiles::new(folder.path().into());
        let spilled = [&b"first"[..], b"second"].map(|bytes| spill.store(bytes).unwrap());
        assert_eq!(spilled.map(|spilled| spilled.load().unwrap().to_vec()), [&b"first"[..], b"second"]);
        assert_eq!(folder.path().read_dir().unwrap().count(), 0);
    }

    #[test]
    fn a_folder_that_cannot_be_written_is_named() {
        let error = TempFiles::new("/no/such/folder".into()).store(b"x").err().unwrap();
        assert!(error.to_string().contains("/no/such/folder"), "{error}");
    }
}
