//! The matrix of a finished log, and why one is empty.

use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use weir_order::Reorder;
use weir_pairing::{Arrival, ChunkId, Pairing, PairingState, Repeats, RowStore, Rows};
use weir_report::wording::counted;
use weir_risk::{BatchCounter, Counting, Limits, Matrix, Scope, Weights};
use weir_schemas::Time;
use weir_spill::{Spill, Spilled};

use crate::executions::{Counts, Executions, add_rows};
use crate::{Coverage, Error, Input, Pipeline, Reading};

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
    /// Keeps only the executions that end less than this many microseconds before the newest does.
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
}

impl Pipeline {
    /// The matrix of `input`. It fails if there is no execution to count.
    pub fn risk(&self, input: impl Input, options: &RiskOptions, reading: &mut Reading) -> Result<Risk, Error> {
        let scope = options.counting.scopes.first().copied().unwrap_or_default();
        let counting = Counting { scopes: [scope].into(), ..options.counting.clone() };
        let mut counter = BatchCounter::new(counting, options.limits, self.setup.spill.clone());
        let coverage = self.count(input, scope, &mut counter, reading)?;
        if reading.events == 0 && reading.skipped > 0 && coverage.too_long == 0 {
            let why = format!("every record ({} in all) was skipped by filters or the preset", reading.skipped);
            return Err(Error::Unusable(why));
        }
        if coverage.executions == 0 {
            return Err(Error::Unusable(why_no_executions(coverage)));
        }
        let matrix = counter.matrix(scope, options.window)?.weighted(options.weights);
        let why_empty = matrix.is_empty().then(|| why_empty(scope, options.window, &mut counter));
        Ok(Risk { matrix, coverage, why_empty })
    }

    /// Gives `counter` the executions of `input`.
    fn count(
        &self,
        input: impl Input,
        scope: Scope,
        counter: &mut BatchCounter,
        reading: &mut Reading,
    ) -> Result<Coverage, Error> {
        let mut executions = Executions::new(self.filter.clone(), Counts::default(), scope == Scope::SameResource);
        let mut at_once = Pairing::new(PairingState::default(), Arrival::AnyOrder, AT_ONCE, None);
        let mut sorted = self.setup.reorder();
        reading.read(input, self.setup.reorder(), |events| {
            let rows = executions.take(&events, counter)?;
            if !sorted.is_empty() {
                return Ok(sorted.push(rows)?);
            }
            add_rows(&mut at_once, rows);
            if at_once.is_full() {
                at_once.take_unsettled().into_iter().try_for_each(|rows| sorted.push(rows))?;
            }
            Ok(())
        })?;
        executions.apply(&at_once.finish()?, counter)?;
        self.pair_in_turns(sorted, &mut executions, counter)?;

        let rows = executions.counts.rows;
        reading.events += rows.applied;
        reading.skipped += rows.filtered;
        reading.duplicates += rows.repeats;
        Ok(executions.coverage(counter.executions(), 0))
    }

    fn pair_in_turns(
        &self,
        mut sorted: Reorder,
        executions: &mut Executions,
        counter: &mut BatchCounter,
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
             --start and --end, or the field that says start or complete with --lifecycle",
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
