//! What parts show, in a form that adds up.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use serde::{Deserialize, Serialize};
use weir_schemas::Time;

use crate::evidence::Comparison;
use crate::keys::Sharing;
use crate::{Example, ReadThenWrite, Verdict};

pub(crate) const EXAMPLES: usize = 3;

/// That collisions of two activities on a key make a victim fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Claim {
    pub(crate) key: usize,
    pub(crate) victim: u32,
    pub(crate) verdict: Verdict,
    /// The victim first, if it is one of them.
    pub(crate) activities: [u32; 2],
}

/// The counts and comparisons of some parts, by key.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Pool(pub(crate) Vec<KeyPool>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct KeyPool {
    pub sharing: Sharing,
    /// By activity.
    pub failures: Vec<usize>,
    /// By their activities, the lower number first.
    pub pairs: BTreeMap<[u32; 2], PairPool>,
    pub comparisons: BTreeMap<Claim, Vec<Comparison>>,
}

/// The collisions of one pair of activities.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct PairPool {
    pub count: u64,
    pub with_failure: u64,
    pub first_seen: i64,
    pub last_seen: i64,
    pub latest: Shown,
}

/// A collision, as it is reported.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Shown {
    pub example: Example,
    pub read_then_write: Vec<ReadThenWrite>,
}

/// The collisions of a [`Claim`], and the failures in or next after them.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Strikes {
    pub(crate) collisions: u64,
    pub(crate) failures: u64,
    pub(crate) both_failed: usize,
    pub(crate) ids: Vec<u64>,
    pub(crate) first_seen: Option<Time>,
    /// The last few failures, the latest first.
    pub(crate) latest: Vec<(Time, Shown)>,
}

impl Pool {
    /// Whether any execution with a key has failed.
    pub fn has_failures(&self) -> bool {
        self.0.iter().flat_map(|key| &key.failures).any(|&failures| failures > 0)
    }

    /// Adds that of another part.
    pub fn merge(&mut self, other: Self) {
        self.0.resize_with(other.0.len(), KeyPool::default);
        for (own, other) in self.0.iter_mut().zip(other.0) {
            own.sharing.merge(other.sharing);
            own.failures.resize(other.failures.len(), 0);
            own.failures.iter_mut().zip(other.failures).for_each(|(own, failures)| *own += failures);
            for (claim, comparisons) in other.comparisons {
                own.comparisons.entry(claim).or_default().extend(comparisons);
            }
            for (activities, pair) in other.pairs {
                match own.pairs.entry(activities) {
                    Entry::Vacant(entry) => _ = entry.insert(pair),
                    Entry::Occupied(entry) => entry.into_mut().merge(pair),
                }
            }
        }
    }
}

impl PairPool {
    fn merge(&mut self, other: Self) {
        self.count += other.count;
        self.with_failure += other.with_failure;
        self.first_seen = self.first_seen.min(other.first_seen);
        if other.last_seen > self.last_seen {
            self.last_seen = other.last_seen;
            self.latest = other.latest;
        }
    }
}

impl Strikes {
    /// Adds those of another part.
    pub fn merge(&mut self, other: Self) {
        self.collisions += other.collisions;
        self.failures += other.failures;
        self.both_failed += other.both_failed;
        self.ids.extend(other.ids);
        self.first_seen = self.first_seen.into_iter().chain(other.first_seen).min();
        self.latest.extend(other.latest);
        self.latest.sort_by_key(|&(time, _)| Reverse(time));
        self.latest.truncate(EXAMPLES);
    }
}
