//! Runs a race serially to learn what is normal, and then together until an outcome keeps coming that is not.

mod offsets;
mod rehearsal;
mod run;

use std::collections::BTreeMap;

pub use offsets::MOST_OFFSETS;
pub use rehearsal::{Prepared, Rehearsal, prepare, rehearse};
pub use run::{Failure, Runner};
use run::{Run, Schedule};

use crate::outcome::{Baseline, Outcome};

/// A round is one attempt and both serial orders. What has nothing to do with the race falls on the attempt one time in
/// three, so it gives this many hits and no serial case once in 243 times.
const HITS_TO_CONFIRM: usize = 5;
/// A check at one offset ends after this many rounds in a row without a hit.
const MISSES_TO_GIVE_UP: usize = 6;
/// Hits that are too rare to confirm, and too many to dismiss.
const HITS_TO_DOUBT: usize = 3;
/// A run whose set-up is refused this often in a row is given up.
const TRIES: usize = 3;

/// How a race went.
pub struct Trial {
    pub attempts: usize,
    pub baseline: Baseline,
    /// The attempts that no serial run explained at the time.
    odd: Vec<Attempt>,
    is_cut_short: bool,
}

pub struct Attempt {
    pub offset_ms: f64,
    pub outcome: Outcome,
    /// Whether it was run beside serial runs. The attempt that led to such a check is no evidence in it.
    is_checked: bool,
}

impl Trial {
    /// Makes at most `most_attempts`. `most_offsets` bounds the sweep across the overlap.
    pub fn run(
        runner: &Runner<'_>,
        rehearsal: Rehearsal,
        most_attempts: usize,
        most_offsets: usize,
    ) -> Result<Self, Failure> {
        let mut trial = Self { attempts: 0, baseline: rehearsal.baseline, odd: Vec::new(), is_cut_short: false };
        // Some attempts are kept back, so that a hit at the last offset can be confirmed.
        let sweep = most_offsets.min(most_attempts - most_attempts / 5);
        for offset in offsets::of(&runner.race.offsets_ms, rehearsal.millis, sweep) {
            if trial.attempts < most_attempts && trial.attempt(runner, offset, false)? {
                trial.check(runner, offset, most_attempts)?;
            }
            if trial.is_confirmed() {
                break;
            }
        }
        Ok(trial)
    }

    /// The largest set of attempts with the same statuses that no serial run explains.
    pub fn hits(&self) -> Vec<&Attempt> {
        let mut alike = BTreeMap::<_, Vec<_>>::new();
        for attempt in self.odd.iter().filter(|attempt| !self.baseline.explains(&attempt.outcome)) {
            alike.entry(&attempt.outcome.statuses).or_default().push(attempt);
        }
        alike.into_values().max_by_key(|hits| (checked(hits), hits.len())).unwrap_or_default()
    }

    pub fn is_confirmed(&self) -> bool {
        checked(&self.hits()) >= HITS_TO_CONFIRM
    }

    /// Whether an odd outcome came again and again, or the attempts ran out while it was being checked.
    pub fn is_suspicious(&self) -> bool {
        self.hits().len() >= if self.is_cut_short { 1 } else { HITS_TO_DOUBT }
    }

    /// Repeats an offset beside serial runs, which show whether the service is just erratic.
    fn check(&mut self, runner: &Runner<'_>, offset: f64, most_attempts: usize) -> Result<(), Failure> {
        let mut misses = 0;
        for nudge in offsets::NUDGES_MS.into_iter().cycle() {
            self.is_cut_short = self.attempts == most_attempts;
            if misses == MISSES_TO_GIVE_UP || self.is_cut_short || self.is_confirmed() {
                break;
            }
            let hits = self.hits().len();
            self.attempt(runner, offset + nudge, true)?;
            for first in 0..2 {
                self.baseline.add(first, persist(runner, Schedule::Serial(first))?.outcome);
            }
            match self.hits().len() {
                0 => break,
                now if now > hits => misses = 0,
                _ => misses += 1,
            }
        }
        Ok(())
    }

    /// Whether the outcome was odd.
    fn attempt(&mut self, runner: &Runner<'_>, offset_ms: f64, is_checked: bool) -> Result<bool, Failure> {
        let outcome = persist(runner, Schedule::Together(offset_ms))?.outcome;
        self.attempts += 1;
        let is_odd = !self.baseline.explains(&outcome);
        self.odd.extend(is_odd.then_some(Attempt { offset_ms, outcome, is_checked }));
        Ok(is_odd)
    }
}

fn checked(hits: &[&Attempt]) -> usize {
    hits.iter().filter(|hit| hit.is_checked).count()
}

/// A service may refuse any request now and then.
fn persist(runner: &Runner<'_>, schedule: Schedule) -> Result<Run, Failure> {
    let mut run = runner.run(schedule);
    for _ in 1..TRIES {
        if let Err(Failure::Refused { .. }) = run {
            run = runner.run(schedule);
        }
    }
    run
}
