//! The uses of each value of one key, in order of time.

use std::ops::Range;

use rayon::prelude::*;

use crate::Execution;

/// An execution is held against at most this many that started before it, and as many that started after.
const MAX_PARTNERS: usize = 256;

/// An execution's use of one value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Use {
    /// A hash of the value.
    pub value: u64,
    pub execution: u32,
    pub only_reads: bool,
    /// How many values of the key the execution has.
    pub siblings: u16,
}

/// A [`Use`] in its place on the timeline.
pub(crate) struct Entry {
    pub execution: Execution,
    /// The number of that execution.
    pub number: u32,
    /// Its place in [`Timeline::values`].
    pub value: u32,
    pub siblings: u16,
    only_reads: bool,
    /// The nearest earlier entry of its value that ends later. A search for what is still running skips to it.
    outlasted_by: Option<u32>,
}

pub(crate) struct Timeline {
    /// By value, and then by start.
    pub entries: Vec<Entry>,
    /// The hash and the entries of each value.
    pub values: Vec<(u64, Range<usize>)>,
    /// The entries of each activity, in the same order.
    pub by_activity: Vec<Vec<u32>>,
}

impl Timeline {
    /// `executions` are in order of start.
    pub fn new(mut uses: Vec<Use>, executions: &[Execution], activities: usize) -> Self {
        uses.par_sort_unstable_by_key(|used| (used.value, used.execution));
        let mut entries: Vec<Entry> = Vec::with_capacity(uses.len());
        let mut values = Vec::new();
        let mut by_activity = vec![Vec::new(); activities];
        for (value, of_value) in (0..).zip(uses.chunk_by(|a, b| a.value == b.value)) {
            let first = entries.len();
            for &Use { execution: number, only_reads, siblings, .. } in of_value {
                let execution = executions[number as usize];
                let mut outlasted_by = (entries.len() > first).then(|| entries.len() as u32 - 1);
                while let Some(earlier) = outlasted_by.map(|place| &entries[place as usize])
                    && earlier.execution.end <= execution.end
                {
                    outlasted_by = earlier.outlasted_by;
                }
                by_activity[execution.activity as usize].push(entries.len() as u32);
                entries.push(Entry { execution, number, value, siblings, only_reads, outlasted_by });
            }
            values.push((of_value[0].value, first..entries.len()));
        }
        Self { entries, values, by_activity }
    }

    /// The entries of the same value as the one at `place`.
    pub fn of_same_value(&self, place: usize) -> Range<usize> {
        self.values[self.entries[place].value as usize].1.clone()
    }

    /// The earlier entries that collide with the one at `place`.
    pub fn earlier_partners(&self, place: usize) -> impl Iterator<Item = usize> {
        let own = &self.entries[place];
        let before = move |place: usize| place.checked_sub(1).filter(|&before| self.entries[before].value == own.value);
        let mut next = before(place);
        let running = std::iter::from_fn(move || {
            loop {
                let candidate = next?;
                let entry = &self.entries[candidate];
                if entry.execution.end >= own.execution.start {
                    next = before(candidate);
                    return Some(candidate);
                }
                next = entry.outlasted_by.map(|place| place as usize);
            }
        });
        running.take(MAX_PARTNERS).filter(move |&other| own.conflicts_with(&self.entries[other]))
    }

    /// The later entries that collide with the one at `place`, and start by `until`.
    pub fn later_partners(&self, place: usize, until: i64) -> impl Iterator<Item = usize> {
        let own = &self.entries[place];
        let later = (place + 1..).zip(&self.entries[place + 1..]).take(MAX_PARTNERS);
        let started = later.take_while(move |(_, other)| other.value == own.value && other.execution.start <= until);
        started.filter(move |(_, other)| own.conflicts_with(other)).map(|(place, _)| place)
    }
}

impl Entry {
    fn conflicts_with(&self, other: &Self) -> bool {
        !(self.execution.shares_case(&other.execution) || (self.only_reads && other.only_reads))
    }
}
