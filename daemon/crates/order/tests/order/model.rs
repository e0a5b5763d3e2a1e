//! Random logs, and what ordering and pairing them means.

use std::sync::Arc;

use rand::prelude::*;
use weir_order::{Filter, Setup};
use weir_schemas::{Event, Events, Lifecycle, NewEvent, Time};
use weir_spill::InMemory;

#[derive(Clone, Debug, PartialEq)]
pub struct Row {
    pub id: String,
    pub case: Option<String>,
    pub activity: String,
    pub is_start: bool,
    pub instance: Option<String>,
    pub start: Option<i64>,
    pub time: i64,
    /// What a correlating stream goes by. It cuts across cases.
    pub tag: String,
}

#[derive(Clone, Copy, Debug)]
pub enum Layout {
    Sorted,
    ByCase,
    Shuffled,
    /// Two sorted partitions, of which one runs far ahead.
    Skewed,
    /// Sorted but for short delays.
    Jittered,
}

pub const LAYOUTS: [Layout; 5] = [Layout::Sorted, Layout::ByCase, Layout::Shuffled, Layout::Skewed, Layout::Jittered];

/// A log dense with ties, orphans and repeated activities.
pub fn random_log(rng: &mut StdRng, len: usize, layout: Layout) -> Vec<Row> {
    let span = len as i64;
    let mut rows: Vec<Row> = (0..len)
        .map(|id| {
            let time = rng.random_range(0..span);
            let is_start = rng.random_bool(0.4);
            let near = time / 40 + rng.random_range(0..3);
            Row {
                id: id.to_string(),
                case: rng.random_bool(0.95).then(|| format!("c{near}")),
                activity: if rng.random_bool(0.5) { "ask" } else { "answer" }.into(),
                is_start,
                instance: rng.random_bool(0.2).then(|| rng.random_range(0..2).to_string()),
                start: (!is_start && rng.random_bool(0.2)).then(|| time - rng.random_range(0..30)),
                time,
                tag: format!("t{}", time / 25 + rng.random_range(0..3)),
            }
        })
        .collect();
    match layout {
        Layout::Sorted => rows.sort_by_key(|row| row.time),
        Layout::ByCase => rows.sort_by_key(|row| (row.case.clone(), row.time)),
        Layout::Shuffled => {}
        Layout::Skewed => rows.sort_by_key(|row| row.time - if row.id.ends_with(['1', '2']) { span / 2 } else { 0 }),
        Layout::Jittered => rows.sort_by_cached_key(|row| row.time + rng.random_range(0..8)),
    }
    rows
}

pub fn to_events(rows: &[Row]) -> Events {
    rows.iter()
        .map(|row| NewEvent {
            id: Some(&row.id),
            case: row.case.as_deref(),
            activity: &row.activity,
            lifecycle: if row.is_start { Lifecycle::Start } else { Lifecycle::End },
            instance: row.instance.as_deref(),
            start: row.start.map(Time),
            time: Time(row.time),
            attributes: Some(&row.tag),
            ..NewEvent::default()
        })
        .collect()
}

pub fn to_row(event: Event<'_>) -> Row {
    Row {
        id: event.id().unwrap_or_default().into(),
        case: event.case().map(String::from),
        activity: event.activity().into(),
        is_start: event.lifecycle() == Lifecycle::Start,
        instance: event.instance().map(String::from),
        start: event.start().map(|start| start.0),
        time: event.time().0,
        tag: event.attributes().unwrap_or_default().into(),
    }
}

/// The log as a stream should get it: without repeats, without both rows of the executions that finally take longer
/// than `max_duration`, and each end with the start that it has among the rest at that moment.
pub fn sorted_and_paired(rows: &[Row], max_duration: Option<i64>) -> Vec<Row> {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| row.time);
    let mut to_pair = Vec::from_iter(rows.iter().filter(|row| row.start.is_none()).cloned());
    to_pair.sort_by_key(|row| (row.key(), row.time, !row.is_start, row.tag.clone(), row.id.clone()));
    for of_key in to_pair.chunk_by(|a, b| a.key() == b.key()) {
        let is_repeat = |row: &Row| {
            row.instance.is_some() && of_key.iter().find(|other| other.is_start == row.is_start) != Some(row)
        };
        let (repeats, fresh): (Vec<&Row>, Vec<&Row>) = of_key.iter().partition(|row| is_repeat(row));
        let mut dropped = repeats;
        let is_too_long = |(start, end): &(&Row, &Row)| max_duration.is_some_and(|limit| end.time - start.time > limit);
        dropped.extend(pairs(&fresh).into_iter().filter(is_too_long).flat_map(|(start, end)| [start, end]));
        let kept = Vec::from_iter(fresh.into_iter().filter(|row| !dropped.contains(row)));
        for &end in kept.iter().filter(|row| !row.is_start) {
            let so_far = Vec::from_iter(kept.iter().copied().filter(|row| row.time <= end.time));
            let start = pairs(&so_far).into_iter().find(|(_, other)| *other == end).map(|(start, _)| start.time);
            rows.iter_mut().filter(|row| row.id == end.id).for_each(|row| row.start = start);
        }
        rows.retain(|row| dropped.iter().all(|other| other.id != row.id));
    }
    rows
}

/// Each end closes the newest open start, and the closed starts pair with those ends first in, first out.
fn pairs<'a>(rows: &[&'a Row]) -> Vec<(&'a Row, &'a Row)> {
    let mut open = Vec::new();
    let mut starts = Vec::new();
    let mut ends = Vec::new();
    for (index, &row) in rows.iter().enumerate() {
        if row.is_start {
            open.push(index);
        } else if let Some(start) = open.pop() {
            starts.push(start);
            ends.push(row);
        }
    }
    starts.sort_unstable();
    starts.into_iter().map(|start| rows[start]).zip(ends).collect()
}

impl Row {
    fn key(&self) -> (Option<String>, String, Option<String>) {
        (self.case.clone(), self.activity.clone(), self.instance.clone())
    }
}

/// Drops the executions that take longer than this, if anything.
pub struct MaxDuration(pub Option<i64>);

impl Filter for MaxDuration {
    fn judges_executions(&self) -> bool {
        self.0.is_some()
    }

    fn keeps(&self, executions: &Events) -> Vec<bool> {
        let keeps =
            |event: Event<'_>| event.start().zip(self.0).is_none_or(|(start, limit)| event.time() <= start.plus(limit));
        executions.iter().map(keeps).collect()
    }
}

/// With little memory, so that small logs spill.
pub fn setup(max_duration: Option<i64>) -> Setup {
    Setup { memory: 20_000, ..Setup::new(Arc::new(MaxDuration(max_duration)), Arc::new(InMemory)) }
}
