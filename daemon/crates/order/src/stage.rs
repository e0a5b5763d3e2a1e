//! Pairs a sorted log, and then filters it by whole executions.
//!
//! A filter can judge a start only along with its end. So from the first start on, rows are held until the input runs
//! dry. A start that has no end by then is judged alone, and is reported later if its end changes the verdict.

use std::io;
use std::sync::Arc;

use arrow_buffer::BooleanBufferBuilder;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize, Serializer};
use weir_pairing::{
    Arrival, Changes, Key, Limits, Pair, Pairing, PairingState, Repeats, RowId, StartTimes, needs_pairing,
};
use weir_schemas::{Event, Events, EventsBuilder, Lifecycle, Time};
use weir_spill::Spill;

use crate::Reorder;

const LIMITS: Limits = Limits { new: 8 << 20, kept: 128 << 20 };
/// How many pairs are judged at a time.
const JUDGED_PAIRS: usize = 1 << 14;

/// The part of a filter that needs whole executions.
pub trait Filter: Send + Sync {
    /// Whether it may drop anything.
    fn judges_executions(&self) -> bool;
    /// For each row, whether it passes.
    fn keeps(&self, executions: &Events) -> Vec<bool>;
}

/// What ordering works with.
#[derive(Clone)]
pub struct Setup {
    /// Judges starts and ends once they are paired. Other rows have been filtered already.
    pub filter: Arc<dyn Filter>,
    /// For events that do not fit in memory.
    pub spill: Arc<dyn Spill>,
    /// The bytes of waiting events to hold in memory.
    pub memory: usize,
    /// How far back from its newest entry the log can be relied on to keep events that wait.
    pub history: u64,
}

impl Setup {
    /// For a log that keeps everything.
    pub fn new(filter: Arc<dyn Filter>, spill: Arc<dyn Spill>) -> Self {
        Self { filter, spill, memory: 64 << 20, history: u64::MAX }
    }

    /// An empty buffer for sorting.
    pub fn reorder(&self) -> Reorder {
        Reorder::new(self.spill.clone(), self.memory)
    }
}

/// The rows that a [`PairingStage`] did not give out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Dropped {
    /// Repeated starts and ends of an instance.
    pub repeats: u64,
    /// Rows of executions that the filter drops.
    pub filtered: u64,
}

/// Gives each end its start, and keeps or drops both rows of an execution. The order of rows stays as it is.
pub struct PairingStage {
    setup: Setup,
    repeats: Repeats,
    start_times: StartTimes,
    /// Used only if the filter judges executions.
    pairing: Pairing,
    held: Option<Held>,
    /// Rows that were judged before [`Held::since`], and now the other way.
    revised: Vec<Events>,
    dropped: Dropped,
}

/// What a [`PairingStage`] is saved as, once it has given out all that it held.
#[derive(Default, Serialize, Deserialize)]
pub struct StageState {
    pub(crate) repeats: Repeats,
    pub(crate) start_times: StartTimes,
    pub(crate) pairing: PairingState,
}

struct Held {
    rows: Reorder,
    /// The time of the first.
    since: Time,
    /// The latest verdict on each.
    kept: BooleanBufferBuilder,
    /// The ends whose start is not the one that they are held with.
    starts: HashMap<u64, Time>,
    /// How many have been given out.
    given: usize,
}

impl PairingStage {
    /// A stage that has seen no row.
    pub fn new(setup: Setup) -> Self {
        Self::restore(StageState::default(), setup)
    }

    /// Goes on from what a stage was saved as.
    pub fn restore(StageState { repeats, start_times, pairing }: StageState, setup: Setup) -> Self {
        let pairing = Pairing::new(pairing, Arrival::InOrder, LIMITS, None);
        Self { setup, repeats, start_times, pairing, held: None, revised: Vec::new(), dropped: Dropped::default() }
    }

    /// What it is saved as, after [`Self::drain`].
    pub fn into_state(self) -> StageState {
        StageState { repeats: self.repeats, start_times: self.start_times, pairing: self.pairing.into_state() }
    }

