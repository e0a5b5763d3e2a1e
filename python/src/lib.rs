//! The module `weir._native`: the commands on Arrow tables, and the steps that Spark's tasks run.

mod call;
mod notes;
mod spark;

use pyo3::prelude::*;

/// As in the command. The system allocator gives large batches back at once, and faults them in again.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

#[pymodule]
#[pyo3(name = "_native")]
fn native(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add("__version__", env!("CARGO_PKG_VERSION"))?;
    module.add("Error", module.py().get_type::<notes::Error>())?;
    module.add("InputWarning", module.py().get_type::<notes::InputWarning>())?;
    module.add_function(wrap_pyfunction!(call::call, module)?)?;
    spark::register(module)
}
