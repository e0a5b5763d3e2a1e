//! A batch of events, read in place.

use std::borrow::Cow;
use std::sync::{Arc, LazyLock};

use arrow_array::cast::AsArray;
use arrow_array::{Array, BooleanArray, ListArray, RecordBatch, StringArray, TimestampMicrosecondArray, UInt32Array};
use arrow_schema::{Schema, SchemaRef};

use crate::table::{field, find_column};
use crate::{EventsBuilder, TableError, Time, digest};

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

    /// The same events without ids, instances and attributes, which are often most of their size.
    #[must_use]
    pub fn bare(&self) -> Self {
        let absent: arrow_array::ArrayRef = Arc::new(StringArray::new_null(self.len()));
        let mut columns = self.batch.columns().to_vec();
        for (column, field) in columns.iter_mut().zip(SCHEMA.fields()) {
            if ["id", "instance", "attributes"].contains(&field.name().as_str()) {
                *column = absent.clone();
            }
        }
        Self::view(RecordBatch::try_new(Self::schema(), columns).expect("these columns are text and may be null"))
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

    /// `batch` has exactly [`Self::schema`].
    pub(crate) fn view(batch: RecordBatch) -> Self {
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

/// One row of [`Events`].
#[derive(Clone, Copy)]
pub struct Event<'a> {
    events: &'a Events,
    row: usize,
}

impl<'a> Event<'a> {
    /// Its row in the batch.
    #[inline]
    pub fn row(self) -> usize {
        self.row
    }

    /// The process, which with [`Self::case`] names the case.
    #[inline]
    pub fn process(self) -> Option<&'a str> {
        self.text(&self.events.process)
    }

    /// The case. An execution without one is a case of its own.
    #[inline]
    pub fn case(self) -> Option<&'a str> {
        self.text(&self.events.case)
    }

    /// The activity, without its process.
    #[inline]
    pub fn activity(self) -> &'a str {
        self.events.activity.value(self.row)
    }

    /// The activity as it is shown: `process/activity` when there is a process.
    #[inline]
    pub fn label(self) -> Cow<'a, str> {
        match self.process() {
            Some(process) => format!("{process}/{}", self.activity()).into(),
            None => self.activity().into(),
        }
    }

    /// What happened. The column is null for an end.
    #[inline]
    pub fn lifecycle(self) -> Lifecycle<'a> {
        match self.text(&self.events.lifecycle) {
            None => Lifecycle::End,
            Some(Lifecycle::START) => Lifecycle::Start,
            Some(other) => Lifecycle::Other(other),
        }
    }

    /// For an end, when its execution started, if the row or pairing says so. An end with none is an instant.
    #[inline]
    pub fn start(self) -> Option<Time> {
        self.events.start.is_valid(self.row).then(|| Time(self.events.start.value(self.row)))
    }

    /// When it happened; for a row with both times, the end.
    #[inline]
    pub fn time(self) -> Time {
        Time(self.events.time.value(self.row))
    }

    /// What ties a start to its end, where the log says.
    #[inline]
    pub fn instance(self) -> Option<&'a str> {
        self.text(&self.events.instance)
    }

    /// The resources that it uses and may write.
    #[inline]
    pub fn resources(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.events.resources.of(self.row)
    }

    /// The resources that it only reads.
    #[inline]
    pub fn reads(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.events.reads.of(self.row)
    }

    /// How it ended. The column is null for [`Status::Ok`].
    #[inline]
    pub fn status(self) -> Status {
        self.text(&self.events.status).and_then(Status::from_word).unwrap_or(Status::Ok)
    }

    /// The id by which a redelivery is recognised.
    #[inline]
    pub fn id(self) -> Option<&'a str> {
        self.text(&self.events.id)
    }

    /// Every other field of the record, as the text of a JSON object.
    #[inline]
    pub fn attributes(self) -> Option<&'a str> {
        self.text(&self.events.attributes)
    }

    /// Whether it only encloses or waits, and so takes no part in risk.
    #[inline]
    pub fn verify_only(self) -> bool {
        self.events.verify_only.is_valid(self.row) && self.events.verify_only.value(self.row)
    }

    /// The event as a record of weir's own JSON format.
    pub fn to_json(self) -> serde_json::Value {
        let mut record: serde_json::Map<_, _> =
            self.attributes().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let mut set =
            |name: &str, value: Option<serde_json::Value>| record.extend(value.map(|value| (name.into(), value)));
        let texts = [("process", self.process()), ("case", self.case()), ("activity", Some(self.activity()))];
        texts
            .into_iter()
            .chain([("instance", self.instance()), ("id", self.id())])
            .for_each(|(name, text)| set(name, text.map(Into::into)));
        set("start", self.start().map(|start| start.to_string().into()));
        set(if self.start().is_some() { "end" } else { "time" }, Some(self.time().to_string().into()));
        set("lifecycle", self.start().is_none().then(|| self.lifecycle().as_str().into()));
        set("status", (self.status() != Status::Ok).then(|| self.status().as_str().into()));
        set("resource", (self.resources().len() > 0).then(|| self.resources().collect()));
        set("reads", (self.reads().len() > 0).then(|| self.reads().collect()));
        record.into()
    }

    /// What a duplicate of this event has in common with it. An event without an id has no duplicates.
    #[inline]
    pub fn fingerprint(self) -> Option<u128> {
        let id = self.id()?;
        let start = self.start().unwrap_or(Time::MIN);
        let times = u128::from(start.0.cast_unsigned()) << 64 | u128::from(self.time().0.cast_unsigned());
        let (process, case) = (self.process().unwrap_or_default(), self.case().unwrap_or_default());
        Some(digest(digest(0, [id, process, case, self.activity(), self.lifecycle().as_str()]), [times.to_le_bytes()]))
    }

    #[inline]
    fn text(self, column: &'a StringArray) -> Option<&'a str> {
        column.is_valid(self.row).then(|| column.value(self.row))
    }
}

/// The place of an event in its execution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Lifecycle<'a> {
    /// It began.
    Start,
    /// It ended, well or badly; [`Event::status`] says which.
    #[default]
    End,
    /// Anything else, such as `schedule`, in lower case. It pairs with nothing.
    Other(&'a str),
}

impl<'a> Lifecycle<'a> {
    const START: &'static str = "start";

    /// The word that logs use for it.
    pub fn as_str(self) -> &'a str {
        match self {
            Self::Start => Self::START,
            Self::End => "complete",
            Self::Other(word) => word,
        }
    }
}

crate::words! {
    /// How an execution ended.
    #[derive(Default)]
    pub enum Status {
        /// It succeeded, or the log does not say.
        #[default]
        Ok = "ok",
        /// It failed.
        Failed = "failed",
        /// It was stopped from outside.
        Cancelled = "cancelled",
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
