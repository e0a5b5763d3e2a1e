//! The event log as streams read it again.

use std::io;
use std::ops::RangeInclusive;

use weir_order::EventLog;
use weir_pipeline::Filter;
use weir_schemas::Events;
use weir_store::{Entry, LogView, Position};

/// Reads old entries, through as much of the filter as applies before pairing.
pub struct FilteredLog<'a> {
    log: &'a LogView,
    filter: &'a Filter,
    /// Fixed, so that history that is dropped during a replay is an error rather than a silent gap.
    first: u64,
}

impl<'a> FilteredLog<'a> {
    pub fn new(log: &'a LogView, filter: &'a Filter) -> Self {
        Self { log, filter, first: log.start().0 }
    }
}

impl EventLog for FilteredLog<'_> {
    fn first(&self) -> u64 {
        self.first
    }

    fn scan(&mut self, at: RangeInclusive<u64>, each: &mut dyn FnMut(Events) -> io::Result<()>) -> io::Result<()> {
        let mut reader = self.log.read_from(Position(self.first.max(*at.start())));
        while reader.position().0 <= *at.end() {
            let Some(stored) = reader.next().transpose().map_err(io::Error::other)? else { break };
            if let (Entry::Events { events, .. } | Entry::SetAside(events), true) =
                (stored.entry, at.contains(&stored.at.0))
            {
                each(self.filter.before_pairing(&events))?;
            }
        }
        Ok(())
    }
}
