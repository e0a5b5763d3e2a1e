//! The starts and ends of one case, in the order in which they move tokens.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_schemas::{Event, Time};

use super::Touching;
use super::automaton::{Automaton, Move, Outcome, State};
use super::search::Stop;
use super::{packing, ties};

/// The activity of a mark that the model does not have.
pub(super) const STRANGER: u32 = u32::MAX;
/// That of a call of the process.
pub(super) const CALL: u32 = u32::MAX - 1;
/// That of the end of the case itself.
pub(super) const CLOSING: u32 = u32::MAX - 2;

/// What orders the marks that start at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Order(pub i64);

impl Order {
    /// They stay as they came.
    pub const INPUT: Self = Self(-2);
    /// They may be in any order.
    pub const ANY: Self = Self(-1);

    /// By [`Event::sequence`].
    pub fn counted(sequence: i64) -> Self {
        Self(sequence.max(Self::ANY.0))
    }

    /// Whether the engine has counted this one before `other`.
    pub fn precedes(self, other: Self) -> bool {
        Self::ANY < self && self < other && self.0 >> 32 == other.0 >> 32
    }
}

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
#[serde(from = "packing::Loose", into = "packing::Loose")]
pub(super) struct Mark {
    pub time: Time,
    /// When its execution started.
    pub start: Time,
    pub activity: u32,
    pub edge: Edge,
    pub outcome: Outcome,
    pub order: Order,
    /// The state after it, once it has been run.
    pub state: State,
}

/// What marks sort by.
pub(super) type Key = (Time, i8, Order, u32);

impl Mark {
    /// Marks sort by time. At one time, those that take no time stay between the ends and the starts.
    pub fn key(&self, touching: Touching) -> Key {
        let ends_first = if touching == Touching::Sequence { 1 } else { -1 };
        match self.edge {
            _ if self.activity == CALL => (self.time, -2, Order::INPUT, 0),
            Edge::End => (self.time, -ends_first, Order::INPUT, self.activity),
            _ if self.order != Order::INPUT => (self.time, 0, self.order, self.activity),
            Edge::Whole => (self.time, 0, Order::INPUT, 0),
            Edge::Open | Edge::Start => (self.time, ends_first, Order::INPUT, self.activity),
        }
    }

    /// Whether their order is for [`ties`] to find.
    pub fn ties_with(&self, other: &Self) -> bool {
        let is_loose = |mark: &Self| mark.order != Order::INPUT && mark.edge != Edge::End;
        self.time == other.time && is_loose(self) && is_loose(other)
    }

    /// What marks that do the same to a state have in common, other than ends.
    pub fn effect(&self) -> (u32, Option<Outcome>) {
        (self.activity, (self.edge == Edge::Whole).then_some(self.outcome))
    }

    /// The state after it. `younger` is for [`Move::End`].
    #[inline]
    pub fn step(&self, automaton: &mut Automaton, state: State, younger: u32) -> Result<State, Stop> {
        let &Self { activity, outcome, .. } = self;
        let end = Move::End { activity, younger, outcome };
        match (activity, self.edge) {
            (STRANGER, _) => Err(Stop::Impossible),
            (CALL, _) => automaton.step(state, Move::Call),
            (_, Edge::Open | Edge::Start) => automaton.step(state, Move::Start(activity)),
            (_, Edge::Whole) => {
                automaton.step(state, Move::Start(activity)).and_then(|state| automaton.step(state, end))
            }
            (_, Edge::End) => automaton.step(state, end),
        }
    }

    /// Starts with one key are alike. The open ones come last, so that a binary search finds the first of them.
    fn rank(&self, touching: Touching) -> (Key, bool) {
        (self.key(touching), self.edge == Edge::Open)
    }
}

/// Where a history cannot go on.
pub(super) struct Halt {
    pub index: usize,
    /// The state before that mark.
    pub state: State,
    /// The mark before it, if that is not the one before it in the list.
    pub last: Option<Mark>,
    pub stop: Stop,
}

/// A row with both times arrives at its end, so its start lands among marks that have been run. Each mark keeps the
/// state after it, and the run resumes from there.
#[derive(Debug, Default)]
pub(super) struct History {
    /// Empty while they are packed.
    pub marks: Vec<Mark>,
    /// The end of the case itself, where its engine has logged that.
    pub closing: Option<Box<Mark>>,
    packed: Box<[u8]>,
    /// How many marks have been displaced, each of which has to be run again.
    pub displaced: u64,
    /// How many marks have their state.
    run: usize,
    /// At most how many marks are open.
    open: usize,
}

impl History {
    /// Makes it small, for a case that is not expected to go on.
    pub fn pack(&mut self) {
        if self.packed.is_empty() {
            self.packed = packing::pack(std::mem::take(&mut self.marks).iter().chain(self.closing.take().as_deref()));
            self.run = 0;
        }
    }

