//! Reads whole logs: one thread splits them into chunks, the rayon pool decodes, and the caller gets batches in order.

use std::collections::HashSet;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use arrow_array::RecordBatch;
use arrow_schema::ArrowError;
use crossbeam_channel::{Receiver, Sender, bounded};
use weir_schemas::{EventsBuilder, NewEvent, Time};

use crate::format::{DecodeTask, Tables};
use crate::{DecodeError, Decoded, Decoder, DocumentFormat, HEAD_BYTES, Layout, LineLayout, dataset_files, plain};

/// How much is read for each batch.
const CHUNK_BYTES: usize = 1 << 20;
const STDIN: &str = "-";

impl Decoder {
    /// Reads files, globs, datasets and `-` for standard input, in bounded memory.
    ///
    /// `sink` gets the batches in input order while later ones decode. `progress` gets the bytes read and the bytes in
    /// all, as stored; a pipe adds nothing to the latter. Both run on this thread, which must not be one of rayon's.
    pub fn read_logs<E: From<DecodeError>>(
        &self,
        patterns: &[String],
        progress: impl Fn(u64, u64),
        mut sink: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let paths = expand(patterns)?;
        let total = paths.iter().filter_map(|path| path.metadata().ok()).map(|file| file.len()).sum();
        let read = Arc::new(AtomicU64::new(0));
        let split = move |splitter: &Splitter| paths.iter().try_for_each(|path| splitter.split(path));
        self.decode_in_order(read.clone(), split, |decoded| {
            sink(decoded).inspect(|()| progress(read.load(Ordering::Relaxed), total))
        })
    }

    /// Reads Arrow tables as it would a Parquet file. `batches` is called on another thread.
    ///
    /// The settings are checked on their first rows, or on `head` if they are only a part of the log that begins so.
    pub fn read_tables<E: From<DecodeError>>(
        &self,
        name: &str,
        head: Option<Vec<RecordBatch>>,
        mut batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send + 'static,
        sink: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let name = name.to_owned();
        let split = move |splitter: &Splitter| {
            let mut first = Vec::new();
            let mut rows = 0;
            // No row is shorter than 32 bytes as JSON, so these fill a head.
            while head.is_none()
                && rows < HEAD_BYTES / 32
                && let Some(batch) = batches.next()
            {
                first.push(batch.map_err(|error| DecodeError::new(&name, error))?);
                rows += first.last().map_or(0, RecordBatch::num_rows);
            }
            let head = Tables::of_batches(&name, head.unwrap_or_else(|| first.clone()).into_iter().map(Ok));
            let tables = Tables::of_batches(&name, first.into_iter().map(Ok).chain(batches));
            splitter.decoder.table_tasks(&name, head, tables, |task| splitter.start(task))
        };
        self.decode_in_order(Arc::default(), split, sink)
    }

    /// Runs `split` on a thread of its own, and gives `sink` what its tasks decode.
    fn decode_in_order<E: From<DecodeError>>(
        &self,
        read: Arc<AtomicU64>,
        split: impl FnOnce(&Splitter) -> Result<(), Interruption> + Send + 'static,
        mut sink: impl FnMut(Decoded) -> Result<(), E>,
    ) -> Result<(), E> {
        let (queue, batches) = bounded(2 * rayon::current_num_threads() + 2);
        let splitter = Splitter { decoder: self.clone(), queue, read };
        let log = tracing::dispatcher::get_default(Clone::clone);
        // It is not joined after an error, as it may be waiting on a pipe. It ends at its next batch.
        let splitter = std::thread::spawn(move || tracing::dispatcher::with_default(&log, || split(&splitter)));
        let mut untimed = 0;
        for batch in batches {
            let decoded: Result<Decoded, DecodeError> = batch.recv().expect("a task sends its batch");
            sink(numbered(decoded?, &mut untimed))?;
        }
        match splitter.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)) {
            Err(Interruption::Failed(error)) => Err(error.into()),
            Ok(()) | Err(Interruption::Cancelled) => Ok(()),
        }
    }
}

struct Splitter {
    decoder: Decoder,
    /// The batches to come, in order.
    queue: Sender<Receiver<Result<Decoded, DecodeError>>>,
    read: Arc<AtomicU64>,
}

enum Interruption {
    Failed(DecodeError),
    /// The caller takes no more batches.
    Cancelled,
}

impl From<DecodeError> for Interruption {
    fn from(error: DecodeError) -> Self {
        Self::Failed(error)
    }
}

