//! The C functions of a plugin written against the safe traits.
//!
//! Each is called only by a host that keeps to the header: its arguments are valid until it returns, and a stream
//! pointer is one that `stream_open` gave out, is not closed, and is used by one thread at a time.

use std::ffi::{OsStr, c_void};
use std::os::unix::ffi::OsStrExt;

use serde::de::DeserializeOwned;
use weir_schemas::{Events, Time};

use super::abi::{Bytes, Host, Item, MAJOR, MINOR, Slice, Status, Table, Version};
use super::contain;
use super::host_proxy::{ConsoleProxy, HostProxy};
use super::items::take_inputs;
use crate::{Format, Manifest, Plugin, Result, State, Stream};

impl Table {
    /// The table of `P`.
    pub fn of<P: Plugin>() -> &'static Self {
        &const {
            Self {
                version: Version { major: MAJOR, minor: MINOR, size: size_of::<Self>() },
                describe: Some(describe::<P>),
                plan: Some(plan::<P>),
                stream_open: Some(stream_open::<P>),
                stream_events: Some(stream_events),
                stream_advance: Some(stream_advance),
                stream_reset: Some(stream_reset),
                stream_save: Some(stream_save),
                stream_restore: Some(stream_restore),
                stream_tables: Some(stream_tables),
                stream_close: Some(stream_close),
                job_check: Some(job_check::<P>),
                job_run: Some(job_run::<P>),
                command_run: Some(command_run::<P>),
                stream_earliest: Some(stream_earliest),
            }
        }
    }
}

/// What a stream pointer points to. It is empty after a failure, which may have left the state half changed.
type Slot = Option<Box<dyn Stream>>;

fn parse_settings<S: DeserializeOwned>(json: &[u8]) -> Result<S> {
    // By way of a value, so that errors give the key and not a position in JSON that the user never wrote.
    Ok(serde_path_to_error::deserialize(serde_json::from_slice::<serde_json::Value>(json)?)?)
}

unsafe extern "C" fn describe<P: Plugin>(host: &Host) -> Status {
    // SAFETY: see the module's contract.
    unsafe { HostProxy::serve(host, |host| host.put_file("manifest", &serde_json::to_vec(&Manifest::of::<P>())?)) }
}

unsafe extern "C" fn plan<P: Plugin>(host: &Host, settings: Bytes) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        HostProxy::serve(host, |host| {
            let plan = P::plan(&parse_settings(settings.get())?)?;
            host.put_file("plan", &serde_json::to_vec(&plan)?)
        })
    }
}

unsafe extern "C" fn stream_open<P: Plugin>(
    host: &Host,
    settings: Bytes,
    inputs: Slice<Item>,
    stream: &mut *mut c_void,
) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        HostProxy::serve(host, |_| {
            let slot: Slot = Some(P::open_stream(&parse_settings(settings.get())?, &take_inputs(inputs)?)?);
            *stream = Box::into_raw(Box::new(slot)).cast();
            Ok(())
        })
    }
}

unsafe fn serve_stream(
    host: &Host,
    stream: *mut c_void,
    work: impl FnOnce(HostProxy<'_>, &mut dyn Stream) -> Result<()>,
) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        HostProxy::serve(host, |host| {
            let slot = &mut *stream.cast::<Slot>();
            let mut stream = slot.take().ok_or("the stream failed earlier")?;
            // Contained here, so that the stream's destructor does not run while unwinding.
            contain(|| work(host, stream.as_mut()))?;
            *slot = Some(stream);
            Ok(())
        })
    }
}

unsafe extern "C" fn stream_events(host: &Host, stream: *mut c_void, events: &Item) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        serve_stream(host, stream, |host, stream| {
            let events = Events::try_from(&events.take_table()?)?;
            host.put_output(|out| stream.events(&events, out))
        })
    }
}

unsafe extern "C" fn stream_advance(host: &Host, stream: *mut c_void, watermark: i64) -> Status {
    // SAFETY: see the module's contract.
    unsafe { serve_stream(host, stream, |host, stream| host.put_output(|out| stream.advance(Time(watermark), out))) }
}

unsafe extern "C" fn stream_reset(host: &Host, stream: *mut c_void, process: Option<&Bytes>, case: Bytes) -> Status {
    // SAFETY: see the module's contract.
    unsafe { serve_stream(host, stream, |_, stream| stream.reset(process.map(|p| p.text()).as_deref(), &case.text())) }
}

unsafe extern "C" fn stream_earliest(
    host: &Host,
    stream: *mut c_void,
    process: Option<&Bytes>,
    case: Bytes,
    time: &mut i64,
) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        serve_stream(host, stream, |_, stream| {
            if let Some(earliest) = stream.earliest_event(process.map(|p| p.text()).as_deref(), &case.text())? {
                *time = earliest.0;
            }
            Ok(())
        })
    }
}

unsafe extern "C" fn stream_save(host: &Host, stream: *mut c_void, version: &mut u32) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        serve_stream(host, stream, |host, stream| {
            let state = stream.save()?;
            *version = state.version;
            host.put_file("state", &state.bytes)
        })
    }
}

unsafe extern "C" fn stream_restore(host: &Host, stream: *mut c_void, version: u32, bytes: Bytes) -> Status {
    // SAFETY: see the module's contract.
    unsafe { serve_stream(host, stream, |_, stream| stream.restore(&State { version, bytes: bytes.get().into() })) }
}

unsafe extern "C" fn stream_tables(host: &Host, stream: *mut c_void) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        serve_stream(host, stream, |host, stream| {
            stream.tables()?.iter().try_for_each(|(name, table)| host.put_table(name, table))
        })
    }
}

unsafe extern "C" fn stream_close(stream: *mut c_void) {
    // SAFETY: this is the box that `stream_open` gave out, and the host does not use it again.
    let slot = unsafe { Box::from_raw(stream.cast::<Slot>()) };
    // Nobody is left to tell of a panic in the destructor.
    let _ = contain(|| {
        drop(slot);
        Ok(())
    });
}

unsafe extern "C" fn job_check<P: Plugin>(host: &Host, settings: Bytes, job: Bytes, inputs: Slice<Item>) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        HostProxy::serve(host, |_| P::check_job(&parse_settings(settings.get())?, &job.text(), &take_inputs(inputs)?))
    }
}

unsafe extern "C" fn job_run<P: Plugin>(
    host: &Host,
    settings: Bytes,
    job: Bytes,
    now: i64,
    inputs: Slice<Item>,
) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        HostProxy::serve(host, |host| {
            let (settings, inputs) = (parse_settings(settings.get())?, take_inputs(inputs)?);
            host.put_output(|out| P::run_job(&settings, &job.text(), Time(now), &inputs, out))
        })
    }
}

unsafe extern "C" fn command_run<P: Plugin>(
    host: &Host,
    name: Bytes,
    arguments: Slice<Bytes>,
    format: Bytes,
    exit: &mut i32,
) -> Status {
    // SAFETY: see the module's contract.
    unsafe {
        HostProxy::serve(host, |host| {
            let name = name.text();
            let command = P::commands().into_iter().find(|command| command.name() == name);
            let command = command.ok_or_else(|| format!("there is no command `{name}`"))?;
            let arguments = arguments.get().iter().map(|argument| OsStr::from_bytes(argument.get()).into()).collect();
            let format = Format::from_word(&format.text()).unwrap_or_default();
            *exit = command.run(arguments, &ConsoleProxy { host, format })? as i32;
            Ok(())
        })
    }
}
