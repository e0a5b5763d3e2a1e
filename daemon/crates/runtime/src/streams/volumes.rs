//! Files for the older parts of a stream's index.

use std::fs::{self, File};
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use weir_order::VolumeStore;
use weir_store::{AtPath, StoreError, keep_numbered_files, write_atomically};
use xxhash_rust::xxh3::xxh3_64;

const EXTENSION: &str = "volume";

/// A folder of volumes, each named by a hash of its contents.
pub struct VolumeFiles {
    folder: PathBuf,
    /// The one that was read last.
    open: Option<(u64, File)>,
}

impl VolumeFiles {
    pub fn new(folder: PathBuf) -> Self {
        Self { folder, open: None }
    }

    /// Deletes the volumes that are not `needed`.
    pub fn keep_only(&self, needed: &[u64]) -> Result<(), StoreError> {
        if self.folder.exists() {
            keep_numbered_files(&self.folder, EXTENSION, |name| needed.contains(&name))
        } else {
            Ok(())
        }
    }

    fn path(&self, name: u64) -> PathBuf {
        self.folder.join(format!("{name}.{EXTENSION}"))
    }

    fn read(&mut self, name: u64, part: Range<usize>) -> io::Result<Vec<u64>> {
        let file = match self.open.take().filter(|(open, _)| *open == name) {
            Some((_, file)) => file,
            None => File::open(self.path(name))?,
        };
        let mut words = vec![[0; 8]; part.len()];
        file.read_exact_at(words.as_flattened_mut(), part.start as u64 * 8)?;
        self.open = Some((name, file));
        Ok(words.into_iter().map(u64::from_le_bytes).collect())
    }
}

impl VolumeStore for VolumeFiles {
    fn store(&mut self, volume: &[u64]) -> io::Result<u64> {
        let words = Vec::from_iter(volume.iter().map(|word| word.to_le_bytes()));
        let name = xxh3_64(words.as_flattened());
        (fs::create_dir_all(&self.folder).at(&self.folder))
            .and_then(|()| write_atomically(&self.path(name), |file| file.write_all_at(words.as_flattened(), 0)))
            .map_err(io::Error::other)?;
        Ok(name)
    }

    fn load(&mut self, name: u64, part: Range<usize>) -> io::Result<Vec<u64>> {
        let read = self.read(name, part);
        read.map_err(|error| {
            io::Error::other(format!("{}: {error}; `weir rebuild` makes it again", self.path(name).display()))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn volumes_are_read_in_parts_until_they_are_no_longer_needed() {
        let folder = tempfile::tempdir().unwrap();
        let mut volumes = VolumeFiles::new(folder.path().join("rules"));
        volumes.keep_only(&[]).unwrap();
        let old = volumes.store(&[1, 2, 3]).unwrap();
        let new = volumes.store(&[4, u64::MAX]).unwrap();
        assert_eq!(volumes.load(old, 1..3).unwrap(), [2, 3]);
        volumes.keep_only(&[new]).unwrap();
        assert_eq!(volumes.load(new, 0..2).unwrap(), [4, u64::MAX]);
        assert!(volumes.load(old, 0..1).unwrap_err().to_string().contains("weir rebuild"));
    }
}