    /// Makes it usable after [`Self::pack`] or a restore.
    pub fn unpack(&mut self) {
        if !self.packed.is_empty() {
            self.marks = packing::unpack(&std::mem::take(&mut self.packed));
            self.closing = self.marks.pop_if(|mark| mark.activity == CLOSING).map(Box::new);
            self.open = self.marks.iter().filter(|mark| mark.edge == Edge::Open).count();
        }
    }

    pub fn insert(&mut self, mark: Mark, touching: Touching) {
        let key = mark.rank(touching);
        let index = match self.marks.last() {
            Some(last) if last.rank(touching) > key => self.marks.partition_point(|other| other.rank(touching) <= key),
            _ => self.marks.len(),
        };
        self.displace(index, &mark);
        self.open += usize::from(mark.edge == Edge::Open);
        self.marks.insert(index, mark);
    }

    /// Closes the open start of an `end` that names `start`, and returns its time. One that takes no time is removed.
    ///
    /// Where executions of an activity overlap, several ends name the newest start. The later ones close earlier starts.
    pub fn close(&mut self, start: Mark, end: Event<'_>, touching: Touching) -> Option<Time> {
        if self.open == 0 {
            return None;
        }
        let key = start.rank(touching);
        let first = self.marks.partition_point(|mark| mark.rank(touching) < key);
        let is_open = |mark: &Mark| mark.edge == Edge::Open && mark.activity == start.activity;
        let index = match self.marks.get(first) {
            Some(mark) if mark.rank(touching) == key => first,
            // Camunda moves a running task from one thread to another.
            _ if start.order > Order::ANY => {
                let from = self.marks.partition_point(|mark| mark.time < start.time);
                from + self.marks[from..].iter().take_while(|mark| mark.time == start.time).position(is_open)?
            }
            _ if end.start().is_some() && end.instance().is_none() && self.has_closed(start) => {
                self.marks[..first].iter().rposition(is_open)?
            }
            _ => return None,
        };
        let time = self.marks[index].time;
        self.marks[index].edge = Edge::Start;
        self.open -= 1;
        if time == end.time() {
            self.displace(index, &start);
            self.marks.remove(index);
        }
        Some(time)
    }

    /// Runs the marks that have no state yet.
    pub fn run(&mut self, automaton: &mut Automaton) -> Result<State, Halt> {
        while let Some(&mark) = self.marks.get(self.run) {
            let (index, state) = (self.run, self.state_before(self.run));
            let halt = |stop| Halt { index, state, last: None, stop };
            let end = self.end_of_ties(index);
            let next = match mark.edge {
                _ if end > index + 1 => ties::run(automaton, state, &self.marks[index..end])
                    .map_err(|halt| Halt { index: index + halt.index, ..halt })?,
                // Every case begins with one run.
                _ if index == 0 && mark.activity == CALL => state,
                Edge::End => mark.step(automaton, state, self.younger(automaton)).map_err(halt)?,
                _ => mark.step(automaton, state, 0).map_err(halt)?,
            };
            self.marks[index..end].iter_mut().for_each(|mark| mark.state = next);
            self.run = end;
        }
        Ok(self.state_before(self.run))
    }

    /// The index after a mark and those that follow it and tie with it.
    pub fn end_of_ties(&self, index: usize) -> usize {
        index + 1 + self.marks[index + 1..].iter().take_while(|other| other.ties_with(&self.marks[index])).count()
    }

    /// The marks that have been run.
    pub fn past(&self) -> &[Mark] {
        &self.marks[..self.run]
    }

    /// The state before a mark whose predecessors have been run.
    fn state_before(&self, index: usize) -> State {
        index.checked_sub(1).map(|previous| self.marks[previous].state).unwrap_or_default()
    }

    pub fn states(&mut self) -> impl Iterator<Item = &mut State> {
        self.marks[..self.run].iter_mut().map(|mark| &mut mark.state)
    }

    /// Whether an execution that began like `start` has ended.
    fn has_closed(&self, start: Mark) -> bool {
        let from = self.marks.partition_point(|mark| mark.time < start.time);
        let mut alike = self.marks[from..].iter().take_while(|mark| mark.time == start.time);
        alike.any(|mark| mark.activity == start.activity && matches!(mark.edge, Edge::Start | Edge::Whole))
    }

    /// Makes way at `index` for a change to `mark`, which is run together with those that it ties with.
    fn displace(&mut self, index: usize, mark: &Mark) {
        self.displaced += (self.marks.len() - index) as u64;
        self.run = self.run.min(index);
        while self.marks[..self.run].last().is_some_and(|last| last.ties_with(mark)) {
            self.run -= 1;
        }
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
        let marks = self.marks.iter().chain(self.closing.as_deref());
        let packed = if self.packed.is_empty() { &packing::pack(marks) } else { &self.packed };
        (serde_bytes::Bytes::new(packed), self.displaced).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (packed, displaced) = Deserialize::deserialize(deserializer)?;
        Ok(Self { packed, displaced, ..Self::default() })
    }
}
