//! Builds a batch of events row by row, with no allocation per row.

use std::sync::Arc;

use arrow_array::builder::{
    ArrayBuilder, BooleanBuilder, Int64Builder, ListBuilder, StringBuilder, TimestampMicrosecondBuilder,
};
use arrow_array::{ArrayRef, RecordBatch, TimestampMicrosecondArray};

use super::nulls;
use crate::table::UTC;
use crate::{Element, Event, Events, Lifecycle, Status, Time};

/// The fields of an event to add, other than its resources. [`Event`] says what each means.
#[derive(Clone, Copy, Debug, Default)]
#[expect(missing_docs, reason = "documented on `Event`")]
pub struct NewEvent<'a> {
    pub process: Option<&'a str>,
    pub case: Option<&'a str>,
    pub activity: &'a str,
    pub lifecycle: Lifecycle<'a>,
    pub start: Option<Time>,
    pub time: Time,
    pub instance: Option<&'a str>,
    pub status: Status,
    pub id: Option<&'a str>,
    pub attributes: Option<&'a str>,
    pub verify_only: bool,
    pub environment: Option<&'a str>,
    pub element: Option<Element>,
    pub version: Option<&'a str>,
    pub sequence: Option<i64>,
}

impl<'a> From<Event<'a>> for NewEvent<'a> {
    fn from(event: Event<'a>) -> Self {
        Self {
            process: event.process(),
            case: event.case(),
            activity: event.activity(),
            lifecycle: event.lifecycle(),
            start: event.start(),
            time: event.time(),
            instance: event.instance(),
            status: event.status(),
            id: event.id(),
            attributes: event.attributes(),
            verify_only: event.verify_only(),
            environment: event.environment(),
            element: event.element(),
            version: event.version(),
            sequence: event.sequence(),
        }
    }
}

/// Collects rows into [`Events`]. A column that no row uses costs nothing.
///
/// Finish a batch well before a text column reaches Arrow's limit of 2 GiB.
#[derive(Debug, Default)]
pub struct EventsBuilder {
    process: StringBuilder,
    case: StringBuilder,
    activity: StringBuilder,
    lifecycle: StringBuilder,
    start: TimestampMicrosecondBuilder,
    time: Vec<i64>,
    instance: StringBuilder,
    resources: ListBuilder<StringBuilder>,
    reads: ListBuilder<StringBuilder>,
    status: StringBuilder,
    id: StringBuilder,
    attributes: StringBuilder,
    verify_only: BooleanBuilder,
    environment: StringBuilder,
    element: StringBuilder,
    version: StringBuilder,
    sequence: Int64Builder,
}

impl EventsBuilder {
    /// The number of rows so far.
    pub fn len(&self) -> usize {
        self.time.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.time.is_empty()
    }

    /// Adds an event that names no resource.
    #[inline]
    pub fn push(&mut self, event: NewEvent<'_>) {
        self.push_using(event, [], []);
    }

    /// Adds a row of another batch as it is.
    pub fn push_copy(&mut self, event: Event<'_>) {
        self.push_using(event.into(), event.resources(), event.reads());
    }

