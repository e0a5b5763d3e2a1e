//! Holds the survey and the ledger to the definitions. Chunks, slices and bands are tiny here, so small logs cross them.

mod exactness;
mod failure_lift;
mod oracle;

use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use weir_schemas::{Events, EventsBuilder, Lifecycle, NewEvent, Status, Time};

use crate::{ChunkId, Pair, RiskError, Shelf};

/// An event as tests write it.
#[derive(Clone, Debug, Default)]
struct Row {
    case: Option<String>,
    activity: String,
    instance: Option<String>,
    lifecycle: Lifecycle<'static>,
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
            instance: row.instance.as_deref(),
            lifecycle: row.lifecycle,
            start: row.start.map(Time),
            time: Time(row.time),
            status: row.status,
            ..NewEvent::default()
        };
        builder.push_using(event, row.writes.iter().copied(), row.reads.iter().copied());
    }
    builder.finish()
}

#[derive(Default)]
struct MemoryShelf {
    chunks: Mutex<Vec<(Events, Vec<Pair>)>>,
    reads: AtomicUsize,
}

impl MemoryShelf {
    fn put(&self, chunk: (Events, Vec<Pair>)) -> ChunkId {
        let mut chunks = self.chunks.lock().expect("no holder panics");
        chunks.push(chunk);
        chunks.len() as ChunkId - 1
    }

    fn get(&self, id: ChunkId) -> (Events, Vec<Pair>) {
        self.reads.fetch_add(1, Ordering::Relaxed);
        self.chunks.lock().expect("no holder panics")[id as usize].clone()
    }
}

impl Shelf for MemoryShelf {
    fn put_executions(&self, executions: &Events) -> Result<ChunkId, RiskError> {
        Ok(self.put((executions.clone(), Vec::new())))
    }

    fn executions(&self, id: ChunkId) -> Result<Events, RiskError> {
        Ok(self.get(id).0)
    }

    fn put_pairs(&self, pairs: &[Pair]) -> Result<ChunkId, RiskError> {
        Ok(self.put((Events::default(), pairs.to_vec())))
    }

    fn pairs(&self, id: ChunkId) -> Result<Vec<Pair>, RiskError> {
        Ok(self.get(id).1)
    }
}
