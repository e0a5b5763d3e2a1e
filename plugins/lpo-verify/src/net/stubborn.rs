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

/// Transitions that have yet to join a set.
#[derive(Default)]
struct Pending {
    /// Those that could enable a member.
    enablers: Vec<usize>,
    /// Those that a member could hinder.
    rivals: Vec<usize>,
}

impl Stubborn {
    pub fn new(net: &Net, reduction: Reduction) -> Self {
        let lists = || vec![Vec::new(); net.places.len()];
        let mut sets = Self { reduction, fillers: lists(), emptiers: lists(), rivals: lists() };
        for (i, Transition { role, preset, postset, .. }) in net.transitions.iter().enumerate() {
            if role.is_silent() {
                preset.lacking(postset).for_each(|place| sets.fillers[place].push(i));
            }
            if matches!(role, Role::Silent | Role::Cleanup) {
                postset.lacking(preset).for_each(|place| sets.emptiers[place].push(i));
            }
            if reduction == Reduction::Origins && matches!(role, Role::Silent | Role::Cleanup) {
                preset.places().chain(postset.places()).for_each(|place| sets.rivals[place].push(i));
            } else if *role == Role::Silent {
                // There is room for all, so taking some hinders only the tests that need the whole of it. And a test
                // whose scope is interrupted need not have passed.
                let is_room = |place: usize| net.places[place].room_of.is_some();
                let is_read = |place: usize| postset.tokens(place) > 0;
                let is_test = preset.places().any(|place| is_room(place) && is_read(place));
                let matters =
                    |&place: &usize| if is_room(place) { is_read(place) } else { !(is_test && is_read(place)) };
                preset.places().filter(matters).for_each(|place| sets.rivals[place].push(i));
            }
        }
        sets
    }

    /// The silent transitions to try in `marking`, before something takes `demand`.
    pub fn towards_taking(&self, net: &Net, marking: &Marking, demand: &Marking) -> Vec<usize> {
        let mut pending = Pending::default();
        self.demands(net, marking, demand, &Marking::default(), &mut pending);
        self.close(net, marking, pending)
    }

    /// The silent transitions to try in `marking` on the way to `goal`, or `None` if it is there.
    pub fn towards_final(&self, net: &Net, marking: &Marking, goal: &Final) -> Option<Vec<usize>> {
        let to_fill = marking.lacking(&goal.least).map(|place| &self.fillers[place][..]);
        let to_empty = goal.most.lacking(marking).map(|place| self.to_empty(net, marking, place));
        let seeds = to_empty.chain(to_fill).min_by_key(|transitions| transitions.len())?;
        Some(self.close(net, marking, Pending { enablers: seeds.to_vec(), rivals: Vec::new() }))
    }

    /// The enabled members of the least stubborn set that holds `pending`.
    fn close(&self, net: &Net, marking: &Marking, mut pending: Pending) -> Vec<usize> {
        let (mut members, mut enabled) = (HashSet::default(), Vec::new());
        // What fires on demand is wanted only on the way to the goal, which is followed first.
        let mut is_on_the_way = true;
        while let Some(member) =
            pending.enablers.pop().or_else(|| pending.rivals.pop().inspect(|_| is_on_the_way = false))
        {
            let Transition { role, preset, postset, .. } = &net.transitions[member];
            let counts = self.reduction == Reduction::Counts;
            if (counts && *role == Role::OnDemand && !is_on_the_way) || !members.insert(member) {
                continue;
            }
            let is_cleanup = counts && *role == Role::Cleanup && marking.covers(preset);
            if is_cleanup || self.demands(net, marking, preset, postset, &mut pending) {
                enabled.push(member);
            }
        }
        enabled.sort_unstable();
        enabled
    }

    /// Whether a member is enabled. Adds those that it could hinder if so, and else those that could enable it.
    fn demands(&self, net: &Net, marking: &Marking, takes: &Marking, gives: &Marking, pending: &mut Pending) -> bool {
        let enablers = marking.lacking(takes).map(|place| self.to_fill(net, marking, place));
        if let Some(enablers) = enablers.min_by_key(|transitions| transitions.len()) {
            pending.enablers.extend(enablers);
            return false;
        }
        for (place, tokens) in takes.iter() {
            // A room that holds one of its tokens cannot be found empty before that has been taken anyway.
            let holds_input = |inside: &Vec<usize>| takes.places().any(|place| inside.binary_search(&place).is_ok());
            let hinders = gives.tokens(place) < tokens && !net.places[place].room_of.as_ref().is_some_and(holds_input);
            if self.reduction == Reduction::Origins || hinders {
                pending.rivals.extend(&self.rivals[place]);
            }
        }
        true
    }

    /// Transitions of which one must fire before `place` has what it lacks.
    fn to_fill(&self, net: &Net, marking: &Marking, place: usize) -> &[usize] {
        match &net.places[place].room_of {
            // With no token inside, it is a running step that takes up the room.
            Some(inside) if self.reduction == Reduction::Counts => {
                let marked = marking.places().filter(|place| inside.binary_search(place).is_ok());
                marked.map(|place| self.to_empty(net, marking, place)).min_by_key(|ways| ways.len()).unwrap_or_default()
            }
            _ => &self.fillers[place],
        }
    }

    /// The same for a place that has too much.
    fn to_empty(&self, net: &Net, marking: &Marking, place: usize) -> &[usize] {
        let ways = &self.emptiers[place];
        let is_cleanup = |&&way: &&usize| {
            let Transition { role, preset, .. } = &net.transitions[way];
            self.reduction == Reduction::Counts && *role == Role::Cleanup && marking.covers(preset)
        };
        ways.iter().find(is_cleanup).map_or(ways, std::slice::from_ref)
    }
}
