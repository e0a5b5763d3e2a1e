//! What can go wrong with a data directory.

use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use crate::{FORMAT_VERSION, Position};

/// A fault in reading or writing stored data. Each names its file.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// The system refused, as when the disk is full.
    #[error("{}: {cause}{}", path.display(), advice(cause))]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// A file is not as weir wrote it.
    #[error("{} is damaged: {why}", path.display())]
    Damaged {
        /// The file.
        path: PathBuf,
        /// What is wrong with it.
        why: String,
    },
    /// Another process holds the directory.
    #[error("the data directory {} is in use by another weir; stop that one or pass another --data-dir", .0.display())]
    Locked(PathBuf),
    /// The directory was written in a format that this version does not know.
    #[error("{} has format {found}, and this weir reads format {FORMAT_VERSION}; run a newer weir", path.display())]
    Format {
        /// The data directory.
        path: PathBuf,
        /// The version that it states.
        found: String,
    },
    /// The directory holds files that are not weir's, which its housekeeping could remove.
    #[error("{} already exists and is not weir's; pass another --data-dir", .0.display())]
    Foreign(PathBuf),
    /// A reader waited for a step of the watermark that will now not be written.
    #[error("the event log has been closed")]
    Closed,
    /// A reader's position lies outside the log.
    #[error("position {} is not in the event log, which holds {} to {}", position.0, start.0, end.0)]
    Gone {
        /// Where the reader stands.
        position: Position,
        /// The oldest entry kept.
        start: Position,
        /// The end of the last commit.
        end: Position,
    },
}

impl StoreError {
    /// The file at `path` cannot be read back, for the given reason.
    pub fn damaged(path: &Path, why: impl ToString) -> Self {
        Self::Damaged { path: path.into(), why: why.to_string() }
    }
}

fn advice(cause: &io::Error) -> &'static str {
    match cause.kind() {
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded => "; make room on that disk, and nothing will be lost",
        ErrorKind::ReadOnlyFilesystem | ErrorKind::PermissionDenied => {
            "; let weir write there, or pass another --data-dir"
        }
        _ => "",
    }
}

/// Names the path that an I/O error is about.
pub trait AtPath<T> {
    /// The result, with `path` added to its error.
    fn at(self, path: &Path) -> Result<T, StoreError>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: &Path) -> Result<T, StoreError> {
        self.map_err(|cause| StoreError::Io { path: path.into(), cause })
    }
}