impl Splitter {
    fn split(&self, path: &Path) -> Result<(), Interruption> {
        let is_stdin = path == Path::new(STDIN);
        let name: Arc<str> = if is_stdin { "stdin".into() } else { path.to_string_lossy().into() };
        let failed = |error: io::Error| DecodeError::io(&name, &error);
        let file: Box<dyn Read + Send> =
            if is_stdin { Box::new(io::stdin()) } else { Box::new(File::open(path).map_err(failed)?) };
        let mut content = plain(Counted { inner: file, count: self.read.clone() }).map_err(failed)?;
        let mut head = Vec::new();
        let sealed = read_more(&mut content, &mut head, HEAD_BYTES).map_err(failed)?;
        let (decoder, layout) = self.decoder.fit(&name, |decoder| decoder.layout(&name, &head, sealed))?;
        match layout {
            Some(Layout::Lines(layout)) => self.split_lines(&decoder, &name, layout, head, content),
            Some(Layout::Document(DocumentFormat::Parquet)) if !is_stdin && is_bare_parquet(path) => {
                let file = File::open(path).map_err(failed)?;
                let unread = file.metadata().map_err(failed)?.len().saturating_sub(head.len() as u64);
                self.decoder.parquet_tasks(&name, file, |task| self.start(task))?;
                self.read.fetch_add(unread, Ordering::Relaxed);
                Ok(())
            }
            Some(Layout::Document(format)) => {
                self.decoder.document_tasks(format, &name, head.as_slice().chain(content), |task| self.start(task))
            }
            None => Err(DecodeError::new(name, "the format is not clear from the first MiB").into()),
        }
    }

    fn split_lines(
        &self,
        decoder: &Decoder,
        name: &Arc<str>,
        layout: LineLayout,
        head: Vec<u8>,
        mut content: impl Read,
    ) -> Result<(), Interruption> {
        let layout = Arc::new(layout);
        let mut cursor = layout.first();
        let mut chunk = head;
        let mut sealed = false;
        chunk.drain(..cursor.offset as usize);
        loop {
            let mut from = cursor;
            let length = layout.advance(&mut cursor, &chunk, sealed);
            if length > 0 {
                let rest = chunk.split_off(length);
                let whole = std::mem::replace(&mut chunk, rest);
                let decoder = decoder.clone();
                let layout = layout.clone();
                let name = name.clone();
                self.start(Box::new(move || Ok(decoder.decode_lines(&layout, &name, &mut from, &whole, true))))?;
            }
            if sealed {
                return Ok(());
            }
            sealed = read_more(&mut content, &mut chunk, CHUNK_BYTES).map_err(|error| DecodeError::io(name, &error))?;
        }
    }

    fn start(&self, task: DecodeTask) -> Result<(), Interruption> {
        let (done, batch) = bounded(1);
        self.queue.send(batch).map_err(|_| Interruption::Cancelled)?;
        let run = move || _ = done.send(task());
        if self.decoder.remembers() {
            run()
        } else {
            rayon::spawn(run)
        }
        Ok(())
    }
}

/// Gives the events of a log with no times their places, after the `count` before them.
fn numbered(mut decoded: Decoded, count: &mut i64) -> Decoded {
    if decoded.events.times().first() == Some(&Time::ordinal(0).0) {
        let mut events = EventsBuilder::default();
        for event in decoded.events.iter() {
            *count += 1;
            events.push_using(
                NewEvent { time: Time::ordinal(*count), ..event.into() },
                event.resources(),
                event.reads(),
            );
        }
        decoded.events = events.finish();
    }
    decoded
}

/// Appends `amount` bytes, and returns whether the input ended first.
fn read_more(reader: &mut impl Read, buffer: &mut Vec<u8>, amount: usize) -> io::Result<bool> {
    buffer.reserve_exact(amount);
    Ok(reader.take(amount as u64).read_to_end(buffer)? < amount)
}

/// Whether it can be read in place: it is no pipe and no archive.
pub(crate) fn is_bare_parquet(path: &Path) -> bool {
    let mut magic = [0; 4];
    path.is_file() && File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok() && magic == *b"PAR1"
}

/// The files that `patterns` name, each once.
pub(crate) fn expand(patterns: &[String]) -> Result<Vec<PathBuf>, DecodeError> {
    let mut paths = Vec::new();
    for pattern in patterns {
        let path = Path::new(pattern);
        if path.is_dir() {
            paths.extend(dataset_files(path)?);
            continue;
        }
        if pattern == STDIN || path.exists() {
            paths.push(path.to_owned());
            continue;
        }
        // A file that is still being written often has a hidden name.
        let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
        let matches = glob::glob_with(pattern, options).map_err(|error| DecodeError::new(pattern, error))?;
        let mut matches: Vec<_> =
            matches.collect::<Result<_, _>>().map_err(|error| DecodeError::new(pattern, error))?;
        matches.retain(|path| !path.is_dir());
        if matches.is_empty() {
            return Err(DecodeError::new(pattern, "no such file"));
        }
        paths.append(&mut matches);
    }
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    Ok(paths)
}

/// A reader that counts its bytes.
pub(crate) struct Counted<R> {
    pub inner: R,
    pub count: Arc<AtomicU64>,
}

impl<R: Read> Read for Counted<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.inner.read(buffer)?;
        self.count.fetch_add(length as u64, Ordering::Relaxed);
        Ok(length)
    }
}
