//! Counting by the letter of its definitions.

use std::collections::{BTreeMap, BTreeSet};

use super::Row;
use crate::{Matrix, Scope};

/// Complete, partial, almost and executions, by activity and other.
pub type Counts = BTreeMap<(String, String), [i64; 4]>;

pub fn counts_of(matrix: &Matrix) -> Counts {
    matrix
        .cells()
        .map(|cell| ((cell.activity, cell.other), [cell.complete, cell.partial, cell.almost, cell.executions]))
        .collect()
}

pub fn count(executions: &[Row], scope: Scope) -> Counts {
    let mut counts = Counts::new();
    for (i, a) in executions.iter().enumerate() {
        let total = executions.iter().filter(|other| other.activity == a.activity).count() as i64;
        for (j, b) in executions.iter().enumerate() {
            let Some(flavour) = flavour(a, b).filter(|_| i != j) else { continue };
            let times = match scope {
                Scope::All => 1,
                _ if a.case.is_some() && a.case == b.case => 0,
                Scope::CrossCase => 1,
                Scope::SameResource => contended(a, b),
            };
            if times > 0 {
                counts.entry((a.activity.clone(), b.activity.clone())).or_insert([0, 0, 0, total])[flavour] += times;
            }
        }
    }
    counts
}

fn flavour(a: &Row, b: &Row) -> Option<usize> {
    let s1 = a.start?;
    let e1 = a.time;
    let s2 = b.start?;
    let e2 = b.time;
    let gap = (s2 - e1).max(s1 - e2);
    [(s1 <= s2 && e2 <= e1) || (s2 <= s1 && e1 <= e2), gap <= 0, gap < (e1 - s1) / 10 + (e2 - s2) / 10]
        .into_iter()
        .position(|holds| holds)
}

fn contended(a: &Row, b: &Row) -> i64 {
    let used = |row: &Row| -> BTreeSet<&str> { row.writes.iter().chain(&row.reads).copied().collect() };
    used(a).intersection(&used(b)).filter(|name| a.writes.contains(name) || b.writes.contains(name)).count() as i64
}
