//! Gathers what a job's plan asks for.

use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use weir_expr::Period;
use weir_pipeline::{Budget, Latest, Pipeline};
use weir_risk::Scope;
use weir_runtime::readiness::Readiness;
use weir_runtime::risk::LiveRisk;
use weir_runtime::streams::Streams;
use weir_schemas::{Events, RecordBatch, Time};
use weir_sdk::{Input, Inputs, Job};
use weir_store::{Entry, LogView, parquet};

use super::outputs::Outputs;
use crate::files;
use crate::setup::Setup;

/// About the most events of history that a job is given, as they are all held in memory.
const HISTORY_LIMIT: usize = 1_000_000;
const HISTORY_BYTES: usize = 1 << 30;

/// Reads the log at a path with the daemon's mapping and filter, and hands on its events sorted and paired.
pub type ReadLog = Box<dyn Fn(&Path, &mut dyn FnMut(&Events)) -> Result<()> + Send + Sync>;

/// Where the inputs of jobs come from.
pub struct JobInputs {
    /// For [`Input::Matrix`] and [`Input::Executions`].
    pub risk: Arc<LiveRisk>,
    /// For [`Input::History`].
    pub log: LogView,
    /// Pairs and filters history.
    pub pipeline: Pipeline,
    /// For [`Input::StreamTable`].
    pub streams: Arc<Streams>,
    /// For [`Input::Log`].
    pub read_log: ReadLog,
    /// Whether they hold what the sources had at the start.
    pub readiness: Readiness,
}

pub fn inputs(from: &JobInputs, job: &Job, setup: &Setup, outputs: &Outputs) -> Result<Inputs> {
    let mut inputs = files::read(&job.inputs, &setup.base)?;
    for (name, input) in &job.inputs {
        let batches = match input {
            Input::File { .. } | Input::Tree { .. } => continue,
            Input::Previous { output } => {
                outputs.add_previous(output, name, &mut inputs)?;
                continue;
            }
            Input::Matrix { scope, window_micros } => matrix(from, scope.as_deref(), *window_micros),
            Input::History { window_micros } => history(from, *window_micros),
            Input::Executions { window_micros } => executions(from, *window_micros),
            Input::Log { path } => log(from, &setup.base.join(path)),
            Input::StreamTable { table } => stream_table(from, setup.name(), table),
        };
        for batch in batches.with_context(|| format!("input `{name}`"))? {
            inputs.add_table(name, batch);
        }
    }
    Ok(inputs)
}

fn matrix(from: &JobInputs, scope: Option<&str>, window: Option<i64>) -> Result<Vec<RecordBatch>> {
    let matrix = from.risk.matrix(scope.and_then(Scope::from_word), window.map(Period::from_micros))?;
    Ok(parquet::batches(matrix.cells()).collect())
}

fn executions(from: &JobInputs, window: Option<i64>) -> Result<Vec<RecordBatch>> {
    let ends = from.risk.ends(window.map(Period::from_micros))?;
    let latest = Latest::of(from.risk.history()?.latest(&ends), Budget::MODEST)?;
    Ok(latest.batches.iter().map(|executions| executions.batch().clone()).collect())
}

fn history(from: &JobInputs, window: Option<i64>) -> Result<Vec<RecordBatch>> {
    let served = from.streams.served_executions().map(|executions| ([executions].into(), Time::MIN));
    let (kept, newest_left_out) = served.map_or_else(|| latest_entries(from), Ok)?;
    let newest = kept.iter().flat_map(Events::times).copied().max().map_or(Time::MIN, Time);
    let since = window.map_or(Time::MIN, |window| newest.plus(window.saturating_neg()));
    if newest_left_out > since {
        let given: usize = kept.iter().map(Events::len).sum();
        tracing::warn!("a job is given only the last {given} events of history; a shorter window would fit");
    }
    let inside = |events: &Events| events.filter(|event| event.time() > since).batch().clone();
    Ok(from.pipeline.pair(kept)?.iter().map(inside).collect())
}

/// The last batches of the log, and the newest time in those before them.
fn latest_entries(from: &JobInputs) -> Result<(VecDeque<Events>, Time)> {
    let start = from.log.start();
    let end = from.log.end();
    let _pin = from.log.pin(start);
    let mut kept: VecDeque<Events> = VecDeque::new();
    let mut count = 0;
    let mut bytes = 0;
    let mut newest_left_out = Time::MIN;
    for stored in from.log.read_from(start) {
        let stored = stored?;
        if stored.at >= end {
            break;
        }
        let Entry::Events { events, .. } = stored.entry else { continue };
        let events = from.pipeline.filter().before_pairing(&events);
        count += events.len();
        bytes += events.bytes();
        kept.push_back(events);
        while let Some(oldest) =
            kept.pop_front_if(|oldest| count - oldest.len() >= HISTORY_LIMIT || bytes > HISTORY_BYTES)
        {
            count -= oldest.len();
            bytes -= oldest.bytes();
            newest_left_out = oldest.times().iter().copied().map(Time).fold(newest_left_out, Time::max);
        }
    }
    Ok((kept, newest_left_out))
}

/// A log other than the daemon's own, which gets its mapping and its filter, so that activities have the same names.
fn log(from: &JobInputs, path: &Path) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    (from.read_log)(path, &mut |events| batches.push(events.batch().clone()))?;
    Ok(batches)
}

fn stream_table(from: &JobInputs, plugin: &str, table: &str) -> Result<Vec<RecordBatch>> {
    let found = from.streams.tables(plugin)?.into_iter().find(|(name, _)| name == table);
    Ok(vec![found.with_context(|| format!("the stream has no table `{table}`"))?.1])
}
