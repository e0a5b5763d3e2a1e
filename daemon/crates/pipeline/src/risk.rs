//! The matrix of a finished log, and why one is empty.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use serde::{Deserialize, Serialize};
use weir_order::Reorder;
use weir_pairing::{Arrival, ChunkId, Pairing, PairingState, Repeats, RowStore, Rows};
use weir_report::wording::counted;
use weir_risk::{ALL_TIME, BatchCounter, Counter, Counting, Limits, Matrix, RiskError, Scope, Weights};
use weir_schemas::{Events, Time};
use weir_spill::{Spill, Spilled};

use crate::executions::{Counts, Executions, add_rows};
use crate::latest::Gatherer;
use crate::{Budget, Coverage, Error, Input, Latest, Pipeline, Reading};

/// Starts and ends that fit in this many bytes are paired as they came. More are sorted first, and paired in turns.
const AT_ONCE: weir_pairing::Limits =
    weir_pairing::Limits { new: if cfg!(test) { 1 << 14 } else { 192 << 20 }, kept: 0 };
const IN_TURNS: weir_pairing::Limits =
    weir_pairing::Limits { new: if cfg!(test) { 0 } else { 16 << 20 }, kept: if cfg!(test) { 0 } else { 32 << 20 } };

/// Which matrix to count.
#[derive(Clone, Debug, Default)]
pub struct RiskOptions {
    /// What is counted. The matrix is that of the first scope.
    pub counting: Counting,
    /// The sizes past which it is refused.
    pub limits: Limits,
    /// What each flavour of overlap adds to exposure.
    pub weights: Weights,
    /// Which executions count.
    pub stretch: Stretch,
    /// Whether to keep the latest of them too, and how many.
    pub latest: Option<Budget>,
}

/// A stretch of time, in which executions end. By default, all time.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Stretch {
    /// From this time on.
    pub since: Option<Time>,
    /// Up to and including this one.
    pub until: Option<Time>,
    /// Of those, only the ones that end less than this many microseconds before the newest does.
    pub window: Option<i64>,
}

/// A matrix, and what it leaves out.
#[derive(Clone, Debug)]
pub struct Risk {
    /// With failure lift.
    pub matrix: Matrix,
    /// What became of the starts and ends.
    pub coverage: Coverage,
    /// Why the matrix is empty, if it is.
    pub why_empty: Option<String>,
    /// The latest executions, if they were asked for.
    pub latest: Latest,
}

/// What a counter was given of a log, or of a part of one.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Counted {
    /// Its executions are those in the stretch.
    pub coverage: Coverage,
    /// The executions of any time.
    pub work: u64,
}

impl Counted {
    /// Fails if a whole log, which had this `reading`, has no execution to count.
    pub fn ensure_usable(self, reading: &Reading) -> Result<Coverage, Error> {
        let Self { coverage, work } = self;
        reading.lifecycles.ensure_understood()?;
        if reading.skipped > 0 && coverage.too_long == 0 {
            reading.ensure_events()?;
        }
        Err(Error::Unusable(match (work, coverage.executions) {
            (0, _) => why_no_executions(coverage),
            (_, 0) => format!(
                "none of the {} ends in that stretch of time; a date alone in --since or --until is the midnight at its start",
                counted(work, "execution")
            ),
            _ => return Ok(coverage),
        }))
    }
}

/// Hands the executions of a stretch to some counters.
struct Within<'a> {
    stretch: Stretch,
    counters: Vec<&'a mut dyn Counter>,
    /// How many were work, and how many of those lay in the stretch.
    work: i64,
    inside: i64,
}

impl Pipeline {
    /// The matrix of `input`. It fails if there is no execution to count.
    pub fn risk(&self, input: impl Input, options: &RiskOptions, reading: &mut Reading) -> Result<Risk, Error> {
        let scope = options.counting.scopes.first().copied().unwrap_or_default();
        let counting = Counting { scopes: [scope].into(), ..options.counting.clone() };
        let mut counter = BatchCounter::new(counting, options.limits, self.setup.spill.clone());
        let mut gatherer = options.latest.map(Gatherer::new);
        let unread = if gatherer.is_some() { &["id"] } else { unread_in(scope) };
        let mut within = Within::new(options.stretch, &mut counter);
        within.counters.extend(gatherer.as_mut().map(|gatherer| gatherer as &mut dyn Counter));
        let coverage = self.count_within(input, unread, within, reading)?.ensure_usable(reading)?;

        let window = options.stretch.window;
        let matrix = counter.matrix(scope, window)?.weighted(options.weights);
        let why_empty = matrix.is_empty().then(|| why_empty(scope, window, &mut counter));
        let latest = gatherer.map(|gatherer| gatherer.finish(window)).unwrap_or_default();
        Ok(Risk { matrix, coverage, why_empty, latest })
    }

