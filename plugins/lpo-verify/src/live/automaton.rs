//! A deterministic automaton of a net's steps, built as far as cases go.
//!
//! With silent or duplicate transitions a history does not tell the marking, and guessing one would reject good
//! cases. So a state is the set of all possibilities. Silent transitions fire only once a step needs them.

use foldhash::HashMap;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::search::{Search, Stop};
use super::{Failures, Options};
use crate::net::{Activities, Marking, Net, Role};

/// States are collected once they and the moves between them weigh this much, in about 32 bytes.
const LEAST_CACHE: usize = 1_000_000;

/// A state of an [`Automaton`]. The default is the initial one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(super) struct State(u32);

/// What can happen to a case.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Move {
    Start(u32),
    /// Of the activity's running executions, `younger` started after the one that ends.
    End {
        activity: u32,
        younger: u32,
        failed: bool,
    },
}

/// Whether a case could stop in a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Outlook {
    MustGoOn,
    MayEnd,
    MustEnd,
}

/// One way in which a history may have gone.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Possibility {
    pub marking: Marking,
    /// Activities and their transitions, by activity and then oldest first.
    pub running: SmallVec<[(u32, u32); 2]>,
}

pub(super) struct Automaton {
    search: Search,
    pub activities: Activities,
    failures: Failures,
    pub budget: usize,
    states: IndexSet<Vec<Possibility>, foldhash::fast::RandomState>,
    moves: HashMap<(State, Move), Result<State, Stop>>,
    outlooks: Vec<Option<Result<Outlook, Stop>>>,
    weight: usize,
    max_weight: usize,
}

impl Automaton {
    pub fn new(net: Net, options: &Options) -> Self {
        let initial = vec![Possibility { marking: net.initial.clone(), running: SmallVec::new() }];
        Self {
            activities: Activities::new(&net),
            search: Search::new(net),
            failures: options.failures,
            budget: options.budget,
            states: IndexSet::from_iter([initial]),
            moves: HashMap::default(),
            outlooks: vec![None],
            weight: 0,
            max_weight: LEAST_CACHE,
        }
    }

    pub fn net(&self) -> &Net {
        &self.search.net
    }

    /// There is at least one.
    pub fn possibilities(&self, state: State) -> &[Possibility] {
        &self.states[state.0 as usize]
    }

    pub fn step(&mut self, state: State, step: Move) -> Result<State, Stop> {
        if let Some(&known) = self.moves.get(&(state, step)) {
            return known;
        }
        let next = match step {
            Move::Start(activity) => self.start(state, activity),
            Move::End { activity, younger, failed } => self.end(state, activity, younger as usize, failed),
        };
        let next = next.and_then(|possibilities| self.intern(possibilities));
        self.moves.insert((state, step), next);
        self.weight += 1;
        next
    }

    /// The activities, by name, that can start.
    pub fn expected(&mut self, state: State) -> Vec<usize> {
        self.activities.named().filter(|&activity| self.step(state, Move::Start(activity as u32)).is_ok()).collect()
    }

    pub fn outlook(&mut self, state: State) -> Result<Outlook, Stop> {
        let outlook = self.outlooks[state.0 as usize].unwrap_or_else(|| self.look_ahead(state));
        self.outlooks[state.0 as usize] = Some(outlook);
        outlook
    }

    pub fn is_full(&self) -> bool {
        self.weight > self.max_weight
    }

    /// Forgets all states but those in use, which it renumbers.
    pub fn collect<'a>(&mut self, in_use: impl Iterator<Item = &'a mut State>) {
        let old = std::mem::take(&mut self.states);
        (self.moves, self.outlooks, self.weight) = (HashMap::default(), Vec::new(), 0);
        let mut renumbered = vec![None; old.len()];
        let mut keep = |state: &mut State| {
            let kept = || self.intern(old[state.0 as usize].clone()).unwrap_or_default();
            *state = *renumbered[state.0 as usize].get_or_insert_with(kept);
        };
        keep(&mut State::default());
        in_use.for_each(keep);
        self.max_weight = LEAST_CACHE.max(2 * self.weight);
    }

    fn start(&self, state: State, activity: u32) -> Result<Vec<Possibility>, Stop> {
        let (mut next, mut budget) = (Vec::new(), self.budget);
        for Possibility { marking, running } in self.possibilities(state) {
            for &index in self.activities.transitions(activity as usize) {
                let transition = &self.net().transitions[index];
                let mut running = running.clone();
                running.insert(running.partition_point(|&(other, _)| other <= activity), (activity, index as u32));
                for marking in self.search.covering(marking, &transition.preset, &mut budget)? {
                    let left = marking.minus(&transition.preset);
                    let marking =
                        if transition.role == Role::CutShort { left.plus(&transition.postset)? } else { left };
                    next.push(Possibility { marking, running: running.clone() });
                }
            }
        }
        Ok(next)
    }

    fn end(&self, state: State, activity: u32, younger: usize, failed: bool) -> Result<Vec<Possibility>, Stop> {
        let mut next = Vec::new();
        for Possibility { marking, running } in self.possibilities(state) {
            let mut of_activity = (0..running.len()).rev().filter(|&i| running[i].0 == activity);
            let Some(position) = of_activity.nth(younger) else { continue };
            let mut running = running.clone();
            let transition = &self.net().transitions[running.remove(position).1 as usize];
            let given: &[&Marking] = match (transition.role, failed, self.failures) {
                (Role::CutShort, true, _) => &[&Marking::default()],
                (Role::CutShort, false, _) => &[],
                (_, false, _) | (_, true, Failures::Happened) => &[&transition.postset],
                (_, true, Failures::Undone) => &[&transition.preset],
                (_, true, Failures::Either) => &[&transition.postset, &transition.preset],
            };
            for tokens in given {
                next.push(Possibility { marking: marking.clone().plus(tokens)?, running: running.clone() });
            }
        }
        Ok(next)
    }

    fn look_ahead(&mut self, state: State) -> Result<Outlook, Stop> {
        let mut budget = self.budget;
        let idle = self.possibilities(state).iter().filter(|possibility| possibility.running.is_empty());
        let mut endings = idle.map(|possibility| self.search.can_end(&possibility.marking, &mut budget));
        if !endings.find(|ending| *ending != Ok(false)).unwrap_or(Ok(false))? {
            return Ok(Outlook::MustGoOn);
        }
        let is_dead = self.activities.named().all(|a| self.step(state, Move::Start(a as u32)) == Err(Stop::Impossible));
        Ok(if is_dead { Outlook::MustEnd } else { Outlook::MayEnd })
    }

    fn intern(&mut self, mut possibilities: Vec<Possibility>) -> Result<State, Stop> {
        possibilities.sort_unstable();
        possibilities.dedup();
        if possibilities.is_empty() {
            return Err(Stop::Impossible);
        }
        if possibilities.len() > self.budget {
            return Err(Stop::Budget);
        }
        let weight: usize = possibilities.iter().map(|p| 3 + p.marking.iter().len() / 2 + p.running.len() / 4).sum();
        let (index, is_new) = self.states.insert_full(possibilities);
        if is_new {
            self.weight += weight;
            self.outlooks.push(None);
        }
        Ok(State(index as u32))
    }
}
