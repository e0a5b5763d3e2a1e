//! The starts and ends of one case, in the order in which they move tokens.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_schemas::Time;

use super::Touching;
use super::automaton::{Automaton, Move, State};
use super::packing;
use super::search::Stop;

/// The activity of a mark that the model does not have.
pub(super) const STRANGER: u32 = u32::MAX;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) enum Edge {
    /// A start whose end has not come.
    Open,
    Start,
    /// An execution that takes no time.
    Whole,
    End,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Mark {
    pub time: Time,
    /// When its execution started.
    pub start: Time,
    pub activity: u32,
    pub edge: Edge,
    pub failed: bool,
    /// The state after it, once it has been run.
    #[serde(skip)]
    pub state: State,
}

impl Mark {
    /// Marks sort by time. At one time, those that take no time stay between the ends and the starts, in input order.
    pub fn key(&self, touching: Touching) -> (Time, i8, u32) {
        let ends_first = if touching == Touching::Sequence { 1 } else { -1 };
        match self.edge {
            Edge::End => (self.time, -ends_first, self.activity),
            Edge::Whole => (self.time, 0, 0),
            Edge::Open | Edge::Start => (self.time, ends_first, self.activity),
        }
    }

    /// Starts with one key are alike. The open ones come last, so that a binary search finds the first of them.
    fn rank(&self, touching: Touching) -> ((Time, i8, u32), bool) {
        (self.key(touching), self.edge == Edge::Open)
    }
}

/// A row with both times arrives at its end, so its start lands among marks that have been run. Each mark keeps the
/// state after it, and the run resumes from there.
#[derive(Debug, Default)]
pub(super) struct History {
    /// Empty while they are packed.
    pub marks: Vec<Mark>,
    packed: Box<[u8]>,
    /// How many marks have been displaced, each of which has to be run again.
    pub displaced: u64,
    /// How many marks have their state.
    run: usize,
}

impl History {
    /// Makes it small, for a case that is not expected to go on.
    pub fn pack(&mut self) {
        if !self.marks.is_empty() {
            (self.packed, self.run) = (packing::pack(&std::mem::take(&mut self.marks)), 0);
        }
    }

    /// Makes it usable after [`Self::pack`] or a restore.
    pub fn unpack(&mut self) {
        if !self.packed.is_empty() {
            self.marks = packing::unpack(&std::mem::take(&mut self.packed));
        }
    }

    pub fn insert(&mut self, mark: Mark, touching: Touching) {
        let key = mark.rank(touching);
        let index = match self.marks.last() {
            Some(last) if last.rank(touching) > key => self.marks.partition_point(|other| other.rank(touching) <= key),
            _ => self.marks.len(),
        };
        self.displace(index);
        self.marks.insert(index, mark);
    }

    /// Closes an open start like `start`, and returns whether there was one. One that takes no time is removed.
    pub fn close(&mut self, start: Mark, takes_no_time: bool, touching: Touching) -> bool {
        let key = start.rank(touching);
        if self.marks.last().is_none_or(|last| last.time < start.time) {
            return false;
        }
        let index = self.marks.partition_point(|mark| mark.rank(touching) < key);
        let Some(open) = self.marks.get_mut(index).filter(|mark| mark.rank(touching) == key) else { return false };
        open.edge = Edge::Start;
        if takes_no_time {
            self.displace(index);
            self.marks.remove(index);
        }
        true
    }

    /// Runs the marks that have no state yet. Fails with the index of the first that leads to none.
    pub fn run(&mut self, automaton: &mut Automaton) -> Result<State, (usize, Stop)> {
        while let Some(&Mark { activity, edge, failed, .. }) = self.marks.get(self.run) {
            let state = self.state_before(self.run);
            let next = match edge {
                _ if activity == STRANGER => Err(Stop::Impossible),
                Edge::Open | Edge::Start => automaton.step(state, Move::Start(activity)),
                Edge::Whole => (automaton.step(state, Move::Start(activity)))
                    .and_then(|state| automaton.step(state, Move::End { activity, younger: 0, failed })),
                Edge::End => automaton.step(state, Move::End { activity, younger: self.younger(automaton), failed }),
            };
            self.marks[self.run].state = next.map_err(|stop| (self.run, stop))?;
            self.run += 1;
        }
        Ok(self.state_before(self.run))
    }

    /// The state before a mark whose predecessors have been run.
    pub fn state_before(&self, index: usize) -> State {
        index.checked_sub(1).map(|previous| self.marks[previous].state).unwrap_or_default()
    }

    pub fn states(&mut self) -> impl Iterator<Item = &mut State> {
        self.marks[..self.run].iter_mut().map(|mark| &mut mark.state)
    }

    fn displace(&mut self, index: usize) {
        self.displaced += (self.marks.len() - index) as u64;
        self.run = self.run.min(index);
    }

    /// For the next mark, an end: how many executions of its activity started later and are still running. Which one
    /// ends matters only if they can be different transitions.
    fn younger(&self, automaton: &Automaton) -> u32 {
        let end = &self.marks[self.run];
        if automaton.activities.transitions(end.activity as usize).len() == 1 {
            return 0;
        }
        let since = self.marks[..self.run].iter().rev().take_while(|mark| mark.time > end.start);
        let later =
            since.filter(|mark| mark.activity == end.activity && mark.start > end.start && mark.edge != Edge::Whole);
        later.map(|mark| if mark.edge == Edge::End { -1 } else { 1 }).sum::<i32>().unsigned_abs()
    }
}

/// It is saved packed.
impl Serialize for History {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        struct Bytes<'a>(&'a [u8]);
        impl Serialize for Bytes<'_> {
            fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.serialize_bytes(self.0)
            }
        }
        let packed = if self.marks.is_empty() { &self.packed } else { &packing::pack(&self.marks) };
        (Bytes(packed), self.displaced).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (packed, displaced) = Deserialize::deserialize(deserializer)?;
        Ok(Self { packed, displaced, ..Self::default() })
    }
}
