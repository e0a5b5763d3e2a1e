use rand::prelude::*;
use weir_order::{Setup, Step};
use weir_schemas::{Doubt, Lifecycle, NewEvent, Time};

use crate::model::{LAYOUTS, random_log, setup, sorted_and_paired, to_events};
use crate::rig::{Rig, Witness};

#[test]
fn findings_that_stand_are_those_of_the_sorted_log_however_late_its_events_come() {
    let mut late = 0;
    for seed in 0..200 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = random_log(rng, 150, LAYOUTS[seed as usize % LAYOUTS.len()]);
        let mut stream = Witness::new(seed % 2 == 1);
        stream.memory = rng.random_bool(0.4).then(|| rng.random_range(0..3));
        let history = rng.random_range(0..12);
        let max_duration = rng.random_bool(0.5).then_some(15);
        let mut rig = Rig::new(stream, Setup { history, ..setup(max_duration) });
        let mut watermark = i64::MIN;
        let lateness = rng.random_range(0..10);
        for batch in rows.chunks(rng.random_range(5..25)) {
            rig.accept(to_events(batch));
            if rng.random_bool(0.2) {
                rig.restore();
            }
            if rng.random_bool(0.7) {
                watermark = watermark.max(batch[0].time - lateness);
                rig.advance(watermark);
            }
        }
        rig.advance(150);

        let mut witness = Witness::new(rig.stream.by_tag);
        let sorted = sorted_and_paired(&rows, max_duration);
        let expected = sorted.iter().filter_map(|row| witness.witness(row)).map(|finding| (finding.id, finding.case));
        assert_eq!(rig.standing, expected.collect(), "seed {seed}");
        assert_eq!(rig.runner.state().counts.buffered, 0);
        late += rig.runner.state().counts.late;
    }
    assert!(late > 1000, "only {late} events were late");
}

/// Three blocks of history, in which only the cases `old` and `new` have findings.
fn three_blocks() -> Rig {
    let mut rig = Rig::new(Witness::new(false), setup(None));
    for (time, case) in [(10, "old"), (20, "middle"), (30, "new")] {
        rig.accept((0..8192).map(|i| event(if i == 0 { case } else { "filler" }, time)).collect());
    }
    rig.advance(30);
    rig.standing.retain(|_, case| case != "filler");
    rig.log.rows_read = 0;
    rig
}

fn event(case: &str, time: i64) -> NewEvent<'_> {
    NewEvent { case: Some(case), id: Some(case), time: Time(time), ..NewEvent::default() }
}

#[test]
fn a_replay_reads_only_the_blocks_that_mention_its_instance() {
    let mut rig = three_blocks();
    rig.accept([NewEvent { id: Some("late"), ..event("middle", 15) }].into_iter().collect());
    rig.advance(30);
    assert_eq!(rig.log.rows_read, 8192 + 2);
    let standing: Vec<_> = rig.standing.keys().collect();
    assert_eq!(standing, ["middle 1 late None", "middle 2 middle None", "new 1 new None", "old 1 old None"]);
}

#[test]
fn an_instance_that_history_has_lost_part_of_is_given_its_late_event_out_of_order() {
    let mut rig = three_blocks();
    rig.log.first = 1;
    rig.accept([event("old", 25), event("new", 25)].into_iter().collect());
    rig.advance(30);
    let standing: Vec<_> = rig.standing.keys().collect();
    assert_eq!(
        standing,
        ["middle 1 middle None", "new 1 new None", "new 2 new None", "old 1 old None", "old 2 old None"]
    );
    let counts = rig.runner.state().counts;
    assert_eq!((counts.late, counts.replayed, counts.set_aside), (2, 1, 1));
}

#[test]
fn an_open_instance_that_even_the_index_has_lost_is_set_aside() {
    let mut rig = Rig::new(Witness::new(false), Setup { history: 0, ..setup(None) });
    for time in 0..4200 {
        rig.log.first = time as u64;
        rig.accept([event(if time == 0 { "silent" } else { "filler" }, time)].into_iter().collect());
        rig.advance(time);
    }
    rig.accept([event("silent", 4199)].into_iter().collect());
    rig.advance(4199);
    let counts = rig.runner.state().counts;
    assert_eq!((counts.replayed, counts.set_aside), (0, 1));
}

