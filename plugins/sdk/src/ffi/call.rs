//! One call into a plugin: the callbacks that the host offers, and what they collect.
//!
//! A callback is called only by a plugin that keeps to the header: with the context it was given, on the calling
//! thread, before the call returns, and with arguments that are valid until the callback returns.

use std::cell::RefCell;
use std::ffi::c_void;

use arrow_array::{Array, RecordBatch};
use arrow_schema::DataType;

use super::abi::{Bytes, FAILED, Host, Item, OK, Receive, Request, Slice, Status};
use super::items::LentTable;
use super::{contain, message};
use crate::{Console, Level, Metric, MetricKind, Output, Result};

/// Makes a call and returns what the plugin handed over. With a `console`, tables and files go there instead.
pub(super) fn call(console: Option<&dyn Console>, function: impl FnOnce(&Host) -> Status) -> Result<Output> {
    let call = Call { console, out: RefCell::default(), error: RefCell::default() };
    let context = (&raw const call).cast_mut().cast();
    let status = function(&Host { context, fail, log, metric, put, read, error });
    match call.error.into_inner() {
        // A plugin that ignores the refusal of its output has not succeeded.
        Some(message) if status != OK || console.is_none() => Err(message.into()),
        None if status != OK => Err("failed without saying why".into()),
        _ => Ok(call.out.into_inner()),
    }
}

struct Call<'a> {
    console: Option<&'a dyn Console>,
    out: RefCell<Output>,
    error: RefCell<Option<String>>,
}

impl Call<'_> {
    /// # Safety
    /// `context` is that of a call in progress.
    unsafe fn of<'a>(context: *mut c_void) -> &'a Self {
        // SAFETY: `call` made the context from a `Call` that outlives the plugin's function.
        unsafe { &*context.cast() }
    }

    fn attempt(&self, work: impl FnOnce() -> Result<()>) -> Status {
        let Err(error) = contain(work) else { return OK };
        self.error.replace(Some(message(&error)));
        FAILED
    }

    fn put_table(&self, name: String, table: RecordBatch) -> Result<()> {
        match self.console {
            Some(console) => console.write_table(&table)?,
            None => self.out.borrow_mut().tables.push((name, table)),
        }
        Ok(())
    }

    fn put_file(&self, name: String, bytes: &[u8]) -> Result<()> {
        match self.console {
            Some(console) => console.write_document(bytes)?,
            None => self.out.borrow_mut().files.push((name, bytes.into())),
        }
        Ok(())
    }

    fn read(&self, request: &[u8], mut send: impl FnMut(&RecordBatch) -> Result<()>) -> Result<()> {
        let console = self.console.ok_or("only commands may read logs")?;
        match serde_json::from_slice(request).map_err(|error| format!("malformed request: {error}"))? {
            Request::Events { logs, order } => console.events(&logs, order, &mut |events| send(events.batch())),
            Request::Matrix { logs } => send(&console.matrix(&logs)?),
        }
    }
}

/// Importing a table does not look at its offsets or text.
fn validated(table: RecordBatch) -> Result<RecordBatch> {
    if table.num_columns() == 0 {
        return Err("the table has no columns".into());
    }
    for (field, column) in table.schema_ref().fields().iter().zip(table.columns()) {
        if !is_plain(field.data_type()) {
            return Err(format!("column `{}` is {}, which weir cannot store", field.name(), field.data_type()).into());
        }
        column.to_data().validate_full()?;
    }
    Ok(table)
}

/// Whether every one of the host's writers takes a column of this type.
fn is_plain(data_type: &DataType) -> bool {
    use DataType::{Boolean, Date32, LargeUtf8, List, Timestamp, Utf8};
    match data_type {
        Boolean | Utf8 | LargeUtf8 | Date32 | Timestamp(..) => true,
        List(item) => is_plain(item.data_type()),
        other => other.is_integer() || other.is_floating(),
    }
}

unsafe extern "C" fn fail(context: *mut c_void, message: Bytes) -> Status {
    // SAFETY: see the module's contract.
    unsafe { Call::of(context).error.replace(Some(message.text())) };
    FAILED
}

unsafe extern "C" fn log(context: *mut c_void, level: i32, line: Bytes) {
    let known = [Level::Debug, Level::Info, Level::Warning].into_iter().find(|&known| known as i32 == level);
    // SAFETY: see the module's contract.
    unsafe { Call::of(context).out.borrow_mut().log(known.unwrap_or(Level::Error), line.text()) };
}

unsafe extern "C" fn metric(
    context: *mut c_void,
    kind: i32,
    name: Bytes,
    help: Bytes,
    labels: Slice<Bytes>,
    value: f64,
) {
    let kind = if kind == MetricKind::Counter as i32 { MetricKind::Counter } else { MetricKind::Gauge };
    // SAFETY: see the module's contract.
    unsafe {
        let labels = labels.get().as_chunks().0.iter().map(|[name, value]| (name.text(), value.text())).collect();
        Call::of(context).out.borrow_mut().metrics.push(Metric {
            kind,
            name: name.text(),
            help: help.text(),
            labels,
            value,
        });
    }
}

unsafe extern "C" fn put(context: *mut c_void, item: *const Item) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        let call = Call::of(context);
        call.attempt(|| {
            let item = item.as_ref().ok_or("malformed output: the item is null")?;
            let name = item.name.text();
            if !item.is_table() {
                return call.put_file(name, item.bytes.get());
            }
            let table = contain(|| validated(item.take_table()?));
            let table = table.map_err(|error| format!("malformed output `{name}`: {error}"))?;
            call.put_table(name, table)
        })
    }
}

unsafe extern "C" fn read(context: *mut c_void, request: Bytes, receiver: *mut c_void, receive: Receive) -> Status {
    // SAFETY: see the module's contract. Each table outlives the plugin's `receive`.
    unsafe {
        let call = Call::of(context);
        call.attempt(|| {
            call.read(request.get(), |table| match receive(receiver, &LentTable::new(table)?.item("table")) {
                OK => Ok(()),
                _ => Err("the command stopped reading".into()),
            })
        })
    }
}

unsafe extern "C" fn error(context: *mut c_void) -> Bytes {
    // SAFETY: see the module's contract. The text stays in place until another callback fails.
    unsafe { Call::of(context) }.error.borrow().as_deref().unwrap_or_default().into()
}
