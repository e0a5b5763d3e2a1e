//! Temporary files for events that wait to be sorted.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::rc::{Rc, Weak};

use arrow_buffer::MutableBuffer;
use weir_order::{Spill, ipc};
use weir_schemas::Events;

/// The bytes of waiting events that stay in memory.
pub const MEMORY_BUDGET: usize = 64 << 20;
/// Space is freed a file at a time.
const FILE_BYTES: u64 = 256 << 20;

/// Spills to files that have no name, and so vanish with their last receipt or with the process.
pub struct FileSpill {
    folder: PathBuf,
    file: Weak<File>,
    length: u64,
}

/// Where a batch lies.
pub struct Receipt {
    file: Rc<File>,
    offset: u64,
    length: usize,
}

impl FileSpill {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, file: Weak::new(), length: 0 }
    }

    fn append(&mut self, bytes: &[u8]) -> io::Result<Receipt> {
        let file = match self.file.upgrade().filter(|_| self.length < FILE_BYTES) {
            Some(file) => file,
            None => {
                let file = Rc::new(tempfile::tempfile_in(&self.folder)?);
                (self.file, self.length) = (Rc::downgrade(&file), 0);
                file
            }
        };
        let offset = self.length;
        file.write_all_at(bytes, offset)?;
        self.length += bytes.len() as u64;
        Ok(Receipt { file, offset, length: bytes.len() })
    }

    fn explain(&self, error: io::Error) -> io::Error {
        io::Error::new(error.kind(), format!("cannot sort events in {}: {error}", self.folder.display()))
    }
}

/// A clone writes files of its own.
impl Clone for FileSpill {
    fn clone(&self) -> Self {
        Self::new(self.folder.clone())
    }
}

impl Spill for FileSpill {
    type Receipt = Receipt;

    fn store(&mut self, events: &Events) -> io::Result<Receipt> {
        self.append(&ipc::encode(events)?).map_err(|error| self.explain(error))
    }

    fn load(&mut self, receipt: &Receipt) -> io::Result<Events> {
        let mut bytes = MutableBuffer::from_len_zeroed(receipt.length);
        receipt.file.read_exact_at(&mut bytes, receipt.offset).map_err(|error| self.explain(error))?;
        ipc::decode(bytes.into())
    }
}
