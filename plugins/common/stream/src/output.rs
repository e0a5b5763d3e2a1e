//! What a stream or job hands back.

use serde::{Deserialize, Serialize};
use weir_schemas::{Doubt, Finding, RecordBatch};

/// What one call produced. The host acts on it once the call has succeeded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Output {
    /// A stream's findings. One that repeats an earlier id updates that finding's status.
    pub findings: Vec<Finding>,
    /// The cases among those of the findings that a stream may have met before and forgotten.
    pub doubts: Vec<Doubt>,
    /// A job's tables, each stored as `NAME.parquet`.
    pub tables: Vec<(String, RecordBatch)>,
    /// A job's files, each stored under its name, which has an extension and no folder.
    pub files: Vec<(String, Vec<u8>)>,
    /// Changes to metrics.
    pub metrics: Vec<Metric>,
    /// Lines for the daemon's log.
    pub logs: Vec<(Level, String)>,
}

impl Output {
    /// Reports a finding.
    pub fn finding(&mut self, finding: Finding) {
        self.findings.push(finding);
    }

    /// Adds a table.
    pub fn table(&mut self, name: &str, table: RecordBatch) {
        self.tables.push((name.into(), table));
    }

    /// Adds a file.
    pub fn file(&mut self, name: &str, bytes: impl Into<Vec<u8>>) {
        self.files.push((name.into(), bytes.into()));
    }

    /// Adds to the counter `weir_PLUGIN_NAME`, whose name ends in `_total`. Count a batch at a time.
    pub fn count(&mut self, name: &str, help: &str, labels: &[(&str, &str)], increase: f64) {
        self.metrics.push(Metric::new(MetricKind::Counter, name, help, labels, increase));
    }

    /// Sets the gauge `weir_PLUGIN_NAME`.
    pub fn gauge(&mut self, name: &str, help: &str, labels: &[(&str, &str)], value: f64) {
        self.metrics.push(Metric::new(MetricKind::Gauge, name, help, labels, value));
    }

    /// Writes a line to the daemon's log.
    pub fn log(&mut self, level: Level, message: impl Into<String>) {
        self.logs.push((level, message.into()));
    }
}

/// A change to one series of a metric.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// Whether `value` is added or set.
    pub kind: MetricKind,
    /// The name, without the prefix that the host adds.
    pub name: String,
    /// What it measures.
    pub help: String,
    /// Names and values. A metric always has the same names, and few values: never one for each case.
    pub labels: Vec<(String, String)>,
    /// A counter's increase or a gauge's value.
    pub value: f64,
}

impl Metric {
    fn new(kind: MetricKind, name: &str, help: &str, labels: &[(&str, &str)], value: f64) -> Self {
        let labels = labels.iter().map(|&(name, value)| (name.into(), value.into())).collect();
        Self { kind, name: name.into(), help: help.into(), labels, value }
    }
}

/// How a metric changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum MetricKind {
    /// It only grows.
    Counter = 0,
    /// It is set.
    Gauge = 1,
}

/// How much a log line matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Level {
    /// For the plugin's author.
    Debug = 0,
    /// Worth knowing.
    Info = 1,
    /// Worth a look.
    Warning = 2,
    /// Something failed.
    Error = 3,
}
