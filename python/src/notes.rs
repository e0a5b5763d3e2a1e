//! What a command would write to stderr becomes exceptions, warnings and lines of the logger `weir`.

use std::ffi::CString;
use std::fmt::Debug;

use crossbeam_channel::Sender;
use pyo3::create_exception;
use pyo3::exceptions::{PyUserWarning, PyValueError};
use pyo3::prelude::*;
use serde::{Deserialize, Serialize};
use tracing::field::Field;
use tracing_subscriber::layer::{Context, Layer, SubscriberExt};

create_exception!(weir, Error, PyValueError, "Unusable input or usage, with the message that the command gives.");
create_exception!(weir, InputWarning, PyUserWarning, "Rows were rejected, or a result may not mean what it seems to.");

/// The frames between a warning and the user's call.
const STACK_LEVEL: i32 = 3;

/// A line for the user.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Note {
    Warning(String),
    Info(String),
}

/// Gives what `work` logs or says, beside its result.
pub fn gather<T>(work: impl FnOnce() -> T) -> (T, Vec<Note>) {
    let (sender, logged) = crossbeam_channel::unbounded();
    let subscriber = tracing_subscriber::registry().with(Forward(sender));
    let (result, said) = tracing::subscriber::with_default(subscriber, || weir_sdk::gather_notes(work));
    let note = |line: String| {
        line.strip_prefix("warning: ").map_or(Note::Info(line.clone()), |text| Note::Warning(text.into()))
    };
    (result, logged.try_iter().chain(said.into_iter().map(note)).collect())
}

/// Hands `notes` to Python, and then the `result`.
pub fn deliver<T>(py: Python<'_>, (result, notes): (anyhow::Result<T>, Vec<Note>)) -> PyResult<T> {
    for note in notes {
        match note {
            Note::Warning(text) => {
                PyErr::warn(py, &py.get_type::<InputWarning>(), &CString::new(text.replace('\0', ""))?, STACK_LEVEL)?;
            }
            Note::Info(text) => {
                py.import("logging")?.call_method1("getLogger", ("weir",))?.call_method1("info", (text,))?;
            }
        }
    }
    result.map_err(exception)
}

/// Runs `work` without the interpreter's lock, and delivers its notes.
pub fn noted<T: Send>(py: Python<'_>, work: impl FnOnce() -> anyhow::Result<T> + Send) -> PyResult<T> {
    deliver(py, py.detach(|| gather(work)))
}

pub fn exception(error: anyhow::Error) -> PyErr {
    Error::new_err(format!("{error:#}"))
}

struct Forward(Sender<Note>);

impl<S: tracing::Subscriber> Layer<S> for Forward {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut text = String::new();
        event.record(&mut |_: &Field, value: &dyn Debug| text += &format!("{value:?}"));
        match *event.metadata().level() {
            tracing::Level::ERROR | tracing::Level::WARN => _ = self.0.send(Note::Warning(text)),
            tracing::Level::INFO => _ = self.0.send(Note::Info(text)),
            _ => {}
        }
    }
}
