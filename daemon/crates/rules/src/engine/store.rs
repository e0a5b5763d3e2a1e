//! Where instances live, and the one queue of their timers.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashMap;
use weir_schemas::Time;

use super::instance::{Instance, InstanceKey, Phase};

/// Instances by key. A vacated place keeps its buffers, so a steady stream allocates nothing.
#[derive(Default)]
pub struct InstanceStore {
    places: Pages,
    vacant: Vec<u32>,
    by_key: HashMap<InstanceKey, u32>,
    /// An entry counts only while it equals its instance's `wake`; the others are passed over.
    timers: BinaryHeap<Reverse<(Time, u32)>>,
    timers_after_sweep: usize,
}

impl InstanceStore {
    pub fn len(&self) -> usize {
        self.by_key.len()
    }

    #[inline]
    pub fn find(&self, key: InstanceKey) -> Option<usize> {
        self.by_key.get(&key).map(|&place| place as usize)
    }

    /// A place for `key`, which must have none, for the caller to fill.
    pub fn insert(&mut self, key: InstanceKey) -> usize {
        let place = self.vacant.pop().unwrap_or_else(|| self.places.grow() as u32);
        self.by_key.insert(key, place);
        place as usize
    }

    pub fn remove(&mut self, key: InstanceKey) {
        if let Some(place) = self.by_key.remove(&key) {
            let instance = &mut self.places[place as usize];
            instance.phase = Phase::Vacant;
            instance.wake = Time::MAX;
            self.vacant.push(place);
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Instance)> {
        self.places.0.iter().flatten().enumerate().filter(|(_, instance)| instance.phase != Phase::Vacant)
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = &mut Instance> {
        self.places.0.iter_mut().flatten().filter(|instance| instance.phase != Phase::Vacant)
    }

    /// Has the instance woken no later than `time`. Waking early is harmless, so a later time changes nothing.
    pub fn wake_by(&mut self, place: usize, time: Time) {
        if time >= self.places[place].wake {
            return;
        }
        self.places[place].wake = time;
        self.timers.push(Reverse((time, place as u32)));
        if self.timers.len() > 2 * self.timers_after_sweep + 1024 {
            self.timers.retain(|&Reverse((time, place))| self.places[place as usize].wake == time);
            self.timers_after_sweep = self.timers.len();
        }
    }

    /// The next instance to wake before `now`, which no longer has a timer.
    #[inline]
    pub fn pop_before(&mut self, now: Time) -> Option<usize> {
        while let Some(&Reverse((time, place))) = self.timers.peek().filter(|timer| timer.0.0 < now) {
            self.timers.pop();
            let instance = &mut self.places[place as usize];
            if instance.wake == time {
                instance.wake = Time::MAX;
                return Some(place as usize);
            }
        }
        None
    }
}

impl std::ops::Index<usize> for InstanceStore {
    type Output = Instance;

    fn index(&self, place: usize) -> &Instance {
        &self.places[place]
    }
}

impl std::ops::IndexMut<usize> for InstanceStore {
    fn index_mut(&mut self, place: usize) -> &mut Instance {
        &mut self.places[place]
    }
}

/// A list in pages, so that it grows without being copied.
#[derive(Default)]
struct Pages(Vec<Vec<Instance>>);

impl Pages {
    const PAGE: usize = 1024;

    /// Adds a place and returns its number.
    fn grow(&mut self) -> usize {
        if self.0.last().is_none_or(|page| page.len() == Self::PAGE) {
            self.0.push(Vec::with_capacity(Self::PAGE));
        }
        let last = self.0.len() - 1;
        self.0[last].push(Instance::default());
        last * Self::PAGE + self.0[last].len() - 1
    }
}

impl std::ops::Index<usize> for Pages {
    type Output = Instance;

    fn index(&self, place: usize) -> &Instance {
        &self.0[place / Self::PAGE][place % Self::PAGE]
    }
}

impl std::ops::IndexMut<usize> for Pages {
    fn index_mut(&mut self, place: usize) -> &mut Instance {
        &mut self.0[place / Self::PAGE][place % Self::PAGE]
    }
}
