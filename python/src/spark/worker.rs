//! Where Spark's Python workers meet the steps.

use std::thread::JoinHandle;

use anyhow::Result;
use arrow_array::RecordBatch;
use arrow_pyarrow::PyArrowType;
use crossbeam_channel::{Receiver, Sender, bounded};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;
use pyo3::types::PyIterator;
use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use super::parcel::{Kind, Outbox, Parcel};
use super::plan::Plan;
use super::report::{Report, Summary};
use super::step::{self, Inbox, Step};
use super::stream::{self, StreamStep};
use crate::notes::{self, exception};

/// What a stage's tasks are to do.
#[derive(Serialize, Deserialize)]
pub enum Work {
    Batch(Step),
    Stream(StreamStep),
}

impl Work {
    /// As it is sent to the workers.
    pub fn pack(&self, plan: &Plan) -> Result<Vec<u8>> {
        // Settings read back only from a format that names its fields.
        Ok(postcard::to_stdvec(&(serde_json::to_string(plan)?, self))?)
    }

    fn unpack(packed: &[u8]) -> Result<(Plan, Self)> {
        let (plan, work): (&str, Self) = postcard::from_bytes(packed)?;
        Ok((serde_json::from_str(plan)?, work))
    }
}

/// What a step asks of the thread that holds Python's iterators.
enum Request {
    Read(Sender<Option<RecordBatch>>),
    Write(RecordBatch),
}

/// The output of a step, as it runs on a thread of its own.
#[pyclass(module = "weir._native")]
pub struct Task {
    input: Py<PyIterator>,
    requests: Receiver<Request>,
    thread: Option<JoinHandle<Result<()>>>,
}

#[pymethods]
impl Task {
    #[new]
    fn new(work: Vec<u8>, number: usize, input: Py<PyIterator>) -> Self {
        let (ask, requests) = bounded(2);
        Self { input, requests, thread: Some(std::thread::spawn(move || run(&work, number, &ask))) }
    }

    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__(&mut self, py: Python<'_>) -> PyResult<Option<PyArrowType<RecordBatch>>> {
        loop {
            let is_over = self.thread.as_ref().is_none_or(JoinHandle::is_finished);
            // After an error a reader of the input may linger, so the channel need not close.
            match py.detach(|| self.requests.recv_timeout(std::time::Duration::from_millis(100))) {
                Ok(Request::Write(batch)) => return Ok(Some(PyArrowType(batch))),
                Ok(Request::Read(reply)) => {
                    let next = self.input.bind(py).clone().next().transpose()?;
                    let batch = next.map(|batch| batch.extract::<PyArrowType<RecordBatch>>()).transpose()?;
                    reply.send(batch.map(|batch| batch.0)).ok();
                }
                Err(error) if error.is_timeout() && !is_over => {}
                Err(_) => break,
            }
        }
        let outcome = self.thread.take().map_or(Ok(Ok(())), |thread| py.detach(|| thread.join()));
        outcome.map_err(|_| PyRuntimeError::new_err("weir has panicked"))?.map_err(exception)?;
        Ok(None)
    }
}

fn run(work: &[u8], number: usize, ask: &Sender<Request>) -> Result<()> {
    let (plan, work) = Work::unpack(work)?;
    let reader = ask.clone();
    let read = move || {
        let (reply, answer) = bounded(1);
        reader.send(Request::Read(reply)).ok()?;
        answer.recv().ok()?
    };
    let outbox = || {
        Outbox::new(number, |batch| {
            Ok(ask.send(Request::Write(batch)).map_err(|_| std::io::Error::other("the task has ended"))?)
        })
    };
    let task =
        step::Task { plan: &plan, number, input: Inbox(Box::new(std::iter::from_fn(read).fuse())), out: outbox() };
    let step = match work {
        Work::Batch(step) => step,
        Work::Stream(step) => return step.run(task),
    };
    let reports = !matches!(step, Step::Route(..) | Step::Count(..));
    let mut summary = Summary::default();
    let (outcome, notes) = notes::gather(|| step.run(task, &mut summary));
    outcome?;
    summary.notes.extend(notes);
    if reports { outbox().value(0, Kind::Report, &Report::Summary(summary.into())) } else { Ok(()) }
}

/// Takes one `shard` of a stream through a micro-batch that began at `now`. Gives its new state and its output.
///
/// Times are Spark's milliseconds.
#[pyfunction]
pub fn advance(
    work: &[u8],
    shard: usize,
    state: Option<&[u8]>,
    input: Vec<PyArrowType<RecordBatch>>,
    now: i64,
    watermark: Option<i64>,
) -> PyResult<(Vec<u8>, Vec<PyArrowType<RecordBatch>>)> {
    let mut output = Vec::new();
    let mut advance = || {
        let (plan, Work::Stream(step)) = Work::unpack(work)? else { anyhow::bail!("this step keeps no state") };
        let mut out = Outbox::new(shard, |batch| {
            output.push(PyArrowType(batch));
            Ok(())
        });
        out.batch = now;
        let parcels = Parcel::sorted(input.iter().map(|batch| &batch.0))?;
        let turn = stream::Turn { plan: &plan, shard, parcels, out, now: Time(now * 1000) };
        step.advance(turn, state, watermark.map(|millis| Time(millis * 1000)))
    };
    let state = advance().map_err(exception)?;
    Ok((state, output))
}
