//! Sorts the rows of several batches by time, copying each once.

use std::io;

use arrow_array::{Array, RecordBatch};
use weir_schemas::Events;

/// The rows of `batches` by time, ties in the order given, in batches of up to `rows`.
pub(crate) fn sort(batches: &[Events], rows: usize, mut each: impl FnMut(Events) -> io::Result<()>) -> io::Result<()> {
    let mut order = Vec::with_capacity(batches.iter().map(Events::len).sum());
    for (events, batch) in batches.iter().zip(0u32..) {
        order.extend(events.times().iter().zip(0u32..).map(|(&time, row)| (time, batch, row)));
    }
    // Stable, and close to linear on input that is a few sorted runs.
    order.sort_by_key(|&(time, ..)| time);

    let schema = Events::schema();
    let columns: Vec<(&String, Vec<&dyn Array>)> = (schema.fields().iter().enumerate())
        .map(|(i, field)| (field.name(), batches.iter().map(|events| &**events.batch().column(i)).collect::<Vec<_>>()))
        .filter(|(_, arrays)| arrays.iter().any(|array| array.null_count() < array.len()))
        .collect();
    for chunk in order.chunks(rows) {
        let picks: Vec<_> = chunk.iter().map(|&(_, batch, row)| (batch as usize, row as usize)).collect();
        let gathered: Result<Vec<_>, _> = (columns.iter())
            .map(|(name, arrays)| arrow_select::interleave::interleave(arrays, &picks).map(|array| (name, array)))
            .collect();
        let batch = gathered.and_then(RecordBatch::try_from_iter).map_err(io::Error::other)?;
        each(Events::try_from(&batch).map_err(io::Error::other)?)?;
    }
    Ok(())
}

/// Whether the rows of `batches` are already in order.
pub(crate) fn is_sorted(batches: &[Events]) -> bool {
    batches.iter().flat_map(Events::times).is_sorted()
}