    /// The executions of `input` that [`Self::risk`] counts, or the latest of them. It fails if there is none.
    pub fn executions(
        &self,
        input: impl Input,
        stretch: Stretch,
        budget: Budget,
        reading: &mut Reading,
    ) -> Result<(Latest, Coverage), Error> {
        let mut gatherer = Gatherer::new(budget);
        let coverage = self.count(input, stretch, &mut gatherer, reading)?.ensure_usable(reading)?;
        Ok((gatherer.finish(stretch.window), coverage))
    }

    /// Gives `counter` the executions of `input` that end between the `since` and `until` of `stretch`.
    pub fn count(
        &self,
        input: impl Input,
        stretch: Stretch,
        counter: &mut dyn Counter,
        reading: &mut Reading,
    ) -> Result<Counted, Error> {
        self.count_within(input, &["id"], Within::new(stretch, counter), reading)
    }

    /// Starts and ends lose their `unread` columns.
    fn count_within(
        &self,
        input: impl Input,
        unread: &'static [&'static str],
        mut counter: Within<'_>,
        reading: &mut Reading,
    ) -> Result<Counted, Error> {
        let mut executions = Executions::new(self.filter.clone(), Counts::default(), unread);
        let mut at_once = Pairing::new(PairingState::default(), Arrival::AnyOrder, AT_ONCE, None);
        let mut sorted = self.setup.reorder();
        reading.read(input, self.setup.reorder(), |events| {
            let rows = executions.take(&events, &mut counter)?;
            if !sorted.is_empty() {
                return Ok(sorted.push(rows)?);
            }
            add_rows(&mut at_once, rows);
            if at_once.is_full() {
                at_once.take_unsettled().into_iter().try_for_each(|rows| sorted.push(rows))?;
            }
            Ok(())
        })?;
        executions.apply(&at_once.finish()?, &mut counter)?;
        self.pair_in_turns(sorted, &mut executions, &mut counter)?;

        let rows = executions.counts.rows;
        reading.events += rows.applied;
        reading.skipped += rows.filtered;
        reading.duplicates += rows.repeats;
        let coverage = executions.coverage(counter.inside.unsigned_abs(), 0);
        Ok(Counted { coverage, work: counter.work.unsigned_abs() })
    }

    fn pair_in_turns(
        &self,
        mut sorted: Reorder,
        executions: &mut Executions,
        counter: &mut dyn Counter,
    ) -> Result<(), Error> {
        let store = SpilledRows { spill: self.setup.spill.clone(), chunks: Mutex::default() };
        let mut pairing = Pairing::new(PairingState::default(), Arrival::InOrder, IN_TURNS, Some(Arc::new(store)));
        let mut repeats = Repeats::default();
        while let Some(rows) = sorted.pop(Time::MAX)? {
            // Pairing itself recognises the repeated start of an instance that is still open.
            let fresh = repeats.drop_from(&rows, |_| false);
            executions.counts.rows.repeats += (rows.len() - fresh.len()) as u64;
            add_rows(&mut pairing, fresh);
            if pairing.is_full() {
                executions.apply(&pairing.settle()?, counter)?;
            }
        }
        executions.apply(&pairing.finish()?, counter)
    }
}

impl<'a> Within<'a> {
    fn new(stretch: Stretch, counter: &'a mut dyn Counter) -> Self {
        Self { stretch, counters: vec![counter], work: 0, inside: 0 }
    }

    /// Those of `executions` that lie in the stretch. The counts move by `sign`.
    fn select(&mut self, executions: &Events, sign: i64) -> Events {
        let ends = self.stretch.since.unwrap_or(Time::MIN)..=self.stretch.until.unwrap_or(Time::MAX);
        let inside =
            if ends == ALL_TIME { executions.clone() } else { executions.filter(|row| ends.contains(&row.time())) };
        self.work += sign * executions.work() as i64;
        self.inside += sign * inside.work() as i64;
        inside
    }
}

impl Counter for Within<'_> {
    fn add(&mut self, executions: &Events) -> Result<(), RiskError> {
        let inside = self.select(executions, 1);
        self.counters.iter_mut().try_for_each(|counter| counter.add(&inside))
    }

    fn remove(&mut self, executions: &Events) -> Result<(), RiskError> {
        let inside = self.select(executions, -1);
        self.counters.iter_mut().try_for_each(|counter| counter.remove(&inside))
    }
}

/// Starts and ends in temporary storage.
struct SpilledRows {
    spill: Arc<dyn Spill>,
    chunks: Mutex<Vec<Box<dyn Spilled>>>,
}

impl RowStore for SpilledRows {
    fn put(&self, rows: &Rows) -> io::Result<ChunkId> {
        let spilled = self.spill.store(&postcard::to_stdvec(rows).map_err(io::Error::other)?)?;
        let mut chunks = self.chunks.lock().unwrap_or_else(PoisonError::into_inner);
        chunks.push(spilled);
        Ok(chunks.len() as ChunkId - 1)
    }

