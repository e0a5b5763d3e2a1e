use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::ops::RangeInclusive;

use rand::prelude::*;
use weir_order::{History, Outcome, Runner, RunnerState, Stream, StreamError, Unspilled};
use weir_schemas::{Event, Events, Finding, FindingKind, FindingStatus, NewEvent, Severity, Time};

use crate::model::{LAYOUTS, Row, random_log, sorted_and_paired, to_events, to_row};

/// Reports each event with its place in its instance, so any slip in order, pairing or replay shows in the findings.
#[derive(Clone, Default)]
struct Witness {
    by_tag: bool,
    seen: BTreeMap<String, usize>,
    replaying: BTreeSet<String>,
}

impl Witness {
    fn name(&self, row: &Row) -> String {
        if self.by_tag { row.tag.clone() } else { row.case.clone().unwrap_or_default() }
    }

    fn witness(&mut self, row: &Row) -> Option<Finding> {
        let case = self.name(row);
        if !self.replaying.is_empty() && !self.replaying.contains(&case) {
            return None;
        }
        let place = self.seen.entry(case.clone()).or_default();
        *place += 1;
        Some(Finding {
            id: format!("{case} {place} {} {:?}", row.id, row.start),
            time: Time(row.time),
            rule: String::new(),
            case,
            step: String::new(),
            kind: FindingKind::Check,
            severity: Severity::Info,
            status: FindingStatus::Open,
            message: String::new(),
            process: None,
        })
    }
}

impl Stream for Witness {
    fn events(&mut self, events: &Events) -> Result<Vec<Finding>, StreamError> {
        Ok(events.iter().filter_map(|event| self.witness(&to_row(event))).collect())
    }

    fn advance(&mut self, _: Time) -> Result<Vec<Finding>, StreamError> {
        self.replaying.clear();
        Ok(Vec::new())
    }

    fn reset(&mut self, _: Option<&str>, case: &str) -> Result<(), StreamError> {
        self.seen.remove(case);
        self.replaying.insert(case.into());
        Ok(())
    }

    fn correlates(&self) -> bool {
        self.by_tag
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        each(None, event.attributes().unwrap_or_default());
    }
}

#[derive(Default)]
struct Log {
    entries: Vec<Events>,
    first: u64,
    rows_read: usize,
}

impl History for Log {
    fn first(&self) -> u64 {
        self.first
    }

    fn scan(&mut self, at: RangeInclusive<u64>, each: &mut dyn FnMut(Events) -> io::Result<()>) -> io::Result<()> {
        for events in at.filter(|&at| at >= self.first).map(|at| &self.entries[at as usize]) {
            self.rows_read += events.len();
            each(events.clone())?;
        }
        Ok(())
    }
}

/// A runner with its log, its stream and the findings that stand, by id.
struct Rig {
    runner: Runner<Unspilled>,
    log: Log,
    stream: Witness,
    max_duration: Option<i64>,
    standing: BTreeMap<String, String>,
}

impl Rig {
    fn new(by_tag: bool, max_duration: Option<i64>) -> Self {
        let mut log = Log::default();
        let runner = Runner::new(RunnerState::default(), &mut log, Unspilled, 1 << 20, max_duration).expect("no I/O");
        Self { runner, log, stream: Witness { by_tag, ..Witness::default() }, max_duration, standing: BTreeMap::new() }
    }

    fn accept(&mut self, events: Events) {
        self.runner.accept(self.log.entries.len() as u64, &events, &mut self.stream).expect("no I/O");
        self.log.entries.push(events);
    }

    fn advance(&mut self, watermark: i64) {
        let mut report = |outcome: Outcome| {
            self.standing.retain(|_, case| outcome.replayed.iter().all(|instance| instance.case != *case));
            self.standing.extend(outcome.findings.into_iter().map(|finding| (finding.id, finding.case)));
            Ok(())
        };
        self.runner.advance(Time(watermark), &mut self.stream, &mut self.log, &mut report).expect("no I/O");
    }

    fn restore(&mut self) {
        let saved = postcard::to_stdvec(self.runner.state()).expect("state can be saved");
        let state = postcard::from_bytes(&saved).expect("and read");
        self.runner = Runner::new(state, &mut self.log, Unspilled, 20_000, self.max_duration).expect("no I/O");
    }
}

#[test]
fn findings_that_stand_are_those_of_the_sorted_log_however_late_its_events_come() {
    let mut late = 0;
    for seed in 0..120 {
        let rng = &mut StdRng::seed_from_u64(seed);
        let rows = random_log(rng, 150, LAYOUTS[seed as usize % LAYOUTS.len()]);
        let mut rig = Rig::new(seed % 2 == 1, rng.random_bool(0.3).then_some(15));
        let (mut watermark, lateness) = (i64::MIN, rng.random_range(0..10));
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

        let mut witness = Witness { by_tag: rig.stream.by_tag, ..Witness::default() };
        let sorted = sorted_and_paired(&rows, rig.max_duration);
        let expected = sorted.iter().filter_map(|row| witness.witness(row)).map(|finding| (finding.id, finding.case));
        assert_eq!(rig.standing, expected.collect(), "seed {seed}");
        assert_eq!(rig.runner.buffered(), 0);
        late += rig.runner.state().counts().late;
    }
    assert!(late > 1000, "only {late} events were late");
}

/// Three blocks of history, in which only the cases `old` and `new` have findings.
fn three_blocks() -> Rig {
    let mut rig = Rig::new(false, None);
    for (time, case) in [(10, "old"), (20, "middle"), (30, "new")] {
        rig.accept((0..8192).map(|i| event(if i == 0 { case } else { "filler" }, time)).collect());
    }
    rig.advance(30);
    rig.standing.retain(|_, case| case != "filler");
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
fn an_instance_that_history_has_lost_part_of_is_set_aside() {
    let mut rig = three_blocks();
    rig.log.first = 1;
    rig.accept([event("old", 25), event("new", 25)].into_iter().collect());
    rig.advance(30);
    let standing: Vec<_> = rig.standing.keys().collect();
    assert_eq!(standing, ["middle 1 middle None", "new 1 new None", "new 2 new None", "old 1 old None"]);
    let counts = rig.runner.state().counts();
    assert_eq!((counts.late, counts.replayed, counts.set_aside), (2, 1, 1));
}
