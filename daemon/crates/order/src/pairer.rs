//! Gives each end the time of its start.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use arrow_array::builder::TimestampMicrosecondBuilder;
use arrow_array::{Array, RecordBatch};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Lifecycle, Time};

use crate::key::Key;

/// Starts that never end would pile up for ever. Past this many, the oldest quarter is given up.
const MAX_OPEN: usize = 1_500_000;

/// Pairs starts with ends: by `instance`, else first in, first out for each case and activity.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Pairer {
    open: HashMap<Key, Starts>,
    open_count: usize,
    expired: u64,
}

/// The times of starts that wait for an end, oldest first. There is nearly always just one, which needs no allocation.
#[derive(Debug, Serialize, Deserialize)]
struct Starts {
    oldest: i64,
    #[expect(clippy::box_collection, reason = "keeps the common entry small")]
    others: Option<Box<VecDeque<i64>>>,
}

impl Pairer {
    /// Fills in `start`, and drops the ends of executions longer than `max_duration` microseconds.
    ///
    /// Batches must come in time order, each instant whole, since at equal times starts come first.
    pub fn pair(&mut self, events: &Events, max_duration: Option<i64>) -> Events {
        let only_ends = events.batch()["lifecycle"].null_count() == events.len();
        let paired = if only_ends && self.open.is_empty() { events.clone() } else { self.fill_starts(events) };
        match max_duration {
            Some(limit) => paired.filter(|event| event.start().is_none_or(|start| event.time() <= start.plus(limit))),
            None => paired,
        }
    }

    /// The number of starts given up because too many were waiting.
    pub fn expired(&self) -> u64 {
        self.expired
    }

    /// Forgets the waiting starts that any of `events` could pair with, as they are being paired anew.
    pub(crate) fn forget(&mut self, events: &Events) {
        for event in events.iter().filter(|event| event.lifecycle() == Lifecycle::Start) {
            let forgotten = self.open.remove(&Key::of_pairing(event));
            self.open_count -= forgotten.map_or(0, |starts| starts.iter().count());
        }
    }

    /// Takes over the waiting starts of `other`, which has seen only events that were passed to [`Self::forget`].
    pub(crate) fn adopt(&mut self, other: Self) {
        self.open_count += other.open_count;
        self.open.extend(other.open);
    }

    fn fill_starts(&mut self, events: &Events) -> Events {
        let mut starts = TimestampMicrosecondBuilder::with_capacity(events.len());
        let mut first = 0;
        for instant in events.times().chunk_by(|a, b| a == b) {
            let instant = (first..first + instant.len()).map(|row| events.get(row));
            first += instant.len();
            instant.clone().filter(|event| event.lifecycle() == Lifecycle::Start).for_each(|event| self.begin(event));
            for event in instant {
                let start = event.start().or_else(|| self.end(event));
                starts.append_option(start.map(|start| start.0));
            }
            if self.open_count > MAX_OPEN {
                self.expire_oldest();
            }
        }
        let schema = Events::schema();
        let (column, field) = schema.column_with_name("start").expect("events have a start column");
        let mut columns = events.batch().columns().to_vec();
        columns[column] = Arc::new(starts.finish().with_data_type(field.data_type().clone()));
        let batch = RecordBatch::try_new(Events::schema(), columns).expect("one start a row");
        Events::try_from(&batch).expect("the columns of events")
    }

    fn begin(&mut self, event: Event<'_>) {
        self.open_count += 1;
        let time = event.time().0;
        (self.open.entry(Key::of_pairing(event)))
            .and_modify(|starts| starts.others.get_or_insert_default().push_back(time))
            .or_insert(Starts { oldest: time, others: None });
    }

    fn end(&mut self, event: Event<'_>) -> Option<Time> {
        if event.lifecycle() != Lifecycle::End {
            return None;
        }
        let Entry::Occupied(mut entry) = self.open.entry(Key::of_pairing(event)) else { return None };
        let start = entry.get().oldest;
        if !entry.get_mut().drop_oldest() {
            entry.remove();
        }
        self.open_count -= 1;
        Some(Time(start))
    }

    fn expire_oldest(&mut self) {
        let mut times: Vec<i64> = self.open.values().flat_map(Starts::iter).collect();
        let (_, &mut cut, _) = times.select_nth_unstable(self.open_count / 4);
        self.open.retain(|_, starts| {
            while starts.oldest <= cut {
                if !starts.drop_oldest() {
                    return false;
                }
            }
            true
        });
        let expired = times.iter().filter(|&&time| time <= cut).count();
        self.open_count -= expired;
        self.expired += expired as u64;
    }
}

impl Starts {
    fn iter(&self) -> impl Iterator<Item = i64> {
        std::iter::once(self.oldest).chain(self.others.iter().flat_map(|others| others.iter().copied()))
    }

    /// Whether another start took its place.
    fn drop_oldest(&mut self) -> bool {
        let next = self.others.as_mut().and_then(|others| others.pop_front());
        self.oldest = next.unwrap_or(self.oldest);
        next.is_some()
    }
}

#[cfg(test)]
mod tests {
    use weir_schemas::NewEvent;

    use super::*;

    fn events(lifecycle: Lifecycle<'static>, rows: &[(&'static str, i64)]) -> Events {
        let event = |&(activity, time)| NewEvent { activity, lifecycle, time: Time(time), ..NewEvent::default() };
        rows.iter().map(event).collect()
    }

    #[test]
    fn the_oldest_starts_are_given_up_first() {
        let mut pairer = Pairer::default();
        pairer.pair(&events(Lifecycle::Start, &[("a", 1), ("b", 2), ("a", 3), ("c", 4)]), None);
        pairer.expire_oldest();
        let paired = pairer.pair(&events(Lifecycle::End, &[("a", 9), ("b", 9), ("c", 9)]), None);
        assert_eq!(paired.iter().map(Event::start).collect::<Vec<_>>(), [Some(Time(3)), None, Some(Time(4))]);
        assert_eq!((pairer.expired(), pairer.open_count), (2, 0));
    }
}
