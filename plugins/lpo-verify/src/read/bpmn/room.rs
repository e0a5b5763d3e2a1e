//! Tests for emptiness.
//!
//! A net cannot test for an empty place, but it can test for a full one. So a region gets a place of *room*, which
//! loses a token for each one inside. The region is empty when all its room is free.

use std::collections::BTreeMap;

use roxmltree::Node;

use super::{Builder, PLENTY, Use};

const ROOM: i64 = 1000 * PLENTY;

impl Builder {
    /// The room of those of `places` that hold tokens.
    pub(super) fn room(&mut self, description: String, places: impl IntoIterator<Item = usize>) -> usize {
        let mut inside = Vec::from_iter(places.into_iter().filter(|&place| self.uses[place] != Use::Counter));
        inside.sort_unstable();
        inside.dedup();
        let room = self.counter(description);
        self.net.places[room].room_of = Some(inside);
        self.net.initial.set(room, ROOM);
        room
    }

    /// A silent step between two places outside a room, once that is empty.
    pub(super) fn when_empty(&mut self, element: Node<'_, '_>, room: usize, from: usize, to: usize) {
        let test = self.silent(element, &[from], &[to]);
        test.preset.set(room, ROOM);
        test.postset.set(room, ROOM);
    }

    /// Has the tests from the transition `first` on hold only while `active` is marked. Otherwise an interruption that is
    /// clearing their scope would let them pass. Interruptions further in may still finish.
    pub(super) fn require_for_tests(&mut self, first: usize, active: usize) {
        for transition in &mut self.net.transitions[first..] {
            let is_test = transition.preset.iter().any(|(_, tokens)| tokens == ROOM);
            if is_test && transition.preset.places().all(|place| self.uses[place] != Use::Held) {
                transition.preset.set(active, 1);
                transition.postset.set(active, 1);
            }
        }
    }

    /// Done last, when all that moves tokens into and out of the rooms is known.
    pub(super) fn account_for_room(&mut self) {
        let mut rooms_around = vec![Vec::new(); self.net.places.len()];
        for (room, place) in self.net.places.iter().enumerate() {
            place.room_of.iter().flatten().for_each(|&inside| rooms_around[inside].push(room));
        }
        for transition in &mut self.net.transitions {
            let mut taken = BTreeMap::<usize, i64>::new();
            let removed = transition.preset.iter().map(|(place, tokens)| (place, -tokens));
            for (place, tokens) in transition.postset.iter().chain(removed) {
                rooms_around[place].iter().for_each(|&room| *taken.entry(room).or_default() += tokens);
            }
            for (room, tokens) in taken.into_iter().filter(|&(_, tokens)| tokens != 0) {
                let side = if tokens > 0 { &mut transition.preset } else { &mut transition.postset };
                side.set(room, tokens.abs());
            }
        }
    }
}
