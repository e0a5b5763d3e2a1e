//! Brute force for orders of a few events. Sets of events are bit masks.

use std::collections::{BTreeSet, HashSet};

use weir_lpo_verify::net::{Marking, Net};

pub type Set = u32;

pub fn set(events: &[usize]) -> Set {
    events.iter().map(|event| 1 << event).sum()
}

pub fn members(set: Set) -> impl Iterator<Item = usize> + Clone {
    let rests = std::iter::successors(Some(set), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(|rest| rest.trailing_zeros() as usize)
}

/// Each event's whole past, and the transitions that it may be.
#[derive(Clone, Debug)]
pub struct Lpo {
    pub past: Vec<Set>,
    pub choices: Vec<Vec<usize>>,
}

impl Lpo {
    pub fn new(net: &Net, labels: &[&str], pairs: &[(usize, usize)]) -> Self {
        let mut past = vec![0; labels.len()];
        for _ in labels {
            pairs.iter().for_each(|&(a, b)| past[b] |= past[a] | 1 << a);
        }
        let named = |label: &&str| (0..net.transitions.len()).filter(|&t| net.transitions[t].name == *label).collect();
        Self { past, choices: labels.iter().map(named).collect() }
    }

    pub fn all(&self) -> Set {
        (1 << self.past.len()) - 1
    }

    pub fn precedes(&self, a: usize, b: usize) -> bool {
        self.past[b] >> a & 1 == 1
    }

    pub fn past_of(&self, events: Set) -> Set {
        members(events).fold(0, |past, event| past | self.past[event])
    }

    pub fn successors(&self, prefix: Set) -> Set {
        members(self.all() & !prefix).filter(|&event| self.past[event] & !prefix == 0).map(|event| 1 << event).sum()
    }

    pub fn hasse(&self) -> BTreeSet<(usize, usize)> {
        let direct = |b: usize| members(self.past[b] & !self.past_of(self.past[b])).map(move |a| (a, b));
        (0..self.past.len()).flat_map(direct).collect()
    }

    pub fn without(&self, (a, b): (usize, usize)) -> Self {
        let mut lpo = self.clone();
        lpo.past[b] &= !(1 << a);
        lpo
    }

    pub fn takes(&self, net: &Net, events: Set, place: usize) -> i64 {
        members(events).map(|event| net.transitions[self.choices[event][0]].preset.tokens(place)).sum()
    }

    pub fn tokens_after(&self, net: &Net, events: Set, place: usize) -> i64 {
        let given: i64 = members(events).map(|e| net.transitions[self.choices[e][0]].postset.tokens(place)).sum();
        net.initial.tokens(place) + given - self.takes(net, events, place)
    }

    /// The definition, for events that are one transition each: the places on which some antichain of the prefix is
    /// not covered by the initial marking and the effect of its past.
    pub fn short_places(&self, net: &Net, prefix: Set) -> Vec<usize> {
        let antichains = (0..=prefix).filter(|&step| step & !prefix == 0 && step & self.past_of(step) == 0);
        let is_short = |&place: &usize| {
            antichains
                .clone()
                .any(|step| self.tokens_after(net, self.past_of(step), place) < self.takes(net, step, place))
        };
        (0..net.places.len()).filter(is_short).collect()
    }

    /// The markings in which the prefix can end, by playing every token game in every order. Each token carries the
    /// events that caused it, and an event may take only tokens caused by its past. Silent transitions may take any.
    pub fn endings(&self, net: &Net, prefix: Set) -> HashSet<Marking> {
        let tokens = |marking: &Marking, causes: Set| -> Vec<(usize, Set)> {
            marking.iter().flat_map(|(place, count)| (0..count).map(move |_| (place, causes))).collect()
        };
        let (mut pending, mut seen, mut endings) = (vec![(0, tokens(&net.initial, 0))], HashSet::new(), HashSet::new());
        while let Some((fired, held)) = pending.pop() {
            if fired == prefix {
                let count = |place| held.iter().filter(|token| token.0 == place).count() as i64;
                endings.insert((0..net.places.len()).map(|place| (place, count(place))).collect());
            }
            let events = members(self.successors(fired) & prefix);
            let visible = events.flat_map(|event| self.choices[event].iter().map(move |&t| (t, Some(event))));
            let silent = (0..net.transitions.len()).filter(|&t| net.transitions[t].role.is_silent());
            for (transition, event) in visible.chain(silent.map(|t| (t, None))) {
                let transition = &net.transitions[transition];
                for (mut left, causes) in takings(&held, &tokens(&transition.preset, 0)) {
                    if event.is_none_or(|event| causes & !self.past[event] == 0) {
                        left.extend(tokens(&transition.postset, event.map_or(causes, |e| self.past[e] | 1 << e)));
                        left.sort_unstable();
                        let next = (fired | event.map_or(0, |event| 1 << event), left);
                        pending.extend(seen.insert(next.clone()).then_some(next));
                    }
                }
            }
        }
        endings
    }
}

/// Every way to take one token for each that is `wanted`: what is left, and the causes of what was taken.
fn takings(held: &[(usize, Set)], wanted: &[(usize, Set)]) -> BTreeSet<(Vec<(usize, Set)>, Set)> {
    let Some((&(place, _), further)) = wanted.split_first() else { return [(held.to_vec(), 0)].into() };
    let take = |i: usize| {
        let rest = takings(&[&held[..i], &held[i + 1..]].concat(), further);
        rest.into_iter().map(move |(left, causes)| (left, causes | held[i].1))
    };
    let is_choice = |&i: &usize| held[i].0 == place && held.get(i + 1) != Some(&held[i]);
    (0..held.len()).filter(is_choice).flat_map(take).collect()
}
