//! Outputs, such as snapshots, of which each version is a folder that appears whole.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use weir_schemas::Time;

use crate::durable::{draft_of, if_present, rename, sync};
use crate::{AtPath, StoreError};

const LATEST: &str = "latest";
const NAME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";

/// A folder of dated versions, with a `latest` link to the newest.
#[derive(Clone, Debug)]
pub struct VersionedFolder {
    folder: PathBuf,
    scratch: PathBuf,
    keep: usize,
}

impl VersionedFolder {
    pub(crate) fn new(folder: PathBuf, scratch: PathBuf, keep: usize) -> Self {
        Self { folder, scratch, keep: keep.max(1) }
    }

    /// The link to the newest version. It does not exist before the first.
    pub fn latest(&self) -> PathBuf {
        self.folder.join(LATEST)
    }

    /// Has `write` fill an empty folder, then publishes that as the version of `time` and removes the oldest.
    pub fn publish<E: From<StoreError>>(
        &self,
        time: Time,
        write: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<PathBuf, E> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let draft = self.scratch.join(format!("version-{}", DRAFTS.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&draft).at(&draft)?;
        let published = write(&draft).and_then(|()| Ok(self.install(&draft, time)?));
        if published.is_err() {
            fs::remove_dir_all(&draft).ok();
        }
        published
    }

    fn install(&self, draft: &Path, mut time: Time) -> Result<PathBuf, StoreError> {
        for file in fs::read_dir(draft).at(draft)? {
            sync(&file.at(draft)?.path())?;
        }
        sync(draft)?;
        let name = loop {
            let name = time.timestamp().strftime(NAME_FORMAT).to_string();
            if !self.folder.join(&name).exists() {
                break name;
            }
            time = time.plus(1000);
        };
        let version = self.folder.join(&name);
        rename(draft, &version)?;

        let link = draft_of(&self.latest());
        if_present(fs::remove_file(&link)).and_then(|_| symlink(&name, &link)).at(&link)?;
        // A copy of the data directory may have turned the link into a folder.
        if fs::symlink_metadata(self.latest()).is_ok_and(|latest| latest.is_dir()) {
            fs::remove_dir_all(self.latest()).at(&self.latest())?;
        }
        rename(&link, &self.latest())?;
        self.prune(&version)?;
        Ok(version)
    }

    /// `newest` is kept whatever its name, since the clock may have been set back.
    fn prune(&self, newest: &Path) -> Result<(), StoreError> {
        let mut older = Vec::new();
        for entry in fs::read_dir(&self.folder).at(&self.folder)? {
            let entry = entry.at(&self.folder)?;
            let is_dated = jiff::civil::DateTime::strptime(NAME_FORMAT, entry.file_name().as_encoded_bytes()).is_ok();
            if is_dated && entry.path() != newest {
                older.push(entry.path());
            }
        }
        older.sort();
        for version in older.iter().rev().skip(self.keep - 1) {
            // Moved away first, so that no reader finds half of it.
            let trash = self.scratch.join(format!("old-{}", self.folder.file_name().unwrap_or_default().display()));
            if_present(fs::remove_dir_all(&trash)).at(&trash)?;
            fs::rename(version, &trash).and_then(|()| fs::remove_dir_all(&trash)).at(version)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DataDir;

    #[test]
    fn old_versions_go_and_a_failed_one_never_shows() {
        let root = tempfile::tempdir().unwrap();
        let outputs = DataDir::open(root.path()).unwrap().versioned_folder("snapshots", 2).unwrap();
        fs::create_dir(root.path().join("snapshots/kept-by-hand")).unwrap();
        fs::create_dir(outputs.latest()).unwrap();
        for text in ["a", "b", "c"] {
            outputs.publish(Time(0), |folder| fs::write(folder.join("file"), text).at(folder)).unwrap();
        }
        outputs.publish(Time(0), |folder| fs::write(folder.join("no/file"), "d").at(folder)).unwrap_err();

        assert_eq!(fs::read_to_string(outputs.latest().join("file")).unwrap(), "c");
        let mut names: Vec<_> = fs::read_dir(&outputs.folder).unwrap().map(|e| e.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["19700101T000000.001Z", "19700101T000000.002Z", "kept-by-hand", "latest"]);
    }
}
