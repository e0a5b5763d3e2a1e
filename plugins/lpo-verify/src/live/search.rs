//! Searches through silent transitions, within a budget.

use indexmap::IndexMap;

use crate::net::{Final, Marking, Net, Overflow, Reduction, Role, Stubborn};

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
        let mut reached = Reached::default();
        self.explore(from, budget, &mut reached, |marking| {
            Some(self.stubborn.towards_taking(&self.net, marking, demand))
        })?;
        let covering = (0..reached.0.len()).filter(|&index| reached.marking(index).covers(demand));
        Ok(covering.map(|index| self.put_off(&reached, index, demand)).collect())
    }

    /// Whether silent steps lead to one of `goals`. Where there is none, any marking is final.
    pub fn can_end(&self, from: &Marking, goals: &[Final], budget: &mut usize) -> Result<bool, Stop> {
        for goal in goals {
            if self.explore(from, budget, &mut Reached::default(), |marking| {
                self.stubborn.towards_final(&self.net, marking, goal)
            })? {
                return Ok(true);
            }
        }
        Ok(goals.is_empty())
    }

    /// Goes breadth first along the transitions that `visit` picks. Returns whether it stopped by picking `None`.
    fn explore(
        &self,
        from: &Marking,
        budget: &mut usize,
        reached: &mut Reached,
        mut visit: impl FnMut(&Marking) -> Option<Vec<usize>>,
    ) -> Result<bool, Stop> {
        reached.0.insert(from.clone(), None);
        let mut next = 0;
        while next < reached.0.len() {
            *budget = budget.checked_sub(1).ok_or(Stop::Budget)?;
            let marking = reached.marking(next).clone();
            let Some(transitions) = visit(&marking) else { return Ok(true) };
            for index in transitions {
                let transition = &self.net.transitions[index];
                // One step needs no second new instance or firing.
                if transition.role != Role::OnDemand || reached.way_to(next).all(|(_, fired)| fired != index) {
                    let after = marking.minus(&transition.preset).plus(&transition.postset)?;
                    reached.0.entry(after).or_insert(Some((next, index)));
                }
            }
            next += 1;
        }
        Ok(false)
    }

    /// The marking at `index`, less the silent steps on the way to it that can as well come after `demand` is taken.
    fn put_off(&self, reached: &Reached, index: usize, demand: &Marking) -> Marking {
        let mut marking = reached.marking(index).clone();
        let mut needed = Vec::new();
        for (before, fired) in reached.way_to(index) {
            let without = needed
                .iter()
                .rev()
                .try_fold(reached.marking(before).clone(), |marking, &next| self.fire(&marking, next));
            match without.filter(|without| without.covers(demand) && self.fire(&without.minus(demand), fired).is_some())
            {
                Some(without) => marking = without,
                None => needed.push(fired),
            }
        }
        marking
    }

    fn fire(&self, marking: &Marking, transition: usize) -> Option<Marking> {
        let transition = &self.net.transitions[transition];
        marking.covers(&transition.preset).then(|| marking.minus(&transition.preset).plus(&transition.postset).ok())?
    }
}

/// The markings of a search, each with the one that it came from and the transition between them.
#[derive(Default)]
struct Reached(IndexMap<Marking, Option<(usize, usize)>, foldhash::fast::RandomState>);

impl Reached {
    fn marking(&self, index: usize) -> &Marking {
        self.0.get_index(index).expect("an index of this search").0
    }

    /// The last step first.
    fn way_to(&self, index: usize) -> impl Iterator<Item = (usize, usize)> {
        std::iter::successors(self.0[index], |&(before, _)| self.0[before])
    }
}
