//! The events of one case or instance, from history.

use std::io;
use std::ops::RangeInclusive;

use weir_order::{History, Instance, Pairer, Reorder, Stream, Unspilled};
use weir_schemas::{Event, Events, Time};

use super::Context;
use super::history::LogHistory;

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
    let (mut history, mut reorder) =
        (LogHistory::new(&context.log, &context.filter), Reorder::new(Unspilled, usize::MAX));
    for entries in entries {
        history.scan(entries, &mut |events| {
            let rows = events.iter().filter(|&event| belongs(event)).take(LIMIT - reorder.len());
            let rows = rows.map(|event| event.row() as u32).collect();
            reorder.push(events.take(rows))
        })?;
    }
    let mut pairer = Pairer::default();
    let sorted = std::iter::from_fn(|| reorder.pop(Time::MAX).transpose());
    sorted.map(|events| Ok(pairer.pair(&events?, context.max_duration()))).collect()
}
