//! Outputs, such as snapshots, of which each version is a folder that appears whole.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{MetadataExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use weir_schemas::Time;

use crate::durable::{draft_of, if_present, rename, sync};
use crate::{AtPath, StoreError};

const LATEST: &str = "latest";
const NAME_FORMAT: &str = "%Y%m%dT%H%M%S%.3fZ";

/// A folder of dated versions, with a `latest` link to the newest. Files with the same content are hard links to one.
#[derive(Clone, Debug)]
pub struct VersionedFolder {
    folder: PathBuf,
    scratch: PathBuf,
    keep: usize,
    max_bytes: u64,
}

impl VersionedFolder {
    pub(crate) fn new(folder: PathBuf, scratch: PathBuf, keep: usize) -> Self {
        Self { folder, scratch, keep: keep.max(1), max_bytes: u64::MAX }
    }

    /// Keeps older versions only while all together take no more than `max_bytes`.
    pub fn within(self, max_bytes: u64) -> Self {
        Self { max_bytes, ..self }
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
        let mut originals = files_in(&self.latest()).unwrap_or_default();
        for (file, metadata) in files_in(draft).at(draft)? {
            let is_same = |(original, theirs): &&(PathBuf, fs::Metadata)| {
                theirs.len() == metadata.len() && has_same_bytes(original, &file).unwrap_or(false)
            };
            match originals.iter().find(is_same) {
                Some((original, _)) => {
                    fs::remove_file(&file).and_then(|()| fs::hard_link(original, &file)).at(&file)?
                }
                None => {
                    sync(&file)?;
                    originals.push((file, metadata));
                }
            }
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
        let mut seen = HashSet::new();
        let mut bytes = 0;
        let mut fits = |version: &Path| {
            let files = files_in(version).unwrap_or_default().into_iter().map(|(_, metadata)| metadata);
            bytes += files.filter(|file| seen.insert(file.ino())).map(|file| file.len()).sum::<u64>();
            bytes <= self.max_bytes
        };
        fits(newest);
        let kept = older.iter().rev().take(self.keep - 1).take_while(|version| fits(version)).count();
        for version in older.iter().rev().skip(kept) {
            // Moved away first, so that no reader finds half of it.
            let trash = self.scratch.join(format!("old-{}", self.folder.file_name().unwrap_or_default().display()));
            if_present(fs::remove_dir_all(&trash)).at(&trash)?;
            fs::rename(version, &trash).and_then(|()| fs::remove_dir_all(&trash)).at(version)?;
        }
        Ok(())
    }
}

fn files_in(folder: &Path) -> io::Result<Vec<(PathBuf, fs::Metadata)>> {
    fs::read_dir(folder)?.map(|entry| entry.and_then(|entry| Ok((entry.path(), entry.metadata()?)))).collect()
}

fn has_same_bytes(a: &Path, b: &Path) -> io::Result<bool> {
    let mut a = BufReader::with_capacity(1 << 16, File::open(a)?);
    let mut b = BufReader::with_capacity(1 << 16, File::open(b)?);
    loop {
        let bytes = a.fill_buf()?;
        let length = bytes.len();
        let is_same = bytes == b.fill_buf()?;
        if !is_same || length == 0 {
            return Ok(is_same);
        }
        a.consume(length);
        b.consume(length);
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

    #[test]
    fn equal_files_take_room_once_and_old_versions_go_past_the_size() {
        let root = tempfile::tempdir().unwrap();
        let outputs = DataDir::open(root.path()).unwrap().versioned_folder("snapshots", 60).unwrap().within(1350);
        let publish = |small: u8, large: usize| {
            let files = [("large", vec![0; large]), ("twin", vec![0; large]), ("small", vec![small; 100])];
            let write = |folder: &Path| {
                files.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes)).at(folder)
            };
            outputs.publish(Time(i64::from(small) * 1000), write).unwrap();
            assert_eq!(fs::read(outputs.latest().join("small")).unwrap(), [small; 100]);
            fs::read_dir(&outputs.folder).unwrap().count() - 1
        };
        assert_eq!([1, 2, 3, 4].map(|small| publish(small, 1000)), [1, 2, 3, 3]);
        assert_eq!(fs::metadata(outputs.latest().join("large")).unwrap().nlink(), 6);
        assert_eq!(publish(5, 2000), 1);
    }
}
