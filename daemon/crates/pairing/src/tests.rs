//! Holds pairing to the letter of its rule. Chunks are tiny here, so small logs cross them.

use std::collections::BTreeMap;
use std::io;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use rand::prelude::*;
use weir_schemas::{Event, Events, Lifecycle, NewEvent, Status, Time};

use crate::{Arrival, Changes, ChunkId, Limits, Pairing, Repeats, RowStore, Rows, StartTimes};

/// The fields are in the order in which the rule sorts rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Row {
    activity: &'static str,
    instance: Option<&'static str>,
    time: i64,
    is_end: bool,
    status: Status,
}

/// How often each start, end, or start with its end stands.
type Pairs = BTreeMap<(Option<Row>, Row), i64>;

fn start(time: i64) -> Row {
    Row { activity: "a", instance: None, time, is_end: false, status: Status::Ok }
}

fn end(time: i64) -> Row {
    Row { is_end: true, ..start(time) }
}

fn events(rows: &[Row]) -> Events {
    let event = |row: &Row| NewEvent {
        activity: row.activity,
        instance: row.instance,
        time: Time(row.time),
        lifecycle: if row.is_end { Lifecycle::End } else { Lifecycle::Start },
        status: row.status,
        ..NewEvent::default()
    };
    rows.iter().map(event).collect()
}

fn random_log(rng: &mut StdRng) -> Vec<Row> {
    let period = *[10, 60, 1000].choose(rng).unwrap();
    let row = |_| Row {
        activity: ["a", "b"].choose(rng).unwrap(),
        instance: *[None, None, None, None, Some("1"), Some("2")].choose(rng).unwrap(),
        time: rng.random_range(0..period),
        is_end: rng.random(),
        status: *Status::ALL.choose(rng).unwrap(),
    };
    (0..80).map(row).collect()
}

fn by_the_letter(rows: &[Row]) -> Pairs {
    let mut rows = rows.to_vec();
    rows.sort();
    let mut pairs = Pairs::new();
    for rows in rows.chunk_by(|a, b| (a.activity, a.instance) == (b.activity, b.instance)) {
        let is_first = |at: usize| rows[..at].iter().all(|row| row.is_end != rows[at].is_end);
        let mut open = Vec::new();
        let mut starts = Vec::new();
        let mut ends = Vec::new();
        let mut alone = Vec::new();
        for row in (0..rows.len()).filter(|&at| rows[at].instance.is_none() || is_first(at)).map(|at| rows[at]) {
            if !row.is_end {
                open.push(row);
            } else if let Some(start) = open.pop() {
                starts.push(start);
                ends.push(row);
            } else {
                alone.push(row);
            }
        }
        starts.sort();
        let lone = open.into_iter().chain(alone).map(|row| (None, row));
        starts.into_iter().map(Some).zip(ends).chain(lone).for_each(|pair| *pairs.entry(pair).or_default() += 1);
    }
    pairs
}

/// Rows are numbered by their place in `log`.
fn apply(changes: &Changes, log: &[Row], pairs: &mut Pairs) {
    let row = |id| log[changes.number(id) as usize];
    for (changed, sign) in [(&changes.removed, -1), (&changes.added, 1)] {
        changed.iter().for_each(|pair| *pairs.entry((pair.start.map(row), row(pair.last))).or_default() += sign);
        assert!(pairs.values().all(|&count| count >= 0), "a pair was removed that had not been added");
    }
    pairs.retain(|_, count| *count != 0);
}

fn add(pairing: &mut Pairing, log: &[Row], rows: std::ops::Range<usize>) {
    pairing.add(events(&log[rows.clone()]), rows.map(|row| row as u64).collect());
}

#[derive(Default)]
struct Store {
    chunks: Mutex<Vec<Rows>>,
    reads: AtomicUsize,
}

impl RowStore for Store {
    fn put(&self, rows: &Rows) -> io::Result<ChunkId> {
        let mut chunks = self.chunks.lock().unwrap();
        chunks.push(rows.clone());
        Ok(chunks.len() as ChunkId - 1)
    }

    fn get(&self, id: ChunkId) -> io::Result<Rows> {
        self.reads.fetch_add(1, Ordering::Relaxed);
        Ok(self.chunks.lock().unwrap()[id as usize].clone())
    }
}

fn spilling(store: &Arc<Store>, arrival: Arrival) -> Pairing {
    Pairing::new(Default::default(), arrival, Limits { new: 0, kept: 0 }, Some(store.clone()))
}

#[test]
fn pairs_are_those_of_the_rule_in_any_order_of_arrival_and_across_restarts() {
    for seed in 0..300 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let mut log = random_log(rng);
        if seed % 2 == 0 {
            log.sort_by_cached_key(|row| row.time + rng.random_range(0..5));
        }
        let store = Arc::new(Store::default());
        let limits = Limits { new: 0, kept: rng.random_range(0..20_000) };
        let mut pairing = Pairing::new(Default::default(), Arrival::AnyOrder, limits, Some(store.clone()));
        let mut pairs = Pairs::new();
        let mut repeats = 0;
        let mut given = 0;
        while given < log.len() {
            let until = log.len().min(given + rng.random_range(1..12));
            add(&mut pairing, &log, given..until);
            given = until;
            let changes = pairing.settle().unwrap();
            apply(&changes, &log, &mut pairs);
            repeats += changes.repeats as i64;
            assert_eq!(pairs, by_the_letter(&log[..given]), "seed {seed}, after {given} rows");
            if rng.random_bool(0.2) {
                pairing.flush().unwrap();
                let state = postcard::from_bytes(&postcard::to_stdvec(pairing.state()).unwrap()).unwrap();
                pairing = Pairing::new(state, Arrival::AnyOrder, limits, Some(store.clone()));
            }
        }
        let in_pairs: i64 = pairs.iter().map(|((start, _), count)| count * (1 + i64::from(start.is_some()))).sum();
        assert_eq!(in_pairs + repeats, log.len() as i64, "seed {seed}");
    }
}

