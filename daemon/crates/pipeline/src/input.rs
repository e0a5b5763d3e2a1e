//! Reads a finished log: decoded, without duplicates, and with its rejects summed up.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use weir_decode::{Decoded, Decoder, Reason, Reject, unknown_lifecycles};
use weir_order::Reorder;
use weir_report::wording::some_of;
use weir_schemas::{Event, Events, Lifecycle, Time};

use crate::Error;

/// Past this many ids in memory, further events that have one are sorted, since duplicates share their time.
const MAX_IDS: usize = if cfg!(test) { 10 } else { 3_500_000 };
/// How many rejects of each reason are kept as examples.
const EXAMPLES: usize = 3;
/// How many unknown lifecycles are kept.
const LIFECYCLES: usize = 100;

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
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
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
    /// The lifecycles of the events, filtered or not.
    pub lifecycles: Lifecycles,
}

/// Tells a log whose lifecycles weir does not understand from one in which nothing happened.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Lifecycles {
    /// Words that neither start nor end anything, and that no standard has.
    pub unknown: BTreeSet<String>,
    /// Whether some event is an end, or is asked for.
    pub is_usable: bool,
}

impl Lifecycles {
    /// Notes those of `events`, and says whether an unknown one is new.
    pub fn observe(&mut self, events: &Events) -> bool {
        self.is_usable = self.is_usable || events.iter().any(|event| event.lifecycle() == Lifecycle::End);
        let before = self.unknown.len();
        for word in unknown_lifecycles(events) {
            if self.unknown.len() < LIFECYCLES && !self.unknown.contains(word) {
                self.unknown.insert(word.into());
            }
        }
        self.unknown.len() > before
    }

    /// Takes those that rules ask for to be known. The log then has a use even if nothing in it ends.
    pub fn allow<'a>(&mut self, asked_for: impl IntoIterator<Item = &'a str>) {
        asked_for.into_iter().for_each(|word| self.is_usable |= self.unknown.remove(word));
    }

    /// What to tell the user of the unknown ones, if there are any.
    pub fn advice(&self) -> Option<String> {
        let flags = "--start-words, --end-words, --failed-words or --cancelled-words";
        let advice =
            || format!("no meaning is known for the lifecycle {}; give one with {flags}", some_of(&self.unknown));
        (!self.unknown.is_empty()).then(advice)
    }

    /// Fails if the unknown ones may be all the ends that there are.
    pub fn ensure_understood(&self) -> Result<(), Error> {
        let advice = self.advice().filter(|_| !self.is_usable);
        advice.map_or(Ok(()), |advice| Err(Error::Unusable(format!("no event ends an execution: {advice}"))))
    }
}

/// The records that were rejected for one reason.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rejects {
    /// How many.
    pub count: u64,
    /// The first few.
    pub examples: Vec<Reject>,
}

impl Reading {
    /// Fails if the analysis was given nothing, since no finding would then pass for a good result.
    pub fn ensure_events(&self) -> Result<(), Error> {
        Err(Error::Unusable(match self {
            Self { events: 1.., .. } => return Ok(()),
            Self { last: Some(_), skipped: 0, .. } => "every event lies after --until".into(),
            Self { skipped: 0, .. } => "the log holds no event".into(),
            Self { skipped, .. } => format!(
                "every record ({skipped} in all) was skipped by filters or the preset, or as no event of work that ran"
            ),
        }))
    }

    /// How many records could not be read.
    pub fn rejected(&self) -> u64 {
        self.rejects.values().map(|rejects| rejects.count).sum()
    }

    /// Takes note of a batch, and returns its events.
    pub fn note(&mut self, Decoded { events, rejects, skipped }: Decoded) -> Events {
        rejects.into_iter().for_each(|reject| self.reject(reject));
        self.skipped += skipped;
        self.lifecycles.observe(&events);
        self.last = self.last.max(events.times().iter().copied().max().map(Time));
        events
    }

    /// Adds what became of another part of the same log.
    pub fn merge(&mut self, other: Self) {
        self.events += other.events;
        self.duplicates += other.duplicates;
        self.skipped += other.skipped;
        self.expired_starts += other.expired_starts;
        self.last = self.last.max(other.last);
        self.lifecycles.is_usable |= other.lifecycles.is_usable;
        let room = LIFECYCLES.saturating_sub(self.lifecycles.unknown.len());
        self.lifecycles.unknown.extend(other.lifecycles.unknown.into_iter().take(room));
        for (reason, Rejects { count, examples }) in other.rejects {
            let own = self.rejects.entry(reason).or_default();
            own.count += count;
            own.examples.extend(examples);
            own.examples.truncate(EXAMPLES);
        }
    }

    /// Gives `each` the events of `input` that are no duplicates. `overflow` is an empty buffer for sorting.
    pub(crate) fn read(
        &mut self,
        input: impl Input,
        mut overflow: Reorder,
        mut each: impl FnMut(Events) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut seen = HashSet::default();
        let mut records = 0;
        input.read(&mut |decoded| {
            records += decoded.records();
            let events = self.note(decoded);
            if !events.has_ids() {
                each(events)
            } else if seen.len() + events.len() <= MAX_IDS && overflow.is_empty() {
                each(self.without_duplicates(&events, |fingerprint| seen.insert(fingerprint)))
            } else {
                Ok(overflow.push(self.without_duplicates(&events, |fingerprint| !seen.contains(&fingerprint)))?)
            }
        })?;
        ensure_mostly_read(self.rejected(), records)?;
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
