//! The matrix of a stream, exact for any order of arrival.

use std::collections::BTreeMap;
use std::mem::take;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, Time};

use crate::history::{self, BATCH, CHUNK};
use crate::pairing::{Arrivals, OpenStarts, Repaired, Role};
use crate::span::{Padding, Reach, is_too_long};
use crate::spans::Spans;
use crate::tally::Tally;
use crate::{ChunkId, Counting, History, Limits, Matrix, Pair, RiskError, Scope, Shelf};

/// Past this many starts with no end, the oldest of those before history are given up.
const MAX_OLD_STARTS: usize = 500_000;

/// Keeps the counts of everything it was given, and a history against which to count what comes late.
///
/// Events gather until [`Self::settle`]. Settling costs in proportion to what gathered plus the history that it reaches
/// back over, so it pays to settle less often when events are very late or long. After an error, restore it afresh.
pub struct Ledger {
    shelf: Arc<dyn Shelf>,
    state: LedgerState,
    history: History,
    gathered: Vec<Events>,
    gathered_rows: usize,
    arrivals: Arrivals,
    /// How many halves may gather. They take much memory, but the late ones of a large batch share one read of the shelf.
    most_arrivals: usize,
}

/// What a [`Ledger`] needs, beside its shelf, to go on after a restart.
#[derive(Debug, Serialize, Deserialize)]
pub struct LedgerState {
    tally: Tally,
    history: history::Saved,
    horizon: Time,
    open: OpenStarts,
    recent_pairs: Vec<Pair>,
    /// Older pairs, by the newest end among them.
    shelved_pairs: Vec<(ChunkId, Time)>,
    instants: i64,
    too_long: i64,
    set_aside: u64,
    expired: u64,
}

/// What became of the starts and ends.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Coverage {
    /// Executions in the matrix.
    pub executions: u64,
    /// Ends that have no start.
    pub instants: u64,
    /// Starts that have no end.
    pub unfinished: u64,
    /// Executions over the longest duration allowed.
    pub too_long: u64,
    /// Executions that reach back past the history kept, and so could not be counted exactly.
    pub set_aside: u64,
}

impl LedgerState {
    /// The state before any event.
    pub fn new(counting: Counting) -> Self {
        Self {
            tally: Tally::new(counting, Limits::default()),
            history: history::Saved::default(),
            horizon: Time::MIN,
            open: OpenStarts::default(),
            recent_pairs: Vec::new(),
            shelved_pairs: Vec::new(),
            instants: 0,
            too_long: 0,
            set_aside: 0,
            expired: 0,
        }
    }

    /// The settings under which it was counted.
    pub fn counting(&self) -> &Counting {
        self.tally.counting()
    }
}

impl Ledger {
    /// A ledger that goes on from `state`, whose chunks are on `shelf`.
    pub fn new(mut state: LedgerState, limits: Limits, shelf: Arc<dyn Shelf>) -> Result<Self, RiskError> {
        state.tally.set_limits(limits);
        let history = History::restore(shelf.clone(), &state.tally, take(&mut state.history))?;
        Ok(Self {
            shelf,
            state,
            history,
            gathered: Vec::new(),
            gathered_rows: 0,
            arrivals: Arrivals::default(),
            most_arrivals: CHUNK,
        })
    }

    /// Takes more events, and settles if many have gathered.
    pub fn add(&mut self, events: &Events) -> Result<(), RiskError> {
        let executions = events.bare().filter(|event| {
            let role = Role::of(event);
            if role == Role::Half {
                self.arrivals.push(events.get(event.row()));
            }
            role == Role::Execution
        });
        self.gather(&executions);
        if self.gathered_rows >= BATCH || self.arrivals.len() >= self.most_arrivals { self.settle() } else { Ok(()) }
    }

    /// Brings the counts and history up to date with every event given.
    pub fn settle(&mut self) -> Result<(), RiskError> {
        if let Some(earliest) = self.arrivals.earliest() {
            let repaired = self.repair(earliest)?;
            self.retract(&repaired.removed)?;
            self.gather(&repaired.added);
        }
        if take(&mut self.gathered_rows) == 0 {
            return Ok(());
        }
        let (gathered, before) = (take(&mut self.gathered), self.history.clone());
        let count = || {
            let mut spans = Spans::default();
            gathered.iter().try_for_each(|executions| self.state.tally.measure(executions.iter(), &mut spans))?;
            before.count(&mut spans, 1, &mut self.state.tally)
        };
        let (counted, appended) = rayon::join(count, || self.history.append(&gathered));
        counted.and(appended)
    }

