//! Removes the silent transitions and places that the translation made for its own convenience.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::net::{Marking, Net, Role, Transition, sole};

/// Leaves a net that allows the same steps.
pub(super) fn simplify(net: &mut Net) {
    let mut index = Index::new(net);
    index.drop_unreachable();
    (0..index.live.len()).for_each(|transition| index.merge_into_producers(transition));
    (0..index.live.len()).for_each(|transition| index.merge_into_consumers(transition));
    let mut live = index.live.into_iter();
    let mut seen = HashSet::default();
    net.transitions.retain(|transition| live.next() == Some(true) && seen.insert(transition.clone()));
    drop_unused_places(net);
}

/// A net with the live transitions around each place.
struct Index<'a> {
    net: &'a mut Net,
    live: Vec<bool>,
    producers: Vec<BTreeSet<usize>>,
    consumers: Vec<BTreeSet<usize>>,
}

impl<'a> Index<'a> {
    fn new(net: &'a mut Net) -> Self {
        let sets = vec![BTreeSet::new(); net.places.len()];
        let mut index = Self { live: vec![true; net.transitions.len()], producers: sets.clone(), consumers: sets, net };
        for (i, transition) in index.net.transitions.iter().enumerate() {
            transition.preset.places().for_each(|place| _ = index.consumers[place].insert(i));
            transition.postset.places().for_each(|place| _ = index.producers[place].insert(i));
        }
        index
    }

    fn remove(&mut self, transition: usize) -> Transition {
        self.live[transition] = false;
        let removed = std::mem::take(&mut self.net.transitions[transition]);
        removed.preset.places().for_each(|place| _ = self.consumers[place].remove(&transition));
        removed.postset.places().for_each(|place| _ = self.producers[place].remove(&transition));
        removed
    }

    /// Silent transitions after a place that nothing marks. Tasks stay, so that a log of one gets a true message.
    fn drop_unreachable(&mut self) {
        let mut places: Vec<usize> = (0..self.net.places.len()).collect();
        while let Some(place) = places.pop() {
            if self.producers[place].is_empty() && self.net.initial.tokens(place) == 0 {
                for transition in self.consumers[place].clone() {
                    if self.net.transitions[transition].role.is_silent() {
                        places.extend(self.remove(transition).postset.places());
                    }
                }
            }
        }
    }

    /// A silent transition that is the only way on from its only place may as well fire at once.
    fn merge_into_producers(&mut self, transition: usize) {
        let Some((place, postset)) = self.silent_from_one_place(transition) else { return };
        let gives_one = |&producer: &usize| self.net.transitions[producer].postset.tokens(place) == 1;
        let is_plain = self.producers[place].iter().all(gives_one) && self.net.initial.tokens(place) == 0;
        if self.consumers[place].len() > 1 || postset.tokens(place) > 0 || !is_plain {
            return;
        }
        self.remove(transition);
        for producer in std::mem::take(&mut self.producers[place]) {
            replace(&mut self.net.transitions[producer].postset, place, &postset);
            postset.places().for_each(|next| _ = self.producers[next].insert(producer));
        }
    }

    /// A silent move that is the only way to its only place may as well wait until the token is taken.
    fn merge_into_consumers(&mut self, transition: usize) {
        let Some((from, postset)) = self.silent_from_one_place(transition) else { return };
        let Some((place, 1)) = sole(postset.iter()) else { return };
        let takes_one = |&consumer: &usize| self.net.transitions[consumer].preset.tokens(place) == 1;
        let is_plain = self.consumers[place].iter().all(takes_one) && self.net.initial.tokens(place) == 0;
        if self.producers[place].len() > 1 || self.consumers[place].is_empty() || place == from || !is_plain {
            return;
        }
        self.remove(transition);
        for consumer in std::mem::take(&mut self.consumers[place]) {
            replace(&mut self.net.transitions[consumer].preset, place, &Marking::of(from, 1));
            self.consumers[from].insert(consumer);
        }
    }

    /// The place and postset of a live silent transition that takes a single token.
    fn silent_from_one_place(&self, transition: usize) -> Option<(usize, Marking)> {
        let Transition { role, preset, postset, .. } = &self.net.transitions[transition];
        let (place, tokens) = sole(preset.iter())?;
        (*role == Role::Silent && tokens == 1).then(|| (place, postset.clone()))
    }
}

/// Replaces the one token on `place`.
fn replace(side: &mut Marking, place: usize, with: &Marking) {
    side.set(place, 0);
    with.iter().for_each(|(place, tokens)| side.set(place, side.tokens(place) + tokens));
}

fn drop_unused_places(net: &mut Net) {
    let mut markings: Vec<&mut Marking> = vec![&mut net.initial];
    markings.extend(net.finals.iter_mut().flat_map(|end| [&mut end.least, &mut end.most]));
    markings
        .extend(net.transitions.iter_mut().flat_map(|transition| [&mut transition.preset, &mut transition.postset]));
    let used: Vec<usize> = markings.iter().flat_map(|m| m.places()).collect::<BTreeSet<_>>().into_iter().collect();
    for marking in markings {
        *marking = marking.iter().map(|(place, tokens)| (used.partition_point(|&p| p < place), tokens)).collect();
    }
    net.places = used.into_iter().map(|place| std::mem::take(&mut net.places[place])).collect();
}
