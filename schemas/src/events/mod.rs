//! A batch of events, read in place.

mod builder;
mod event;
mod executions;
mod ipc;
mod nulls;

use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::{
    Array, ArrayRef, BooleanArray, Int64Array, ListArray, RecordBatch, StringArray, TimestampMicrosecondArray,
    UInt32Array,
};
use arrow_schema::{Schema, SchemaRef};

pub use self::builder::{EventsBuilder, NewEvent};
pub use self::event::{Element, Event, Lifecycle, Status};
pub use self::executions::EXECUTION_COLUMNS;
pub(crate) use self::nulls::nulls;
use crate::table::{UTC, field, find_column};
use crate::{TableError, Time};

static SCHEMA: LazyLock<SchemaRef> = LazyLock::new(|| {
    Arc::new(Schema::new(vec![
        field::<Option<String>>("process"),
        field::<Option<String>>("case"),
        field::<String>("activity"),
        field::<Option<String>>("lifecycle"),
        field::<Option<Time>>("start"),
        field::<Time>("time"),
        field::<Option<String>>("instance"),
        field::<Option<Vec<String>>>("resources"),
        field::<Option<Vec<String>>>("reads"),
        field::<Option<String>>("status"),
        field::<Option<String>>("id"),
        field::<Option<String>>("attributes"),
        field::<Option<bool>>("verify_only"),
        field::<Option<String>>("environment"),
        field::<Option<String>>("element"),
        field::<Option<String>>("version"),
        field::<Option<i64>>("sequence"),
    ]))
});

/// Events in Arrow columns. Clones share their memory. [`Event`] says what each column means.
#[derive(Clone, Debug)]
pub struct Events {
    batch: RecordBatch,
    process: StringArray,
    case: StringArray,
    activity: StringArray,
    lifecycle: StringArray,
    start: TimestampMicrosecondArray,
    time: TimestampMicrosecondArray,
    instance: StringArray,
    resources: Names,
    reads: Names,
    status: StringArray,
    id: StringArray,
    attributes: StringArray,
    verify_only: BooleanArray,
    environment: StringArray,
    element: StringArray,
    version: StringArray,
    sequence: Int64Array,
}

impl Events {
    /// The table's columns.
    pub fn schema() -> SchemaRef {
        SCHEMA.clone()
    }

