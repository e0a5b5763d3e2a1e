//! Reads a finished log: decoded, without duplicates, and with its rejects summed up.

use std::collections::BTreeMap;

use foldhash::HashSet;
use weir_decode::{Decoded, Decoder, Reason, Reject};
use weir_order::Reorder;
use weir_schemas::{Event, Events, Time};

use crate::Error;

/// Past this many ids in memory, further events that have one are sorted, since duplicates share their time.
const MAX_IDS: usize = if cfg!(test) { 10 } else { 3_500_000 };
/// How many rejects of each reason are kept as examples.
const EXAMPLES: usize = 3;

/// Where a finished log comes from.
pub trait Input {
    /// Gives `each` its records in order, and stops at the first error.
    fn read(self, each: &mut dyn FnMut(Decoded) -> Result<(), Error>) -> Result<(), Error>;
}

/// Files, globs, and `-` for standard input.
pub struct Logs<'a> {
    /// Reads them.
    pub decoder: &'a Decoder,
    /// Name them.
    pub patterns: &'a [String],
}

impl Input for Logs<'_> {
    fn read(self, each: &mut dyn FnMut(Decoded) -> Result<(), Error>) -> Result<(), Error> {
        self.decoder.read_logs(self.patterns, |_, _| {}, each)
    }
}

/// Events that are decoded already.
pub struct Batches<I>(pub I);

impl<I: IntoIterator<Item = Events>> Input for Batches<I> {
    fn read(self, each: &mut dyn FnMut(Decoded) -> Result<(), Error>) -> Result<(), Error> {
        self.0.into_iter().try_for_each(|events| each(Decoded { events, ..Decoded::default() }))
    }
}

/// What became of the records. It is filled in as far as a run got, even if that failed.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Reading {
    /// Those that the analysis was given.
    pub events: u64,
    /// Those with the id of an earlier one, and repeated starts and ends of an instance.
    pub duplicates: u64,
    /// Those that a filter or a preset passed over.
    pub skipped: u64,
    /// Those that could not be read.
    pub rejects: BTreeMap<Reason, Rejects>,
    /// Starts that were given up because too many waited for an end.
    pub expired_starts: u64,
    /// The time of the last event, filtered or not.
    pub last: Option<Time>,
}

/// The records that were rejected for one reason.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rejects {
    /// How many.
    pub count: u64,
    /// The first few.
    pub examples: Vec<Reject>,
}

impl Reading {
    /// Gives `each` the events of `input` that are no duplicates. `overflow` is an empty buffer for sorting.
    pub(crate) fn read(
        &mut self,
        input: impl Input,
        mut overflow: Reorder,
        mut each: impl FnMut(Events) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut seen = HashSet::default();
        let mut records = 0;
        input.read(&mut |Decoded { events, rejects, skipped }| {
            records += (events.len() + rejects.len()) as u64 + skipped;
            rejects.into_iter().for_each(|reject| self.reject(reject));
            self.skipped += skipped;
            self.last = self.last.max(events.times().iter().copied().max().map(Time));
            if !events.has_ids() {
                each(events)
            } else if seen.len() + events.len() <= MAX_IDS && overflow.is_empty() {
                each(self.without_duplicates(&events, |fingerprint| seen.insert(fingerprint)))
            } else {
                Ok(overflow.push(self.without_duplicates(&events, |fingerprint| !seen.contains(&fingerprint)))?)
            }
        })?;
        ensure_mostly_read(self.rejects.values().map(|rejects| rejects.count).sum(), records)?;
        while let Some(events) = overflow.pop(Time::MAX)? {
            seen = HashSet::default();
            each(self.without_duplicates(&events, |fingerprint| seen.insert(fingerprint)))?;
        }
        Ok(())
    }

    fn without_duplicates(&mut self, events: &Events, mut is_new: impl FnMut(u128) -> bool) -> Events {
        let fresh = events.filter(|event: Event<'_>| event.fingerprint().is_none_or(&mut is_new));
        self.duplicates += (events.len() - fresh.len()) as u64;
        fresh
    }

    fn reject(&mut self, reject: Reject) {
        let rejects = self.rejects.entry(reject.reason).or_default();
        rejects.count += 1;
        if rejects.examples.len() < EXAMPLES {
            rejects.examples.push(reject);
        }
    }
}

/// Input of which most records are rejected is unusable.
pub fn ensure_mostly_read(rejected: u64, records: u64) -> Result<(), Error> {
    if rejected <= records / 2 { Ok(()) } else { Err(Error::MostlyRejected { rejected, records }) }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use weir_schemas::NewEvent;
    use weir_spill::InMemory;

    use super::*;

    #[test]
    fn duplicates_are_dropped_when_their_ids_no_longer_fit_in_memory() {
        let batch = |ids: std::ops::Range<i64>| {
            let names = Vec::from_iter(ids.map(|id| (id.to_string(), id % 7)));
            names.iter().map(|(id, time)| NewEvent { id: Some(id), time: Time(*time), ..NewEvent::default() }).collect()
        };
        let mut reading = Reading::default();
        let mut ids = Vec::new();
        let input = Batches([batch(0..8), batch(4..30), batch(0..2), batch(20..40)]);
        let keep = |events: Events| {
            ids.extend(events.iter().filter_map(|event| event.id()?.parse::<i64>().ok()));
            Ok(())
        };
        reading.read(input, Reorder::new(Arc::new(InMemory), 0), keep).unwrap();
        ids.sort_unstable();
        assert_eq!((ids, reading.duplicates), (Vec::from_iter(0..40), 16));
    }
}
