//! Seeded records, a part at a time. Some are late, and some executions come as a start and an end.

use std::collections::BTreeSet;

use rand::prelude::*;
use weir_schemas::Time;
use weir_tests::workload::{self, Execution};

use crate::findings::now;

/// That of both sources, in microseconds.
pub const LATENESS: i64 = 15_000_000;
/// Records are given faster than time passes, so one source may be read this far ahead of the other.
const SKEW: i64 = 10_000_000;
/// More than any run gets through.
const SUPPLY: usize = 200_000;
/// One record in twenty is held back while up to this many executions pass, which is more than the lateness.
const LONGEST_DELAY: usize = 400;

pub struct Feed {
    rng: StdRng,
    executions: Vec<Execution>,
    taken: usize,
    /// Records, each with the count of taken executions at which it is due.
    held: Vec<(usize, Record)>,
    given: Vec<Record>,
    /// The cases with a record that may have been read more than the lateness after a later one.
    late_cases: BTreeSet<String>,
    /// Where a run with `--once` last ended time.
    ended_at: Time,
    /// The size of an attribute that each record gets.
    padding: usize,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Record {
    time: Time,
    line: String,
    case: String,
}

impl Feed {
    pub fn new(seed: u64, padding: usize) -> Self {
        let mut executions = workload::executions(SUPPLY, seed);
        // No two events of a case share an instant, as those of different inputs would have no order.
        for Execution { id, start, end, .. } in &mut executions {
            (*start, *end) = (*start + *id as i64 % 5 * 2, *end + *id as i64 % 5 * 2 + 1);
        }
        let rng = StdRng::seed_from_u64(seed);
        Self {
            rng,
            executions,
            taken: 0,
            held: Vec::new(),
            given: Vec::new(),
            late_cases: BTreeSet::new(),
            ended_at: Time::MIN,
            padding,
        }
    }

    /// Takes `count` more executions, and gives the lines that are then due.
    pub fn next(&mut self, count: usize) -> Vec<String> {
        for execution in &self.executions[self.taken..][..count] {
            for record in records(execution) {
                let delay = if self.rng.random_bool(0.05) { self.rng.random_range(0..LONGEST_DELAY) } else { 0 };
                self.held.push((self.taken + delay, record));
            }
        }
        self.taken += count;
        self.give(self.taken)
    }

    /// The line of one more execution, in a case of its own.
    pub fn extra(&mut self, activity: &str, end: Time) -> String {
        let id = self.executions.len();
        let execution =
            Execution { id, case: format!("extra-{id}"), activity: activity.into(), start: end.0 - 1000, end: end.0 };
        self.held.extend(records(&execution).into_iter().map(|record| (0, record)));
        self.executions.insert(self.taken, execution);
        self.taken += 1;
        self.give(0).concat()
    }

    /// The lines that are still held back.
    pub fn rest(&mut self) -> Vec<String> {
        self.give(usize::MAX)
    }

    pub fn executions(&self) -> &[Execution] {
        &self.executions[..self.taken]
    }

    /// How many lines have been given.
    pub fn given(&self) -> usize {
        self.given.len()
    }

    /// The newest time that is not in the future.
    pub fn newest(&self) -> Time {
        let now = now();
        self.given.iter().map(|record| record.time).filter(|&time| time < now).max().unwrap_or(Time::MIN)
    }

    /// Notes a run with `--once`, after which any record before the newest is late.
    pub fn end_time(&mut self) {
        self.ended_at = self.newest();
    }

    pub fn late_cases(&self) -> &BTreeSet<String> {
        &self.late_cases
    }

    /// All that has been given, in order of time.
    pub fn sorted(&self) -> String {
        let mut records = self.given.clone();
        records.sort();
        records.into_iter().map(|record| record.line).collect()
    }

    fn give(&mut self, now: usize) -> Vec<String> {
        let first = self.given.len();
        self.given.extend(self.held.extract_if(.., |(due, _)| *due <= now).map(|(_, record)| record));
        let on_time = self.newest().plus(SKEW - LATENESS).max(self.ended_at.plus(1));
        let late = self.given[first..].iter().filter(|record| record.time < on_time);
        self.late_cases.extend(late.map(|record| record.case.clone()));
        let opening = format!("{{\"padding\":\"{}\",", "x".repeat(self.padding));
        self.given[first..].iter().map(|record| record.line.replacen('{', &opening, 1)).collect()
    }
}

/// Whole executions have ids and halves have none, so a record that is read twice shows in either way.
fn records(execution: &Execution) -> Vec<Record> {
    let record = |(time, line)| Record { time: Time(time), line, case: execution.case.clone() };
    match execution.id % 3 {
        0 => [execution.start, execution.end].into_iter().zip(execution.halves()).map(record).collect(),
        _ => vec![record((execution.end, execution.line()))],
    }
}
