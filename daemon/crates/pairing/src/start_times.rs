//! Gives each end of a sorted log the start that it has at that moment.
//!
//! When an end comes, it closes the newest open start, so the newest start of all has a partner. First in, first out,
//! that one goes to the last end. So the ends of an instant take the newest starts, and of the earlier rows it is enough
//! to know the times of as many of the newest starts as are open.

use std::collections::VecDeque;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Lifecycle};

use crate::key::by_content;
use crate::{Key, needs_pairing};

/// Starts that never end would pile up for ever. Past this many, the oldest quarter is given up.
const MAX_OPEN: usize = 1_500_000;

/// For each key with open starts, the times of as many of its newest starts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct StartTimes {
    open: HashMap<Key, Times>,
    open_count: usize,
    expired: u64,
}

/// Oldest first. There is nearly always just one, which needs no allocation.
#[derive(Debug, Serialize, Deserialize)]
struct Times {
    oldest: i64,
    #[expect(clippy::box_collection, reason = "keeps the common entry small")]
    others: Option<Box<VecDeque<i64>>>,
}

impl StartTimes {
    /// Goes on from the times of the open starts, oldest first for each key, after `expired` were given up.
    pub fn with_open(starts: impl IntoIterator<Item = (Key, i64)>, expired: u64) -> Self {
        let mut times = Self { expired, ..Self::default() };
        starts.into_iter().for_each(|(key, time)| times.begin(key, time));
        times
    }

    /// The same rows with `start` filled in. Batches must come in time order, each instant whole, without repeats.
    pub fn fill(&mut self, events: &Events) -> Events {
        if self.open.is_empty() && !events.has_lifecycles() {
            return events.clone();
        }
        let mut starts = Vec::from_iter(events.iter().map(|event| event.start().map(|start| start.0)));
        let mut ends = Vec::new();
        let mut first = 0;
        for instant in events.times().chunk_by(|a, b| a == b) {
            for event in (first..first + instant.len()).map(|row| events.get(row)).filter(|&row| needs_pairing(row)) {
                match event.lifecycle() {
                    Lifecycle::Start => self.begin(Key::of(event), event.time().0),
                    _ => ends.push((Key::of(event), event)),
                }
            }
            ends.sort_unstable_by(|a, b| a.0.cmp(&b.0).then_with(|| by_content(a.1, b.1)));
            ends.chunk_by(|a, b| a.0 == b.0).for_each(|ends| self.end(ends, &mut starts));
            ends.clear();
            first += instant.len();
            if self.open_count > MAX_OPEN {
                self.expire_oldest();
            }
        }
        events.with_starts(starts)
    }

    /// Whether `key` has an open start.
    pub fn is_open(&self, key: Key) -> bool {
        self.open.contains_key(&key)
    }

    /// The number of starts given up because too many were waiting.
    pub fn expired(&self) -> u64 {
        self.expired
    }

    /// Puts the starts of `other` in place of its own of these `keys`.
    pub fn replace(&mut self, keys: &HashSet<Key>, other: Self) {
        let removed: usize = keys.iter().filter_map(|key| self.open.remove(key)).map(|times| times.len()).sum();
        self.open_count = self.open_count - removed + other.open_count;
        self.open.extend(other.open);
    }

    fn begin(&mut self, key: Key, time: i64) {
        self.open_count += 1;
        (self.open.entry(key))
            .and_modify(|times| times.others.get_or_insert_default().push_back(time))
            .or_insert(Times { oldest: time, others: None });
    }

    /// Takes the `ends` of one key and instant, and writes their starts into `starts`.
    fn end(&mut self, ends: &[(Key, Event<'_>)], starts: &mut [Option<i64>]) {
        let Entry::Occupied(mut entry) = self.open.entry(ends[0].0) else { return };
        let times = entry.get_mut();
        let paired = ends.len().min(times.len());
        for ((_, end), start) in ends[..paired].iter().rev().zip(times.iter().rev()) {
            // Only a late end that no replay could take is before the start.
            starts[end.row()] = Some(start.min(end.time().0));
        }
        self.open_count -= paired;
        if !(0..paired).all(|_| times.drop_oldest()) {
            entry.remove();
        }
    }

    fn expire_oldest(&mut self) {
        let mut all: Vec<i64> = self.open.values().flat_map(Times::iter).collect();
        let (_, &mut cut, _) = all.select_nth_unstable(self.open_count / 4);
        self.open.retain(|_, times| {
            while times.oldest <= cut {
                if !times.drop_oldest() {
                    return false;
                }
            }
            true
        });
        let expired = all.iter().filter(|&&time| time <= cut).count();
        self.open_count -= expired;
        self.expired += expired as u64;
    }
}

impl Times {
    fn len(&self) -> usize {
        1 + self.others.as_ref().map_or(0, |others| others.len())
    }

    fn iter(&self) -> impl DoubleEndedIterator<Item = i64> {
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
    use weir_schemas::{NewEvent, Time};

    use super::*;

    fn events(lifecycle: Lifecycle<'static>, rows: &[(&'static str, i64)]) -> Events {
        let event = |&(activity, time)| NewEvent { activity, lifecycle, time: Time(time), ..NewEvent::default() };
        rows.iter().map(event).collect()
    }

    #[test]
    fn the_oldest_starts_are_given_up_first() {
        let mut times = StartTimes::default();
        times.fill(&events(Lifecycle::Start, &[("a", 1), ("b", 2), ("a", 3), ("c", 4)]));
        times.expire_oldest();
        let paired = times.fill(&events(Lifecycle::End, &[("a", 9), ("b", 9), ("c", 9)]));
        assert_eq!(paired.iter().map(Event::start).collect::<Vec<_>>(), [Some(Time(3)), None, Some(Time(4))]);
        assert_eq!((times.expired(), times.open_count), (2, 0));
    }
}
