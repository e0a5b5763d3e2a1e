//! The part of an order that matters to one place, so that a net with many places does not cost places x events.

use super::order::Order;

/// What an event does to a place.
#[derive(Clone, Copy, Debug)]
pub(super) struct Touch {
    pub event: usize,
    pub takes: i64,
    pub gives: i64,
}

/// The events that touch a place, and at least those on paths from one that gives to one that takes.
pub(super) struct Region {
    /// In order.
    pub events: Vec<usize>,
    /// Between indices of `events`.
    pub arcs: Vec<(usize, usize)>,
}

/// Finds regions, with scratch space that is clean between calls.
pub(super) struct Regions<'a> {
    order: &'a Order,
    seen: [Vec<bool>; 2],
    index: Vec<usize>,
}

impl<'a> Regions<'a> {
    pub fn new(order: &'a Order) -> Self {
        Self { order, seen: [vec![false; order.len()], vec![false; order.len()]], index: vec![0; order.len()] }
    }

    /// The future of the givers will do, and so will the past of the takers. Both are explored in step, and the
    /// first to be complete is used.
    pub fn around(&mut self, touches: &[Touch]) -> Region {
        let givers: Vec<usize> = touches.iter().filter(|touch| touch.gives > 0).map(|touch| touch.event).collect();
        let takers: Vec<usize> = touches.iter().filter(|touch| touch.takes > 0).map(|touch| touch.event).collect();
        let stretch = givers.first().copied().unwrap_or(usize::MAX)..=takers.last().copied().unwrap_or(0);
        let [seen_forwards, seen_backwards] = &mut self.seen;
        let mut forwards = Search::new(&self.order.later, givers, seen_forwards);
        let mut backwards = Search::new(&self.order.earlier, takers, seen_backwards);
        while forwards.step(&stretch) && backwards.step(&stretch) {}
        let complete = if forwards.is_complete() { &forwards } else { &backwards };

        let mut events: Vec<usize> =
            touches.iter().map(|touch| touch.event).chain(complete.found.iter().copied()).collect();
        events.sort_unstable();
        events.dedup();
        events.iter().enumerate().for_each(|(i, &event)| self.index[event] = i);
        let mut arcs: Vec<_> =
            complete.arcs.iter().map(|&(a, b)| (self.index[a.min(b)], self.index[a.max(b)])).collect();
        arcs.sort_unstable();
        Region { events, arcs }
    }
}

/// A breadth-first search that follows one arc a step.
struct Search<'a> {
    neighbours: &'a [Vec<usize>],
    seen: &'a mut [bool],
    found: Vec<usize>,
    arcs: Vec<(usize, usize)>,
    /// How many of `found` have been entered, and the arcs of the last that remain.
    entered: usize,
    ahead: &'a [usize],
}

impl<'a> Search<'a> {
    fn new(neighbours: &'a [Vec<usize>], found: Vec<usize>, seen: &'a mut [bool]) -> Self {
        found.iter().for_each(|&event| seen[event] = true);
        Self { neighbours, seen, found, arcs: Vec::new(), entered: 0, ahead: &[] }
    }

    fn is_complete(&self) -> bool {
        self.ahead.is_empty() && self.entered == self.found.len()
    }

    /// Returns whether there is more to do.
    fn step(&mut self, stretch: &std::ops::RangeInclusive<usize>) -> bool {
        if let Some(&next) = self.ahead.split_off_first() {
            self.arcs.push((self.found[self.entered - 1], next));
            self.found.extend((!std::mem::replace(&mut self.seen[next], true)).then_some(next));
        } else if let Some(&event) = self.found.get(self.entered) {
            let all = &self.neighbours[event];
            let all = &all[all.partition_point(|next| next < stretch.start())..];
            self.ahead = &all[..all.partition_point(|next| next <= stretch.end())];
            self.entered += 1;
        }
        !self.is_complete()
    }
}

impl Drop for Search<'_> {
    fn drop(&mut self) {
        self.found.iter().for_each(|&event| self.seen[event] = false);
    }
}
