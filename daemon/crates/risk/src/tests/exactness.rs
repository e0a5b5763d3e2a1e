use std::sync::Arc;
use std::sync::atomic::Ordering;

use rand::prelude::*;
use weir_schemas::Time;

use super::oracle::{self, counts_of};
use super::{MemoryStore, Row, batch_counter, events, execution};
use crate::{Counter, CounterState, Counting, IncrementalCounter, Limits, RiskError, Scope};

fn every_scope() -> Counting {
    Counting { scopes: Scope::ALL.iter().copied().collect(), ..Counting::default() }
}

/// Coarse times make ties and zero lengths common.
fn random_log(rng: &mut StdRng) -> Vec<Row> {
    let pick = |rng: &mut StdRng, choices: &[i64]| *choices.choose(rng).expect("not empty");
    let cases = pick(rng, &[1, 4, 60]);
    let activities = pick(rng, &[1, 3, 11]);
    let period = pick(rng, &[20, 400, 4000]);
    let longest = pick(rng, &[3, 40, 300]);
    let unit = pick(rng, &[1, 1, 1 << 44]);
    let mut rows = Vec::new();
    for _ in 0..rng.random_range(0..220) {
        let start = rng.random_range(0..period) * unit;
        let length = if rng.random_bool(0.02) { period } else { longest };
        let end = start + rng.random_range(0..length) * unit;
        let mut resources = || ["db", "queue", "db"].into_iter().filter(|_| rng.random_bool(0.3)).collect();
        let writes = resources();
        let reads = resources();
        let activity = format!("a{}", rng.random_range(0..activities));
        let mut row = Row { writes, reads, ..execution(rng.random_range(0..cases), &activity, start, end) };
        row.case.take_if(|_| rng.random_bool(0.1));
        rows.push(row);
    }
    match rng.random_range(0..3) {
        0 => rows.sort_by_key(|row| row.time),
        1 => rows.sort_by_cached_key(|row| row.time + rng.random_range(0..=period / 4) * unit),
        _ => {}
    }
    rows
}

fn window(counter: &IncrementalCounter, micros: i64) -> crate::Window {
    let newest = counter.history().newest().unwrap_or(Time::MIN);
    counter.history().matrices(&crate::window_until(newest, micros)).expect("few cells")
}

fn incremental_counter(store: &Arc<MemoryStore>) -> IncrementalCounter {
    IncrementalCounter::new(CounterState::new(every_scope()), Limits::default(), store.clone())
        .expect("nothing to read")
}

fn restarted(mut incremental: IncrementalCounter, store: &Arc<MemoryStore>) -> IncrementalCounter {
    let bytes = postcard::to_stdvec(incremental.save().expect("save")).expect("encode");
    IncrementalCounter::new(postcard::from_bytes(&bytes).expect("decode"), Limits::default(), store.clone())
        .expect("restore")
}

#[test]
fn both_counters_match_brute_force_in_any_order_of_arrival() {
    for seed in 0..100 {
        let mut rng = StdRng::seed_from_u64(seed);
        let rows = random_log(&mut rng);
        let store = Arc::new(MemoryStore::default());
        let (mut incremental, mut at_once) =
            (incremental_counter(&store), batch_counter(every_scope(), Limits::default()));
        let mut executions = Vec::new();
        for batch in rows.chunks(rng.random_range(1..90)) {
            executions.extend_from_slice(batch);
            let share = if seed % 2 == 0 { 0.0 } else { 0.1 };
            let taken_back = Vec::from_iter(executions.extract_if(.., |_| rng.random_bool(share)));
            for counter in [&mut at_once as &mut dyn Counter, &mut incremental] {
                counter.add(&events(batch)).unwrap();
                counter.remove(&events(&taken_back)).unwrap();
            }
            match rng.random_range(0..4) {
                0 => incremental = restarted(incremental, &store),
                1 => incremental.settle().unwrap(),
                2 => while incremental.prepare().unwrap() {},
                _ => {}
            }
        }
        incremental.settle().unwrap();
        assert_eq!([incremental.executions(), at_once.executions()], [executions.len() as u64; 2], "seed {seed}");
        for (scope, matrix) in incremental.matrices() {
            let expected = oracle::count(&executions, scope);
            assert_eq!(counts_of(&matrix), expected, "incremental, seed {seed}, {scope}");
            assert_eq!(counts_of(&at_once.matrix(scope, None).unwrap()), expected, "at once, seed {seed}, {scope}");
        }

        let Some(edge) = executions.choose(&mut rng).map(|row| row.time) else { continue };
        let length = incremental.history().newest().unwrap().0 - edge;
        executions.retain(|row| row.time > edge);
        for (scope, matrix) in window(&incremental, length).matrices {
            let expected = oracle::count(&executions, scope);
            assert_eq!(counts_of(&matrix), expected, "incremental window, seed {seed}, {scope}");
            assert_eq!(
                counts_of(&at_once.matrix(scope, Some(length)).unwrap()),
                expected,
                "window at once, seed {seed}, {scope}"
            );
        }
    }
}

