//! Seeded logs, and their matrices by the definition.

use std::collections::BTreeMap;
use std::io::Write;

use flate2::Compression;
use flate2::write::GzEncoder;
use rand::prelude::*;
use serde_json::{Value, json};
use weir_schemas::{Cell, Time};

/// Complete, partial, almost and executions, by activity and other.
pub type Counts = BTreeMap<(String, String), [i64; 4]>;

/// One execution, with times in microseconds.
#[derive(Clone, Debug)]
#[expect(missing_docs, reason = "the fields of an event")]
pub struct Execution {
    pub id: usize,
    pub case: String,
    pub activity: String,
    pub start: i64,
    pub end: i64,
}

impl Execution {
    /// As one line that holds both times.
    pub fn line(&self) -> String {
        let (start, end) = (Time(self.start), Time(self.end));
        format!(
            "{}\n",
            json!({ "id": self.id, "case": self.case, "activity": self.activity, "start": start, "end": end })
        )
    }

    /// As a start line and an end line, which only their order in time ties together.
    pub fn halves(&self) -> [String; 2] {
        [("start", self.start), ("complete", self.end)].map(|(lifecycle, time)| {
            format!(
                "{}\n",
                json!({ "case": self.case, "activity": self.activity, "lifecycle": lifecycle, "time": Time(time) })
            )
        })
    }
}

/// Cases of five steps in sequence, about ten of them running at once, in order of end. They are from January 2026.
pub fn executions(count: usize, seed: u64) -> Vec<Execution> {
    let mut rng = StdRng::seed_from_u64(seed);
    let (mut executions, mut now) = (Vec::new(), 0);
    for id in 0..count {
        if id % 5 == 0 {
            now = 1_767_225_600_000_000 + id as i64 * 50_000;
        }
        let start = now + rng.random_range(1..5) * 10_000;
        now = start + rng.random_range(0..100) * 10_000;
        let activity = ["order", "charge", "pack", "ship"][rng.random_range(0..4)].into();
        executions.push(Execution { id, case: format!("case-{}", id / 5), activity, start, end: now });
    }
    executions.sort_by_key(|execution| execution.end);
    executions
}

/// The executions as JSON Lines.
pub fn lines(executions: &[Execution]) -> String {
    executions.iter().map(Execution::line).collect()
}

/// The bytes as a gzip file.
pub fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes.as_ref()).and_then(|()| encoder.finish()).expect("writing to memory")
}

/// The cross-case matrix, pair by pair.
pub fn cross_case(executions: &[Execution]) -> Counts {
    let mut sorted: Vec<&Execution> = executions.iter().collect();
    sorted.sort_by_key(|execution| execution.start);
    let pad = |execution: &Execution| (execution.end - execution.start) / 10;
    let widest = executions.iter().map(pad).max().unwrap_or(0);
    let mut totals: BTreeMap<&str, i64> = BTreeMap::new();
    executions.iter().for_each(|execution| *totals.entry(&execution.activity).or_default() += 1);

    let mut counts = Counts::new();
    for (i, a) in sorted.iter().enumerate() {
        for b in sorted[i + 1..].iter().take_while(|b| b.start <= a.end + 2 * widest).filter(|b| b.case != a.case) {
            let flavours = [b.end <= a.end || a.start == b.start, b.start <= a.end, b.start - a.end < pad(a) + pad(b)];
            let Some(flavour) = flavours.iter().position(|&holds| holds) else { continue };
            for (u, v) in [(&a.activity, &b.activity), (&b.activity, &a.activity)] {
                counts.entry((u.clone(), v.clone())).or_insert([0, 0, 0, totals[u.as_str()]])[flavour] += 1;
            }
        }
    }
    counts
}

/// The counts in the rows of a snapshot.
pub fn counts_of(cells: Vec<Cell>) -> Counts {
    cells.into_iter().map(|c| ((c.activity, c.other), [c.complete, c.partial, c.almost, c.executions])).collect()
}

/// The counts in what `weir risk --format json` or `/api/v1/risk` gave.
pub fn counts_in(rows: Value) -> Counts {
    counts_of(serde_json::from_value(rows).expect("an array of cells"))
}
