//! A consumer's saved state.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use crc32fast::Hasher;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::durable::{if_present, remove_if_present, rename};
use crate::{AtPath, FORMAT_VERSION, StoreError, write_atomically};

const MAGIC: [u8; 4] = *b"weir";

/// A file that holds one value in postcard encoding, behind a format version and a checksum.
///
/// The generation before is kept, and is used if the newest is damaged.
#[derive(Clone, Debug)]
pub struct Checkpoint {
    newest: PathBuf,
    previous: PathBuf,
}

/// A saved state, in the layout of the format that it was saved in.
pub enum Versioned<T, Old> {
    /// This release's.
    Current(T),
    /// The first release's.
    Format1(Old),
}

impl Checkpoint {
    /// The checkpoint at `path`, which need not exist yet.
    pub fn new(path: PathBuf) -> Self {
        Self { previous: path.with_added_extension("previous"), newest: path }
    }

    /// Makes `state` the newest generation.
    pub fn save(&self, state: &impl Serialize) -> Result<(), StoreError> {
        if self.newest.exists() {
            rename(&self.newest, &self.previous)?;
        }
        // Straight to the file, since a large state would otherwise be in memory twice.
        write_atomically(&self.newest, |file| {
            file.write_all(&header(FORMAT_VERSION, 0))?;
            let mut body = BufWriter::with_capacity(1 << 20, ChecksumWriter { file, sum: Hasher::new(), fault: None });
            let encoded =
                postcard::to_io(state, &mut body).map(drop).map_err(io::Error::other).and_then(|()| body.flush());
            let ChecksumWriter { file, sum, fault } = body.into_parts().0;
            fault.map_or(encoded, Err)?;
            file.write_all_at(&header(FORMAT_VERSION, sum.finalize()), 0)
        })
    }

    /// The newest sound generation, or `None` if nothing was ever saved.
    pub fn load<T: DeserializeOwned>(&self) -> Result<Option<T>, StoreError> {
        Ok(self.load_versioned()?.map(|(Versioned::Current(state) | Versioned::Format1(state))| state))
    }

    /// The same for a state whose layout has changed since format 1.
    pub fn load_versioned<T, Old>(&self) -> Result<Option<Versioned<T, Old>>, StoreError>
    where
        T: DeserializeOwned,
        Old: DeserializeOwned,
    {
        match read(&self.newest) {
            Ok(None) => read(&self.previous),
            Err(damage @ StoreError::Damaged { .. }) => {
                let Ok(Some(state)) = read(&self.previous) else { return Err(damage) };
                tracing::warn!("{damage}; going on from the checkpoint before it");
                // Left in place, it would displace the sound generation at the next save.
                fs::remove_file(&self.newest).at(&self.newest)?;
                Ok(Some(state))
            }
            result => result,
        }
    }

    /// Removes both generations.
    pub fn clear(&self) -> Result<(), StoreError> {
        remove_if_present(&self.previous).and_then(|()| remove_if_present(&self.newest))
    }
}

fn header(version: u32, checksum: u32) -> [u8; 12] {
    let words = [MAGIC, version.to_le_bytes(), checksum.to_le_bytes()];
    std::array::from_fn(|byte| words.as_flattened()[byte])
}

/// Checksums what it writes, and keeps the cause of a failure, which postcard would report as "buffer full".
struct ChecksumWriter<'a> {
    file: &'a File,
    sum: Hasher,
    fault: Option<io::Error>,
}

impl Write for ChecksumWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.sum.update(bytes);
        self.file.write_all(bytes).map(|()| bytes.len()).map_err(|fault| self.fault.insert(fault).kind().into())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn read<T: DeserializeOwned, Old: DeserializeOwned>(path: &Path) -> Result<Option<Versioned<T, Old>>, StoreError> {
    let Some(bytes) = if_present(fs::read(path)).at(path)? else { return Ok(None) };
    let (head, body) = bytes.split_first_chunk().ok_or_else(|| StoreError::damaged(path, "it is cut short"))?;
    let checksum = crc32fast::hash(body);
    let state = if *head == header(FORMAT_VERSION, checksum) {
        postcard::from_bytes(body).map(Versioned::Current)
    } else if *head == header(1, checksum) {
        postcard::from_bytes(body).map(Versioned::Format1)
    } else {
        return Err(StoreError::damaged(path, "its header or checksum is wrong"));
    };
    state.map(Some).map_err(|error| StoreError::damaged(path, error))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_damaged_generation_falls_back_and_two_are_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoint = Checkpoint::new(folder.path().join("state"));
        assert_eq!(checkpoint.load::<u32>().unwrap(), None);
        checkpoint.save(&1u32).unwrap();
        checkpoint.save(&2u32).unwrap();
        assert_eq!(checkpoint.load::<u32>().unwrap(), Some(2));

        fs::write(&checkpoint.newest, [0; 13]).unwrap();
        assert_eq!(checkpoint.load::<u32>().unwrap(), Some(1));

        checkpoint.save(&3u32).unwrap();
        fs::write(&checkpoint.newest, b"weir").unwrap();
        fs::write(&checkpoint.previous, b"").unwrap();
        assert!(matches!(checkpoint.load::<u32>(), Err(StoreError::Damaged { .. })));
    }
}