#[test]
fn an_event_far_ahead_outlasts_history_and_a_restart() {
    let mut rig = Rig::new(Witness::new(false), Setup { history: 4, ..setup(None) });
    for time in 0..10 {
        rig.accept([if time == 0 { event("ahead", 99) } else { event("filler", time) }].into_iter().collect());
        rig.advance(time);
    }
    rig.log.first = 7;
    rig.restore();
    rig.advance(99);
    assert!(rig.standing.contains_key("ahead 1 ahead None"));
    assert_eq!(rig.runner.state().counts.verified, 10);
}

#[test]
fn a_doubt_is_not_hidden_by_a_lesser_one_about_the_same_case() {
    let mut rig = three_blocks();
    let doubt = |forgotten| Doubt { process: None, case: "new".into(), since: Time(40), forgotten: Time(forgotten) };
    rig.stream.doubts = vec![doubt(40), doubt(5)];
    rig.accept([event("new", 40)].into_iter().collect());
    rig.advance(40);
    assert_eq!(rig.runner.state().counts.replayed, 1);
}

#[test]
fn a_case_that_the_stream_has_forgotten_is_replayed_before_anything_is_said_of_it() {
    let mut rig = three_blocks();
    rig.stream.memory = Some(0);
    rig.advance(31);
    rig.accept([event("old", 40), event("fresh", 40)].into_iter().collect());
    rig.raised.clear();
    rig.advance(40);
    assert_eq!(Vec::from_iter(&rig.raised), ["fresh 1 fresh None", "old 1 old None", "old 2 old None"]);
    assert_eq!(rig.runner.state().counts.replayed, 1);
}

#[test]
fn nothing_is_said_of_a_case_that_both_the_stream_and_history_have_forgotten() {
    let mut rig = three_blocks();
    rig.stream.memory = Some(0);
    rig.log.first = 1;
    rig.advance(31);
    rig.accept([event("old", 40)].into_iter().collect());
    rig.raised.clear();
    rig.advance(40);
    assert_eq!((rig.raised.len(), rig.runner.state().counts.set_aside), (0, 1));
}

#[test]
fn a_stream_that_comes_to_correlate_finds_the_events_that_were_waiting() {
    let tagged = |case, time| NewEvent { attributes: Some("tag"), ..event(case, time) };
    let mut rig = Rig::new(Witness::new(false), setup(None));
    rig.accept((0..8192).map(|i| if i == 0 { tagged("a", 20) } else { event("filler", 99) }).collect());
    rig.stream = Witness::new(true);
    rig.restore();
    rig.advance(30);
    rig.accept([tagged("b", 10)].into_iter().collect());
    rig.advance(30);
    assert_eq!(Vec::from_iter(rig.standing.keys()), ["tag 1 b None", "tag 2 a None"]);
}

#[test]
fn a_backfill_that_is_nearly_in_order_is_given_out_as_it_is_read() {
    let mut rig = Rig::new(Witness::new(false), setup(None));
    (0..4).for_each(|block| rig.accept((0..8192).rev().map(|i| event("c", block * 8000 + i)).collect()));
    rig.sequencer.begin(Time::MAX, &mut rig.runner, &mut rig.log).unwrap();
    assert!(matches!(rig.sequencer.next(&mut rig.log).unwrap(), Some(Step::Events(_))));
    assert_eq!(rig.log.rows_read, 8192);
}

#[test]
fn a_start_is_replayed_only_if_its_end_changes_the_verdict_on_it() {
    let row = |case, lifecycle, time| NewEvent { lifecycle, ..event(case, time) };
    let mut rig = Rig::new(Witness::new(false), setup(Some(15)));
    rig.accept([row("quick", Lifecycle::Start, 0), row("slow", Lifecycle::Start, 0)].into_iter().collect());
    rig.advance(5);
    assert_eq!(rig.standing.len(), 2);
    rig.accept([row("quick", Lifecycle::End, 10), row("slow", Lifecycle::End, 20)].into_iter().collect());
    rig.advance(20);
    assert_eq!(Vec::from_iter(rig.standing.keys()), ["quick 1 quick None", "quick 2 quick Some(0)"]);
    assert_eq!(rig.runner.state().counts.replayed, 1);
}
