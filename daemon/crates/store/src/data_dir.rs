//! The data directory: its lock, format version and folders.

use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};

use crate::durable::{if_present, remove_drafts};
use crate::{AtPath, StoreError, VersionedFolder, write_atomically};

/// The version of everything stored under a data directory.
pub const FORMAT_VERSION: u32 = 2;

/// Folders in which weir deletes what it no longer needs.
const MANAGED: [&str; 6] = ["log", "state", "scratch", "snapshots", "executions", "dead-letters"];

/// A data directory that this process alone may write, for as long as the value lives.
#[derive(Debug)]
pub struct DataDir {
    root: PathBuf,
    _lock: File,
}

impl DataDir {
    /// Creates the directory if need be, and locks it.
    pub fn open(root: &Path) -> Result<Self, StoreError> {
        fs::create_dir_all(root).at(root)?;
        let lock = File::open(root).at(root)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => StoreError::Locked(root.into()),
            TryLockError::Error(cause) => StoreError::Io { path: root.into(), cause },
        })?;
        let dir = Self { root: root.into(), _lock: lock };
        dir.check_format()?;
        let scratch = root.join("scratch");
        if_present(fs::remove_dir_all(&scratch)).at(&scratch)?;
        ["log", "state"].into_iter().try_for_each(|folder| remove_drafts(&root.join(folder)))?;
        Ok(dir)
    }

    /// Whether weir has ever run in `root`.
    pub fn exists(root: &Path) -> bool {
        root.join(weir_schemas::DATA_DIR_MARKER).exists()
    }

    /// The directory itself.
    pub fn root(&self) -> &Path {
        &self.root
    }

    /// The folder at `relative`, created if need be. Consumers keep their checkpoints under `state/`.
    pub fn folder(&self, relative: impl AsRef<Path>) -> Result<PathBuf, StoreError> {
        let folder = self.root.join(relative);
        fs::create_dir_all(&folder).at(&folder)?;
        Ok(folder)
    }

    /// A folder for working files, emptied at each start.
    pub fn scratch(&self) -> Result<PathBuf, StoreError> {
        self.folder("scratch")
    }

    /// The versioned folder at `relative`, of whose versions the newest `keep` stay.
    pub fn versioned_folder(&self, relative: impl AsRef<Path>, keep: usize) -> Result<VersionedFolder, StoreError> {
        Ok(VersionedFolder::new(self.folder(relative)?, self.scratch()?, keep))
    }

    fn check_format(&self) -> Result<(), StoreError> {
        let path = self.root.join(weir_schemas::DATA_DIR_MARKER);
        let mark = || write_atomically(&path, |file| writeln!(file, "{FORMAT_VERSION}"));
        match if_present(fs::read_to_string(&path)).at(&path)? {
            Some(found) if found.trim() == FORMAT_VERSION.to_string() => Ok(()),
            // Each part migrates its own files as it reads them. From here on an older weir must not try to.
            Some(found) if found.trim() == "1" => {
                tracing::info!("moving {} from format 1 to format {FORMAT_VERSION}", self.root.display());
                mark()
            }
            Some(found) => Err(StoreError::Format { path: self.root.clone(), found: found.trim().into() }),
            None => match MANAGED.iter().map(|name| self.root.join(name)).find(|folder| folder.exists()) {
                Some(folder) => Err(StoreError::Foreign(folder)),
                None => mark(),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_holder_at_a_time() {
        let root = tempfile::tempdir().unwrap();
        let first = DataDir::open(root.path()).unwrap();
        assert!(matches!(DataDir::open(root.path()), Err(StoreError::Locked(_))));
        drop(first);
        DataDir::open(root.path()).unwrap();
    }

    #[test]
    fn a_later_format_is_refused() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("weir-format"), "3\n").unwrap();
        assert!(matches!(DataDir::open(root.path()), Err(StoreError::Format { found, .. }) if found == "3"));
    }

    #[test]
    fn someone_elses_folder_is_left_alone() {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("scratch")).unwrap();
        assert!(matches!(DataDir::open(root.path()), Err(StoreError::Foreign(_))));
        assert!(root.path().join("scratch").exists());
    }
}
