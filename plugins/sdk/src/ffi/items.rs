//! Tables and files on their way across the boundary.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::ptr;
use std::sync::Arc;

use arrow_array::ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi, to_ffi};
use arrow_array::{Array, RecordBatch, RecordBatchOptions, StructArray};
use arrow_schema::{DataType, Schema};

use super::abi::{Bytes, Item, Slice};
use crate::{Inputs, Result};

impl Item {
    /// A file, valid for as long as `name` and `bytes` are.
    pub(super) fn file(name: &str, bytes: &[u8]) -> Self {
        let (schema, array) = (ptr::null(), ptr::null_mut());
        Self { name: name.into(), path: "".into(), bytes: Bytes::lend(bytes), schema, array }
    }

    pub(super) fn is_table(&self) -> bool {
        !self.array.is_null()
    }

    /// Moves the table out of the item. Its buffers are shared, not copied, and their contents are not checked.
    ///
    /// # Safety
    /// `schema` and `array` are null or follow the Arrow C Data Interface.
    pub(super) unsafe fn take_table(&self) -> Result<RecordBatch> {
        if self.schema.is_null() || self.array.is_null() {
            return Err("a table lacks its schema or its array".into());
        }
        // SAFETY: neither is null, and the receiver of an item may move its array.
        let (array, schema) = unsafe { (FFI_ArrowArray::from_raw(self.array), &*self.schema) };
        if array.is_released() {
            return Err("a table has already been released".into());
        }
        // SAFETY: the caller vouches for the layout.
        let data = unsafe { from_ffi(array, schema) }?;
        data.validate()?;
        if !matches!(data.data_type(), DataType::Struct(_)) || data.null_count() > 0 {
            return Err(format!("a table must be a struct array without nulls, not {}", data.data_type()).into());
        }
        let options = RecordBatchOptions::new().with_row_count(Some(data.len()));
        let (fields, columns, _) = StructArray::from(data).into_parts();
        Ok(RecordBatch::try_new_with_options(Arc::new(Schema::new(fields)), columns, &options)?)
    }
}

/// A table in C form. Dropping it releases whatever the receiver did not move out.
pub(super) struct LentTable(FFI_ArrowArray, FFI_ArrowSchema);

impl LentTable {
    pub(super) fn new(table: &RecordBatch) -> Result<Self> {
        let (array, schema) = to_ffi(&StructArray::from(table.clone()).into_data())?;
        Ok(Self(array, schema))
    }

    /// The item, valid for as long as `self` stays in place.
    pub(super) fn item(&mut self, name: &str) -> Item {
        Item { array: &raw mut self.0, schema: &raw const self.1, ..Item::file(name, &[]) }
    }
}

/// Lends `inputs` as items for the length of `call`.
pub(super) fn lend_inputs<T>(inputs: &Inputs, call: impl FnOnce(Slice<Item>) -> Result<T>) -> Result<T> {
    let mut lent = inputs.tables.iter().map(|(_, table)| LentTable::new(table)).collect::<Result<Vec<_>>>()?;
    let tables = lent.iter_mut().zip(&inputs.tables).map(|(table, (name, _))| table.item(name));
    let files = inputs.files.iter().map(|(name, file)| Item {
        path: Bytes::lend(file.path.as_os_str().as_bytes()),
        ..Item::file(name, &file.bytes)
    });
    call(Slice::lend(&tables.chain(files).collect::<Vec<_>>()))
}

/// # Safety
/// `items` are as the header describes.
pub(super) unsafe fn take_inputs(items: Slice<Item>) -> Result<Inputs> {
    let mut inputs = Inputs::default();
    // SAFETY: the caller vouches for every pointer, and nothing borrowed outlives this function.
    unsafe {
        for item in items.get() {
            if item.is_table() {
                inputs.add_table(&item.name.text(), item.take_table()?);
            } else {
                inputs.add_file(&item.name.text(), OsStr::from_bytes(item.path.get()), item.bytes.get());
            }
        }
    }
    Ok(inputs)
}
