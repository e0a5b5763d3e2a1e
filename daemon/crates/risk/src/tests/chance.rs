use std::sync::Arc;

use rand::prelude::*;
use weir_schemas::{Events, EventsBuilder, NewEvent, Time};

use super::{MemoryStore, batch_counter};
use crate::{Counter, CounterState, Counting, IncrementalCounter, Limits, Matrix, Scope};

const PERIOD: i64 = 10_000_000;

/// Each activity with its executions, its mean length, the tables of which it uses one, and whether it only reads that.
const ACTIVITIES: [(&str, usize, f64, &[&str], bool); 6] = [
    ("order", 6000, 900.0, &["orders", "stock"], false),
    ("restock", 1500, 2500.0, &["stock"], false),
    ("browse", 8000, 400.0, &["stock", "reviews", "orders"], true),
    ("review", 2000, 1200.0, &["reviews"], false),
    ("log in", 5000, 600.0, &["users-1", "users-2", "users-3", "users-4"], false),
    ("mail", 4000, 1000.0, &[], false),
];

/// All arrive at unrelated times, except that this share of the mails starts with a restock.
fn traffic(seed: u64, mails_with_restock: f64) -> Events {
    let rng = &mut StdRng::seed_from_u64(seed);
    let mut events = EventsBuilder::default();
    let mut restocks = Vec::new();
    for (activity, count, mean, tables, only_reads) in ACTIVITIES {
        for _ in 0..count {
            let follows = activity == "mail" && rng.random_bool(mails_with_restock);
            let start = if follows { *restocks.choose(rng).unwrap() } else { rng.random_range(0..PERIOD) };
            restocks.extend((activity == "restock").then_some(start));
            let end = start + (mean * rng.random_range(0.3..1.7)) as i64;
            let table = tables.choose(rng).copied();
            let event = NewEvent { activity, start: Some(Time(start)), time: Time(end), ..NewEvent::default() };
            events.push_using(event, table.filter(|_| !only_reads), table.filter(|_| only_reads));
        }
    }
    events.finish()
}

fn every_scope() -> Counting {
    Counting { scopes: Scope::ALL.iter().copied().collect(), ..Counting::default() }
}

fn matrix(events: &Events, scope: Scope) -> Matrix {
    let mut counter = batch_counter(every_scope(), Limits::default());
    counter.add(events).unwrap();
    counter.matrix(scope, None).unwrap()
}

#[test]
fn with_independent_arrivals_every_well_supported_pair_is_near_its_chance_in_each_scope() {
    for (seed, &scope) in (0..).zip(Scope::ALL) {
        let matrix = matrix(&traffic(seed, 0.0), scope);
        let supported = Vec::from_iter(matrix.cells().filter(|cell| cell.complete + cell.partial >= 500));
        assert!(supported.len() >= 10, "{scope}");
        for cell in supported {
            assert!((0.8..=1.25).contains(&(cell.exposure / cell.chance)), "{scope}: {cell:?}");
        }
        assert_eq!(matrix.above_chance(10), [], "{scope}");
    }
}

#[test]
fn only_the_pair_that_starts_together_is_surely_above_chance() {
    let found = matrix(&traffic(1, 0.5), Scope::CrossCase).above_chance(10);
    let names = Vec::from_iter(found.iter().map(|cell| [&cell.activity, &cell.other]));
    assert_eq!(names[0], ["restock", "mail"]);
    assert!(names.iter().all(|pair| pair.contains(&&"mail".to_owned())), "{names:?}");
}

#[test]
fn both_counters_give_the_same_chance_on_shared_resources() {
    let events = traffic(2, 0.0).take((0..26_000).step_by(20).collect());
    let state = CounterState::new(every_scope());
    let mut counter = IncrementalCounter::new(state, Limits::default(), Arc::new(MemoryStore::default())).unwrap();
    counter.add(&events).and_then(|()| counter.settle()).unwrap();
    let live =
        counter.matrices()[&Scope::SameResource].clone().with_estimates_of(&counter.history().estimates().unwrap());
    assert!(!live.is_empty());
    assert_eq!(Vec::from_iter(live.cells()), Vec::from_iter(matrix(&events, Scope::SameResource).cells()));
}