    /// Lets go of history before `horizon`. The counts stay; executions that reach back past it will be set aside.
    pub fn forget_before(&mut self, horizon: Time) -> Result<(), RiskError> {
        self.settle()?;
        let state = &mut self.state;
        state.horizon = state.horizon.max(horizon);
        self.history.forget_before(horizon);
        state.shelved_pairs.retain(|&(_, newest)| newest >= horizon);
        // An old start still takes its end, or the next start would. Only so many are kept, for the sake of memory.
        let mut times: Vec<Time> = state.open.values().flatten().map(|start| start.time).collect();
        if let Some(surplus) = times.len().checked_sub(MAX_OLD_STARTS + 1) {
            let cutoff = horizon.min(*times.select_nth_unstable(surplus).1);
            state.open.retain(|_, starts| {
                state.expired += starts.extract_if(.., |start| start.time <= cutoff).count() as u64;
                !starts.is_empty()
            });
        }
        Ok(())
    }

    /// Settles, shelves what is only in memory, and returns the state to store.
    pub fn save(&mut self) -> Result<&LedgerState, RiskError> {
        self.settle()?;
        self.state.history = self.history.save()?;
        Ok(&self.state)
    }

    /// The matrix of each scope as of the last settling, without failure lift.
    pub fn matrices(&self) -> BTreeMap<Scope, Matrix> {
        self.state.tally.matrices()
    }

    /// The executions as of the last settling.
    pub fn history(&self) -> &History {
        &self.history
    }

    /// Everything on the shelf that it still needs.
    pub fn chunk_ids(&self) -> impl Iterator<Item = ChunkId> {
        self.history.parts().map(|(_, id)| id).chain(self.state.shelved_pairs.iter().map(|&(id, _)| id))
    }

    /// What became of the starts and ends, as of the last settling.
    pub fn coverage(&self) -> Coverage {
        let state = &self.state;
        Coverage {
            executions: state.tally.executions(),
            instants: state.instants.unsigned_abs(),
            unfinished: state.expired + state.open.values().map(|starts| starts.len() as u64).sum::<u64>(),
            too_long: state.too_long.unsigned_abs(),
            set_aside: state.set_aside,
        }
    }

    fn gather(&mut self, executions: &Events) {
        let (countable, too_long, set_aside) = self.countable(executions);
        self.state.too_long += too_long;
        self.state.set_aside += set_aside;
        if !countable.is_empty() {
            self.gathered_rows += countable.len();
            self.gathered.push(countable);
        }
    }

    /// One that reaches past the horizon stays counted: its partners are gone, so it cannot be taken back exactly.
    fn retract(&mut self, executions: &Events) -> Result<(), RiskError> {
        let (countable, too_long, _) = self.countable(executions);
        self.state.too_long -= too_long;
        if countable.is_empty() {
            return Ok(());
        }
        let mut spans = Spans::default();
        self.state.tally.measure(self.history.remove(&countable)?.iter(), &mut spans)?;
        self.history.count(&mut spans, -1, &mut self.state.tally)
    }

    /// The executions that can be counted, and how many others were too long or too early.
    fn countable(&self, executions: &Events) -> (Events, i64, u64) {
        let counting = self.state.counting();
        let (padding, forgotten) = (Padding::new(counting.factor), Reach::before(self.state.horizon));
        let (mut too_long, mut too_early) = (0, 0);
        let countable = executions.filter(|execution: Event<'_>| {
            if is_too_long(execution, counting.max_duration) {
                too_long += 1;
            } else if padding.reach(execution).touches(forgotten) {
                too_early += 1;
            } else {
                return true;
            }
            false
        });
        (countable, too_long, too_early)
    }

    /// Pairs the halves that have arrived, the first of which is at `earliest`.
    fn repair(&mut self, earliest: Time) -> Result<Repaired, RiskError> {
        let (arrivals, state) = (take(&mut self.arrivals), &mut self.state);
        let is_disturbed = |pair: &mut Pair| pair.end() >= earliest && arrivals.disturbs(pair);
        let mut disturbed: Vec<Pair> = state.recent_pairs.extract_if(.., is_disturbed).collect();
        let to_read = state.shelved_pairs.iter().filter(|(_, newest)| *newest >= earliest).count();
        self.most_arrivals = (to_read * CHUNK).clamp(CHUNK, BATCH);
        for (id, _) in state.shelved_pairs.iter_mut().filter(|(_, newest)| *newest >= earliest) {
            let (mut pairs, found) = (self.shelf.pairs(*id)?, disturbed.len());
            disturbed.extend(pairs.extract_if(.., is_disturbed));
            if disturbed.len() > found {
                *id = self.shelf.put_pairs(&pairs)?;
            }
        }

        let mut repaired = arrivals.pair(disturbed, &mut state.open);
        state.instants += repaired.instants;
        state.recent_pairs.append(&mut repaired.pairs);
        let full = state.recent_pairs.len() / CHUNK * CHUNK;
        for pairs in state.recent_pairs[..full].chunks(CHUNK) {
            let newest = pairs.iter().map(Pair::end).max().unwrap_or(Time::MIN);
            state.shelved_pairs.push((self.shelf.put_pairs(pairs)?, newest));
        }
        state.recent_pairs.drain(..full);
        Ok(repaired)
    }
}
