//! The rows of an Arrow table to their events.
//!
//! A row means what it would as a JSON object. A table of plain rows is mapped a column at a time, by the same
//! [`Plan`]. Any other, such as one with a bad row, is written out as JSON and read like that, so only that path has
//! rejects, JSON paths and presets.

mod as_json;
mod columns;

use std::sync::Arc;

use arrow_array::builder::{ArrayBuilder, StringBuilder};
use arrow_array::cast::AsArray;
use arrow_array::{Array, ArrayRef, RecordBatch, StringArray, StructArray, TimestampMicrosecondArray};
use arrow_buffer::NullBufferBuilder;
use arrow_schema::{ArrowError, DataType};
use weir_schemas::{EXECUTION_COLUMNS, Event, Events, Lifecycle, Status};

pub(crate) use self::as_json::{Writer, row_writer};
use self::as_json::{used_items, writer};
use self::columns::{TimeColumn, resource_lists, texts};
use super::event::{FINE, Timing, place_in_time, read_status};
use super::words::Outcome;
use super::{DefaultNames, Plan, RecordDecoder, compose_names, json};
use crate::Decoded;
use crate::limits::{MAX_FIELDS, MAX_RECORD_BYTES};
use crate::mapping::Role;

/// The [`size`] of a table that makes one batch. No row of such a table can be over the limit on a record.
pub(crate) const BATCH_BYTES: usize = 1 << 20;
/// What [`size`] allows for the punctuation around a value or a name.
const PUNCTUATION_BYTES: usize = 4;

/// The roles whose text goes into the column of the same name.
const NAME_ROLES: [Role; 5] = [Role::Process, Role::Case, Role::Activity, Role::Instance, Role::Id];

impl RecordDecoder {
    /// Decodes a table whose strings are views, and which has at most [`BATCH_BYTES`] or else one row.
    ///
    /// `position` says where a row stood, and is called only for a reject.
    pub fn read_table(
        mut self,
        table: &RecordBatch,
        position: impl Fn(usize) -> String,
    ) -> Result<Decoded, ArrowError> {
        if let Some(events) = self.own_executions(table).or_else(|| self.map_columns(table)) {
            return Ok(Decoded { events: compose_names(events), ..Decoded::default() });
        }
        let write_row = row_writer(table)?;
        let mut record = String::new();
        for row in 0..table.num_rows() {
            record.clear();
            write_row(row, &mut record);
            self.push_bytes(record.as_bytes(), &|| position(row));
        }
        Ok(self.output.finish())
    }

    /// The events of one of a daemon's `executions/*.parquet`, which says more of them than a log can.
    fn own_executions(&self, table: &RecordBatch) -> Option<Events> {
        let names = table.schema_ref().fields().iter().map(|field| field.name());
        // A preset is for the other logs of the command, as no engine writes these columns.
        let is_mapped = self.engine.is_none() && self.decoder.mapping().named().next().is_some();
        if is_mapped || !names.eq(EXECUTION_COLUMNS) || size(table) > MAX_RECORD_BYTES {
            return None;
        }
        let schema = Events::schema();
        let typed = |name| {
            let field = schema.field_with_name(Events::column_of_executions(name)).ok()?;
            Some((name, arrow_cast::cast(&table[name], field.data_type()).ok()?))
        };
        let columns: Vec<_> = EXECUTION_COLUMNS.into_iter().map(typed).collect::<Option<_>>()?;
        let events = Events::from_executions_table(&RecordBatch::try_from_iter(columns).ok()?).ok()?;
        let is_object = |text: &str| text.starts_with('{') && serde_json::from_str::<serde_json::Value>(text).is_ok();
        let is_sound = |event: Event<'_>| {
            event.start().is_some_and(|start| start <= event.time()) && event.attributes().is_none_or(is_object)
        };
        let is_sound = events.iter().all(is_sound);
        is_sound.then_some(events)
    }

    /// The events, if every row plainly is one.
    fn map_columns(&mut self, table: &RecordBatch) -> Option<Events> {
        let may_be_too_large = table.num_columns() > MAX_FIELDS || (table.num_rows() == 1 && size(table) > BATCH_BYTES);
        if self.engine.is_some() || self.path.is_some() || may_be_too_large {
            return None;
        }
        let names = table.schema_ref().fields().iter().map(|field| field.name().clone());
        let plan = Plan::new(names.collect(), self.decoder.mapping(), DefaultNames::Usual);
        let has_plain_times = plan.column(Role::Duration).is_none() && !plan.is_untimed;
        if plan.problem.is_some() || plan.history.is_some() || !plan.paths.is_empty() || !has_plain_times {
            return None;
        }
        let mut columns = self.interpret_rows(table, &plan)?;
        for role in NAME_ROLES {
            if let Some(column) = plan.column(role) {
                columns.push((role.as_str(), Arc::new(texts(table.column(column))?)));
            }
        }
        if let Some(column) = plan.column(Role::Resource) {
            columns.push(("resources", resource_lists(table.column(column))?));
        }
        // This fails if a row has no activity.
        Events::try_from(&RecordBatch::try_from_iter(columns).ok()?).ok()
    }

    /// The columns of the events that depend on several fields of a row.
    fn interpret_rows(&mut self, table: &RecordBatch, plan: &Plan) -> Option<Vec<(&'static str, ArrayRef)>> {
        let rows = table.num_rows();
        let column = |role| plan.column(role).map(|column| table.column(column));
        let words = |role| column(role).map_or_else(|| Some(StringArray::new_null(rows)), texts);
        let lifecycle_words = words(Role::Lifecycle)?;
        let status_words = words(Role::Status)?;
        let times = &mut self.writer.times;
        let start_column = TimeColumn::new(column(Role::Start), times)?;
        let end_column = TimeColumn::new(column(Role::End), times)?;
        let time_column = TimeColumn::new(column(Role::Time), times)?;
        let mut attribute_writer = AttributeWriter::new(table, plan)?;

        let mut starts = Vec::with_capacity(rows);
        let mut has_start = NullBufferBuilder::new(rows);
        let mut event_times = Vec::with_capacity(rows);
        let mut lifecycles = SparseTexts::default();
        let mut statuses = SparseTexts::default();
        let mut attributes = SparseTexts::default();
        for row in 0..rows {
            let (lifecycle, outcome) = match lifecycle_words.value(row) {
                "" => (Lifecycle::End, FINE),
                word => self.writer.lifecycles.read(word),
            };
            let start = start_column.read(row, times)?;
            let end = match end_column.read(row, times)? {
                None => time_column.read(row, times)?,
                end => end,
            };
            let has_lifecycle = !lifecycle_words.value(row).is_empty();
            let Timing { lifecycle, start, time } = place_in_time(lifecycle, has_lifecycle, start, end).ok()??;
            let (outcome, keeps_status) =
                read_status(status_words.value(row), outcome, &mut self.writer.statuses).ok()?;
            let Outcome::Ended(status) = outcome else { return None };

            starts.push(start.unwrap_or_default().0);
            has_start.append(start.is_some());
            event_times.push(time.0);
            if lifecycle != Lifecycle::End {
                lifecycles.set(row, lifecycle.as_str());
            }
            if status != Status::Ok {
                statuses.set(row, status.as_str());
            }
            if let Some(object) = attribute_writer.write(row, keeps_status) {
                attributes.set(row, object);
            }
        }

        let time_type = Events::schema().field_with_name("time").ok()?.data_type().clone();
        let starts = TimestampMicrosecondArray::new(starts.into(), has_start.finish());
        Some(vec![
            ("start", Arc::new(starts.with_data_type(time_type.clone()))),
            ("time", Arc::new(TimestampMicrosecondArray::from(event_times).with_data_type(time_type))),
            ("lifecycle", lifecycles.finish(rows)),
            ("status", statuses.finish(rows)),
            ("attributes", attributes.finish(rows)),
        ])
    }
}

