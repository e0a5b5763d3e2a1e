//! The interface of a stream: events in, findings out. The rule engine and stream plugins both implement it.

mod output;
mod stream;

pub use output::{Level, Metric, MetricKind, Output};
pub use stream::{State, Stream};

/// Any error. Only its message crosses the plugin boundary, so `?` and `"text".into()` both serve.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// The result of a stream's or a plugin's work.
pub type Result<T, E = Error> = std::result::Result<T, E>;
