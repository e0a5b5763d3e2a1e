//! One file that is being followed.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use super::GRACE;
use super::content::Content;
use super::listing::{Claim, Listed};
use super::loose::Key;
use super::mark::{Mark, Place};
use crate::InputState;
use crate::files::Stamp;

/// How long a file that was renamed out of sight is still followed, for a writer that reopens late.
const LINGER: Duration = Duration::from_secs(60);

pub(super) struct Follower {
    /// Its name as an input, which a rotation does not change.
    pub(super) input: String,
    pub(super) path: PathBuf,
    pub(super) stamp: Stamp,
    pub(super) claim: Claim,
    pub(super) content: Option<Content>,
    /// Its key is set aside from the start; the mark itself comes with the first record.
    pub(super) key: Key,
    pub(super) mark: Option<Mark>,
    pub(super) seen_at: Instant,
    pub(super) changed_at: Instant,
    /// Whether the mark has been held against the file since it last changed.
    pub(super) checked: bool,
    /// When to look at it next; never, if nothing can happen until it changes.
    pub(super) due: Option<Instant>,
    /// Whether what it held when it was first seen has been dealt with.
    pub(super) through: bool,
    /// Whether it is among the files that stay open between turns.
    pub(super) keep_open: bool,
    /// Whether it has been reported as undecodable since its last delivery.
    pub(super) refused: bool,
    /// What the daemon was last told, unless a delivery has followed.
    pub(super) reported: Option<(InputState, u64)>,
}

impl Follower {
    pub(super) fn new(input: String, key: Key, Listed { path, stamp, claim }: Listed, now: Instant) -> Self {
        let changed_at = now.checked_sub(stamp.age().min(GRACE)).unwrap_or(now);
        Self {
            input,
            path,
            stamp,
            claim,
            content: None,
            key,
            mark: None,
            seen_at: now,
            changed_at,
            checked: false,
            due: Some(now),
            through: false,
            keep_open: false,
            refused: false,
            reported: None,
        }
    }

    /// Takes over a mark, which its next turn checks.
    pub(super) fn adopt(&mut self, (key, mut mark): (Key, Mark)) {
        let same_file = mark.stamp.inode == self.stamp.inode;
        mark.rotated = (mark.rotated && same_file) || !mark.has_name_of(&self.path);
        self.key = key;
        self.mark = Some(mark);
        self.checked = false;
    }

    /// Gives up its mark and starts afresh under a new `key`.
    pub(super) fn give_up_mark(&mut self, key: Key, now: Instant) -> Option<(Key, Mark)> {
        self.seen_at = now;
        self.due = Some(now);
        self.checked = false;
        self.through = false;
        self.content.iter_mut().for_each(Content::rest);
        Some((std::mem::replace(&mut self.key, key), self.mark.take()?))
    }

    /// Notes where the latest scan found it.
    pub(super) fn found(&mut self, Listed { path, stamp, claim }: Listed, now: Instant) {
        if let Some(mark) = &mut self.mark {
            mark.rotated |= path.file_name() != self.path.file_name();
        }
        if claim != self.claim {
            self.changed_at = now;
            self.due = Some(now);
        }
        self.path = path;
        self.claim = claim;
        self.restamp(stamp, now);
    }

    /// Looks for a file that no pattern matches any more, and says whether it can still be read.
    pub(super) fn trace(&mut self, now: Instant) -> bool {
        let stamp = match &self.content {
            Some(content) => content.file().metadata().ok().map(|metadata| Stamp::of(&metadata)),
            None => Stamp::at(&self.path).filter(|stamp| stamp.inode == self.stamp.inode),
        };
        stamp
            .inspect(|&stamp| self.found(Listed { path: self.path.clone(), stamp, claim: Claim::Departed }, now))
            .is_some()
    }

    /// Whether it has departed, has been read, and will not be written again.
    pub(super) fn is_spent(&self, now: Instant) -> bool {
        let is_deleted = |content: &Content| content.file().metadata().is_ok_and(|metadata| metadata.nlink() == 0);
        let is_done = self.claim == Claim::Departed && self.due.is_none();
        is_done && (self.quiet_for(now) >= LINGER || self.content.as_ref().is_some_and(is_deleted))
    }

    pub(super) fn is_streaming(&self) -> bool {
        self.content.as_ref().is_some_and(Content::is_streaming)
    }

    pub(super) fn quiet_for(&self, now: Instant) -> Duration {
        now.saturating_duration_since(self.changed_at)
    }

    /// Opens it, unless another file has taken its name since the scan.
    pub(super) fn open(&mut self, now: Instant) -> io::Result<&mut Content> {
        let content = match self.content.take() {
            Some(content) => content,
            None => Content::new(File::open(&self.path)?)?,
        };
        let stamp = Stamp::of(&content.file().metadata()?);
        if stamp.inode != self.stamp.inode {
            return Err(io::ErrorKind::NotFound.into());
        }
        self.restamp(stamp, now);
        let content = self.content.insert(content);
        if (!self.checked || self.mark.is_none()) && !content.is_streaming() {
            content.look_again()?;
        }
        Ok(content)
    }

    /// Whether it is an archive or a document that was read to its end and has not been touched since.
    pub(super) fn is_finished(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.finished && mark.stamp == self.stamp)
    }

    /// How many bytes have not been read.
    pub(super) fn lag(&self) -> u64 {
        match (&self.content, &self.mark) {
            (Some(content), Some(Mark { place: Place::Lines { cursor, .. }, .. })) => {
                content.unread(cursor.offset, self.stamp.size)
            }
            _ => self.stamp.size,
        }
    }

    pub(super) fn name(&self) -> String {
        self.path.to_string_lossy().into_owned()
    }

    fn restamp(&mut self, stamp: Stamp, now: Instant) {
        if stamp != self.stamp {
            self.stamp = stamp;
            self.changed_at = now;
            self.checked = false;
            self.due.get_or_insert(now);
        }
    }
}
