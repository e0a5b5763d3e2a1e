//! Pairs starts with ends, in event time, whatever the order of arrival.
//!
//! Within a key (process, case, activity and instance) the earliest open start takes the next end. A new half can
//! therefore change only the pairs that end at or after it: those are taken apart and paired again.

use std::collections::VecDeque;
use std::sync::Arc;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, EventsBuilder, Lifecycle, NewEvent, Status, Time, digest};

/// Starts that wait for an end, by key, oldest first.
pub type OpenStarts = HashMap<u128, Vec<Half>>;

/// An end and the start that it took, if any. Pairs are kept in case a late half undoes them.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Pair {
    key: u128,
    end: Half,
    start: Option<Half>,
}

impl Pair {
    pub(crate) fn end(&self) -> Time {
        self.end.time
    }
}

/// A start or an end. Halves at one time are ordered by their contents, so that arrival decides nothing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Half {
    pub time: Time,
    is_end: bool,
    status: Status,
    resources: Option<Arc<Resources>>,
}

#[derive(Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
struct Resources {
    written: Vec<String>,
    read: Vec<String>,
}

/// Halves that have arrived and are not yet paired.
#[derive(Debug, Default)]
pub struct Arrivals {
    groups: HashMap<u128, Group>,
    /// The process, case and activity of each group.
    subjects: EventsBuilder,
    halves: Vec<(u32, u128, Half)>,
    resources: HashMap<u128, Arc<Resources>>,
}

#[derive(Clone, Copy, Debug)]
struct Group {
    number: u32,
    earliest: Time,
}

/// What pairing some arrivals did.
#[derive(Default)]
pub struct Repaired {
    /// The pairs that now stand in place of those taken apart.
    pub pairs: Vec<Pair>,
    pub added: Events,
    pub removed: Events,
    /// The change in the number of ends that have no start.
    pub instants: i64,
}

impl Arrivals {
    pub fn len(&self) -> usize {
        self.halves.len()
    }

    /// Takes a start, or an end that has no start of its own.
    pub fn push(&mut self, event: Event<'_>) {
        let (process, case, activity) = (event.process(), event.case(), event.activity());
        let key = digest(0, [process, case, Some(activity), event.instance()].map(Option::unwrap_or_default));
        let group = self.groups.entry(key).or_insert_with(|| {
            self.subjects.push(NewEvent { process, case, activity, ..NewEvent::default() });
            Group { number: self.subjects.len() as u32 - 1, earliest: Time::MAX }
        });
        group.earliest = group.earliest.min(event.time());
        let number = group.number;
        let (is_end, resources) = (event.lifecycle() == Lifecycle::End, self.share_resources(event));
        self.halves.push((number, key, Half { time: event.time(), is_end, status: event.status(), resources }));
    }

    pub fn earliest(&self) -> Option<Time> {
        self.groups.values().map(|group| group.earliest).min()
    }

    /// Whether these arrivals may change `pair`.
    pub fn disturbs(&self, pair: &Pair) -> bool {
        self.groups.get(&pair.key).is_some_and(|group| pair.end.time >= group.earliest)
    }

    /// Pairs the arrivals with each other, with the `open` starts, and with the halves of every pair that they disturb.
    pub fn pair(mut self, mut disturbed: Vec<Pair>, open: &mut OpenStarts) -> Repaired {
        let subjects = self.subjects.finish();
        self.halves.sort_unstable_by_key(|(group, ..)| *group);
        disturbed.sort_unstable();

        let mut repaired = Repaired::default();
        let (mut added, mut removed) = (EventsBuilder::default(), EventsBuilder::default());
        let (mut halves, mut waiting) = (Vec::new(), VecDeque::new());
        for arrivals in self.halves.chunk_by(|a, b| a.0 == b.0) {
            let (subject, key) = (subjects.get(arrivals[0].0 as usize), arrivals[0].1);
            let before =
                &disturbed[disturbed.partition_point(|p| p.key < key)..disturbed.partition_point(|p| p.key <= key)];
            halves.extend(arrivals.iter().map(|(.., half)| half.clone()));
            halves.extend(before.iter().flat_map(|pair| pair.start.iter().chain([&pair.end])).cloned());
            halves.extend(open.remove(&key).unwrap_or_default());
            halves.sort_unstable();

            let first = repaired.pairs.len();
            for half in halves.drain(..) {
                if half.is_end {
                    repaired.pairs.push(Pair { key, end: half, start: waiting.pop_front() });
                } else {
                    waiting.push_back(half);
                }
            }
            if !waiting.is_empty() {
                open.insert(key, waiting.drain(..).collect());
            }

            let after = &mut repaired.pairs[first..];
            after.sort_unstable();
            repaired.instants += write_executions(subject, only_in(after, before), &mut added);
            repaired.instants -= write_executions(subject, only_in(before, after), &mut removed);
        }
        Repaired { added: added.finish(), removed: removed.finish(), ..repaired }
    }

    fn share_resources(&mut self, event: Event<'_>) -> Option<Arc<Resources>> {
        let (written, read) = (event.resources(), event.reads());
        if written.len() + read.len() == 0 {
            return None;
        }
        let key = digest(digest(written.len() as u128, written.clone()), read.clone());
        let copy = || Resources { written: written.map(Into::into).collect(), read: read.map(Into::into).collect() };
        Some(self.resources.entry(key).or_insert_with(|| Arc::new(copy())).clone())
    }
}

/// The difference of two sorted multisets.
fn only_in<'a>(these: &'a [Pair], those: &'a [Pair]) -> impl Iterator<Item = &'a Pair> {
    let mut those = those.iter().peekable();
    these.iter().filter(move |&pair| {
        while those.next_if(|&other| other < pair).is_some() {}
        those.next_if(|&other| other == pair).is_none()
    })
}

/// Writes the pairs that have a start, with the resources of both halves, and returns how many had none.
fn write_executions<'a>(subject: Event<'_>, pairs: impl Iterator<Item = &'a Pair>, out: &mut EventsBuilder) -> i64 {
    let mut instants = 0;
    for Pair { start, end, .. } in pairs {
        let Some(start) = start else {
            instants += 1;
            continue;
        };
        let of_start = start.resources.iter().filter(|&resources| Some(resources) != end.resources.as_ref());
        let both = of_start.chain(&end.resources);
        out.push_using(
            NewEvent { start: Some(start.time), time: end.time, status: end.status, ..subject.into() },
            both.clone().flat_map(|resources| &resources.written).map(String::as_str),
            both.flat_map(|resources| &resources.read).map(String::as_str),
        );
    }
    instants
}

/// What part an event plays in risk.
#[derive(PartialEq)]
pub enum Role {
    /// It has both times.
    Execution,
    /// It must be paired.
    Half,
    None,
}

impl Role {
    #[inline]
    pub fn of(event: Event<'_>) -> Self {
        match event.lifecycle() {
            _ if event.verify_only() => Self::None,
            Lifecycle::Other(_) => Self::None,
            Lifecycle::End if event.start().is_some() => Self::Execution,
            Lifecycle::Start | Lifecycle::End => Self::Half,
        }
    }
}
