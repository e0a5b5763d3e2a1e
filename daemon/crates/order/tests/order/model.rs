//! Random logs, and what ordering and pairing them means.

use rand::prelude::*;
use weir_schemas::{Event, Events, Lifecycle, NewEvent, Time};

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
            let (time, is_start) = (rng.random_range(0..span), rng.random_bool(0.4));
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

/// Each end takes the earliest start of its kind that is not after it and not taken.
pub fn sorted_and_paired(rows: &[Row], max_duration: Option<i64>) -> Vec<Row> {
    let mut rows = rows.to_vec();
    rows.sort_by_key(|row| row.time);
    let mut starts: Vec<Row> = rows.iter().filter(|row| row.is_start).cloned().collect();
    for end in rows.iter_mut().filter(|row| !row.is_start && row.start.is_none()) {
        let fits = |start: &Row| {
            (&start.case, &start.activity, &start.instance) == (&end.case, &end.activity, &end.instance)
                && start.time <= end.time
        };
        end.start = starts.iter().position(fits).map(|at| starts.remove(at).time);
    }
    rows.retain(|row| row.start.zip(max_duration).is_none_or(|(start, limit)| row.time - start <= limit));
    rows
}
