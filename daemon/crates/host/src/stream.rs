//! A plugin's stream as the runtime runs it.

use std::sync::Arc;

use weir_runtime::streams::StreamSpec;
use weir_schemas::{Events, RecordBatch, Time};
use weir_sdk::{Inputs, Output, Result, State, Stream};
use xxhash_rust::xxh3::xxh3_64;

use crate::catalogue::Origin;
use crate::monitor::Monitor;
use crate::setup::Setup;

/// The stream of `setup`. Its saved state holds for as long as its settings and the contents of `inputs` do.
pub fn spec(setup: Arc<Setup>, inputs: Inputs, monitor: Arc<Monitor>) -> StreamSpec {
    let files = setup.plan.stream.iter().flatten().flat_map(|(name, _)| inputs.files(name));
    let hashes = files.map(|file| xxh3_64(&file.bytes)).chain([setup.fingerprint()]);
    let is_built_in = matches!(setup.plugin.origin, Origin::Linked);
    StreamSpec {
        name: setup.name().into(),
        fingerprint: format!("{:016x}", xxh3_64(&Vec::from_iter(hashes.flat_map(u64::to_le_bytes)))),
        scheduled: false,
        open: Box::new(move || {
            let stream = monitored(&monitor, || setup.plugin.handle.open_stream(&setup.settings, &inputs))?;
            Ok(Box::new(Monitored { stream, monitor: monitor.clone(), is_built_in }))
        }),
    }
}

fn monitored<T>(monitor: &Monitor, call: impl FnOnce() -> Result<T>) -> Result<T> {
    monitor.crashes.record_during(call).inspect_err(|_| monitor.count_error())
}

struct Monitored {
    stream: Box<dyn Stream>,
    monitor: Arc<Monitor>,
    is_built_in: bool,
}

impl Stream for Monitored {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        monitored(&self.monitor, || self.stream.events(events, out))
            .inspect(|()| self.monitor.take_logs_and_metrics(out))
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        monitored(&self.monitor, || self.stream.advance(watermark, out))
            .inspect(|()| self.monitor.take_logs_and_metrics(out))
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        monitored(&self.monitor, || self.stream.reset(process, case))
    }

    fn save(&self) -> Result<State> {
        monitored(&self.monitor, || self.stream.save())
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        monitored(&self.monitor, || self.stream.restore(state))
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        monitored(&self.monitor, || self.stream.tables())
    }

    /// The built-in plugins do, and no other can say so.
    fn isolates_caseless_events(&self) -> bool {
        self.is_built_in
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Result<Option<Time>> {
        monitored(&self.monitor, || self.stream.earliest_event(process, case))
    }
}