    fn get(&self, id: ChunkId) -> io::Result<Rows> {
        let bytes = self.chunks.lock().unwrap_or_else(PoisonError::into_inner)[id as usize].load()?;
        postcard::from_bytes(&bytes).map_err(io::Error::other)
    }
}

/// The columns of events that the matrix of `scope` has no use for.
pub fn unread_in(scope: Scope) -> &'static [&'static str] {
    match scope {
        Scope::SameResource => &["id", "attributes"],
        Scope::CrossCase | Scope::All => &["id", "attributes", "resources", "reads"],
    }
}

fn why_empty(scope: Scope, window: Option<i64>, counter: &mut BatchCounter) -> String {
    let wider = match scope {
        Scope::SameResource => &[Scope::CrossCase, Scope::All][..],
        Scope::CrossCase => &[Scope::All],
        Scope::All => &[],
    };
    let mut why = String::new();
    if scope == Scope::SameResource && !counter.has_resources() {
        why += "no execution names a resource (see --resource and risk.resources), so ";
    }
    let overlaps = |&wider: &Scope| Some((wider, counter.matrix(wider, window).ok()?.overlapping_pairs()));
    why + &why_no_overlaps(scope, wider.iter().filter_map(overlaps))
}

/// Why there is no execution to count.
pub fn why_no_executions(coverage: Coverage) -> String {
    match coverage {
        Coverage { too_long: count @ 1.., .. } => {
            format!("every execution ({count} in all) is longer than --max-duration")
        }
        Coverage { instants: count @ 1.., .. } => format!(
            "the events have no start times ({} with no start), so nothing is known to overlap; name the two times with \
             --start and --end or --duration, or the field that says start or complete with --lifecycle",
            counted(count, "end")
        ),
        Coverage { unfinished: count @ 1.., .. } => {
            format!("the events have {} and no end; check --end, --lifecycle and --instance", counted(count, "start"))
        }
        _ => "there is no event that starts or ends an execution".into(),
    }
}

/// Why the matrix of `scope` is empty, given the overlapping pairs that wider scopes find.
pub fn why_no_overlaps(scope: Scope, wider: impl IntoIterator<Item = (Scope, i64)>) -> String {
    let mut why = match scope {
        Scope::All => "no two executions overlap",
        Scope::CrossCase => "no executions of different cases overlap",
        Scope::SameResource => "no overlapping executions of different cases share a resource that one of them writes",
    }
    .to_owned();
    for (scope, pairs) in wider.into_iter().filter(|&(_, pairs)| pairs > 0) {
        why += &format!("; --scope {scope} finds {}", counted(pairs, "overlapping pair"));
    }
    why
}

#[cfg(test)]
mod tests {
    use rand::prelude::*;
    use weir_schemas::{Events, Lifecycle, NewEvent, Status};

    use super::*;
    use crate::{Batches, Filter, FilterSettings};

    #[test]
    fn starts_and_ends_give_one_answer_whether_paired_at_once_or_in_turns() {
        for seed in 0..40 {
            let rng = &mut StdRng::seed_from_u64(seed);
            let row = |_| NewEvent {
                case: ["1", "2", "3"].choose(rng).copied(),
                activity: ["a", "b"].choose(rng).unwrap(),
                instance: *[None, None, None, Some("x"), Some("y")].choose(rng).unwrap(),
                lifecycle: *[Lifecycle::Start, Lifecycle::End].choose(rng).unwrap(),
                status: *Status::ALL.choose(rng).unwrap(),
                time: Time(rng.random_range(0..100)),
                ..NewEvent::default()
            };
            let rows = Vec::from_iter((0..100).map(row));
            let conditions = Vec::from_iter((seed % 2 == 0).then(|| "status=ok".to_owned()));
            let filter = Filter::new(&FilterSettings { conditions, ..FilterSettings::default() }).unwrap();
            let pipeline = Pipeline::new(filter, std::env::temp_dir());
            // Each batch has a cost of its own, so small ones soon pass the limit.
            let [at_once, in_turns] = [100, 5].map(|size| {
                let input = Batches(rows.chunks(size).map(|rows| Events::from_iter(rows.iter().copied())));
                let mut reading = Reading::default();
                let risk = pipeline.risk(input, &RiskOptions::default(), &mut reading).unwrap();
                (Vec::from_iter(risk.matrix.cells()), risk.coverage, reading)
            });
            assert_eq!(at_once, in_turns, "seed {seed}");
            let Reading { events, duplicates, skipped, .. } = at_once.2;
            assert_eq!(events + duplicates + skipped, 100, "seed {seed}");
        }
    }
}
