//! The collisions on one key, by pair of activities and by value.

use std::ops::Range;

use foldhash::HashMap;

use crate::timeline::Timeline;

/// A value with more collisions than this for each use is in collision all the time, so what follows one tells nothing.
const CROWDED: usize = 16;

/// Two entries of a timeline that collide, the earlier first.
pub(crate) type Collision = [usize; 2];

/// The collisions of one pair of activities.
pub(crate) struct Pair {
    /// The lower number first.
    pub activities: [u32; 2],
    pub count: u64,
    /// Those in which either failed.
    pub with_failure: u64,
    pub first_seen: i64,
    pub last_seen: i64,
    pub latest: Collision,
}

/// The moment at which both executions of a collision were over.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ended {
    pub time: i64,
    /// Its place in [`Collisions::pairs`].
    pub pair: u32,
}

pub(crate) struct Collisions {
    pub pairs: Vec<Pair>,
    /// By value, and then by time.
    pub ended: Vec<Ended>,
    /// Where each value's part of `ended` is, unless it is crowded.
    pub ended_of_value: Vec<Option<Range<u32>>>,
}

impl Collisions {
    pub fn of(timeline: &Timeline) -> Self {
        let mut places: HashMap<[u32; 2], u32> = HashMap::default();
        let mut pairs = Vec::new();
        let mut ended = Vec::new();
        let mut ended_of_value = Vec::with_capacity(timeline.values.len());
        for (_, entries) in &timeline.values {
            let first = ended.len();
            let limit = first + CROWDED * entries.len();
            for later in entries.clone() {
                for earlier in timeline.earlier_partners(later) {
                    let [a, b] = [earlier, later].map(|place| &timeline.entries[place].execution);
                    let activities = [a.activity.min(b.activity), a.activity.max(b.activity)];
                    let pair = *places.entry(activities).or_insert_with(|| {
                        pairs.push(Pair::new(activities));
                        pairs.len() as u32 - 1
                    });
                    pairs[pair as usize].add([earlier, later], b.start, a.has_failed() || b.has_failed());
                    if ended.len() <= limit {
                        ended.push(Ended { time: a.end.max(b.end), pair });
                    }
                }
            }
            let is_crowded = ended.len() > limit;
            if is_crowded {
                ended.truncate(first);
            }
            ended[first..].sort_unstable_by_key(|ended| ended.time);
            ended_of_value.push((!is_crowded).then_some(first as u32..ended.len() as u32));
        }
        Self { pairs, ended, ended_of_value }
    }
}

impl Pair {
    fn new(activities: [u32; 2]) -> Self {
        Self { activities, count: 0, with_failure: 0, first_seen: i64::MAX, last_seen: i64::MIN, latest: [0; 2] }
    }

    fn add(&mut self, collision: Collision, began: i64, has_failure: bool) {
        self.count += 1;
        self.with_failure += u64::from(has_failure);
        self.first_seen = self.first_seen.min(began);
        if began >= self.last_seen {
            self.last_seen = began;
            self.latest = collision;
        }
    }
}

/// Every collision of two `activities`.
pub(crate) fn between(timeline: &Timeline, activities: [u32; 2]) -> impl Iterator<Item = Collision> {
    let [a, b] = activities;
    let sides = [(a, b), (b, a)].into_iter().take(if a == b { 1 } else { 2 });
    sides.flat_map(move |(own, other)| {
        timeline.by_activity[own as usize].iter().flat_map(move |&later| {
            let partners = timeline.earlier_partners(later as usize);
            let partners = partners.filter(move |&earlier| timeline.entries[earlier].execution.activity == other);
            partners.map(move |earlier| [earlier, later as usize])
        })
    })
}
