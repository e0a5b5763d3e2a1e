//! Which files there are to follow.

use std::fs;
use std::path::{Path, PathBuf};

use glob::Pattern;
use weir_schemas::Time;

use crate::files::{Glob, Stamp};

/// Why a file is followed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum FollowReason {
    /// A path in the settings matches it.
    Configured,
    /// It has such a name with a number or date added, as `orders.log.1` and `orders.log-20260105.gz` have.
    Rotation,
    /// No path matches it. It is followed because its content matches a position, or because it is still open.
    Unlisted,
}

pub(super) struct ListedFile {
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    pub(super) reason: FollowReason,
}

/// The paths in the settings.
pub(super) struct Patterns(Vec<String>);

impl Patterns {
    pub(super) fn new(paths: &[String]) -> Self {
        Self(paths.to_vec())
    }

    pub(super) fn unmatched(&self) -> impl Iterator<Item = &String> {
        self.0.iter().filter(|path| Glob::new(path).files().next().is_none())
    }

    /// Each file once, oldest first. Rotations count only if written after `since`; older ones were never asked for.
    ///
    /// Also gives the paths that match no file.
    pub(super) fn list(&self, since: Time) -> (Vec<ListedFile>, Vec<String>) {
        let mut listed = Vec::new();
        let mut unmatched = Vec::new();
        for pattern in &self.0 {
            let glob = Glob::new(pattern);
            let before = listed.len();
            listed.extend(glob.files().map(|(path, stamp)| ListedFile {
                path,
                stamp,
                reason: FollowReason::Configured,
            }));
            unmatched.extend((listed.len() == before).then(|| pattern.clone()));
            let name = glob.name();
            let numbered = glob.with_ending("[._-][0-9]*");
            let rotations = numbered.iter().flat_map(Glob::files);
            let rotations = rotations.filter(|(path, stamp)| stamp.modified() >= since && is_rotation(path, &name));
            listed.extend(rotations.map(|(path, stamp)| ListedFile { path, stamp, reason: FollowReason::Rotation }));
        }
        listed.sort_by_key(|file| (file.stamp.inode, file.reason));
        listed.dedup_by_key(|file| file.stamp.inode);
        listed.sort_by(|a, b| (a.stamp.modified(), &a.path).cmp(&(b.stamp.modified(), &b.path)));
        (listed, unmatched)
    }
}

fn is_rotation(path: &Path, original: &Pattern) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let name = name.strip_suffix(".gz").or(name.strip_suffix(".zst")).unwrap_or(&name);
    let numbered = name.trim_end_matches(|c: char| c.is_ascii_digit() || "._-:TZ".contains(c)).len();
    (numbered..name.len()).any(|end| original.matches(&name[..end]))
}

/// The regular files in `directory`.
pub(super) fn entries(directory: &Path) -> Vec<ListedFile> {
    let paths = fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path());
    paths
        .filter_map(|path| Some(ListedFile { stamp: Stamp::at(&path)?, path, reason: FollowReason::Unlisted }))
        .collect()
}
