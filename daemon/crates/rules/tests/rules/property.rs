//! The engine against the slow evaluator, on random rules and logs.

use rand::seq::SliceRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use crate::naive::{Happening, Model};
use crate::support::*;

const SEEDS: u64 = 300;
const CASES: usize = 6;

#[test]
fn findings_are_those_of_the_naive_evaluator() {
    let mut every_line = String::new();
    for seed in 0..SEEDS {
        let random = &mut ChaCha8Rng::seed_from_u64(seed);
        let model = Model::random(random);
        let mut tables = model.tables();
        tables.shuffle(random);
        let text = format!("name = 'random'\n{}", tables.concat());
        let traces: Vec<Vec<Happening>> = (0..CASES).map(|_| trace(&model, random)).collect();
        let end = traces.iter().flatten().map(|happening| happening.1).max().unwrap() + random.random_range(1..20);

        let mut watch = Watch::new(&text);
        drive(&mut watch, &text, &traces, end, random);
        for (case, trace) in traces.iter().enumerate() {
            let expected = model.evaluate(trace, end).into_iter().map(|(time, rest)| format!("{time} {case} {rest}"));
            let mut expected: Vec<String> = expected.collect();
            let mut seen = watch.seen();
            seen.retain(|line| line.split(' ').nth(1) == Some(&case.to_string()));
            expected.sort();
            seen.sort();
            assert_eq!(seen, expected, "seed {seed}, {trace:?} until {end}\n{}", model.tables().concat());
            every_line += &seen.concat();
        }
    }
    for outcome in ["deadline open", "deadline resolved", "warning open", "warning resolved", "order", "too-early"] {
        assert!(every_line.matches(outcome).count() > 50, "too few of {outcome}");
    }
}

/// A sound case, which may have steps at one instant, or one with steps lost, repeated or swapped.
fn trace(model: &Model, random: &mut ChaCha8Rng) -> Vec<Happening> {
    let mut steps = model.walk(random);
    let is_sound = random.random_bool(0.4);
    for _ in 0..if is_sound { 0 } else { random.random_range(1..=2) } {
        let a = random.random_range(0..steps.len());
        let b = random.random_range(0..steps.len());
        match random.random_range(0..4) {
            0 if steps.len() > 1 => drop(steps.remove(a)),
            1 if steps[a] != 0 => steps.insert(b, steps[a]),
            2 => steps.swap(a, b),
            _ => steps.truncate(a + 1),
        }
    }
    let mut now = random.random_range(0..20);
    let mut timed: Vec<Happening> = Vec::new();
    for (index, &step) in steps.iter().enumerate() {
        // Rounds of a loop that shared an instant could be told apart in more than one way.
        let may_tie = is_sound && !steps[..index].contains(&step) && !steps[index + 1..].contains(&step);
        now += random.random_range(i64::from(!may_tie)..5);
        timed.push((step, now));
    }
    timed
}

/// Feeds the traces in batches of any size, with ties in any order, and with restarts and late events on the way.
fn drive(watch: &mut Watch, text: &str, traces: &[Vec<Happening>], end: i64, random: &mut ChaCha8Rng) {
    let mut log: Vec<(i64, usize, usize, bool)> = Vec::new();
    for (case, trace) in traces.iter().enumerate() {
        log.extend(trace.iter().map(|&(step, time)| (time, case, step, case == 0 && random.random_bool(0.3))));
    }
    log.shuffle(random);
    log.sort_by_key(|event| event.0);
    let lines = |keep: &dyn Fn(i64, usize, bool) -> bool| -> String {
        let kept = log.iter().filter(|&&(time, case, _, late)| keep(time, case, late));
        kept.map(|(time, case, step, _)| format!("{time} {case} s{step};")).collect()
    };
    let rules = rules(text);
    let mut watermark = -1;
    while watermark < end {
        let next = end.min(watermark + random.random_range(1..25));
        let batch = watermark + 1..=next;
        watch.feed(&lines(&|time, _, late| batch.contains(&time) && !late)).until(&next.to_string());
        if random.random_bool(0.3) {
            watch.restart_with(rules.clone());
        }
        if log.iter().any(|&(time, _, _, late)| late && batch.contains(&time)) {
            watch.reset("0").feed(&lines(&|time, _, _| time <= next)).until(&next.to_string());
        }
        watermark = next;
    }
}