#[test]
fn a_late_execution_among_new_ones_reads_only_the_history_that_it_touches() {
    let store = Arc::<MemoryStore>::default();
    let mut incremental = incremental_counter(&store);
    let mut rows = Vec::from_iter((0..1000).map(|case| execution(case, "a", case * 100, case * 100 + 50)));
    incremental.add(&events(&rows)).unwrap();
    rows.extend([execution("late", "b", 520, 530), execution("new", "b", 99_940, 100_000)]);
    incremental.add(&events(&rows[1000..])).unwrap();
    incremental.settle().unwrap();
    let cell = incremental.matrices()[&Scope::All].cell("b", "a").unwrap();
    assert_eq!((cell.complete, cell.partial, store.reads.load(Ordering::Relaxed)), (1, 1, 1));
}

#[test]
fn a_long_execution_reads_only_the_history_at_its_ends_and_that_of_its_case() {
    let store = Arc::<MemoryStore>::default();
    let mut incremental = incremental_counter(&store);
    // Every chunk has an execution that began long before the others.
    let start = |case: i64| if case % 16 == 3 { case * 10 } else { case * 100 };
    let mut rows = Vec::from_iter(
        (0..1000).map(|case| execution(case, ["a", "b"][case as usize % 2], start(case), case * 100 + 50)),
    );
    incremental.add(&events(&rows)).and_then(|()| incremental.settle()).unwrap();
    while incremental.prepare().unwrap() {}
    store.reads.store(0, Ordering::Relaxed);

    rows.push(execution(500, "long", 1000, 200_000));
    incremental.add(&events(&rows[1000..])).and_then(|()| incremental.settle()).unwrap();
    assert_eq!(store.reads.load(Ordering::Relaxed), 2);
    for (scope, matrix) in incremental.matrices() {
        assert_eq!(counts_of(&matrix), oracle::count(&rows, scope), "{scope}");
    }
}

#[test]
fn what_reaches_past_the_horizon_is_set_aside_whole() {
    let mut rng = StdRng::seed_from_u64(1);
    let store = Arc::new(MemoryStore::default());
    let mut incremental = incremental_counter(&store);
    let mut counted = Vec::new();
    for now in (0..3000).step_by(100) {
        let horizon = now - 150;
        incremental.forget_before(Time(horizon)).unwrap();
        for case in 0..12 {
            let end = now + rng.random_range(-100..100);
            let length = rng.random_range(0..120);
            let row = execution(case % 5, ["a", "b"][case % 2], end - length, end);
            incremental.add(&events(std::slice::from_ref(&row))).unwrap();
            counted.extend((end - length - length / 10 >= horizon).then_some(row));
        }
    }
    incremental.settle().unwrap();
    assert_eq!(counts_of(&incremental.matrices()[&Scope::CrossCase]), oracle::count(&counted, Scope::CrossCase));
    assert_eq!(incremental.set_aside(), 360 - counted.len() as u64);
    assert!(incremental.set_aside() > 0 && incremental.history().parts().count() < 5);
    assert!(window(&incremental, 2000).truncated && !window(&incremental, 100).truncated);
}

fn matrix_of(rows: &[Row], counting: Counting, limits: Limits) -> Result<crate::Matrix, RiskError> {
    let scope = *counting.scopes.first().expect("a scope");
    let mut at_once = batch_counter(counting, limits);
    at_once.add(&events(rows))?;
    at_once.matrix(scope, None)
}

#[test]
fn a_pad_is_exact_where_floats_fall_short() {
    let rows = [execution(1, "a", 0, 100), execution(2, "b", 128, 128), execution(3, "c", 129, 129)];
    let matrix = matrix_of(&rows, Counting { factor: 0.29, ..Counting::default() }, Limits::default()).unwrap();
    assert_eq!(
        Vec::from_iter(matrix.cells().map(|cell| (cell.other, cell.almost))),
        [("b".into(), 1), ("a".into(), 1)]
    );
}

