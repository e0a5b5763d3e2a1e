//! What the daemon runs as a stream, and how its calls are watched.

use std::sync::Arc;

use weir_schemas::{Event, Events, RecordBatch, Time};
use weir_sdk::{Output, Result, State, Stream};

use crate::driver::Watchdog;

/// A stream to run.
pub struct StreamSpec {
    /// Its name in metrics, the API and the data directory.
    pub name: String,
    /// Stands for whatever its saved state depends on. Under another fingerprint it starts again from history.
    pub fingerprint: String,
    /// Whether something falls due even if no event ever comes.
    pub scheduled: bool,
    /// Makes a stream that has seen nothing. It is called again after each failure.
    pub open: Box<dyn Fn() -> Result<Box<dyn Stream>> + Send + Sync>,
}

/// A stream whose calls are timed, so that others can tell when one hangs.
pub struct Watched {
    stream: Box<dyn Stream>,
    watchdog: Arc<Watchdog>,
}

impl Watched {
    pub fn open(spec: &StreamSpec, watchdog: Arc<Watchdog>) -> Result<Self> {
        Ok(Self { stream: watchdog.watch(&spec.open)?, watchdog })
    }
}

impl Stream for Watched {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        self.watchdog.watch(|| self.stream.events(events, out))
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.watchdog.watch(|| self.stream.advance(watermark, out))
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        self.watchdog.watch(|| self.stream.reset(process, case))
    }

    fn save(&self) -> Result<State> {
        self.watchdog.watch(|| self.stream.save())
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.watchdog.watch(|| self.stream.restore(state))
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        self.watchdog.watch(|| self.stream.tables())
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Result<Option<Time>> {
        self.watchdog.watch(|| self.stream.earliest_event(process, case))
    }

    fn correlates(&self) -> bool {
        self.stream.correlates()
    }

    fn isolates_caseless_events(&self) -> bool {
        self.stream.isolates_caseless_events()
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        self.stream.instances(event, each);
    }
}
