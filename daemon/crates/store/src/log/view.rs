//! Reads what has been committed, from any thread.

use std::fs::File;
use std::io::{BufReader, ErrorKind, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use weir_schemas::Time;

use super::frame::Frame;
use super::{Entry, Position, Stored, segment_path};
use crate::{AtPath, StoreError};

/// The reading end of the event log. Clones are cheap.
#[derive(Clone, Debug)]
pub struct LogView(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    folder: PathBuf,
    limit: u64,
    extent: Mutex<Extent>,
    grown: Condvar,
}

#[derive(Debug, Default)]
struct Extent {
    /// The first position of each segment; never empty.
    bases: Vec<u64>,
    end: Position,
    pins: Vec<Weak<AtomicU64>>,
    promised: Option<Time>,
    /// Whether a reader waits for the promised step to be written.
    is_awaited: bool,
    /// Whether the writer has gone.
    is_closed: bool,
}

impl LogView {
    pub(super) fn new(folder: PathBuf, limit: u64, bases: Vec<u64>, end: Position) -> Self {
        let extent = Mutex::new(Extent { bases, end, ..Extent::default() });
        Self(Arc::new(Shared { folder, limit, extent, grown: Condvar::new() }))
    }

    /// About how many bytes are kept.
    pub fn limit(&self) -> u64 {
        self.0.limit
    }

    /// The position of the oldest entry that is kept.
    pub fn start(&self) -> Position {
        Position(self.extent().bases[0])
    }

    /// A position from which at least the last `bytes` can be read, or all that is kept.
    pub fn start_of_last(&self, bytes: u64) -> Position {
        let extent = self.extent();
        let later = extent.bases.partition_point(|&base| base <= extent.end.0.saturating_sub(bytes));
        Position(extent.bases[later.saturating_sub(1)])
    }

    /// The position after the last commit.
    pub fn end(&self) -> Position {
        self.extent().end
    }

    /// Waits up to `timeout` for a commit past `position`, and says whether there is one.
    pub fn wait_past(&self, position: Position, timeout: Duration) -> bool {
        let waited = self.0.grown.wait_timeout_while(self.extent(), timeout, |extent| extent.end <= position);
        waited.unwrap_or_else(PoisonError::into_inner).0.end > position
    }

    /// The promised step of the watermark, for a reader at the end of the log.
    ///
    /// A crash undoes it, so call [`Self::wait_until_written`] before storing anything that follows from it.
    pub fn promised_step(&self, position: Position) -> Option<Stored> {
        let extent = self.extent();
        let watermark = extent.promised.filter(|_| position == extent.end)?;
        Some(Stored { at: position, next: position, entry: Entry::Watermark(watermark) })
    }

    /// Returns once the entry at `position` is durable, which only a promised step is not yet.
    pub fn wait_until_written(&self, position: Position) -> Result<(), StoreError> {
        let mut extent = self.extent();
        extent.is_awaited |= extent.end <= position;
        let waited = self.0.grown.wait_while(extent, |extent| extent.end <= position && !extent.is_closed);
        if waited.unwrap_or_else(PoisonError::into_inner).end > position { Ok(()) } else { Err(StoreError::Closed) }
    }

    /// The entries from `position` on: [`Self::start`], or a position that a reader gave.
    pub fn read_from(&self, position: Position) -> LogReader {
        LogReader { view: self.clone(), position, segment: None }
    }

    /// Keeps the log from `position` on, for a consumer that would replay from there.
    pub fn pin(&self, position: Position) -> Pin {
        let pin = Arc::new(AtomicU64::new(position.0));
        self.extent().pins.push(Arc::downgrade(&pin));
        Pin(pin)
    }

    pub(super) fn oldest_pin(&self) -> Option<Position> {
        let pins = &mut self.extent().pins;
        pins.retain(|pin| pin.strong_count() > 0);
        pins.iter().filter_map(Weak::upgrade).map(|pin| Position(pin.load(Ordering::Relaxed))).min()
    }

    pub(super) fn publish(&self, bases: Vec<u64>, end: Position) {
        let mut extent = self.extent();
        extent.bases = bases;
        extent.end = end;
        extent.promised = None;
        extent.is_awaited = false;
        self.0.grown.notify_all();
    }

    pub(super) fn promise(&self, watermark: Time) {
        self.extent().promised = Some(watermark);
    }

    pub(super) fn is_awaited(&self) -> bool {
        self.extent().is_awaited
    }

    pub(super) fn close(&self) {
        let mut extent = self.extent();
        extent.promised = None;
        extent.is_closed = true;
        self.0.grown.notify_all();
    }

    fn extent(&self) -> MutexGuard<'_, Extent> {
        self.0.extent.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Holds back the dropping of history until it is moved or dropped.
///
/// So that a stuck consumer cannot fill the disk, it gives way when the log reaches twice its limit.
#[derive(Debug)]
pub struct Pin(Arc<AtomicU64>);

impl Pin {
    /// Lets go of everything before `position`.
    pub fn move_to(&self, position: Position) {
        self.0.store(position.0, Ordering::Relaxed);
    }
}

/// Yields entries up to the last commit, and more if asked again after another.
#[derive(Debug)]
pub struct LogReader {
    view: LogView,
    position: Position,
    segment: Option<Segment>,
}

/// An open segment, and how far it was committed when it was opened.
#[derive(Debug)]
struct Segment {
    path: PathBuf,
    file: BufReader<std::io::Take<File>>,
    end: u64,
}

impl LogReader {
    /// Where the next entry would be read. Once there is none left, this is [`LogView::end`].
    pub fn position(&self) -> Position {
        self.position
    }

    fn read(&mut self) -> Result<Option<Stored>, StoreError> {
        loop {
            let at = self.position;
            if self.segment.as_ref().is_none_or(|segment| segment.end == at.0) {
                self.segment = self.open()?;
            }
            let Some(segment) = &mut self.segment else { return Ok(None) };
            let (frame, size) = match Frame::decode(&mut segment.file, segment.end - at.0) {
                Err(error) if matches!(error.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) => {
                    return Err(StoreError::damaged(&segment.path, error));
                }
                result => result.at(&segment.path)?,
            };
            self.position.0 += size;
            if let Frame::Entry(entry) = frame {
                return Ok(Some(Stored { at, next: self.position, entry }));
            }
        }
    }

    fn open(&self) -> Result<Option<Segment>, StoreError> {
        let position = self.position;
        let extent = self.view.extent();
        if position == extent.end {
            return Ok(None);
        }
        let next = extent.bases.partition_point(|&base| base <= position.0);
        if next == 0 || position > extent.end {
            return Err(StoreError::Gone { position, start: Position(extent.bases[0]), end: extent.end });
        }
        let base = extent.bases[next - 1];
        let end = extent.bases.get(next).copied().unwrap_or(extent.end.0);
        let path = segment_path(&self.view.0.folder, base);
        // Opened under the lock, so that the segment cannot be dropped in between.
        let mut file = File::open(&path).at(&path)?;
        file.seek(SeekFrom::Start(position.0 - base)).at(&path)?;
        Ok(Some(Segment { path, file: BufReader::new(std::io::Read::take(file, end - position.0)), end }))
    }
}

impl Iterator for LogReader {
    type Item = Result<Stored, StoreError>;

    fn next(&mut self) -> Option<Self::Item> {
        self.read().inspect_err(|_| self.segment = None).transpose()
    }
}
