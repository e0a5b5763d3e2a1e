//! The log of events, as ordering reads it again.

use std::io;
use std::ops::RangeInclusive;

use weir_schemas::Events;

/// The entries that were accepted earlier.
pub trait EventLog {
    /// The position of the oldest entry that is still kept.
    fn first(&self) -> u64;

    /// Visits the events of the entries that are kept at `positions`, in order.
    fn scan(
        &mut self,
        positions: RangeInclusive<u64>,
        each: &mut dyn FnMut(Events) -> io::Result<()>,
    ) -> io::Result<()>;
}