    /// Gives `each` all of `sorted` that is at or before `until` and passes.
    pub fn drain<E: From<io::Error>>(
        &mut self,
        sorted: &mut Reorder,
        until: Time,
        mut each: impl FnMut(Events) -> Result<(), E>,
    ) -> Result<(), E> {
        while let Some(events) = sorted.pop(until)? {
            self.push(&events)?.filter(|events| !events.is_empty()).map_or(Ok(()), &mut each)?;
        }
        self.flush()?;
        while let Some(events) = self.pop()? {
            each(events)?;
        }
        Ok(())
    }

    /// The rows that it has not given out.
    pub fn dropped(&self) -> Dropped {
        self.dropped
    }

    /// The number of starts that were given up because too many waited for an end.
    pub fn expired_starts(&self) -> u64 {
        self.start_times.expired()
    }

    /// Takes the next batch, with each instant whole. It returns what passes, unless it has to hold it.
    pub(crate) fn push(&mut self, sorted: &Events) -> io::Result<Option<Events>> {
        let fresh = self.repeats.drop_from(sorted, |key| self.start_times.is_open(key));
        self.dropped.repeats += (sorted.len() - fresh.len()) as u64;
        let filled = self.start_times.fill(&fresh);
        if !self.setup.filter.judges_executions() {
            return Ok(Some(filled));
        }
        if self.held.is_none() && self.pairing.is_idle() && !fresh.iter().any(is_start) {
            return Ok(Some(self.judge_alone(&fresh, &filled)));
        }
        let Some(&first) = filled.times().first() else { return Ok(None) };
        let held = self.held.get_or_insert_with(|| Held {
            rows: self.setup.reorder(),
            since: Time(first),
            kept: BooleanBufferBuilder::new(0),
            starts: HashMap::default(),
            given: 0,
        });
        let rows = rows_to_pair(&fresh);
        let numbers = rows.iter().map(|&row| held.kept.len() as u64 + u64::from(row)).collect();
        self.pairing.add(filled.take(rows), numbers);
        held.kept.append_n(filled.len(), true);
        held.rows.push(filled)?;
        if self.pairing.is_full() {
            self.judge()?;
        }
        Ok(None)
    }

    /// Judges what it holds, and returns the rows from before those whose verdict has changed.
    pub(crate) fn flush(&mut self) -> io::Result<Vec<Events>> {
        self.judge()?;
        Ok(std::mem::take(&mut self.revised))
    }

    /// After [`Self::flush`], the next batch of what it held. It must be called until it runs dry.
    pub(crate) fn pop(&mut self) -> io::Result<Option<Events>> {
        while let Some(held) = &mut self.held {
            let Some((kept, dropped)) = held.pop()? else { break };
            self.dropped.filtered += dropped as u64;
            if !kept.is_empty() {
                return Ok(Some(kept));
            }
        }
        self.held = None;
        Ok(None)
    }

    /// Takes late rows as they stand, for the instances that cannot be replayed.
    ///
    /// A start is left out: its end may have been given already, and would then leave it open for ever.
    pub fn take_late(&mut self, sorted: &Events) -> Events {
        let fresh = self.repeats.drop_from(&sorted.filter(|event| !is_start(event)), |_| false);
        let filled = self.start_times.fill(&fresh);
        self.judge_alone(&fresh, &filled)
    }

    /// Goes on as `other` would for these `keys`, whose rows it has been given anew.
    pub(crate) fn replace(&mut self, keys: &HashSet<Key>, other: Self) -> io::Result<()> {
        self.repeats.extend(other.repeats);
        self.start_times.replace(keys, other.start_times);
        self.pairing.replace(keys, other.pairing)
    }

    /// Judges each of `filled` that came as a start or an end by itself.
    fn judge_alone(&mut self, fresh: &Events, filled: &Events) -> Events {
        let rows = rows_to_pair(fresh);
        let mut kept = vec![true; filled.len()];
        let verdicts = self.setup.filter.keeps(&filled.take(rows.clone()));
        rows.into_iter().zip(verdicts).for_each(|(row, verdict)| kept[row as usize] = verdict);
        let kept = filled.filter(|event| kept[event.row()]);
        self.dropped.filtered += (filled.len() - kept.len()) as u64;
        kept
    }

