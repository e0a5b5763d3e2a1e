//! `where` on a log with two rows an execution.
//!
//! Only the end has a status, and an attribute is often on one row only. Judged apart, one row would be dropped and the
//! other would pair with a stranger. So the two are paired first, judged as one, and kept or dropped together.

use std::collections::VecDeque;

use foldhash::HashMap;
use weir_schemas::{Event, Events, EventsBuilder, Lifecycle, NewEvent};

use super::{Filter, pairing_key};

/// Applies a filter's conditions to whole executions.
pub struct WholeExecutions {
    filter: Filter,
    /// Starts that have no end yet, oldest first.
    waiting: Events,
}

impl WholeExecutions {
    /// For events that have been through [`Filter::select`].
    pub fn new(filter: &Filter) -> Self {
        Self { filter: filter.clone(), waiting: Events::default() }
    }

    /// Whether `events` hold a row that may be half of an execution. If none does, [`Filter::apply`] is right.
    pub fn is_needed(events: &Events) -> bool {
        events.iter().any(|event| pairing_key(event).is_some())
    }

    /// The rows that are now known to pass. Batches must come in time order, each instant whole.
    pub fn push(&mut self, events: &Events) -> Result<Events, arrow_schema::ArrowError> {
        let events = Events::concat([&self.waiting, events])?;
        let (mut subjects, mut rows, mut attributes) = (EventsBuilder::default(), Vec::new(), String::new());
        for (start, event) in pair(&events) {
            match start {
                Some(start) => push_merged(&mut subjects, start, event, &mut attributes),
                None => subjects.push_copy(event),
            }
            rows.push([start.map(Event::row), Some(event.row())]);
        }
        let mut verdicts = vec![None; events.len()];
        for (rows, holds) in rows.into_iter().zip(self.filter.judge(&subjects.finish())) {
            rows.into_iter().flatten().for_each(|row| verdicts[row] = Some(holds));
        }
        self.waiting = events.filter(|event| verdicts[event.row()].is_none());
        Ok(events.filter(|event| verdicts[event.row()] == Some(true)))
    }

    /// The starts that never ended and pass by themselves.
    pub fn finish(self) -> Events {
        let kept = self.filter.judge(&self.waiting);
        self.waiting.filter(|event| kept[event.row()])
    }
}

/// Each row that is no start, with the start that it takes.
fn pair(events: &Events) -> Vec<(Option<Event<'_>>, Event<'_>)> {
    let (mut open, mut pairs) = (HashMap::<_, VecDeque<_>>::default(), Vec::new());
    let is_start = |event: &Event<'_>| event.lifecycle() == Lifecycle::Start;
    for instant in Vec::from_iter(events.iter()).chunk_by(|a, b| a.time() == b.time()) {
        for &start in instant.iter().filter(|event| is_start(event)) {
            open.entry(pairing_key(start)).or_default().push_back(start);
        }
        for &event in instant.iter().filter(|event| !is_start(event)) {
            pairs.push((open.get_mut(&pairing_key(event)).and_then(VecDeque::pop_front), event));
        }
    }
    pairs
}

/// Adds the execution as one row. Where both halves have an attribute, the end's comes later and so counts.
fn push_merged(subjects: &mut EventsBuilder, start: Event<'_>, end: Event<'_>, attributes: &mut String) {
    attributes.clear();
    match (start.attributes(), end.attributes()) {
        (Some(first), Some(second)) => attributes.extend([&first[..first.len() - 1], ",", &second[1..]]),
        (first, second) => attributes.extend(first.or(second)),
    }
    subjects.push_using(
        NewEvent {
            start: Some(start.time()),
            attributes: Some(attributes.as_str()).filter(|text| !text.is_empty()),
            ..end.into()
        },
        end.resources().chain(start.resources().filter(|&name| end.resources().all(|other| other != name))),
        end.reads().chain(start.reads()),
    );
}
