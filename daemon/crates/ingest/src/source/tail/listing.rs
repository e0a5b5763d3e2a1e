//! Which files there are.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use glob::Pattern;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

/// A device and an inode. They are used again once a file is gone, so they only hint at what a file holds.
pub(super) type Inode = (u64, u64);

/// What `stat` says of a file. Any write changes it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Stamp {
    pub(super) inode: Inode,
    pub(super) size: u64,
    modified: i64,
    changed: i64,
}

impl Stamp {
    pub(super) fn of(metadata: &Metadata) -> Self {
        let micros = |seconds: i64, nanos: i64| seconds.saturating_mul(1_000_000).saturating_add(nanos / 1000);
        Self {
            inode: (metadata.dev(), metadata.ino()),
            size: metadata.len(),
            modified: micros(metadata.mtime(), metadata.mtime_nsec()),
            changed: micros(metadata.ctime(), metadata.ctime_nsec()),
        }
    }

    /// Of the regular file at `path`, if there is one.
    pub(super) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().filter(Metadata::is_file).map(|metadata| Self::of(&metadata))
    }

    pub(super) fn modified(&self) -> Time {
        Time(self.modified)
    }

    /// How long ago it was last written or renamed.
    pub(super) fn age(&self) -> Duration {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_micros(self.changed.try_into().unwrap_or(0));
        changed.elapsed().unwrap_or_default()
    }
}

/// Why a file is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Claim {
    /// A path in the settings matches it.
    Named,
    /// It has such a name with a number or date added, as `orders.log.1` and `orders.log-20260105.gz` have.
    Rotation,
    /// Only because of what it holds, or because it is still open.
    Departed,
}

pub(super) struct Listed {
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    pub(super) claim: Claim,
}

/// The paths in the settings.
pub(super) struct Patterns(Vec<String>);

impl Patterns {
    pub(super) fn new(paths: &[String]) -> Self {
        Self(paths.to_vec())
    }

    pub(super) fn unmatched(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|path| files(&to_glob(path), Claim::Named).next().is_none())
    }

    /// Each file once, oldest first. Rotations count only if written after `since`; older ones were never asked for.
    pub(super) fn list(&self, since: Time) -> Vec<Listed> {
        let mut listed = Vec::new();
        for glob in self.0.iter().map(|path| to_glob(path)) {
            listed.extend(files(&glob, Claim::Named));
            if !glob.ends_with('*') {
                let name = Pattern::new(glob.rsplit('/').next().unwrap_or_default()).unwrap_or_default();
                let rotations = files(&format!("{glob}[._-][0-9]*"), Claim::Rotation);
                listed
                    .extend(rotations.filter(|file| file.stamp.modified() >= since && is_rotation(&file.path, &name)));
            }
        }
        listed.sort_by_key(|file| (file.stamp.inode, file.claim));
        listed.dedup_by_key(|file| file.stamp.inode);
        listed.sort_by(|a, b| (a.stamp.modified, &a.path).cmp(&(b.stamp.modified, &b.path)));
        listed
    }
}

/// A path that exists, or is no valid glob, stands for itself.
fn to_glob(path: &str) -> String {
    match fs::metadata(path) {
        Ok(metadata) if metadata.is_dir() => format!("{}/*", Pattern::escape(path.trim_end_matches('/'))),
        Err(_) if path.ends_with("/**") => format!("{path}/*"),
        Err(_) if Pattern::new(path).is_ok() => path.into(),
        _ => Pattern::escape(path),
    }
}

fn files(glob: &str, claim: Claim) -> impl Iterator<Item = Listed> + use<> {
    // Files on their way in, such as rsync's, are hidden. The glob crate's own option for this panics on odd names.
    let wants_hidden = glob.rsplit('/').next().is_some_and(|name| name.starts_with('.'));
    let is_hidden = |path: &PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let paths = glob::glob(glob).into_iter().flatten().flatten().filter(move |path| wants_hidden || !is_hidden(path));
    paths.filter_map(move |path| Some(Listed { stamp: Stamp::at(&path)?, path, claim }))
}

fn is_rotation(path: &Path, original: &Pattern) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".gz").unwrap_or(&name);
    let numbered = name.trim_end_matches(|c: char| c.is_ascii_digit() || "._-:TZ".contains(c)).len();
    (numbered..name.len()).any(|end| original.matches(&name[..end]))
}

/// The regular files in `directory`.
pub(super) fn entries(directory: &Path) -> Vec<Listed> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter_map(|path| Some(Listed { stamp: Stamp::at(&path)?, path, claim: Claim::Departed })).collect()
}