#[test]
fn a_map_of_back_ends_gives_activities_their_resources() {
    let rows = [execution(1, "a", 0, 9), execution(2, "b", 0, 9), execution(3, "c", 0, 9)];
    let resources = [("a", "db"), ("b", "db"), ("c", "mail")].map(|(k, v)| (k.into(), vec![v.into()])).into();
    let counting = Counting { scopes: [Scope::SameResource].into(), resources, ..Counting::default() };
    let top = matrix_of(&rows, counting, Limits::default()).unwrap().top_rare(5);
    assert_eq!(Vec::from_iter(top.iter().map(|cell| (&*cell.activity, &*cell.other))), [("a", "b")]);
}

#[test]
fn top_lists_give_a_pair_once_from_its_more_exposed_side() {
    let mut rows: Vec<Row> = (0..30).map(|i| execution(i, "busy", i * 100, i * 100 + 10)).collect();
    rows.extend((0..10).map(|i| execution(100 + i, "quiet", i * 100, i * 100 + 10)));
    rows.push(execution(200, "rare", 2900, 2905));
    let matrix = matrix_of(&rows, Counting::default(), Limits::default()).unwrap();
    let brief = |cells: Vec<weir_schemas::Cell>| Vec::from_iter(cells.into_iter().map(|c| (c.activity, c.exposure)));
    assert_eq!(brief(matrix.top(5)), [("quiet".into(), 1.0)]);
    assert_eq!(brief(matrix.top_rare(5)), [("rare".into(), 1.0)]);
}

#[test]
fn unrelated_activities_are_as_exposed_as_chance_says() {
    let mut rng = StdRng::seed_from_u64(1);
    let mut rows = Vec::new();
    for (activity, length, count) in [("brief", 300, 3000), ("middling", 1000, 1500), ("long", 3000, 2000)] {
        for _ in 0..count {
            let start = rng.random_range(0..1_000_000);
            rows.push(execution(rows.len(), activity, start, start + rng.random_range(0..2 * length)));
        }
    }
    let matrix = matrix_of(&rows, Counting::default(), Limits::default()).unwrap();
    assert_eq!(matrix.len(), 9);
    for cell in matrix.cells() {
        assert!((0.85..1.15).contains(&(cell.exposure / cell.chance)), "{cell:?}");
    }
}

#[test]
fn examples_are_overlaps_of_the_scope_and_exist_where_its_cells_do() {
    for seed in 0..40 {
        let mut rows = random_log(&mut StdRng::seed_from_u64(seed));
        rows.truncate(15);
        let mut incremental = incremental_counter(&Arc::default());
        incremental.add(&events(&rows)).and_then(|()| incremental.settle()).unwrap();
        for (scope, matrix) in incremental.matrices() {
            let examples = incremental.history().examples(["a0", "a1"], scope, &crate::ALL_TIME, 3).unwrap();
            assert_eq!(examples.is_empty(), matrix.cell("a0", "a1").is_none(), "seed {seed}, {scope}");
            for example in examples {
                let mut at_once = batch_counter(every_scope(), Limits::default());
                at_once.add(&example).unwrap();
                assert!(at_once.matrix(scope, None).unwrap().cell("a0", "a1").is_some(), "seed {seed}, {scope}");
            }
        }
    }
}

#[test]
fn an_overlap_within_one_activity_is_one_example() {
    let mut incremental = incremental_counter(&Arc::default());
    let rows = [execution(1, "pay", 0, 9), execution(2, "pay", 5, 12)];
    incremental.add(&events(&rows)).and_then(|()| incremental.settle()).unwrap();
    let examples = incremental.history().examples(["pay", "pay"], Scope::CrossCase, &crate::ALL_TIME, 3).unwrap();
    assert_eq!(examples.len(), 1);
}

#[test]
fn limits_refuse_with_their_cause() {
    let rows: Vec<Row> = (0..40).map(|i| execution(i, &format!("get /orders/{i}"), 0, 9)).collect();
    let refusal = |activities, cells| matrix_of(&rows, Counting::default(), Limits { activities, cells }).err();
    assert!(
        matches!(refusal(39, 9999), Some(RiskError::TooManyActivities { example, .. }) if example == "get /orders/39")
    );
    assert!(matches!(refusal(40, 1000), Some(RiskError::TooManyCells { limit: 1000, ids: Some(_) })));
    assert!(refusal(40, 40 * 39).is_none());
}
