//! A command, run in this process on files or on Arrow streams.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use arrow_array::RecordBatch;
use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_pyarrow::PyArrowType;
use arrow_schema::ArrowError;
use crossbeam_channel::RecvTimeoutError;
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use weir::cli::Call;
use weir::logs::Reader;
use weir_decode::{Decoded, Decoder};
use weir_pipeline::Error;
use weir_runtime::sync::Locked;

use crate::notes;

/// How often signals are looked for, and progress is shown.
const TICK: Duration = Duration::from_millis(100);

type Batches = Box<dyn Iterator<Item = Result<RecordBatch, ArrowError>> + Send>;

/// Runs the command of these `words`, in which a log may be the name of one of the `tables`.
///
/// `progress` gets the rows of tables or the bytes of files that have been read, and the bytes in all.
#[pyfunction]
pub fn call(
    py: Python<'_>,
    words: Vec<String>,
    tables: HashMap<String, PyArrowType<RecordBatchStreamReader>>,
    may_read_twice: bool,
    progress: &Bound<'_, PyAny>,
) -> PyResult<Vec<PyArrowType<RecordBatch>>> {
    let tables = tables.into_iter().map(|(name, stream)| (name, Box::new(stream.0) as Batches)).collect();
    let logs = Arc::new(Logs { tables: Mutex::new(tables), may_read_twice, ..Logs::default() });
    let (finish, finished) = crossbeam_channel::bounded(1);
    let reader = logs.clone();
    // An interrupt does not wait for it. It stops at its next batch, or when its analysis is done.
    std::thread::spawn(move || finish.send(notes::gather(|| Call::parse(&words)?.run(&*reader))).ok());
    loop {
        match py.detach(|| finished.recv_timeout(TICK)) {
            Ok(outcome) => return Ok(notes::deliver(py, outcome)?.into_iter().map(PyArrowType).collect()),
            Err(RecvTimeoutError::Disconnected) => return Err(PyRuntimeError::new_err("weir has panicked")),
            Err(RecvTimeoutError::Timeout) => {
                let shown = progress.call1((logs.done.load(Relaxed), logs.total.load(Relaxed)));
                shown.and_then(|_| py.check_signals()).inspect_err(|_| logs.is_interrupted.store(true, Relaxed))?;
            }
        }
    }
}

#[derive(Default)]
struct Logs {
    tables: Mutex<HashMap<String, Batches>>,
    /// A stream gives its batches once, so they are then kept.
    may_read_twice: bool,
    is_interrupted: AtomicBool,
    done: AtomicU64,
    total: AtomicU64,
}

impl Logs {
    fn take_table(&self, name: &str) -> Result<Option<Batches>, Error> {
        let mut tables = self.tables.locked();
        match tables.remove(name) {
            Some(batches) if self.may_read_twice => {
                let kept = batches
                    .collect::<Result<Vec<_>, _>>()
                    .map_err(|error| Error::Unusable(format!("{name}: {error}")))?;
                tables.insert(name.into(), Box::new(kept.clone().into_iter().map(Ok)));
                Ok(Some(Box::new(kept.into_iter().map(Ok))))
            }
            batches => Ok(batches),
        }
    }
}

impl Reader for Logs {
    fn read(
        &self,
        decoder: &Decoder,
        names: &[String],
        each: &mut dyn FnMut(Decoded) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut each = |decoded| match self.is_interrupted.load(Relaxed) {
            true => Err(Error::Unusable("interrupted".into())),
            false => each(decoded),
        };
        self.done.store(0, Relaxed);
        let mut files = Vec::new();
        for name in names {
            match self.take_table(name)? {
                Some(batches) => decoder.read_tables(name, None, batches, |decoded| {
                    self.done.fetch_add(decoded.records(), Relaxed);
                    each(decoded)
                })?,
                None => files.push(name.clone()),
            }
        }
        let progress = |done, total| {
            self.done.store(done, Relaxed);
            self.total.store(total, Relaxed);
        };
        decoder.read_logs(&files, progress, each)
    }
}
