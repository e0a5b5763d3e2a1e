//! A plugin as the host sees it: safe calls onto its function table.

use std::ffi::{OsStr, c_void};
use std::mem::{MaybeUninit, offset_of};
use std::os::unix::ffi::OsStrExt;

use serde::de::DeserializeOwned;
use serde_json::Value;
use weir_schemas::{Doubt, Events, Finding, RecordBatch, Row, Time};

use super::abi::{Bytes, Entry, MAJOR, MINOR, Slice, Table, Version};
use super::call::call;
use super::items::{LentTable, lend_inputs};
use crate::{Console, Exit, Inputs, Manifest, Output, Plan, Plugin, Result, State, Stream};

/// A plugin, linked or loaded. Its errors, panics and malformed output all come back as errors.
///
/// Settings are the JSON form of `[plugins.NAME]`. The methods match those of [`Plugin`].
#[derive(Clone, Copy)]
pub struct Handle(&'static Table);

/// Calls a function of the table with a host and the given arguments.
macro_rules! invoke {
    ($table:expr, $console:expr, $function:ident($($argument:expr),*)) => {
        match $table.$function {
            // SAFETY: a `Handle` holds only a table that keeps to the header, and arguments outlive the call.
            Some(function) => call($console, |host| unsafe { function(host, $($argument),*) }),
            None => Err(concat!("the function table has no `", stringify!($function), "`").into()),
        }
    };
}

impl Handle {
    /// A plugin that is linked into this program.
    pub fn of<P: Plugin>() -> Self {
        Self(Table::of::<P>())
    }

    /// The plugin behind a library's entry symbol, if it was built for this version of the interface.
    ///
    /// # Safety
    /// `entry` keeps to some version of the header, and its library is never unloaded.
    pub unsafe fn from_entry(entry: Entry) -> Result<Self> {
        // SAFETY: the caller vouches for the function.
        let table = unsafe { entry() };
        // SAFETY: every version of the table starts with a `Version`.
        let version = unsafe { table.cast::<Version>().as_ref() };
        let &Version { major, minor, size } = version.ok_or("its entry symbol gave no function table")?;
        if major != MAJOR || minor > MINOR {
            let fix = "rebuild it with this weir's SDK";
            return Err(
                format!("built for plugin ABI {major}.{minor}, but this weir has {MAJOR}.{MINOR}: {fix}").into()
            );
        }
        let known = if minor == 0 { offset_of!(Table, stream_earliest) } else { size_of::<Table>() };
        if size < known {
            return Err(format!("its function table has {size} bytes, not {known}").into());
        }
        let mut whole = MaybeUninit::<Table>::zeroed();
        // SAFETY: version and size say that the table has `known` bytes. The functions past those stay null, or `None`.
        let whole = unsafe {
            std::ptr::copy_nonoverlapping(table.cast::<u8>(), whole.as_mut_ptr().cast(), known);
            whole.assume_init()
        };
        // Like its library, the table stays for good.
        Ok(Self(Box::leak(Box::new(whole))))
    }

    /// Its name, version, settings and commands.
    pub fn manifest(self) -> Result<Manifest> {
        parse_file(invoke!(self.0, None, describe())?, "manifest")
    }

    /// What these settings ask the daemon to run.
    pub fn plan(self, settings: &Value) -> Result<Plan> {
        if self.0.plan.is_none() {
            return Ok(Plan::default());
        }
        parse_file(invoke!(self.0, None, plan(settings.to_string().as_str().into()))?, "plan")
    }

    /// Opens its stream.
    pub fn open_stream(self, settings: &Value, inputs: &Inputs) -> Result<Box<dyn Stream>> {
        let (settings, mut stream) = (settings.to_string(), std::ptr::null_mut());
        lend_inputs(inputs, |items| invoke!(self.0, None, stream_open(settings.as_str().into(), items, &mut stream)))?;
        Ok(Box::new(StreamHandle { table: self.0, stream }))
    }

    /// Checks a job's files.
    pub fn check_job(self, settings: &Value, job: &str, inputs: &Inputs) -> Result<()> {
        if self.0.job_check.is_none() {
            return Ok(());
        }
        let settings = settings.to_string();
        lend_inputs(inputs, |items| invoke!(self.0, None, job_check(settings.as_str().into(), job.into(), items)))?;
        Ok(())
    }

    /// Runs a job.
    pub fn run_job(self, settings: &Value, job: &str, now: Time, inputs: &Inputs) -> Result<Output> {
        let settings = settings.to_string();
        lend_inputs(inputs, |items| invoke!(self.0, None, job_run(settings.as_str().into(), job.into(), now.0, items)))
    }

    /// Runs a command. `arguments` are its own, without its name or the standard flags.
    pub fn run_command(self, name: &str, arguments: &[impl AsRef<OsStr>], console: &dyn Console) -> Result<Exit> {
        let arguments: Vec<Bytes> = arguments.iter().map(|word| Bytes::lend(word.as_ref().as_bytes())).collect();
        let (format, mut exit) = (console.format().as_str(), 0);
        invoke!(self.0, Some(console), command_run(name.into(), Slice::lend(&arguments), format.into(), &mut exit))?;
        Ok(if exit == 0 { Exit::Fine } else { Exit::Findings })
    }
}

fn take_file(out: Output, name: &str) -> Result<Vec<u8>> {
    let file = out.files.into_iter().find(|(given, _)| given == name);
    Ok(file.ok_or_else(|| format!("malformed output: `{name}` is missing"))?.1)
}

fn parse_file<T: DeserializeOwned>(out: Output, name: &str) -> Result<T> {
    serde_json::from_slice(&take_file(out, name)?).map_err(|error| format!("malformed output `{name}`: {error}").into())
}

/// Adds a stream call's output to `out`. Its tables and files are findings, in Arrow or JSON, except for doubts.
fn merge(given: Output, out: &mut Output) -> Result<()> {
    let malformed = |name: &str, error: &dyn std::fmt::Display| format!("malformed output `{name}`: {error}");
    let mut findings = Vec::new();
    for (name, table) in &given.tables {
        match name.as_str() {
            "doubts" => out.doubts.extend(Doubt::from_batch(table).map_err(|error| malformed(name, &error))?),
            _ => findings.extend(Finding::from_batch(table).map_err(|error| malformed(name, &error))?),
        }
    }
    for (name, json) in &given.files {
        findings.extend(serde_json::from_slice::<Vec<Finding>>(json).map_err(|error| malformed(name, &error))?);
    }
    if findings.iter().any(|finding| finding.id.is_empty()) {
        return Err(malformed("findings", &"an id is empty").into());
    }
    out.findings.extend(findings);
    out.metrics.extend(given.metrics);
    out.logs.extend(given.logs);
    Ok(())
}

struct StreamHandle {
    table: &'static Table,
    stream: *mut c_void,
}

// SAFETY: the header lets a stream move between threads. It is not `Sync`, so calls never overlap.
unsafe impl Send for StreamHandle {}

impl Stream for StreamHandle {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        let mut events = LentTable::new(events.batch())?;
        merge(invoke!(self.table, None, stream_events(self.stream, &events.item("events")))?, out)
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        merge(invoke!(self.table, None, stream_advance(self.stream, watermark.0))?, out)
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        invoke!(self.table, None, stream_reset(self.stream, process.map(Bytes::from).as_ref(), case.into())).map(drop)
    }

    fn save(&self) -> Result<State> {
        let mut version = 0;
        let bytes = take_file(invoke!(self.table, None, stream_save(self.stream, &mut version))?, "state")?;
        Ok(State { version, bytes })
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        invoke!(self.table, None, stream_restore(self.stream, state.version, Bytes::lend(&state.bytes))).map(drop)
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        if self.table.stream_tables.is_none() {
            return Ok(Vec::new());
        }
        Ok(invoke!(self.table, None, stream_tables(self.stream))?.tables)
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Result<Option<Time>> {
        if self.table.stream_earliest.is_none() {
            return Ok(None);
        }
        let process = process.map(Bytes::from);
        let mut time = Time::MAX;
        invoke!(self.table, None, stream_earliest(self.stream, process.as_ref(), case.into(), &mut time.0))?;
        Ok((time < Time::MAX).then_some(time))
    }
}

impl Drop for StreamHandle {
    fn drop(&mut self) {
        if let Some(close) = self.table.stream_close {
            // SAFETY: the pointer came from this table's `stream_open`, and is not used again.
            unsafe { close(self.stream) };
        }
    }
}
