//! Seeded records, a part at a time. Some are late, and some executions come as a start and an end.

use rand::prelude::*;
use weir_schemas::Time;
use weir_tests::workload::{self, Execution};

/// More than any run gets through.
const SUPPLY: usize = 200_000;
/// One record in twenty is held back while up to this many executions pass, which is three times the lateness.
const LONGEST_DELAY: usize = 300;

pub struct Feed {
    rng: StdRng,
    executions: Vec<Execution>,
    taken: usize,
    /// Records, each with the count of taken executions at which it is due.
    held: Vec<(usize, Record)>,
    given: Vec<Record>,
    /// The size of an attribute that each record gets.
    padding: usize,
}

type Record = (Time, String);

impl Feed {
    pub fn new(seed: u64, padding: usize) -> Self {
        let mut executions = workload::executions(SUPPLY, seed);
        // No two events of a case share an instant, as those of different inputs would have no order.
        for Execution { id, start, end, .. } in &mut executions {
            (*start, *end) = (*start + *id as i64 % 5 * 2, *end + *id as i64 % 5 * 2 + 1);
        }
        Self { rng: StdRng::seed_from_u64(seed), executions, taken: 0, held: Vec::new(), given: Vec::new(), padding }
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

    pub fn newest(&self) -> Time {
        self.given.iter().map(|&(time, _)| time).max().expect("a line has been given")
    }

    /// All that has been given, in order of time.
    pub fn sorted(&self) -> String {
        let mut records = self.given.clone();
        records.sort();
        records.into_iter().map(|(_, line)| line).collect()
    }

    fn give(&mut self, now: usize) -> Vec<String> {
        let first = self.given.len();
        self.given.extend(self.held.extract_if(.., |(due, _)| *due <= now).map(|(_, record)| record));
        let opening = format!("{{\"padding\":\"{}\",", "x".repeat(self.padding));
        self.given[first..].iter().map(|(_, line)| line.replacen('{', &opening, 1)).collect()
    }
}

/// Whole executions have ids and halves have none, so a record that is read twice shows in either way.
fn records(execution: &Execution) -> Vec<Record> {
    match execution.id % 3 {
        0 => [execution.start, execution.end].map(Time).into_iter().zip(execution.halves()).collect(),
        _ => vec![(Time(execution.end), execution.line())],
    }
}
