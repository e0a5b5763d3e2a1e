//! What runs on Spark. Python only lays out the stages.
//!
//! Between stages travel [parcels](parcel): rows that each hold a whole batch of events, so Spark moves bytes and never
//! looks at an event. A [`Job`](job::Job) on the driver makes each [step](step), a task runs it, and its
//! [reports](report) tell the driver what the next step needs. Streaming adds two stages that keep state, in [`stream`].

mod job;
mod parcel;
mod plan;
mod report;
mod route;
mod step;
mod stream;
mod worker;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<job::Job>()?;
    module.add_class::<worker::Task>()?;
    module.add_class::<stream::Publisher>()?;
    module.add_function(wrap_pyfunction!(worker::advance, module)?)
}
