//! Records that were not applied, kept as JSON Lines for people to look at.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{AtPath, StoreError, numbered_files};

const FILE_BYTES: u64 = 64 << 20;
const FILES_KEPT: usize = 8;
/// How much of the end of a file is read for its latest letters.
const TAIL_BYTES: u64 = 4 << 20;

/// The dead-letter files, `000000.jsonl` onwards. The newest eight of 64 MiB each are kept.
#[derive(Debug)]
pub struct DeadLetters {
    folder: PathBuf,
    offset: DeadLetterOffset,
    unwritten: Vec<u8>,
}

/// The end of the letters that a commit covers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct DeadLetterOffset {
    file: u64,
    length: u64,
}

impl DeadLetters {
    /// Opens the folder and takes back what was written after `committed`, as those records will be read again.
    pub fn open(folder: PathBuf, committed: DeadLetterOffset) -> Result<Self, StoreError> {
        for file in numbered_files(&folder, "jsonl")?.into_iter().filter(|&file| file >= committed.file) {
            let path = path_of(&folder, file);
            let length = if file == committed.file { committed.length } else { 0 };
            let file = File::options().write(true).open(&path).at(&path)?;
            file.metadata().and_then(|found| file.set_len(found.len().min(length))).at(&path)?;
        }
        Ok(Self { folder, offset: committed, unwritten: Vec::new() })
    }

    /// Up to `limit` of the latest letters, newest first. Lines that are no letters are passed over.
    pub fn latest<T: DeserializeOwned>(&self, limit: usize) -> Result<Vec<T>, StoreError> {
        let mut letters = Vec::new();
        for number in numbered_files(&self.folder, "jsonl")?.into_iter().rev() {
            let path = path_of(&self.folder, number);
            let tail = read_tail(&path).at(&path)?;
            let read = tail.rsplit(|&byte| byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok());
            letters.extend(read.take(limit - letters.len()));
            if letters.len() == limit {
                break;
            }
        }
        Ok(letters)
    }

    /// Adds a letter, to be written by the next [`Self::flush`].
    pub fn add(&mut self, letter: &impl Serialize) -> Result<(), StoreError> {
        serde_json::to_writer(&mut self.unwritten, letter).map_err(io::Error::from).at(&self.folder)?;
        self.unwritten.push(b'\n');
        Ok(())
    }

    /// The size of the letters that wait for a flush.
    pub fn unwritten_bytes(&self) -> u64 {
        self.unwritten.len() as u64
    }

    /// Makes the letters durable, and returns the offset to commit.
    pub fn flush(&mut self) -> Result<DeadLetterOffset, StoreError> {
        if self.unwritten.is_empty() {
            return Ok(self.offset);
        }
        if self.offset.length >= FILE_BYTES {
            self.offset.file += 1;
            for file in numbered_files(&self.folder, "jsonl")?.into_iter().rev().skip(FILES_KEPT - 1) {
                fs::remove_file(path_of(&self.folder, file)).at(&self.folder)?;
            }
        }
        let path = path_of(&self.folder, self.offset.file);
        let mut file = File::options().create(true).append(true).open(&path).at(&path)?;
        file.write_all(&std::mem::take(&mut self.unwritten)).and_then(|()| file.sync_data()).at(&path)?;
        self.offset.length = file.metadata().at(&path)?.len();
        Ok(self.offset)
    }
}

fn read_tail(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = File::open(path)?;
    file.seek(SeekFrom::Start(file.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    let mut tail = Vec::new();
    file.read_to_end(&mut tail)?;
    Ok(tail)
}

fn path_of(folder: &Path, file: u64) -> PathBuf {
    folder.join(format!("{file:06}.jsonl"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn letters_after_the_commit_are_taken_back() {
        let folder = tempfile::tempdir().unwrap();
        let mut letters = DeadLetters::open(folder.path().into(), DeadLetterOffset::default()).unwrap();
        letters.add(&"committed").unwrap();
        let committed = letters.flush().unwrap();
        letters.add(&"read again").unwrap();
        letters.flush().unwrap();

        let mut letters = DeadLetters::open(folder.path().into(), committed).unwrap();
        letters.add(&"read again").unwrap();
        letters.flush().unwrap();
        assert_eq!(fs::read_to_string(folder.path().join("000000.jsonl")).unwrap(), "\"committed\"\n\"read again\"\n");
        assert_eq!(letters.latest::<String>(5).unwrap(), ["read again", "committed"]);
        assert_eq!(letters.latest::<String>(1).unwrap(), ["read again"]);
    }
}
