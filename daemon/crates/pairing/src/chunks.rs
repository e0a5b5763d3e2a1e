//! Rows that are kept for later: the newest in memory, the others in a [`RowStore`].

use std::io;

use serde::{Deserialize, Serialize};
use weir_schemas::Events;

use crate::Key;

/// A chunk with fewer rows and bytes takes in the next rows too.
const SMALL_ROWS: usize = if cfg!(test) { 4 } else { 1 << 15 };
const SMALL_BYTES: usize = 4 << 20;

/// Names a chunk in a store.
pub type ChunkId = u64;

/// Where rows are kept when they are not in memory. What is put there never changes.
pub trait RowStore: Send + Sync {
    /// Stores rows.
    fn put(&self, rows: &Rows) -> io::Result<ChunkId>;
    /// Reads them back.
    fn get(&self, id: ChunkId) -> io::Result<Rows>;
}

/// Start and end rows, with what pairing knows of each.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Rows {
    pub(crate) events: Events,
    pub(crate) marks: Vec<Mark>,
    /// The caller's number for each, unless it gives none.
    pub(crate) numbers: Vec<u64>,
}

/// What a search for rows goes by.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Mark {
    pub key: Key,
    /// For a paired row, when the last of the executions that overlap in a chain with it ends. Otherwise its own time.
    pub until: i64,
}

impl Rows {
    pub(crate) fn take(&self, rows: Vec<u32>) -> Self {
        Self {
            marks: rows.iter().map(|&row| self.marks[row as usize]).collect(),
            numbers: rows.iter().filter_map(|&row| self.numbers.get(row as usize).copied()).collect(),
            events: self.events.take(rows),
        }
    }

    fn concat(parts: &[Self]) -> io::Result<Self> {
        Ok(Self {
            events: Events::concat(parts.iter().map(|part| &part.events)).map_err(io::Error::other)?,
            marks: parts.iter().flat_map(|part| &part.marks).copied().collect(),
            numbers: parts.iter().flat_map(|part| &part.numbers).copied().collect(),
        })
    }
}

/// Rows that were added together. They never change: one that is taken out is only marked as gone.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Chunk {
    /// Absent until it has been stored.
    id: Option<ChunkId>,
    /// Saved only if there is no store.
    rows: Option<Rows>,
    /// Those of a stored chunk that is searched often. They are read again after a restart.
    #[serde(skip)]
    marks: Option<Vec<Mark>>,
    /// One bit for each row.
    gone: Vec<u64>,
    len: usize,
    left: usize,
    bytes: usize,
    /// The latest `until`.
    pub newest: i64,
}

impl Chunk {
    fn new(rows: Rows) -> Self {
        let len = rows.marks.len();
        Self {
            id: None,
            marks: None,
            gone: Vec::new(),
            len,
            left: len,
            bytes: rows.events.bytes() + size_of_val(&*rows.marks) + size_of_val(&*rows.numbers),
            newest: rows.marks.iter().map(|mark| mark.until).max().unwrap_or(i64::MIN),
            rows: Some(rows),
        }
    }

    /// Its marks, if they are in memory.
    pub fn marks(&self) -> Option<&[Mark]> {
        self.rows.as_ref().map(|rows| &*rows.marks).or(self.marks.as_deref())
    }

    #[inline]
    pub fn has(&self, row: u32) -> bool {
        self.gone.get(row as usize / 64).is_none_or(|word| word >> (row % 64) & 1 == 0)
    }

