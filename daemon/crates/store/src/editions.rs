//! Series of output folders, such as snapshots, that appear whole.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use weir_schemas::Time;

use crate::durable::{draft_of, if_present, rename, sync};
use crate::{AtPath, StoreError};

const LATEST: &str = "latest";
const NAME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";

/// A folder of dated editions, with a `latest` link to the newest.
#[derive(Clone, Debug)]
pub struct Editions {
    folder: PathBuf,
    scratch: PathBuf,
    keep: usize,
}

impl Editions {
    pub(crate) fn new(folder: PathBuf, scratch: PathBuf, keep: usize) -> Self {
        Self { folder, scratch, keep: keep.max(1) }
    }

    /// The link to the newest edition. It does not exist before the first.
    pub fn latest(&self) -> PathBuf {
        self.folder.join(LATEST)
    }

    /// Has `write` fill an empty folder, then shows that as the edition of `time` and removes the oldest.
    pub fn publish<E: From<StoreError>>(
        &self,
        time: Time,
        write: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<PathBuf, E> {
        static DRAFTS: AtomicU64 = AtomicU64::new(0);
        let draft = self.scratch.join(format!("edition-{}", DRAFTS.fetch_add(1, Ordering::Relaxed)));
        fs::create_dir(&draft).at(&draft)?;
        let published = write(&draft).and_then(|()| Ok(self.show(&draft, time)?));
        if published.is_err() {
            fs::remove_dir_all(&draft).ok();
        }
        published
    }

    fn show(&self, draft: &Path, mut time: Time) -> Result<PathBuf, StoreError> {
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
        let edition = self.folder.join(&name);
        rename(draft, &edition)?;

        let link = draft_of(&self.latest());
        if_present(fs::remove_file(&link)).and_then(|_| symlink(&name, &link)).at(&link)?;
        // A copy of the data directory may have turned the link into a folder.
        if fs::symlink_metadata(self.latest()).is_ok_and(|latest| latest.is_dir()) {
            fs::remove_dir_all(self.latest()).at(&self.latest())?;
        }
        rename(&link, &self.latest())?;
        self.prune(&edition)?;
        Ok(edition)
    }

    /// `newest` is spared by name, since the clock may have been set back.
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
        for edition in older.iter().rev().skip(self.keep - 1) {
            // Moved away first, so that no reader finds half of it.
            let doomed = self.scratch.join(format!("old-{}", self.folder.file_name().unwrap_or_default().display()));
            if_present(fs::remove_dir_all(&doomed)).at(&doomed)?;
            fs::rename(edition, &doomed).and_then(|()| fs::remove_dir_all(&doomed)).at(edition)?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::DataDir;

    #[test]
    fn old_editions_go_and_a_failed_one_never_shows() {
        let root = tempfile::tempdir().unwrap();
        let editions = DataDir::open(root.path()).unwrap().editions("snapshots", 2).unwrap();
        fs::create_dir(root.path().join("snapshots/kept-by-hand")).unwrap();
        fs::create_dir(editions.latest()).unwrap();
        for text in ["a", "b", "c"] {
            editions.publish(Time(0), |folder| fs::write(folder.join("file"), text).at(folder)).unwrap();
        }
        editions.publish(Time(0), |folder| fs::write(folder.join("no/file"), "d").at(folder)).unwrap_err();

        assert_eq!(fs::read_to_string(editions.latest().join("file")).unwrap(), "c");
        let mut names: Vec<_> = fs::read_dir(&editions.folder).unwrap().map(|e| e.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["19700101T000000.001Z", "19700101T000000.002Z", "kept-by-hand", "latest"]);
    }
}