/// Roughly the bytes of the table's rows as JSON objects. Escapes and digits can make them several times as many.
pub(crate) fn size(table: &RecordBatch) -> usize {
    column_size(&StructArray::from(table.clone()))
}

fn column_size(column: &dyn Array) -> usize {
    // The low half of a view's first word is the length of its string.
    let view_bytes = |views: &[u128]| views.iter().map(|&view| view as u32 as usize).sum();
    let values = match column.data_type() {
        DataType::Utf8View => view_bytes(column.as_string_view().views()),
        DataType::BinaryView => view_bytes(column.as_binary_view().views()),
        DataType::FixedSizeBinary(width) => column.len() * *width as usize,
        DataType::Struct(fields) => {
            let names: usize = fields.iter().map(|field| field.name().len()).sum();
            let members: usize = column.as_struct().columns().iter().map(|member| column_size(member)).sum();
            names * column.len() + members
        }
        DataType::List(_) => {
            let lists = column.as_list::<i32>();
            column_size(&used_items(lists.values(), lists.value_offsets()))
        }
        DataType::Map(..) => {
            let maps = column.as_map();
            let used_size = |items| column_size(&used_items(items, maps.value_offsets()));
            used_size(maps.keys()) + used_size(maps.values())
        }
        other => column.len() * other.primitive_width().unwrap_or(1),
    };
    values + column.len() * PUNCTUATION_BYTES
}

/// Writes the columns that have no role as one JSON object a row.
struct AttributeWriter {
    members: Vec<Member>,
    /// The status column, which is an attribute of some rows.
    status: Option<Member>,
    object: String,
}

struct Member {
    /// Its name as a JSON string, and a colon.
    key: String,
    write: Writer,
}

impl AttributeWriter {
    fn new(table: &RecordBatch, plan: &Plan) -> Option<Self> {
        let member = |column: usize| {
            let mut key = String::new();
            json::write_string(&mut key, &plan.names()[column]);
            writer(table.column(column)).map(|write| Member { key: key + ":", write })
        };
        let members = plan.attributes.iter().copied().map(member).collect::<Result<_, _>>().ok()?;
        let status = plan.column(Role::Status).map(member).transpose().ok()?;
        Some(Self { members, status, object: String::new() })
    }

    /// Null values are left out.
    #[inline(always)]
    fn write(&mut self, row: usize, with_status: bool) -> Option<&str> {
        if self.members.is_empty() && !with_status {
            return None;
        }
        let object = &mut self.object;
        object.clear();
        for member in self.members.iter().chain(self.status.iter().filter(|_| with_status)) {
            let member_start = object.len();
            object.push(if member_start == 0 { '{' } else { ',' });
            object.push_str(&member.key);
            let value_start = object.len();
            (member.write)(row, object);
            if &object[value_start..] == "null" {
                object.truncate(member_start);
            }
        }
        json::close_object(object)
    }
}

/// A text column in the making, in which a row that is not set costs next to nothing.
#[derive(Default)]
struct SparseTexts(StringBuilder);

impl SparseTexts {
    /// Rows must be set in order.
    fn set(&mut self, row: usize, text: &str) {
        if self.0.len() < row {
            self.0.append_nulls(row - self.0.len());
        }
        self.0.append_value(text);
    }

    fn finish(mut self, rows: usize) -> ArrayRef {
        if self.0.is_empty() {
            return Arc::new(StringArray::new_null(rows));
        }
        self.0.append_nulls(rows - self.0.len());
        Arc::new(self.0.finish())
    }
}
