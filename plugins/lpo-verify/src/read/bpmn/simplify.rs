//! Removes the silent transitions and places that the translation made for its own convenience.

use std::collections::BTreeSet;

use foldhash::HashSet;

use crate::net::{Diagram, Marking, Net, Role, Transition, sole};

/// Leaves a net that allows the same steps.
pub(super) fn simplify(net: &mut Net) {
    let mut index = Index::new(net);
    index.drop_unreachable();
    (0..index.live.len()).for_each(|transition| index.merge_into_producers(transition));
    (0..index.live.len()).for_each(|transition| index.merge_into_consumers(transition));
    let mut live = index.live.into_iter();
    let mut seen = HashSet::default();
    net.transitions.retain(|transition| live.next() == Some(true) && seen.insert(transition.clone()));
    drop_needless_during(net);
    drop_unused_places(net);
}

/// A net with the live transitions around each place.
struct Index<'a> {
    net: &'a mut Net,
    live: Vec<bool>,
    producers: Vec<BTreeSet<usize>>,
    consumers: Vec<BTreeSet<usize>>,
    /// The places that get tokens other than by arcs.
    is_fixed: HashSet<usize>,
}

impl<'a> Index<'a> {
    fn new(net: &'a mut Net) -> Self {
        let sets = vec![BTreeSet::new(); net.places.len()];
        let is_fixed = net.initial.places().collect();
        let mut index =
            Self { live: vec![true; net.transitions.len()], producers: sets.clone(), consumers: sets, is_fixed, net };
        for (i, transition) in index.net.transitions.iter().enumerate() {
            transition.preset.places().for_each(|place| _ = index.consumers[place].insert(i));
            transition.postset.places().for_each(|place| _ = index.producers[place].insert(i));
            index.is_fixed.extend(transition.during);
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
            if self.producers[place].is_empty() && !self.is_fixed.contains(&place) {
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
        let is_plain = self.producers[place].iter().all(gives_one) && !self.is_fixed.contains(&place);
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
        let is_plain = self.consumers[place].iter().all(takes_one) && !self.is_fixed.contains(&place);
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

/// A task that nothing can interrupt need not keep its token anywhere while it runs.
fn drop_needless_during(net: &mut Net) {
    let taken = HashSet::from_iter(net.transitions.iter().flat_map(|transition| transition.preset.places()));
    net.transitions.iter_mut().for_each(|transition| _ = transition.during.take_if(|place| !taken.contains(place)));
}

fn drop_unused_places(net: &mut Net) {
    let arcs = net.transitions.iter().flat_map(|t| t.preset.places().chain(t.postset.places()).chain(t.during));
    let ends = net.finals.iter().flat_map(|end| end.least.places());
    let used = Vec::from_iter(BTreeSet::from_iter(arcs.chain(net.initial.places()).chain(ends)));
    let renumbered = |place: usize| used.binary_search(&place).ok();
    let renumber_all =
        |places: &mut Vec<usize>| *places = places.iter().filter_map(|&place| renumbered(place)).collect();

    let mut markings = vec![&mut net.initial];
    markings.extend(net.finals.iter_mut().flat_map(|end| [&mut end.least, &mut end.most]));
    for transition in &mut net.transitions {
        transition.during = transition.during.and_then(renumbered);
        markings.extend([&mut transition.preset, &mut transition.postset]);
    }
    if let Some(Diagram { start, logged_final, unlogged, .. }) = &mut net.diagram {
        *start = renumbered(*start).unwrap_or_default();
        *unlogged = unlogged.iter().filter_map(|&[from, to]| Some([renumbered(from)?, renumbered(to)?])).collect();
        markings.extend([&mut logged_final.least, &mut logged_final.most]);
    }
    for marking in markings {
        *marking = marking.iter().filter_map(|(place, tokens)| Some((renumbered(place)?, tokens))).collect();
    }
    net.places = used.iter().map(|&place| std::mem::take(&mut net.places[place])).collect();
    net.places.iter_mut().filter_map(|place| place.room_of.as_mut()).for_each(renumber_all);
}