    fn judge(&mut self) -> io::Result<()> {
        let changes = self.pairing.settle()?;
        let Some(held) = &mut self.held else { return Ok(()) };
        let filter = &*self.setup.filter;
        let since = held.since;
        let is_given = |row| changes.event(row).time() < since;
        let given = Vec::from_iter(changes.removed.iter().copied().filter(|pair| pair.rows().any(is_given)));
        let before: HashMap<RowId, bool> = by_row(&verdicts(filter, &changes, &given)).collect();
        let mut after = verdicts(filter, &changes, &changes.added);

        let mut flipped = HashSet::default();
        for (row, is_kept) in by_row(&after) {
            if !is_given(row) {
                held.kept.set_bit(changes.number(row) as usize, is_kept);
            } else if before.get(&row) != Some(&is_kept) {
                flipped.insert(changes.key(row));
            }
        }
        after.extend(verdicts(filter, &changes, &changes.unchanged));
        held.correct_starts(&changes, &after);

        let mut revised = EventsBuilder::default();
        let rows =
            by_row(&after).map(|(row, _)| row).filter(|&row| is_given(row) && flipped.contains(&changes.key(row)));
        rows.for_each(|row| revised.push_copy(changes.event(row)));
        self.revised.extend((!revised.is_empty()).then(|| revised.finish()));
        Ok(())
    }
}

impl Held {
    /// Where executions overlap, an end may have been given the start of one that is dropped. It gets the start that it
    /// would have had without that.
    fn correct_starts(&mut self, changes: &Changes, verdicts: &[(Pair, bool)]) {
        let executions = || verdicts.iter().filter(|(pair, _)| pair.start.is_some());
        let with_dropped: HashSet<Key> =
            executions().filter(|(_, is_kept)| !is_kept).map(|(pair, _)| changes.key(pair.last)).collect();
        let is_held = |row| changes.event(row).time() >= self.since;
        if !self.starts.is_empty() {
            let ends = executions().map(|(pair, _)| pair.last).filter(|&end| is_held(end));
            ends.for_each(|end| _ = self.starts.remove(&changes.number(end)));
        }
        let kept = executions().filter(|(pair, is_kept)| *is_kept && with_dropped.contains(&changes.key(pair.last)));
        let mut rows = Vec::from_iter(kept.flat_map(|(pair, _)| pair.rows()));
        rows.sort_unstable_by_key(|&row| changes.event(row).time());
        let mut events = EventsBuilder::default();
        rows.iter().for_each(|&row| events.push_copy(changes.event(row)));
        let filled = StartTimes::default().fill(&events.finish().with_starts(vec![None; rows.len()]));
        for (row, event) in rows.into_iter().zip(filled.iter()).filter(|&(row, _)| is_held(row)) {
            if let Some(start) = event.start().filter(|&start| Some(start) != changes.event(row).start()) {
                self.starts.insert(changes.number(row), start);
            }
        }
    }

    /// The next of its rows that pass, and how many others came with them.
    fn pop(&mut self) -> io::Result<Option<(Events, usize)>> {
        let Some(mut events) = self.rows.pop(Time::MAX)? else { return Ok(None) };
        let first = self.given;
        self.given += events.len();
        if !self.starts.is_empty() {
            let start = |event: Event<'_>| self.starts.get(&((first + event.row()) as u64)).copied().or(event.start());
            events = events.with_starts(events.iter().map(|event| start(event).map(|start| start.0)).collect());
        }
        let kept = events.filter(|event| self.kept.get_bit(first + event.row()));
        let dropped = events.len() - kept.len();
        Ok(Some((kept, dropped)))
    }
}

impl Serialize for PairingStage {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        (&self.repeats, &self.start_times, self.pairing.state()).serialize(serializer)
    }
}

/// Each of `pairs`, with whether it passes.
fn verdicts(filter: &dyn Filter, changes: &Changes, pairs: &[Pair]) -> Vec<(Pair, bool)> {
    let judge = |pairs: &[Pair]| filter.keeps(&changes.merge(pairs));
    pairs.iter().copied().zip(pairs.chunks(JUDGED_PAIRS).flat_map(judge)).collect()
}

fn by_row(verdicts: &[(Pair, bool)]) -> impl Iterator<Item = (RowId, bool)> {
    verdicts.iter().flat_map(|&(pair, is_kept)| pair.rows().map(move |row| (row, is_kept)))
}

fn rows_to_pair(events: &Events) -> Vec<u32> {
    events.iter().filter(|&event| needs_pairing(event)).map(|event| event.row() as u32).collect()
}

fn is_start(event: Event<'_>) -> bool {
    event.lifecycle() == Lifecycle::Start
}