    /// Takes out the rows whose marks are `wanted`. It reads the store only if there may be some.
    pub fn extract(&mut self, store: Option<&dyn RowStore>, wanted: impl Fn(Mark) -> bool) -> io::Result<Option<Rows>> {
        let mut read = None;
        let marks = match self.marks() {
            Some(marks) => marks,
            None => &read.insert(self.read(store)?).marks,
        };
        let found = (0..).zip(marks).filter(|&(row, &mark)| wanted(mark) && self.has(row));
        let found = Vec::from_iter(found.map(|(row, _)| row));
        if found.is_empty() {
            return Ok(None);
        }
        self.gone.resize(self.len.div_ceil(64), 0);
        found.iter().for_each(|&row| self.gone[row as usize / 64] |= 1 << (row % 64));
        self.left -= found.len();
        Ok(Some(match read.as_ref().or(self.rows.as_ref()) {
            Some(rows) => rows.take(found),
            None => self.read(store)?.take(found),
        }))
    }

    fn is_small(&self) -> bool {
        self.len < SMALL_ROWS && self.bytes < SMALL_BYTES
    }

    fn read(&self, store: Option<&dyn RowStore>) -> io::Result<Rows> {
        let (store, id) = store.zip(self.id).ok_or_else(|| io::Error::other("stored starts and ends are missing"))?;
        store.get(id)
    }
}

/// Chunks, oldest first.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Chunks(pub Vec<Chunk>);

impl Chunks {
    /// Adds rows as one chunk, together with what is left of the chunks that are small or mostly gone.
    pub fn append(&mut self, mut parts: Vec<Rows>, store: Option<&dyn RowStore>) -> io::Result<()> {
        let has_news = !parts.is_empty();
        let last = self.0.len().saturating_sub(1);
        let mut room = SMALL_BYTES;
        for (index, chunk) in self.0.iter_mut().enumerate().rev().filter(|(_, chunk)| chunk.left > 0) {
            let is_growing = has_news && index == last && chunk.is_small();
            // A chunk that is not searched often is left alone, as its old rows would make the new one look recent.
            let is_sparse = chunk.left < chunk.len / 4 && chunk.marks().is_some() && room > 0;
            if is_growing || is_sparse {
                room = room.saturating_sub(chunk.bytes * chunk.left / chunk.len);
                parts.extend(chunk.extract(store, |_| true)?);
            }
        }
        self.0.retain(|chunk| chunk.left > 0);
        if !parts.is_empty() {
            self.0.push(Chunk::new(Rows::concat(&parts)?));
        }
        Ok(())
    }

    /// Keeps about `memory` bytes of the newest rows in memory. The others go to the store, or else are given up.
    pub fn keep_within(&mut self, memory: usize, store: Option<&dyn RowStore>) -> io::Result<()> {
        let mut held = 0;
        for chunk in self.0.iter_mut().rev() {
            held += chunk.bytes;
            let Some(rows) = chunk.rows.take_if(|_| held > memory) else { continue };
            match store {
                Some(store) => {
                    chunk.id = Some(chunk.id.map_or_else(|| store.put(&rows), Ok)?);
                    chunk.marks = Some(rows.marks);
                }
                None => chunk.left = 0,
            }
        }
        self.0.retain(|chunk| chunk.left > 0);
        Ok(())
    }

    /// Has the marks of about the newest `rows` in memory, and no others.
    pub fn keep_marks(&mut self, rows: usize, store: Option<&dyn RowStore>) -> io::Result<()> {
        let mut newer = 0;
        for chunk in self.0.iter_mut().rev() {
            if newer >= rows {
                chunk.marks = None;
            } else if chunk.marks().is_none() {
                chunk.marks = Some(chunk.read(store)?.marks);
            }
            newer += chunk.left;
        }
        Ok(())
    }

    /// Drops the oldest chunks that `may_go`, for as long as more than `rows` would be left.
    pub fn drop_oldest(&mut self, rows: usize, may_go: impl Fn(&Chunk) -> bool) {
        let mut left: usize = self.0.iter().map(|chunk| chunk.left).sum();
        self.0.retain(|chunk| {
            let goes = may_go(chunk) && left - chunk.left >= rows;
            left -= if goes { chunk.left } else { 0 };
            !goes
        });
    }

    pub fn ids(&self) -> impl Iterator<Item = ChunkId> {
        self.0.iter().filter_map(|chunk| chunk.id)
    }
}
