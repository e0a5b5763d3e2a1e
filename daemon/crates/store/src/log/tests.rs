use std::fs;
use std::ops::Range;
use std::path::Path;

use serde_json::json;
use weir_schemas::{Events, NewEvent, Time};

use super::*;
use crate::StoreError;

const ROOMY: u64 = 1 << 30;

fn events(times: Range<i64>) -> Events {
    times.map(|time| NewEvent { activity: "pay", time: Time(time), id: Some("x"), ..NewEvent::default() }).collect()
}

fn commit(log: &mut Log, times: Range<i64>) -> usize {
    log.note("file", "offset", json!(times.end));
    let fresh = log.append_events(&events(times), false).expect("append");
    log.commit().expect("commit");
    fresh.len()
}

fn times(log: &Log) -> Vec<i64> {
    let view = log.view();
    let entries = view.read_from(view.start()).map(|stored| stored.expect("read").entry);
    entries
        .flat_map(|entry| if let Entry::Events { events, .. } = entry { events.times().to_vec() } else { vec![] })
        .collect()
}

fn open(folder: &Path, limit: u64) -> Log {
    Log::open(folder.into(), limit).expect("open")
}

#[test]
fn a_cut_at_any_byte_leaves_events_and_notes_of_one_commit() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), ROOMY);
    commit(&mut log, 0..2);
    let first = log.view().end().0 as usize;
    commit(&mut log, 2..4);
    let path = segment_path(folder.path(), 0);
    let whole = fs::read(&path).unwrap();

    for cut in (first..whole.len()).step_by(37).chain([whole.len() - 1, whole.len()]) {
        fs::write(&path, &whole[..cut]).unwrap();
        let log = open(folder.path(), ROOMY);
        let end = if cut == whole.len() { 4 } else { 2 };
        assert_eq!((times(&log), &log.notes()["file"]["offset"]), ((0..end).collect(), &json!(end)));
    }
}

#[test]
fn readers_see_only_commits() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), ROOMY);
    let mut reader = log.view().read_from(log.view().start());
    log.append_watermark(Time(5)).unwrap();
    assert!(reader.next().is_none());
    log.commit().unwrap();
    assert!(matches!(reader.next().unwrap().unwrap().entry, Entry::Watermark(Time(5))));
    assert!(reader.next().is_none());
    assert_eq!(reader.position(), log.view().end());
}

#[test]
fn damage_before_a_finished_commit_is_refused() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), ROOMY);
    commit(&mut log, 0..2);
    commit(&mut log, 2..4);
    let path = segment_path(folder.path(), 0);
    let mut bytes = fs::read(&path).unwrap();
    bytes[200] ^= 1;
    fs::write(&path, bytes).unwrap();
    assert!(matches!(Log::open(folder.path().into(), ROOMY), Err(StoreError::Damaged { .. })));
}

#[test]
fn duplicates_are_found_in_old_segments_and_after_a_restart() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), 400_000);
    for batch in 0..4 {
        assert_eq!(commit(&mut log, batch * 1000..(batch + 1) * 1000), 1000);
    }
    assert_eq!(commit(&mut log, 500..4010), 10);

    fs::remove_file(segment_path(folder.path(), 0).with_extension("ids")).unwrap();
    let mut log = open(folder.path(), 400_000);
    assert_eq!(commit(&mut log, 0..4020), 10);
    assert_eq!(times(&log), Vec::from_iter(0..4020));
}

#[test]
fn old_segments_go_unless_pinned_and_the_horizon_says_which() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), 100_000);
    let pin = log.view().pin(Position(0));
    for batch in 0..14 {
        commit(&mut log, batch * 300..(batch + 1) * 300);
    }
    assert!(log.bytes() > 120_000);
    assert_eq!(log.horizon(), None);

    drop(pin);
    commit(&mut log, 4200..4201);
    assert!(log.bytes() <= 101_000);
    let horizon = log.horizon().unwrap();
    assert_eq!(times(&log), Vec::from_iter(horizon.0..4201));
    assert_eq!(open(folder.path(), 100_000).horizon(), Some(horizon));
    assert!(matches!(log.view().read_from(Position(0)).next(), Some(Err(StoreError::Gone { .. }))));
}

#[test]
fn a_stray_future_event_does_not_drag_the_horizon_along() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), 100_000);
    commit(&mut log, 1_000_000..1_000_001);
    for batch in 0..20 {
        commit(&mut log, batch * 300..(batch + 1) * 300);
    }
    assert!(log.horizon().unwrap() < Time(5000));
    assert!(!times(&log).contains(&1_000_000));
    assert_eq!(commit(&mut open(folder.path(), 100_000), 1_000_000..1_000_002), 1, "its duplicate is still known");
}

fn watermarks(view: &LogView) -> Vec<i64> {
    let entries = view.read_from(view.start()).map(|stored| stored.expect("read").entry);
    entries.filter_map(|entry| if let Entry::Watermark(time) = entry { Some(time.0) } else { None }).collect()
}

#[test]
fn promised_steps_take_no_room_and_the_last_is_written_before_the_next_events() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), 100_000);
    commit(&mut log, 0..2);
    let view = log.view();
    let end = log.view().end();
    for step in 0..100_000 {
        log.promise_watermark(Time(step)).and_then(|()| log.commit()).unwrap();
    }
    assert_eq!((view.end(), times(&log)), (end, vec![0, 1]));
    assert!(matches!(view.promised_step(end).unwrap().entry, Entry::Watermark(Time(99_999))));
    assert!(view.promised_step(view.start()).is_none(), "it must not overtake events");

    commit(&mut log, 2..4);
    assert!(matches!(view.read_from(end).next().unwrap().unwrap().entry, Entry::Watermark(Time(99_999))));
    assert!(view.promised_step(view.end()).is_none());
}

#[test]
fn a_reader_that_depends_on_a_promised_step_has_it_written_or_hears_that_it_never_will_be() {
    let folder = tempfile::tempdir().unwrap();
    let mut log = open(folder.path(), ROOMY);
    let wait = |view: LogView| {
        let end = view.end();
        std::thread::spawn(move || view.wait_until_written(end))
    };
    log.promise_watermark(Time(5)).unwrap();
    let reader = wait(log.view());
    while !reader.is_finished() {
        log.commit().unwrap();
    }
    reader.join().unwrap().unwrap();

    log.promise_watermark(Time(6)).unwrap();
    let reader = wait(log.view());
    drop(log);
    assert!(matches!(reader.join().unwrap(), Err(StoreError::Closed)));
    assert_eq!(watermarks(&open(folder.path(), ROOMY).view()), [5]);
}
