//! The events of one case or instance, from history.

use std::io;
use std::ops::RangeInclusive;

use weir_order::{EventLog, Instance};
use weir_schemas::{Event, Events};
use weir_sdk::Stream;

use super::Context;
use super::filtered_log::FilteredLog;

/// No more events than this are given, the first to arrive.
const LIMIT: usize = 10_000;

/// The events at `entries` that are in the case `instance`, or that `stream` correlates to it, sorted and paired.
pub fn collect(
    context: &Context,
    entries: Vec<RangeInclusive<u64>>,
    instance: &Instance,
    stream: Option<&mut dyn Stream>,
) -> io::Result<Vec<Events>> {
    let mut stream = stream.filter(|stream| stream.correlates());
    let is_named = |process: Option<&str>, case: &str| case == instance.case && process == instance.process.as_deref();
    let mut belongs = |event: Event<'_>| {
        let mut found = is_named(event.process(), event.case().unwrap_or_default());
        if let Some(stream) = &mut stream {
            stream.instances(event, &mut |process, case| found |= is_named(process, case));
        }
        found
    };
    let mut log = FilteredLog::new(&context.log, context.pipeline.filter());
    let mut found = Vec::new();
    let mut room = LIMIT;
    for entries in entries {
        log.scan(entries, &mut |events| {
            let rows = events.iter().filter(|&event| belongs(event)).take(room);
            let rows = Vec::from_iter(rows.map(|event| event.row() as u32));
            room -= rows.len();
            found.extend((!rows.is_empty()).then(|| events.take(rows)));
            Ok(())
        })?;
    }
    context.pipeline.pair(found)
}
