//! Pairing and counting by the letter of their definitions.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use weir_schemas::Lifecycle;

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

pub fn executions(rows: &[Row]) -> Vec<Row> {
    let (mut executions, mut halves): (Vec<Row>, Vec<Row>) = rows.iter().cloned().partition(|row| row.start.is_some());
    halves.sort_by_key(|row| (row.time, row.lifecycle == Lifecycle::End, row.writes.clone(), row.reads.clone()));
    let mut open: BTreeMap<_, VecDeque<Row>> = BTreeMap::new();
    for mut row in halves {
        let waiting = open.entry((row.case.clone(), row.activity.clone(), row.instance.clone())).or_default();
        if row.lifecycle == Lifecycle::Start {
            waiting.push_back(row);
        } else if row.lifecycle == Lifecycle::End
            && let Some(start) = waiting.pop_front()
        {
            row.start = Some(start.time);
            row.writes.extend(start.writes);
            row.reads.extend(start.reads);
            executions.push(row);
        }
    }
    executions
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
    let (s1, e1, s2, e2) = (a.start?, a.time, b.start?, b.time);
    let gap = (s2 - e1).max(s1 - e2);
    [(s1 <= s2 && e2 <= e1) || (s2 <= s1 && e1 <= e2), gap <= 0, gap < (e1 - s1) / 10 + (e2 - s2) / 10]
        .into_iter()
        .position(|holds| holds)
}

fn contended(a: &Row, b: &Row) -> i64 {
    let used = |row: &Row| -> BTreeSet<&str> { row.writes.iter().chain(&row.reads).copied().collect() };
    used(a).intersection(&used(b)).filter(|name| a.writes.contains(name) || b.writes.contains(name)).count() as i64
}
