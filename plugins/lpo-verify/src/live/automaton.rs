//! A deterministic automaton of a net's steps, built as far as cases go.
//!
//! With silent or duplicate transitions a history does not tell the marking, and guessing one would reject good
//! cases. So a state is the set of all possibilities. Silent transitions fire only once a step needs them.

use foldhash::HashMap;
use indexmap::IndexSet;
use smallvec::SmallVec;

use super::search::{Search, Stop};
use super::{Failures, Options};
use crate::net::{Activities, Final, Marking, Net, Role, Transition};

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
        outcome: Outcome,
    },
    /// The process is called once more within the case.
    Call,
}

/// How an execution ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Outcome {
    Done,
    Failed,
    Cancelled,
}

/// Whether a case could stop in a state.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Outlook {
    pub is_running: bool,
    /// Whether a final marking can be reached, if need be by interrupting what is running.
    pub may_stop: bool,
    /// Whether it can be with no end event that the log has not shown.
    pub has_shown_end: bool,
    /// Whether it may stop, and no step can follow.
    pub must_stop: bool,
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
    /// The state after steps that share an instant, by a hash of them.
    pub ties: HashMap<(State, u64), State>,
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
            ties: HashMap::default(),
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
            Move::End { activity, younger, outcome } => self.end(state, activity, younger as usize, outcome),
            Move::Call => self.call(state),
        };
        let next = next.and_then(|possibilities| self.intern(possibilities));
        self.moves.insert((state, step), next);
        self.weight += 1;
        next
    }

    /// The state that has the possibilities of all of `states`.
    pub fn union(&mut self, states: impl Iterator<Item = State>) -> Result<State, Stop> {
        let all = states.flat_map(|state| self.possibilities(state)).cloned().collect();
        self.intern(all)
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
        self.weight + self.ties.len() > self.max_weight
    }

    /// Forgets all states but those in use, which it renumbers.
    pub fn collect<'a>(&mut self, in_use: impl Iterator<Item = &'a mut State>) {
        let old = std::mem::take(&mut self.states);
        (self.moves, self.outlooks, self.weight) = (HashMap::default(), Vec::new(), 0);
        self.ties = HashMap::default();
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
                let taken = self.taken_at_start(transition);
                let given = match transition.role {
                    Role::Throw | Role::End => transition.postset.clone(),
                    _ => transition.during.map(|during| Marking::of(during, 1)).unwrap_or_default(),
                };
                let covering = match transition.role {
                    // A search would let the token pass the wait unseen just before.
                    Role::Arming => Vec::from_iter(marking.covers(&taken).then(|| marking.clone())),
                    _ => self.search.covering(marking, &taken, &mut budget)?,
                };
                for marking in covering {
                    next.push(Possibility { marking: marking.minus(&taken).plus(&given)?, running: running.clone() });
                }
            }
        }
        Ok(next)
    }

    /// A token that lies in `during` has not left its rooms, nor entered others.
    fn taken_at_start(&self, transition: &Transition) -> Marking {
        let is_taken =
            |&(place, _): &(usize, i64)| transition.during.is_none() || self.net().places[place].room_of.is_none();
        transition.preset.iter().filter(is_taken).collect()
    }

    fn end(&self, state: State, activity: u32, younger: usize, outcome: Outcome) -> Result<Vec<Possibility>, Stop> {
        let mut next = Vec::new();
        for Possibility { marking, running } in self.possibilities(state) {
            let mut of_activity = (0..running.len()).rev().filter(|&i| running[i].0 == activity);
            let Some(position) = of_activity.nth(younger) else { continue };
            let index = running[position].1;
            let alike = running.iter().filter(|&&(_, other)| other == index).count();
            let mut running = running.clone();
            running.remove(position);
            let transition = &self.net().transitions[index as usize];
            for marking in self.after(transition, marking, alike, outcome)? {
                let is_end = transition.role == Role::End && running.is_empty();
                let marking = if is_end { self.without_timers(marking) } else { marking };
                next.push(Possibility { marking, running: running.clone() });
            }
        }
        Ok(next)
    }

    /// The markings after the end of one of a transition's `running` executions.
    fn after(
        &self,
        transition: &Transition,
        marking: &Marking,
        running: usize,
        outcome: Outcome,
    ) -> Result<SmallVec<[Marking; 2]>, Stop> {
        let (may_be_done, may_be_undone) = match (outcome, self.failures) {
            (Outcome::Done, _) | (_, Failures::Happened) => (true, false),
            (Outcome::Failed, Failures::Either) => (true, true),
            (Outcome::Failed | Outcome::Cancelled, _) => (false, true),
        };
        let uninterrupted = transition.during.map_or(running, |during| marking.tokens(during) as usize);
        let was_interrupted = outcome != Outcome::Done && uninterrupted < running;
        if matches!(transition.role, Role::Throw | Role::End) || was_interrupted {
            return Ok([marking.clone()].into_iter().collect());
        }
        let mut after = SmallVec::new();
        if uninterrupted == 0 {
            return Ok(after);
        }
        let taken = self.taken_at_start(transition);
        let left = marking.minus(&transition.during.map(|during| Marking::of(during, 1)).unwrap_or_default());
        if may_be_done {
            after.push(left.minus(&transition.preset.minus(&taken)).plus(&transition.postset)?);
        }
        if may_be_undone {
            after.push(left.plus(&taken)?);
        }
        Ok(after)
    }

    /// Once the log has shown the end of a case, no event fires that it does not show.
    fn without_timers(&self, mut marking: Marking) -> Marking {
        let Some(diagram) = self.net().diagram.as_ref().filter(|diagram| !diagram.unlogged.is_empty()) else {
            return marking;
        };
        if self.search.can_end(&marking, std::slice::from_ref(&diagram.logged_final), &mut { self.budget }) == Ok(true)
        {
            for &[unlogged, logged] in &diagram.unlogged {
                marking.set(unlogged, 0);
                marking.set(logged, 1);
            }
        }
        marking
    }

    fn call(&self, state: State) -> Result<Vec<Possibility>, Stop> {
        let mut next = self.possibilities(state).to_vec();
        if let Some(diagram) = &self.net().diagram {
            next.iter_mut().try_for_each(|possibility| possibility.marking.add(diagram.start, 1))?;
        }
        Ok(next)
    }

    fn look_ahead(&mut self, state: State) -> Result<Outlook, Stop> {
        let is_running = !self.possibilities(state)[0].running.is_empty();
        let may_stop = self.can_end(state, &self.net().finals)?;
        if !may_stop {
            return Ok(Outlook { is_running, ..Outlook::default() });
        }
        let logged_final = self.net().diagram.as_ref().map(|diagram| &diagram.logged_final);
        let has_shown_end = self.can_end(state, logged_final.map_or(&[], std::slice::from_ref))?;
        let must_stop =
            self.activities.named().all(|a| self.step(state, Move::Start(a as u32)) == Err(Stop::Impossible));
        Ok(Outlook { is_running, may_stop, has_shown_end, must_stop })
    }

    fn can_end(&self, state: State, goals: &[Final]) -> Result<bool, Stop> {
        let mut budget = self.budget;
        let holds_no_token = |&(_, index): &(u32, u32)| {
            let transition = &self.net().transitions[index as usize];
            transition.during.is_some() || matches!(transition.role, Role::Throw | Role::End)
        };
        let settled =
            self.possibilities(state).iter().filter(|possibility| possibility.running.iter().all(holds_no_token));
        let mut endings = settled.map(|possibility| self.search.can_end(&possibility.marking, goals, &mut budget));
        endings.find(|ending| *ending != Ok(false)).unwrap_or(Ok(false))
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
