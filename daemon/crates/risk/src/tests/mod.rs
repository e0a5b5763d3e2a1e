//! Holds the counter and the counter to the definitions. Chunks, slices and bands are tiny here, so small logs cross them.

mod chance;
mod exactness;
mod failure_lift;
mod oracle;

use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use weir_schemas::{Events, EventsBuilder, NewEvent, Status, Time};

use crate::{BatchCounter, ChunkId, Counting, ExecutionStore, Limits};

/// An event as tests write it.
#[derive(Clone, Debug, Default)]
struct Row {
    case: Option<String>,
    activity: String,
    start: Option<i64>,
    time: i64,
    status: Status,
    writes: Vec<&'static str>,
    reads: Vec<&'static str>,
}

fn execution(case: impl ToString, activity: &str, start: i64, end: i64) -> Row {
    Row { case: Some(case.to_string()), activity: activity.into(), start: Some(start), time: end, ..Row::default() }
}

fn events(rows: &[Row]) -> Events {
    let mut builder = EventsBuilder::default();
    for row in rows {
        let event = NewEvent {
            case: row.case.as_deref(),
            activity: &row.activity,
            start: row.start.map(Time),
            time: Time(row.time),
            status: row.status,
            ..NewEvent::default()
        };
        builder.push_using(event, row.writes.iter().copied(), row.reads.iter().copied());
    }
    builder.finish()
}

fn batch_counter(counting: Counting, limits: Limits) -> BatchCounter {
    BatchCounter::new(counting, limits, Arc::new(weir_spill::InMemory))
}

#[derive(Default)]
struct MemoryStore {
    chunks: Mutex<Vec<Events>>,
    reads: AtomicUsize,
}

impl ExecutionStore for MemoryStore {
    fn put(&self, executions: &Events) -> io::Result<ChunkId> {
        let mut chunks = self.chunks.lock().expect("no holder panics");
        chunks.push(executions.clone());
        Ok(chunks.len() as ChunkId - 1)
    }

    fn get(&self, id: ChunkId) -> io::Result<Events> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        Ok(self.chunks.lock().expect("no holder panics")[id as usize].clone())
    }
}
