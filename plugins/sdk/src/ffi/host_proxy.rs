//! The host as a plugin sees it: safe calls onto the callbacks.

use std::ffi::c_void;
use std::path::PathBuf;

use weir_schemas::{Doubt, Events, Finding, RecordBatch, Row};

use super::abi::{Bytes, FAILED, Host, Item, OK, Request, Slice, Status};
use super::items::LentTable;
use super::{contain, message};
use crate::{Console, Error, Format, Order, Output, Result};

/// The callbacks of the call in progress.
#[derive(Clone, Copy)]
pub(super) struct HostProxy<'a>(&'a Host);

impl<'a> HostProxy<'a> {
    /// Does a call's work, and reports its error or panic to the host.
    ///
    /// # Safety
    /// `host` is what the host passed to the call in progress.
    pub(super) unsafe fn serve(host: &'a Host, work: impl FnOnce(Self) -> Result<()>) -> Status {
        let Err(error) = contain(|| work(Self(host))) else { return OK };
        // SAFETY: the context is this host's, and the message outlives the callback.
        unsafe { (host.fail)(host.context, message(&error).as_str().into()) }
    }

    pub(super) fn put_file(self, name: &str, bytes: &[u8]) -> Result<()> {
        // SAFETY: the item's parts outlive the callback.
        self.check(unsafe { (self.0.put)(self.0.context, &Item::file(name, bytes)) })
    }

    pub(super) fn put_table(self, name: &str, table: &RecordBatch) -> Result<()> {
        let mut table = LentTable::new(table)?;
        // SAFETY: the item's parts outlive the callback.
        self.check(unsafe { (self.0.put)(self.0.context, &table.item(name)) })
    }

    /// Lets `work` fill an output, and hands that over.
    pub(super) fn put_output(self, work: impl FnOnce(&mut Output) -> Result<()>) -> Result<()> {
        let mut out = Output::default();
        work(&mut out)?;
        for (level, line) in &out.logs {
            // SAFETY: the line outlives the callback.
            unsafe { (self.0.log)(self.0.context, *level as i32, line.as_str().into()) };
        }
        for metric in &out.metrics {
            let labels = metric.labels.iter().flat_map(|(name, value)| [name, value]);
            let labels: Vec<Bytes> = labels.map(|text| text.as_str().into()).collect();
            let (name, help) = (metric.name.as_str().into(), metric.help.as_str().into());
            // SAFETY: the texts and the list of labels outlive the callback.
            unsafe {
                (self.0.metric)(self.0.context, metric.kind as i32, name, help, Slice::lend(&labels), metric.value)
            };
        }
        if !out.findings.is_empty() {
            self.put_table("findings", &Finding::to_batch(&out.findings))?;
        }
        if !out.doubts.is_empty() {
            self.put_table("doubts", &Doubt::to_batch(&out.doubts))?;
        }
        out.tables.iter().try_for_each(|(name, table)| self.put_table(name, table))?;
        out.files.iter().try_for_each(|(name, bytes)| self.put_file(name, bytes))
    }

    fn read(self, request: &Request, each: &mut dyn FnMut(RecordBatch) -> Result<()>) -> Result<()> {
        let request = serde_json::to_vec(request)?;
        let mut receiver = Receiver { each, error: None };
        // SAFETY: `receive` is given the receiver that it expects, which outlives the callback.
        let status =
            unsafe { (self.0.read)(self.0.context, Bytes::lend(&request), (&raw mut receiver).cast(), receive) };
        receiver.error.map_or_else(|| self.check(status), Err)
    }

    fn check(self, status: Status) -> Result<()> {
        // SAFETY: the host's message is valid until the next callback, and is copied at once.
        if status == OK { Ok(()) } else { Err(unsafe { (self.0.error)(self.0.context).text() }.into()) }
    }
}

struct Receiver<'a> {
    each: &'a mut dyn FnMut(RecordBatch) -> Result<()>,
    error: Option<Error>,
}

unsafe extern "C" fn receive(receiver: *mut c_void, item: *const Item) -> Status {
    // SAFETY: the host passes back the pointer that `read` gave it, with an item of its own making.
    let (receiver, item) = unsafe { (&mut *receiver.cast::<Receiver<'_>>(), &*item) };
    // SAFETY: the host's tables follow the Arrow C Data Interface.
    receiver.error = contain(|| (receiver.each)(unsafe { item.take_table() }?)).err();
    if receiver.error.is_none() { OK } else { FAILED }
}

/// The console of a command that the host called.
pub(super) struct ConsoleProxy<'a> {
    pub(super) host: HostProxy<'a>,
    pub(super) format: Format,
}

impl Console for ConsoleProxy<'_> {
    fn events(&self, logs: &[PathBuf], order: Order, each: &mut dyn FnMut(&Events) -> Result<()>) -> Result<()> {
        self.host.read(&Request::Events { logs: logs.into(), order }, &mut |batch| each(&Events::try_from(&batch)?))
    }

    fn matrix(&self, logs: &[PathBuf]) -> Result<RecordBatch> {
        let mut matrix = None;
        self.host.read(&Request::Matrix { logs: logs.into() }, &mut |batch| {
            matrix = Some(batch);
            Ok(())
        })?;
        Ok(matrix.ok_or("the host gave no matrix")?)
    }

    fn format(&self) -> Format {
        self.format
    }

    fn write_table(&self, table: &RecordBatch) -> Result<()> {
        self.host.put_table("result", table)
    }

    fn write_document(&self, bytes: &[u8]) -> Result<()> {
        self.host.put_file("result", bytes)
    }
}
