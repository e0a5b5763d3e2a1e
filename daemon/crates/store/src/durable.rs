//! File operations that survive a power cut.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::{AtPath, StoreError};

/// Replaces the file at `path` with what `write` produces. A reader, or a restart, sees the old file or the new one.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut File) -> io::Result<()>) -> Result<(), StoreError> {
    let draft = draft_of(path);
    let written = File::create(&draft).and_then(|mut file| {
        write(&mut file)?;
        file.sync_all()
    });
    if written.is_err() {
        // On a full disk the draft would hold space that a restart needs.
        fs::remove_file(&draft).ok();
    }
    written.at(path)?;
    rename(&draft, path)
}

/// A hidden sibling, with an ending that no `*.parquet` matches.
pub(crate) fn draft_of(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.draft", path.file_name().unwrap_or_default().display()))
}

/// Removes the drafts that a crash left anywhere under `folder`, since their names may never come up again.
pub(crate) fn remove_drafts(folder: &Path) -> Result<(), StoreError> {
    for entry in if_present(fs::read_dir(folder)).at(folder)?.into_iter().flatten() {
        let entry = entry.at(folder)?;
        let path = entry.path();
        if entry.file_type().at(folder)?.is_dir() {
            remove_drafts(&path)?;
        } else if path.extension().is_some_and(|extension| extension == "draft") {
            remove_if_present(&path)?;
        }
    }
    Ok(())
}

pub(crate) fn remove_if_present(path: &Path) -> Result<(), StoreError> {
    if_present(fs::remove_file(path)).at(path).map(drop)
}

pub(crate) fn rename(from: &Path, to: &Path) -> Result<(), StoreError> {
    fs::rename(from, to).at(to)?;
    sync(to.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new(".")))
}

/// Flushes a file, or a folder's list of names.
pub(crate) fn sync(path: &Path) -> Result<(), StoreError> {
    File::open(path).and_then(|file| file.sync_all()).at(path)
}

/// Takes "no such file" for `None`.
pub(crate) fn if_present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    result.map(Some).or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(None) } else { Err(error) })
}

/// The numbers of the files in `folder` that are named `NUMBER.extension`, in rising order.
pub fn numbered_files(folder: &Path, extension: &str) -> Result<Vec<u64>, StoreError> {
    Ok(with_numbers(folder, extension)?.into_iter().map(|(number, _)| number).collect())
}

/// Deletes those of them that are not `needed`.
pub fn keep_numbered_files(folder: &Path, extension: &str, needed: impl Fn(u64) -> bool) -> Result<(), StoreError> {
    let mut unneeded = with_numbers(folder, extension)?.into_iter().filter(|&(number, _)| !needed(number));
    unneeded.try_for_each(|(_, path)| fs::remove_file(&path).at(&path))
}

fn with_numbers(folder: &Path, extension: &str) -> Result<Vec<(u64, PathBuf)>, StoreError> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).at(folder)? {
        let name = entry.at(folder)?.file_name();
        let stem = name.to_str().and_then(|name| name.strip_suffix(extension)?.strip_suffix('.'));
        files.extend(stem.and_then(|stem| stem.parse().ok()).map(|number| (number, folder.join(&name))));
    }
    files.sort_unstable();
    Ok(files)
}
