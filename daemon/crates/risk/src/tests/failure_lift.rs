use std::sync::Arc;

use rand::prelude::*;
use weir_schemas::{Cell, Status};

use super::{MemoryStore, Row, batch_counter, events, execution};
use crate::{Counter, CounterState, Counting, IncrementalCounter, Limits, Scope};

const PERIOD: i64 = 1_000_000;

/// Eight busy activities, and the quieter `charge` and `refund`, all at unrelated times.
fn traffic(rng: &mut StdRng) -> Vec<Row> {
    let busy = (0..8).map(|i| (format!("busy{i}"), 2000));
    let mut rows = Vec::new();
    for (activity, count) in busy.chain([("charge".into(), 1200), ("refund".into(), 200)]) {
        for _ in 0..count {
            let start = rng.random_range(0..PERIOD);
            let length = -400.0 * (1.0 - rng.random::<f64>()).ln();
            rows.push(execution(rows.len(), &activity, start, start + length as i64));
        }
    }
    rows
}

fn fail(rows: &mut [Row], mut when: impl FnMut(&Row) -> bool) {
    rows.iter_mut().filter(|row| when(row)).for_each(|row| row.status = Status::Failed);
}

fn harmful(rows: &[Row]) -> Vec<Cell> {
    let mut at_once = batch_counter(Counting::default(), Limits::default());
    at_once.add(&events(rows)).expect("few activities");
    at_once.matrix(Scope::CrossCase, None).expect("few cells").harmful(10)
}

fn planted(seed: u64) -> Vec<Row> {
    let mut rng = StdRng::seed_from_u64(seed);
    let mut rows = traffic(&mut rng);
    let refunds: Vec<Row> = rows.iter().filter(|row| row.activity == "refund").cloned().collect();
    let meets_refund = |row: &Row| refunds.iter().any(|r| r.start <= Some(row.time) && row.start <= Some(r.time));
    fail(&mut rows, |row| rng.random_bool(if row.activity == "charge" && meets_refund(row) { 0.5 } else { 0.03 }));
    rows
}

#[test]
fn finds_the_one_harmful_pair_among_busier_ones() {
    for seed in 0..4 {
        let found = harmful(&planted(seed));
        assert_eq!(
            Vec::from_iter(found.iter().map(|c| (&*c.activity, &*c.other))),
            [("charge", "refund")],
            "seed {seed}"
        );
        assert!(found[0].lift_low < found[0].lift && found[0].lift < found[0].lift_high);
    }
}

#[test]
fn both_counters_give_the_same_lift() {
    let rows = planted(0);
    let state = CounterState::new(Counting::default());
    let mut incremental = IncrementalCounter::new(state, Limits::default(), Arc::new(MemoryStore::default())).unwrap();
    incremental.add(&events(&rows)).unwrap();
    let matrix = incremental
        .matrices()
        .remove(&Scope::CrossCase)
        .unwrap()
        .with_estimates_of(&incremental.history().estimates().unwrap());
    assert_eq!(matrix.harmful(10), harmful(&rows));
}

#[test]
fn an_outage_blames_no_pair() {
    for (seed, share_failing) in [(0, 1.0), (1, 0.9), (2, 0.5)] {
        let mut rng = StdRng::seed_from_u64(seed);
        let mut rows = traffic(&mut rng);
        let outage = 400_000..520_000;
        for case in 0..1500 {
            let start = rng.random_range(outage.clone());
            rows.push(execution(format!("retry {case}"), "retry", start, start + 300));
        }
        fail(&mut rows, |row| rng.random_bool(if outage.contains(&row.time) { share_failing } else { 0.002 }));
        assert_eq!(harmful(&rows), [], "seed {seed}");
    }
}

#[test]
fn failing_only_for_being_slow_blames_no_pair() {
    for seed in 0..3 {
        let mut rows = traffic(&mut StdRng::seed_from_u64(seed));
        fail(&mut rows, |row| row.start < Some(row.time - 900));
        assert_eq!(harmful(&rows), [], "seed {seed}");
    }
}
