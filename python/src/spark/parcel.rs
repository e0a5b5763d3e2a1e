//! The rows that travel between stages.

use std::sync::Arc;

use anyhow::{Context, Result};
use arrow_array::cast::AsArray;
use arrow_array::types::Int64Type;
use arrow_array::{ArrayRef, BinaryArray, Int64Array, RecordBatch, StringArray};
use arrow_buffer::Buffer;
use arrow_ipc::reader::StreamReader;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::DataType;
use serde::Serialize;
use serde::de::DeserializeOwned;
use weir_schemas::Events;

/// A parcel holds at most this many events or rows of a table.
pub const MAX_ROWS: usize = 1 << 15;

weir_schemas::words! {
    /// What a parcel holds.
    pub enum Kind {
        /// Events as they were decoded.
        Rows = "rows",
        /// Events that have been paired and filtered.
        Events = "events",
        /// Executions.
        Added = "added",
        /// Executions that a later row has paired anew.
        Removed = "removed",
        /// A `Report` for the driver.
        Report = "report",
        /// Rows of the result, as an Arrow stream.
        Table = "table",
        /// A `Fetched`, from Kafka.
        Fetched = "fetched",
        /// Nothing. Every topic was read to its end at the time in `order`.
        Idle = "idle",
        /// Nothing. No more events will come in this run.
        End = "end",
        /// Nothing. `order` is a time no later than any event of its sender.
        Begin = "begin",
        /// Nothing. `order` is the watermark.
        Watermark = "watermark",
    }
}

pub struct Parcel {
    /// The task that it is for.
    pub task: usize,
    pub kind: Kind,
    /// Its place among those of its `batch`, which is how events keep the order of the input.
    pub order: i64,
    /// In a stream, the micro-batch that made it.
    pub batch: i64,
    pub data: Buffer,
}

impl Parcel {
    pub fn from_batch(batch: &RecordBatch) -> Result<Vec<Self>> {
        let column = |name, data_type| {
            anyhow::Ok(arrow_cast::cast(batch.column_by_name(name).context("these rows are no parcels")?, &data_type)?)
        };
        let numbers = |name| anyhow::Ok(column(name, DataType::Int64)?.as_primitive::<Int64Type>().clone());
        let (tasks, orders, batches) = (numbers("task")?, numbers("order")?, numbers("batch")?);
        let (kinds, data) = (column("kind", DataType::Utf8)?, column("data", DataType::Binary)?);
        let parcel = |row| {
            Ok(Self {
                task: tasks.value(row) as usize,
                kind: Kind::from_word(kinds.as_string::<i32>().value(row)).context("a parcel is of no known kind")?,
                order: orders.value(row),
                batch: batches.value(row),
                data: data.as_binary::<i32>().value(row).into(),
            })
        };
        (0..batch.num_rows()).map(parcel).collect()
    }

    /// Those of `batches`, in order.
    pub fn sorted<'a>(batches: impl IntoIterator<Item = &'a RecordBatch>) -> Result<Vec<Self>> {
        let mut parcels = Vec::new();
        for batch in batches {
            parcels.extend(Self::from_batch(batch)?);
        }
        parcels.sort_by_key(|parcel| (parcel.batch, parcel.order));
        Ok(parcels)
    }

    pub fn events(&self) -> Result<Events> {
        Ok(Events::decode(self.data.clone())?)
    }

    pub fn value<T: DeserializeOwned>(&self) -> Result<T> {
        Ok(postcard::from_bytes(&self.data)?)
    }

    fn into_batch(self) -> Result<RecordBatch> {
        let number = |number: i64| Arc::new(Int64Array::from(vec![number])) as ArrayRef;
        Ok(RecordBatch::try_from_iter_with_nullable([
            ("task", number(self.task as i64), true),
            ("kind", Arc::new(StringArray::from(vec![self.kind.as_str()])), true),
            ("order", number(self.order), true),
            ("batch", number(self.batch), true),
            ("data", Arc::new(BinaryArray::from_vec(vec![&self.data])), true),
        ])?)
    }
}

/// Where a task's output goes.
pub struct Outbox<'a> {
    /// That of the parcels from now on.
    pub batch: i64,
    order: i64,
    send: Box<dyn FnMut(RecordBatch) -> Result<()> + 'a>,
}

impl<'a> Outbox<'a> {
    /// What the task with this `number` sends comes after what those before it do.
    pub fn new(number: usize, send: impl FnMut(RecordBatch) -> Result<()> + 'a) -> Self {
        Self { batch: 0, order: (number as i64) << 32, send: Box::new(send) }
    }

    pub fn events(&mut self, task: usize, kind: Kind, events: &Events) -> Result<()> {
        for first in (0..events.len()).step_by(MAX_ROWS) {
            let mut data = Vec::new();
            events.slice(first..events.len().min(first + MAX_ROWS)).encode(&mut data)?;
            self.bytes(task, kind, data)?;
        }
        Ok(())
    }

    pub fn value(&mut self, task: usize, kind: Kind, value: &impl Serialize) -> Result<()> {
        self.bytes(task, kind, postcard::to_stdvec(value)?)
    }

    pub fn table(&mut self, table: &RecordBatch) -> Result<()> {
        for first in (0..table.num_rows()).step_by(MAX_ROWS) {
            self.bytes(0, Kind::Table, encode(&table.slice(first, MAX_ROWS.min(table.num_rows() - first)))?)?;
        }
        Ok(())
    }

    /// Sends a parcel whose `order` is a time.
    pub fn time(&mut self, task: usize, kind: Kind, micros: i64) -> Result<()> {
        (self.send)(Parcel { task, kind, order: micros, batch: self.batch, data: Buffer::default() }.into_batch()?)
    }

    /// Sends rows that are no parcels.
    pub fn rows(&mut self, rows: RecordBatch) -> Result<()> {
        (self.send)(rows)
    }

    fn bytes(&mut self, task: usize, kind: Kind, data: Vec<u8>) -> Result<()> {
        self.order += 1;
        (self.send)(Parcel { task, kind, order: self.order, batch: self.batch, data: data.into() }.into_batch()?)
    }
}

pub fn encode(table: &RecordBatch) -> Result<Vec<u8>> {
    let mut writer = StreamWriter::try_new(Vec::new(), table.schema_ref())?;
    writer.write(table)?;
    Ok(writer.into_inner()?)
}

pub fn decode(bytes: &[u8]) -> Result<Vec<RecordBatch>> {
    Ok(StreamReader::try_new(bytes, None)?.collect::<Result<_, _>>()?)
}
