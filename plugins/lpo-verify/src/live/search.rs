//! Searches through silent transitions, within a budget.

use std::collections::VecDeque;

use foldhash::HashSet;

use crate::net::{Marking, Net, Overflow, Reduction, Stubborn};

/// Why a step leads to no state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Impossible,
    Budget,
    Overflow(usize),
}

impl From<Overflow> for Stop {
    fn from(Overflow(place): Overflow) -> Self {
        Self::Overflow(place)
    }
}

/// A net, ready for searching.
pub(super) struct Search {
    pub net: Net,
    stubborn: Stubborn,
}

impl Search {
    pub fn new(net: Net) -> Self {
        Self { stubborn: Stubborn::new(&net, Reduction::Counts), net }
    }

    /// Markings that cover `demand`, from which silent steps lead to every other that `from` can silently become.
    pub fn covering(&self, from: &Marking, demand: &Marking, budget: &mut usize) -> Result<Vec<Marking>, Stop> {
        let mut found = Vec::new();
        self.explore(from, budget, |marking| {
            found.extend(marking.covers(demand).then(|| marking.clone()));
            Some(self.stubborn.towards_taking(&self.net, marking, demand))
        })?;
        Ok(found)
    }

    /// Whether silent steps lead to a final marking. In a net that has none, any marking is.
    pub fn can_end(&self, from: &Marking, budget: &mut usize) -> Result<bool, Stop> {
        for goal in &self.net.finals {
            if self.explore(from, budget, |marking| self.stubborn.towards_final(&self.net, marking, goal))? {
                return Ok(true);
            }
        }
        Ok(self.net.finals.is_empty())
    }

    /// Goes breadth first along the transitions that `visit` picks. Returns whether it stopped by picking `None`.
    fn explore(
        &self,
        from: &Marking,
        budget: &mut usize,
        mut visit: impl FnMut(&Marking) -> Option<Vec<usize>>,
    ) -> Result<bool, Stop> {
        let (mut seen, mut queue) = (HashSet::from_iter([from.clone()]), VecDeque::from([from.clone()]));
        *budget = budget.checked_sub(1).ok_or(Stop::Budget)?;
        while let Some(marking) = queue.pop_front() {
            let Some(transitions) = visit(&marking) else { return Ok(true) };
            for transition in transitions.into_iter().map(|transition| &self.net.transitions[transition]) {
                let next = marking.minus(&transition.preset).plus(&transition.postset)?;
                if seen.insert(next.clone()) {
                    *budget = budget.checked_sub(1).ok_or(Stop::Budget)?;
                    queue.push_back(next);
                }
            }
        }
        Ok(false)
    }
}