#[test]
fn a_sorted_log_gives_the_same_pairs_and_each_end_its_start_of_that_moment() {
    for seed in 0..300 {
        let mut log = random_log(&mut StdRng::seed_from_u64(seed));
        log.sort_by_key(|row| row.time);
        let mut pairing = spilling(&Arc::default(), Arrival::InOrder);
        let mut repeats = Repeats::default();
        let mut times = StartTimes::default();
        let mut pairs = Pairs::new();
        let mut fresh = Vec::new();
        let mut given = 0;
        for instant in log.chunk_by(|a, b| a.time == b.time) {
            given += instant.len();
            let filled = times.fill(&repeats.drop_from(&events(instant), |_| false));
            let as_row = |event: Event<'_>| {
                *instant.iter().find(|row| events(&[**row]).get(0).to_json() == event.to_json()).unwrap()
            };
            let rows = Vec::from_iter(filled.with_starts(vec![None; filled.len()]).iter().map(as_row));
            let first = fresh.len();
            fresh.extend(&rows);
            add(&mut pairing, &fresh, first..fresh.len());
            apply(&pairing.settle().unwrap(), &fresh, &mut pairs);
            assert_eq!(pairs, by_the_letter(&log[..given]), "seed {seed}");

            let ends = rows.iter().zip(filled.iter()).filter(|(row, _)| row.is_end);
            let mut found = Vec::from_iter(ends.map(|(&row, event)| (row, event.start().map(|start| start.0))));
            let ending_now = pairs.iter().filter(|((_, last), _)| last.is_end && last.time == instant[0].time);
            let mut expected = Vec::from_iter(
                ending_now.flat_map(|((start, end), &count)| vec![(*end, start.map(|row| row.time)); count as usize]),
            );
            found.sort();
            expected.sort();
            assert_eq!(found, expected, "seed {seed}");
        }
    }
}

#[test]
fn executions_behind_a_lost_end_are_not_read_again_until_an_end_closes_its_start() {
    let mut log = vec![start(0)];
    log.extend((1..50).flat_map(|turn| [start(turn * 10), end(turn * 10 + 1)]));
    log.push(end(999));
    let store = Arc::new(Store::default());
    let mut pairing = spilling(&store, Arrival::AnyOrder);
    for row in 0..log.len() - 1 {
        add(&mut pairing, &log, row..row + 1);
        let changes = pairing.settle().unwrap();
        let recalled: usize = changes.batches[1..].iter().map(|rows| rows.marks.len()).sum();
        assert!(recalled <= 1 && changes.removed.iter().all(|pair| pair.start.is_none()), "row {row}");
    }
    add(&mut pairing, &log, log.len() - 1..log.len());
    let changes = pairing.settle().unwrap();
    assert_eq!((changes.removed.len(), changes.added.len()), (50, 50));
}

#[test]
fn a_long_execution_reads_no_paired_row_of_another_key() {
    let mut log = vec![Row { activity: "long", ..start(0) }];
    log.extend((1..50).flat_map(|turn| [start(turn * 10), end(turn * 10 + 1)]));
    log.push(Row { activity: "long", ..end(999) });
    let store = Arc::new(Store::default());
    let mut pairing = spilling(&store, Arrival::AnyOrder);
    add(&mut pairing, &log, 0..log.len() - 1);
    pairing.settle().unwrap();
    add(&mut pairing, &log, log.len() - 1..log.len());
    let changes = pairing.settle().unwrap();
    assert_eq!(changes.merge(&changes.added).get(0).start(), Some(Time(0)));
    assert_eq!(store.reads.load(Ordering::Relaxed), 1);
}

#[test]
fn a_start_before_the_horizon_still_takes_its_end() {
    let log = [start(0), end(1), start(2), end(1000)];
    let mut pairing = spilling(&Arc::default(), Arrival::AnyOrder);
    add(&mut pairing, &log, 0..3);
    pairing.settle().unwrap();
    pairing.forget_before(Time(500));
    assert_eq!(pairing.chunk_ids().count(), 1);
    add(&mut pairing, &log, 3..4);
    let changes = pairing.finish().unwrap();
    assert_eq!(changes.merge(&changes.added).get(0).start(), Some(Time(2)));
}

#[test]
fn an_execution_has_the_resources_and_attributes_of_both_rows() {
    let mut rows = weir_schemas::EventsBuilder::default();
    let row = |lifecycle, attributes| NewEvent { lifecycle, attributes: Some(attributes), ..NewEvent::default() };
    rows.push_using(row(Lifecycle::Start, r#"{"region":"eu","try":1}"#), ["db", "queue"], []);
    rows.push_using(NewEvent { status: Status::Failed, ..row(Lifecycle::End, r#"{"try":2}"#) }, ["db"], ["cache"]);
    let mut pairing = spilling(&Arc::default(), Arrival::AnyOrder);
    pairing.add(rows.finish(), vec![0, 1]);
    let changes = pairing.finish().unwrap();
    let execution = changes.merge(&changes.added).get(0).to_json();
    let expected = r#""eu" 2 "failed" ["db","queue"] ["cache"]"#;
    let found = ["region", "try", "status", "resource", "reads"].map(|name| execution[name].to_string());
    assert_eq!(found.join(" "), expected);
}