    /// Adds an event with the `resources` that it may write and those that it only `reads`.
    #[inline]
    pub fn push_using<'r>(
        &mut self,
        event: NewEvent<'_>,
        resources: impl IntoIterator<Item = &'r str>,
        reads: impl IntoIterator<Item = &'r str>,
    ) {
        let row = self.len();
        set_text(&mut self.process, row, event.process);
        set_text(&mut self.case, row, event.case);
        self.activity.append_value(event.activity);
        set_text(&mut self.lifecycle, row, (event.lifecycle != Lifecycle::End).then(|| event.lifecycle.as_str()));
        if let Some(start) = event.start {
            if self.start.len() < row {
                self.start.append_nulls(row - self.start.len());
            }
            self.start.append_value(start.0);
        }
        self.time.push(event.time.0);
        set_text(&mut self.instance, row, event.instance);
        set_names(&mut self.resources, row, resources);
        set_names(&mut self.reads, row, reads);
        set_text(&mut self.status, row, (event.status != Status::Ok).then(|| event.status.as_str()));
        set_text(&mut self.id, row, event.id);
        set_text(&mut self.attributes, row, event.attributes);
        set_text(&mut self.environment, row, event.environment);
        set_text(&mut self.element, row, event.element.map(Element::as_str));
        set_text(&mut self.version, row, event.version);
        if let Some(sequence) = event.sequence {
            self.sequence.append_nulls(row - self.sequence.len());
            self.sequence.append_value(sequence);
        }
        if event.verify_only {
            self.verify_only.append_nulls(row - self.verify_only.len());
            self.verify_only.append_value(true);
        }
    }

    /// The batch. The builder is empty again.
    pub fn finish(&mut self) -> Events {
        let rows = self.len();
        let text = |column: &mut StringBuilder| finish(column, rows, StringBuilder::append_nulls);
        let names = |column: &mut ListBuilder<StringBuilder>| finish(column, rows, ListBuilder::append_nulls);
        let mut start = std::mem::take(&mut self.start).with_timezone(UTC);
        let columns = vec![
            text(&mut self.process),
            text(&mut self.case),
            text(&mut self.activity),
            text(&mut self.lifecycle),
            finish(&mut start, rows, TimestampMicrosecondBuilder::append_nulls),
            Arc::new(TimestampMicrosecondArray::from(std::mem::take(&mut self.time)).with_timezone(UTC)),
            text(&mut self.instance),
            names(&mut self.resources),
            names(&mut self.reads),
            text(&mut self.status),
            text(&mut self.id),
            text(&mut self.attributes),
            finish(&mut self.verify_only, rows, BooleanBuilder::append_nulls),
            text(&mut self.environment),
            text(&mut self.element),
            text(&mut self.version),
            finish(&mut self.sequence, rows, Int64Builder::append_nulls),
        ];
        Events::view(RecordBatch::try_new(Events::schema(), columns).expect("one column a field, each of `rows` rows"))
    }
}

impl<'a> FromIterator<NewEvent<'a>> for Events {
    fn from_iter<I: IntoIterator<Item = NewEvent<'a>>>(events: I) -> Self {
        let mut builder = EventsBuilder::default();
        events.into_iter().for_each(|event| builder.push(event));
        builder.finish()
    }
}

/// The `column`, filled up to `rows` with nulls.
fn finish<B: ArrayBuilder>(column: &mut B, rows: usize, append_nulls: fn(&mut B, usize)) -> ArrayRef {
    if column.is_empty() {
        return nulls(column.finish().data_type(), rows);
    }
    append_nulls(column, rows - column.len());
    column.finish()
}

/// Nulls are written only once a later value, or the end of the batch, needs them.
#[inline(always)]
fn set_text(column: &mut StringBuilder, row: usize, value: Option<&str>) {
    if let Some(value) = value {
        if column.len() < row {
            column.append_nulls(row - column.len());
        }
        column.append_value(value);
    }
}

#[inline]
fn set_names<'r>(column: &mut ListBuilder<StringBuilder>, row: usize, names: impl IntoIterator<Item = &'r str>) {
    let mut names = names.into_iter().peekable();
    if names.peek().is_some() {
        if column.len() < row {
            column.append_nulls(row - column.len());
        }
        names.for_each(|name| column.values().append_value(name));
        column.append(true);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sparse_columns_keep_their_rows_through_a_compact_batch() {
        let mut builder = EventsBuilder::default();
        builder.push(NewEvent { activity: "a", ..NewEvent::default() });
        let full = NewEvent { activity: "b", id: Some("7"), status: Status::Failed, ..NewEvent::default() };
        builder.push_using(NewEvent { verify_only: true, ..full }, ["db", "queue"], []);
        builder.push(NewEvent { activity: "c", lifecycle: Lifecycle::Start, ..NewEvent::default() });

        let compact = builder.finish().compact_batch();
        assert!(compact.column_by_name("process").is_none());
        let events = Events::try_from(&compact).unwrap();
        let seen: Vec<_> = events
            .iter()
            .map(|e| (e.id(), e.status(), e.lifecycle(), e.resources().collect::<Vec<_>>(), e.verify_only()))
            .collect();
        assert_eq!(
            seen,
            [
                (None, Status::Ok, Lifecycle::End, vec![], false),
                (Some("7"), Status::Failed, Lifecycle::End, vec!["db", "queue"], true),
                (None, Status::Ok, Lifecycle::Start, vec![], false),
            ]
        );
    }
}
