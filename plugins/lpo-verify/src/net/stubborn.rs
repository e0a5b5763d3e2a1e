//! Picks the few silent transitions worth firing on the way to a goal (Valmari's stubborn sets).
//!
//! Every silent path to the goal holds a member of the set, and its first member could as well have fired first. So a
//! search that fires only members misses nothing, and leaves silent work in other branches for when it is needed.

use foldhash::HashSet;

use super::{Final, Marking, Net, Role, Transition};

/// What a search must preserve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Reduction {
    /// How many tokens each place has.
    Counts,
    /// Also where each token came from.
    Origins,
}

/// A net's silent transitions, by place.
#[derive(Debug)]
pub(crate) struct Stubborn {
    reduction: Reduction,
    /// Those that leave more than they found.
    fillers: Vec<Vec<usize>>,
    /// Those that leave less.
    emptiers: Vec<Vec<usize>>,
    /// Those whose order with a transition that takes from the place matters.
    rivals: Vec<Vec<usize>>,
}

impl Stubborn {
    pub fn new(net: &Net, reduction: Reduction) -> Self {
        let lists = || vec![Vec::new(); net.places.len()];
        let mut sets = Self { reduction, fillers: lists(), emptiers: lists(), rivals: lists() };
        for (i, Transition { role, preset, postset, .. }) in net.transitions.iter().enumerate() {
            if role.is_silent() {
                preset.lacking(postset).for_each(|place| sets.fillers[place].push(i));
            }
            if *role == Role::Silent {
                postset.lacking(preset).for_each(|place| sets.emptiers[place].push(i));
                let given = postset.places().filter(|_| reduction == Reduction::Origins);
                preset.places().chain(given).for_each(|place| sets.rivals[place].push(i));
            }
        }
        sets
    }

    /// The silent transitions to try in `marking`, before something takes `demand`.
    pub fn towards_taking(&self, net: &Net, marking: &Marking, demand: &Marking) -> Vec<usize> {
        let mut seeds = Vec::new();
        self.demands(marking, demand, &Marking::default(), &mut seeds);
        self.close(net, marking, seeds)
    }

    /// The silent transitions to try in `marking` on the way to `goal`, or `None` if it is there.
    pub fn towards_final(&self, net: &Net, marking: &Marking, goal: &Final) -> Option<Vec<usize>> {
        let to_fill = marking.lacking(&goal.least).map(|place| &self.fillers[place]);
        let to_empty = goal.most.lacking(marking).map(|place| &self.emptiers[place]);
        let seeds = to_empty.chain(to_fill).min_by_key(|transitions| transitions.len())?;
        Some(self.close(net, marking, seeds.clone()))
    }

    /// The enabled members of the least stubborn set that holds `pending`.
    fn close(&self, net: &Net, marking: &Marking, mut pending: Vec<usize>) -> Vec<usize> {
        let (mut members, mut enabled) = (HashSet::default(), Vec::new());
        while let Some(member) = pending.pop() {
            let Transition { preset, postset, .. } = &net.transitions[member];
            if members.insert(member) && self.demands(marking, preset, postset, &mut pending) {
                enabled.push(member);
            }
        }
        enabled.sort_unstable();
        enabled
    }

    /// Whether a member is enabled. Adds those that it could hinder if so, and else those that could enable it.
    fn demands(&self, marking: &Marking, takes: &Marking, gives: &Marking, pending: &mut Vec<usize>) -> bool {
        if let Some(place) = marking.lacking(takes).min_by_key(|&place| self.fillers[place].len()) {
            pending.extend(&self.fillers[place]);
            return false;
        }
        for (place, tokens) in takes.iter() {
            if self.reduction == Reduction::Origins || gives.tokens(place) < tokens {
                pending.extend(&self.rivals[place]);
            }
        }
        true
    }
}
