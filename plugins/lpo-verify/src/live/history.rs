//! The starts and ends of one case, in the order in which they move tokens.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use weir_schemas::{Event, Time};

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
    /// At most how many marks are open.
    open: usize,
}

impl History {
    /// Makes it small, for a case that is not expected to go on.
    pub fn pack(&mut self) {
        if !self.marks.is_empty() {
            self.packed = packing::pack(&std::mem::take(&mut self.marks));
            self.run = 0;
        }
    }

    /// Makes it usable after [`Self::pack`] or a restore.
    pub fn unpack(&mut self) {
        if !self.packed.is_empty() {
            self.marks = packing::unpack(&std::mem::take(&mut self.packed));
            self.open = self.marks.iter().filter(|mark| mark.edge == Edge::Open).count();
        }
    }

    pub fn insert(&mut self, mark: Mark, touching: Touching) {
        let key = mark.rank(touching);
        let index = match self.marks.last() {
            Some(last) if last.rank(touching) > key => self.marks.partition_point(|other| other.rank(touching) <= key),
            _ => self.marks.len(),
        };
        self.displace(index);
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
            _ if end.start().is_some() && end.instance().is_none() && self.has_closed(start) => {
                self.marks[..first].iter().rposition(is_open)?
            }
            _ => return None,
        };
        let time = self.marks[index].time;
        self.marks[index].edge = Edge::Start;
        self.open -= 1;
        if time == end.time() {
            self.displace(index);
            self.marks.remove(index);
        }
        Some(time)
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

    /// Whether an execution that began like `start` has ended.
    fn has_closed(&self, start: Mark) -> bool {
        let from = self.marks.partition_point(|mark| mark.time < start.time);
        let mut alike = self.marks[from..].iter().take_while(|mark| mark.time == start.time);
        alike.any(|mark| mark.activity == start.activity && matches!(mark.edge, Edge::Start | Edge::Whole))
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
        let packed = if self.marks.is_empty() { &self.packed } else { &packing::pack(&self.marks) };
        (serde_bytes::Bytes::new(packed), self.displaced).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for History {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (packed, displaced) = Deserialize::deserialize(deserializer)?;
        Ok(Self { packed, displaced, ..Self::default() })
    }
}
