//! The records of workflow engines and tracing systems.

mod camunda8;
pub mod history;
pub(crate) mod openlineage;
pub(crate) mod otlp;
mod recent;
pub(crate) mod reply;
mod sink;
mod temporal;
pub(crate) mod zeebe;

use std::sync::{Mutex, MutexGuard, Once, PoisonError};

use schemars::JsonSchema;
use weir_expr::Period;
use weir_schemas::Event;

pub(crate) use self::sink::Sink;
use self::zeebe::ZeebeState;
use crate::error::RecordError;

weir_schemas::words! {
    /// An engine whose records weir knows.
    #[derive(JsonSchema)]
    #[cfg_attr(feature = "clap", derive(clap::ValueEnum))]
    pub enum Preset {
        /// Camunda 8 exporter records and API replies
        Zeebe = "zeebe",
        /// Camunda 7 history
        Camunda7 = "camunda7",
        /// Flowable history
        Flowable = "flowable",
        /// OpenTelemetry traces, as JSON or protobuf
        Otlp = "otlp",
        /// OpenLineage run events, as from Airflow, Spark and dbt
        Openlineage = "openlineage",
        /// Temporal workflow histories
        Temporal = "temporal",
    }
}

/// What the presets keep from one record to the next.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub(crate) struct Memory {
    zeebe: Mutex<ZeebeState>,
    runs: Mutex<openlineage::Runs>,
    pub spans: Mutex<otlp::Waiting>,
    /// Whether the user has been told that the replies lack cancellations.
    #[serde(skip, default = "Once::new")]
    pub warned: Once,
    /// Whether it only looks ahead, and so leaves the warnings to the decoder that follows.
    pub is_quiet: bool,
}

impl Default for Memory {
    fn default() -> Self {
        let (zeebe, runs, spans) = Default::default();
        Self { zeebe, runs, spans, warned: Once::new(), is_quiet: false }
    }
}

fn locked<T>(state: &Mutex<T>) -> MutexGuard<'_, T> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Preset {
    /// How far out of order the engine usually reports.
    pub fn lateness(self) -> Period {
        Period::from_secs(match self {
            Self::Zeebe | Self::Openlineage => 30,
            Self::Camunda7 | Self::Flowable | Self::Otlp | Self::Temporal => 60,
        })
    }

    /// The engine whose records have these fields, given [`simplified`](crate::record::simplified).
    pub(crate) fn recognise(fields: &[String]) -> Option<Self> {
        let has = |wanted: &[&str]| wanted.iter().all(|name| fields.iter().any(|field| field == name));
        if has(&["activity"]) {
            None
        } else if has(&["valuetype", "intent", "value"])
            || has(&["processinstancekey", "processdefinitionid", "startdate"])
        {
            Some(Self::Zeebe)
        } else if has(&["resourcespans"]) {
            Some(Self::Otlp)
        } else if has(&["eventtime", "run", "job"]) {
            Some(Self::Openlineage)
        } else if fields.iter().any(|field| field.ends_with("eventattributes"))
            || fields == ["history"]
            || has(&["history", "rawhistory"])
        {
            Some(Self::Temporal)
        } else if has(&["processinstanceid", "activityid", "activitytype"])
            || has(&["procinstid", "actid"])
            || has(&["procinstid", "startactid"])
            || has(&["processdefinitionid", "startactivityid"])
        {
            let is_camunda = has(&["processdefinitionkey"]) || has(&["procdefkey"]);
            Some(if is_camunda { Self::Camunda7 } else { Self::Flowable })
        } else {
            None
        }
    }

    /// Whether its records are rows like any other, with names of their own.
    pub(crate) fn has_plain_rows(self) -> bool {
        matches!(self, Self::Camunda7 | Self::Flowable)
    }

    /// Reads a JSON record that is no plain row.
    #[inline(never)]
    pub(crate) fn read(self, record: &str, memory: &Memory, sink: &mut Sink<'_>) -> Result<(), RecordError> {
        match self {
            Self::Zeebe => zeebe::read(record, &mut locked(&memory.zeebe), sink),
            Self::Otlp => otlp::read_json(record, &memory.spans, sink),
            Self::Openlineage => openlineage::read(record, &mut locked(&memory.runs), sink),
            Self::Temporal => temporal::read(record, sink),
            Self::Camunda7 | Self::Flowable => unreachable!("plain rows are read by a plan"),
        }
    }

    /// Learns again from an event that was decoded before a restart.
    pub(crate) fn recall(self, event: Event<'_>, memory: &Memory) {
        match self {
            Self::Zeebe => locked(&memory.zeebe).recall(event.into()),
            Self::Openlineage => locked(&memory.runs).recall(event),
            _ => {}
        }
    }

    /// The message for its records when they come without it.
    pub(crate) fn suggestion(self) -> String {
        format!("this looks like {}; read it with --preset {self}", self.records())
    }

    /// What its records are called.
    pub(crate) fn records(self) -> &'static str {
        match self {
            Self::Zeebe => "Camunda 8 (Zeebe) records",
            Self::Camunda7 => "Camunda 7 history",
            Self::Flowable => "Flowable history",
            Self::Otlp => "OpenTelemetry traces",
            Self::Openlineage => "OpenLineage run events",
            Self::Temporal => "a Temporal workflow history",
        }
    }
}
