//! The C types. `include/weir_plugin.h` declares the same ones, and says what each field means.
#![allow(missing_docs, reason = "the header is the reference")]

use std::ffi::c_void;
use std::path::PathBuf;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema};
use serde::{Deserialize, Serialize};

use crate::Order;

/// Changes when a plugin built for the version before would no longer work.
pub const MAJOR: u32 = 1;
/// Grows when fields are added to the end of [`Table`] or [`Host`].
pub const MINOR: u32 = 1;

pub type Status = i32;
pub const OK: Status = 0;
pub const FAILED: Status = 1;

/// The type of the symbol `weir_plugin_<name>`.
pub type Entry = unsafe extern "C" fn() -> *const Table;
pub type Receive = unsafe extern "C" fn(receiver: *mut c_void, item: *const Item) -> Status;

/// An array that is lent for the length of a call.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Slice<T> {
    pub data: *const T,
    pub len: usize,
}

pub type Bytes = Slice<u8>;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Item {
    pub name: Bytes,
    pub path: Bytes,
    pub bytes: Bytes,
    pub schema: *const FFI_ArrowSchema,
    pub array: *mut FFI_ArrowArray,
}

#[repr(C)]
pub struct Host {
    pub context: *mut c_void,
    pub fail: unsafe extern "C" fn(*mut c_void, Bytes) -> Status,
    pub log: unsafe extern "C" fn(*mut c_void, i32, Bytes),
    pub metric: unsafe extern "C" fn(*mut c_void, i32, Bytes, Bytes, Slice<Bytes>, f64),
    pub put: unsafe extern "C" fn(*mut c_void, *const Item) -> Status,
    pub read: unsafe extern "C" fn(*mut c_void, Bytes, *mut c_void, Receive) -> Status,
    pub error: unsafe extern "C" fn(*mut c_void) -> Bytes,
}

/// The start of the table, which is the same in every version.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
    pub size: usize,
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Table {
    pub version: Version,
    pub describe: Option<unsafe extern "C" fn(&Host) -> Status>,
    pub plan: Option<unsafe extern "C" fn(&Host, Bytes) -> Status>,
    pub stream_open: Option<unsafe extern "C" fn(&Host, Bytes, Slice<Item>, &mut *mut c_void) -> Status>,
    pub stream_events: Option<unsafe extern "C" fn(&Host, *mut c_void, &Item) -> Status>,
    pub stream_advance: Option<unsafe extern "C" fn(&Host, *mut c_void, i64) -> Status>,
    pub stream_reset: Option<unsafe extern "C" fn(&Host, *mut c_void, Option<&Bytes>, Bytes) -> Status>,
    pub stream_save: Option<unsafe extern "C" fn(&Host, *mut c_void, &mut u32) -> Status>,
    pub stream_restore: Option<unsafe extern "C" fn(&Host, *mut c_void, u32, Bytes) -> Status>,
    pub stream_tables: Option<unsafe extern "C" fn(&Host, *mut c_void) -> Status>,
    pub stream_close: Option<unsafe extern "C" fn(*mut c_void)>,
    pub job_check: Option<unsafe extern "C" fn(&Host, Bytes, Bytes, Slice<Item>) -> Status>,
    pub job_run: Option<unsafe extern "C" fn(&Host, Bytes, Bytes, i64, Slice<Item>) -> Status>,
    pub command_run: Option<unsafe extern "C" fn(&Host, Bytes, Slice<Bytes>, Bytes, &mut i32) -> Status>,
    pub stream_earliest: Option<unsafe extern "C" fn(&Host, *mut c_void, Option<&Bytes>, Bytes, &mut i64) -> Status>,
}

/// The JSON that a command gives to [`Host::read`].
#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Request {
    Events { logs: Vec<PathBuf>, order: Order },
    Matrix { logs: Vec<PathBuf> },
}

impl<T> Slice<T> {
    pub(super) fn lend(values: &[T]) -> Self {
        Self { data: values.as_ptr(), len: values.len() }
    }

    /// # Safety
    /// `data` is null, or points to `len` values that outlive `'a`.
    pub(super) unsafe fn get<'a>(self) -> &'a [T] {
        // SAFETY: the caller vouches for the values, and null is dealt with here.
        if self.data.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(self.data, self.len) } }
    }
}

impl Bytes {
    /// # Safety
    /// As for [`Self::get`].
    pub(super) unsafe fn text(self) -> String {
        // SAFETY: the caller's promise is the same.
        String::from_utf8_lossy(unsafe { self.get() }).into()
    }
}

impl From<&str> for Bytes {
    fn from(text: &str) -> Self {
        Self::lend(text.as_bytes())
    }
}