    /// The events of all `batches`, in order. Fails when a text column would pass 2 GiB.
    pub fn concat<'a>(batches: impl IntoIterator<Item = &'a Self>) -> Result<Self, arrow_schema::ArrowError> {
        arrow_select::concat::concat_batches(&SCHEMA, batches.into_iter().map(Self::batch)).map(Self::view)
    }

    /// The number of events.
    pub fn len(&self) -> usize {
        self.batch.num_rows()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The event in `row`, which must be below [`Self::len`].
    #[inline]
    pub fn get(&self, row: usize) -> Event<'_> {
        Event { events: self, row }
    }

    /// Every event, in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Event<'_>> + DoubleEndedIterator + Clone {
        (0..self.len()).map(|row| self.get(row))
    }

    /// The `time` column.
    pub fn times(&self) -> &[i64] {
        self.time.values()
    }

    /// Whether any event has an id.
    pub fn has_ids(&self) -> bool {
        self.id.null_count() < self.len()
    }

    /// Whether any event has an instance.
    pub fn has_instances(&self) -> bool {
        self.instance.null_count() < self.len()
    }

    /// Whether any event is not an end.
    pub fn has_lifecycles(&self) -> bool {
        self.lifecycle.null_count() < self.len()
    }

    /// Whether any event has an [`Element`].
    pub fn has_elements(&self) -> bool {
        self.element.null_count() < self.len()
    }

    /// How many events are not [`Event::verify_only`].
    pub fn work(&self) -> usize {
        self.len() - self.verify_only.true_count()
    }

    /// Whether each event is an execution in one row, and is work.
    pub fn is_whole_work(&self) -> bool {
        self.start.null_count() == 0 && !self.has_lifecycles() && self.work() == self.len()
    }

    /// About how much memory the rows take, not counting the rest of any buffer that they are a slice of.
    pub fn bytes(&self) -> usize {
        /// What a batch costs however few rows it has.
        const OVERHEAD: usize = 4 << 10;
        let columns = self.batch.columns().iter();
        OVERHEAD + columns.map(|column| column.to_data().get_slice_memory_size().unwrap_or(0)).sum::<usize>()
    }

    /// The events for which `keep` holds; a clone when it holds for all.
    #[must_use]
    pub fn filter(&self, keep: impl FnMut(Event<'_>) -> bool) -> Self {
        let keep = BooleanArray::new(self.iter().map(keep).collect(), None);
        if keep.true_count() == self.len() {
            return self.clone();
        }
        Self::view(arrow_select::filter::filter_record_batch(&self.batch, &keep).expect("one flag a row"))
    }

    /// A run of the events, sharing their memory.
    #[must_use]
    pub fn slice(&self, rows: std::ops::Range<usize>) -> Self {
        Self::view(self.batch.slice(rows.start, rows.len()))
    }

    /// The same events without the optional columns of these `names`, such as `attributes`, which may be most of their size.
    #[must_use]
    pub fn without(&self, names: &[&str]) -> Self {
        if names.iter().all(|name| self.batch[*name].null_count() == self.len()) {
            return self.clone();
        }
        let absent = |name: &str| nulls(self.batch[name].data_type(), self.len());
        let rest = names.iter().fold(self.clone(), |events, name| events.with_column(name, absent(name)));
        // The columns of a batch that was read back share one buffer, which only a copy lets go of.
        if rest.bytes() < self.bytes() / 2 { rest.take((0..self.len() as u32).collect()) } else { rest }
    }

    /// The same events with these `starts`, one for each.
    #[must_use]
    pub fn with_starts(&self, starts: Vec<Option<i64>>) -> Self {
        self.with_column("start", Arc::new(TimestampMicrosecondArray::from(starts).with_timezone(UTC)))
    }

    /// The events in `rows`, each below [`Self::len`], in that order.
    #[must_use]
    pub fn take(&self, rows: Vec<u32>) -> Self {
        let rows = UInt32Array::from(rows);
        Self::view(arrow_select::take::take_record_batch(&self.batch, &rows).expect("rows of this batch"))
    }

    /// The batch, with every column of [`Self::schema`].
    pub fn batch(&self) -> &RecordBatch {
        &self.batch
    }

    /// The batch without the columns that hold only nulls, which [`Self::try_from`] puts back.
    pub fn compact_batch(&self) -> RecordBatch {
        let used = |&i: &usize| !SCHEMA.field(i).is_nullable() || self.batch.column(i).null_count() < self.len();
        let columns: Vec<usize> = (0..self.batch.num_columns()).filter(used).collect();
        self.batch.project(&columns).expect("columns of this batch")
    }

    fn with_column(&self, name: &str, column: ArrayRef) -> Self {
        let mut columns = self.batch.columns().to_vec();
        columns[SCHEMA.index_of(name).expect("a column of events")] = column;
        Self::view(RecordBatch::try_new(Self::schema(), columns).expect("a column of the same type and length"))
    }

    /// `batch` has exactly [`Self::schema`].
    fn view(batch: RecordBatch) -> Self {
        let text = |name: &str| batch[name].as_string().clone();
        Self {
            process: text("process"),
            case: text("case"),
            activity: text("activity"),
            lifecycle: text("lifecycle"),
            start: batch["start"].as_primitive().clone(),
            time: batch["time"].as_primitive().clone(),
            instance: text("instance"),
            resources: Names::new(batch["resources"].as_list()),
            reads: Names::new(batch["reads"].as_list()),
            status: text("status"),
            id: text("id"),
            attributes: text("attributes"),
            verify_only: batch["verify_only"].as_boolean().clone(),
            environment: text("environment"),
            element: text("element"),
            version: text("version"),
            sequence: batch["sequence"].as_primitive().clone(),
            batch,
        }
    }
}

impl Default for Events {
    fn default() -> Self {
        EventsBuilder::default().finish()
    }
}

impl TryFrom<&RecordBatch> for Events {
    type Error = TableError;

    fn try_from(batch: &RecordBatch) -> Result<Self, TableError> {
        let mut columns = Vec::new();
        for field in SCHEMA.fields() {
            let column = find_column(batch, field)?;
            let is_gap = |&row: &usize| column.is_null(row);
            if !field.is_nullable() && column.null_count() > 0 {
                return Err(TableError::Value(field.name().clone(), (0..column.len()).find(is_gap).unwrap_or(0)));
            }
            if column.data_type() != field.data_type() {
                let (found, expected) = (column.data_type().clone(), field.data_type().clone());
                return Err(TableError::Type { column: field.name().clone(), found, expected });
            }
            columns.push(column);
        }
        Ok(Self::view(
            RecordBatch::try_new(Self::schema(), columns).expect("each column was checked against its field"),
        ))
    }
}

/// A list column, read without the allocation that `ListArray::value` makes.
#[derive(Clone, Debug)]
struct Names {
    lists: ListArray,
    names: StringArray,
}

impl Names {
    fn new(lists: &ListArray) -> Self {
        Self { lists: lists.clone(), names: lists.values().as_string().clone() }
    }

    #[inline]
    fn of(&self, row: usize) -> impl ExactSizeIterator<Item = &str> + Clone {
        let offsets = self.lists.value_offsets();
        (offsets[row] as usize..offsets[row + 1] as usize).map(|i| self.names.value(i))
    }
}
