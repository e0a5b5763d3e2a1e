//! The live checker on random cases, against brute force on their interval orders.

use rand::RngExt;
use rand::seq::SliceRandom;
use weir_lpo_verify::live::{Checker, Conformance, Model, Options, Touching};
use weir_lpo_verify::net::{Final, Net};
use weir_schemas::{NewEvent, Time};
use weir_sdk::Stream;

use crate::logs::{self, SECOND, feed};
use crate::oracle::{Lpo, Set};
use crate::random::{self, Random};

const NEVER: i64 = i64::MAX;

#[derive(Clone, Copy, Debug)]
struct Execution<'a> {
    activity: &'a str,
    start: i64,
    end: i64,
}

/// Times for a run, with many ties and overlaps.
fn executions<'a>(random: &mut Random, run: &[&'a str]) -> Vec<Execution<'a>> {
    let mut now = 0;
    let execution = |&activity| {
        now += random.random_range(0..3);
        let length = [0, 0, 1, 1, 1, 2, 5][random.random_range(0..7)];
        Execution { activity, start: now, end: if random.random_bool(0.03) { NEVER } else { now + length } }
    };
    run.iter().map(execution).collect()
}

fn interval_order(net: &Net, executions: &[Execution<'_>], touching: Touching) -> Lpo {
    let precedes = |&(i, j): &(usize, usize)| {
        let (a, b) = (executions[i], executions[j]);
        if [a.end, b.start, b.end] == [a.start; 3] {
            return i < j;
        }
        a.end < b.start || (a.end == b.start && touching == Touching::Sequence)
    };
    let pairs = (0..executions.len()).flat_map(|i| (0..executions.len()).map(move |j| (i, j)));
    let labels: Vec<&str> = executions.iter().map(|execution| execution.activity).collect();
    Lpo::new(net, &labels, &pairs.filter(precedes).collect::<Vec<_>>())
}

/// Each execution as two rows, as one with both times, or as an instant. Only the ends that take no time keep their order.
fn rows<'a>(random: &mut Random, executions: &[Execution<'a>]) -> Vec<NewEvent<'a>> {
    let (mut ordered, mut others) = (Vec::new(), Vec::new());
    for &Execution { activity, start, end } in executions {
        let shape = random.random_range(0..3);
        others.extend((end == NEVER || shape == 0).then(|| logs::start(activity, start)));
        if start == end {
            ordered.push(if shape == 1 { logs::instant(activity, end) } else { logs::end(activity, start, end) });
        } else if end != NEVER {
            others.push(logs::end(activity, start, end));
        }
    }
    others.shuffle(random);
    others.into_iter().for_each(|row| ordered.insert(random.random_range(0..=ordered.len()), row));
    ordered.sort_by_key(|row| row.time);
    ordered
}

/// A row with both times is taken for the end of an open start with its activity and time, as engines that log
/// unfinished rows intend, and a second end that names one start closes an earlier one. So executions with one activity
/// and start must all end, and no earlier one of theirs may still be running.
fn is_ambiguous(executions: &[Execution<'_>]) -> bool {
    let alike = |a: Execution<'_>| Vec::from_iter(executions.iter().filter(|b| a.activity == b.activity));
    let has_twin = |a: Execution<'_>| alike(a).iter().filter(|b| a.start == b.start).count() > 1;
    let is_inside = |a: Execution<'_>| alike(a).iter().any(|b| b.start < a.start && a.end <= b.end);
    executions.iter().any(|&a| has_twin(a) && (a.end == NEVER || is_inside(a)))
}

fn check(
    seed: u64,
    net: fn(&mut Random) -> Net,
    length: usize,
    fits: fn(&Net, &Lpo, Set) -> Option<bool>,
) -> Conformance {
    let random = &mut random::seeded(seed);
    let mut net = net(random);
    let plain = net.clone();
    let (run, last) = random::run(random, &plain, length);
    net.finals = vec![Final::exactly(if random.random_bool(0.8) { last } else { net.initial.clone() })];
    let executions = executions(random, &run);
    if executions.is_empty() || is_ambiguous(&executions) {
        return Conformance::Unknown;
    }
    let touching = if seed.is_multiple_of(4) { Touching::Concurrent } else { Touching::Sequence };
    let lpo = interval_order(&net, &executions, touching);
    let started_by = |time: i64| (0..executions.len()).filter(|&i| executions[i].start <= time).map(|i| 1 << i).sum();
    let first_fault = executions.iter().map(|e| e.start).find(|&time| fits(&net, &lpo, started_by(time)).is_none());
    let expected = match fits(&net, &lpo, lpo.all()) {
        None => Conformance::Violates,
        Some(true) if executions.iter().all(|execution| execution.end != NEVER) => Conformance::Fits,
        Some(_) => Conformance::Incomplete,
    };

    let model = Model { name: "model".into(), net, ..Model::default() };
    let open = || Checker::new(vec![model.clone()], Options { touching, ..Options::default() });
    let rows = rows(random, &executions);
    let (mut straight, mut restarted, mut findings) = (open(), open(), Vec::new());
    for instant in rows.chunk_by(|a, b| a.time == b.time) {
        findings.extend(feed(&mut restarted, instant.to_vec()));
        let state = restarted.save().expect("a state");
        restarted = open();
        restarted.restore(&state).expect("its own state");
    }
    assert_eq!(feed(&mut straight, rows), findings, "seed {seed}");
    let reports = straight.reports();
    assert_eq!(reports, restarted.reports(), "seed {seed}");
    assert_eq!(reports[0].verdict, expected, "seed {seed}: {executions:?}");
    assert_eq!(findings.last().map(|finding| finding.time), first_fault.map(|time| Time(time * SECOND)), "seed {seed}");
    assert!(findings.iter().all(|finding| finding.id == findings[0].id), "seed {seed}");
    expected
}

fn assert_variety(verdicts: &[Conformance]) {
    for verdict in [Conformance::Fits, Conformance::Incomplete, Conformance::Violates] {
        assert!(verdicts.iter().filter(|&&found| found == verdict).count() > verdicts.len() / 20, "too few {verdict}");
    }
}

#[test]
fn cases_agree_with_brute_force_over_antichains() {
    let fits = |net: &Net, lpo: &Lpo, prefix| {
        let is_final = |place| lpo.tokens_after(net, prefix, place) == net.finals[0].least.tokens(place);
        lpo.short_places(net, prefix).is_empty().then(|| (0..net.places.len()).all(is_final))
    };
    assert_variety(
        &(0..1_500).map(|seed| check(seed, random::plain_net, 2 + seed as usize % 6, fits)).collect::<Vec<_>>(),
    );
}

#[test]
fn silent_and_duplicate_transitions_agree_with_every_token_game() {
    let fits = |net: &Net, lpo: &Lpo, prefix| {
        let endings = lpo.endings(net, prefix);
        (!endings.is_empty()).then(|| endings.contains(&net.finals[0].least))
    };
    assert_variety(
        &(0..800).map(|seed| check(seed, random::labelled_net, 2 + seed as usize % 4, fits)).collect::<Vec<_>>(),
    );
}
