//! Finding files by pattern, and telling when they have changed.

use std::fs::{self, Metadata};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use glob::{MatchOptions, Pattern};
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

/// A valid glob. Hidden files, such as those that rsync is still writing, match only if it asks for them.
pub(super) struct Glob(String);

impl Glob {
    /// A directory stands for the files in it. Another path that exists, or is no valid glob, stands for itself.
    pub(super) fn new(path: &str) -> Self {
        Self(match fs::metadata(path) {
            Ok(metadata) if metadata.is_dir() => format!("{}/*", Pattern::escape(path.trim_end_matches('/'))),
            Err(_) if path.ends_with("/**") => format!("{path}/*"),
            Err(_) if Pattern::new(path).is_ok() => path.into(),
            _ => Pattern::escape(path),
        })
    }

    /// As [`Self::new`], but a missing path with no wildcard is taken for a directory that is not mounted.
    pub(super) fn within(path: &str) -> Self {
        let is_away = !path.contains(['*', '?', '[']) && !Path::new(path).exists();
        if is_away { Self(format!("{}/*", Pattern::escape(path.trim_end_matches('/')))) } else { Self::new(path) }
    }

    /// The same with more to match at the end of the name, unless it matches any ending as it is.
    pub(super) fn with_ending(&self, ending: &str) -> Option<Self> {
        (!self.0.ends_with('*')).then(|| Self(format!("{}{ending}", self.0)))
    }

    /// What it asks of a file's name.
    pub(super) fn name(&self) -> Pattern {
        Pattern::new(self.split().1).unwrap_or_default()
    }

    /// The regular files that match and can be seen.
    pub(super) fn files(&self) -> impl Iterator<Item = (PathBuf, Stamp)> {
        expand(&self.0).flatten().filter_map(|path| self.stamp(path))
    }

    /// The same, but it fails when a directory cannot be read, or the one where the pattern begins is missing.
    pub(super) fn try_files(&self) -> Result<Vec<(PathBuf, Stamp)>, String> {
        let cannot_read = |path: &Path, error: &_| format!("cannot read {}: {error}", path.display());
        let fixed = self.0.split(['*', '?', '[']).next().unwrap_or_default();
        let root = Path::new(fixed.rfind('/').map_or(".", |slash| &fixed[..=slash]));
        fs::read_dir(root).map_err(|error| cannot_read(root, &error))?;
        let mut files = Vec::new();
        for path in expand(&self.0) {
            files.extend(self.stamp(path.map_err(|error| cannot_read(error.path(), error.error()))?));
        }
        Ok(files)
    }

    /// The directories in which a file could match. The current one is the empty path.
    pub(super) fn directories(&self) -> Vec<PathBuf> {
        let parent = self.split().0;
        let above = parent.strip_suffix("**/");
        let mut directories: Vec<_> = [Some(parent), above].into_iter().flatten().flat_map(expand).flatten().collect();
        directories.extend((parent.is_empty() || above == Some("")).then(PathBuf::new));
        directories
    }

    /// Whether a file at `path` would match.
    pub(super) fn matches(&self, path: &Path) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let pattern = Pattern::new(self.0.trim_start_matches("./"));
        self.may_show(path)
            && pattern.is_ok_and(|pattern| pattern.matches_path_with(path, options))
            && !is_weirs_own(path)
    }

    fn stamp(&self, path: PathBuf) -> Option<(PathBuf, Stamp)> {
        let stamp = Stamp::at(&path).filter(|_| self.may_show(&path) && !is_weirs_own(&path))?;
        Some((path, stamp))
    }

    /// The glob crate's own option for this panics on a name that is not UTF-8.
    fn may_show(&self, path: &Path) -> bool {
        self.split().1.starts_with('.')
            || !path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    }

    fn split(&self) -> (&str, &str) {
        self.0.split_at(self.0.rfind('/').map_or(0, |slash| slash + 1))
    }
}

/// Whether a file lies in a data directory. Following the dead letters or the executions would feed weir its own output.
fn is_weirs_own(path: &Path) -> bool {
    // Nothing there is deeper than `jobs/NAME/EDITION/FILE`.
    path.ancestors().skip(1).take(4).any(|folder| folder.join(weir_schemas::DATA_DIR_MARKER).exists())
}

fn expand(glob: &str) -> impl Iterator<Item = glob::GlobResult> + use<> {
    glob::glob(glob).into_iter().flatten()
}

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

    /// When it was last written or renamed.
    pub(super) fn changed(&self) -> Time {
        Time(self.changed)
    }

    /// How long ago that was.
    pub(super) fn age(&self) -> Duration {
        let changed = SystemTime::UNIX_EPOCH + Duration::from_micros(self.changed.try_into().unwrap_or(0));
        changed.elapsed().unwrap_or_default()
    }
}
