//! Gathers what a job's plan asks for.

use std::collections::VecDeque;
use std::path::Path;

use anyhow::{Context, Result};
use weir_expr::Period;
use weir_risk::Scope;
use weir_schemas::{Events, RecordBatch, Time};
use weir_sdk::{Input, Inputs, Job};
use weir_store::Entry;

use super::outputs::Outputs;
use crate::engine::Hub;
use crate::plugins::files;
use crate::plugins::setup::Setup;
use crate::verification::Sorter;

/// About the most events of history that a job is given, as they are all held in memory.
const HISTORY_LIMIT: usize = 1_000_000;

pub fn inputs(hub: &Hub, job: &Job, setup: &Setup, outputs: &Outputs) -> Result<Inputs> {
    let mut inputs = files::read(&job.inputs, &setup.base)?;
    for (name, input) in &job.inputs {
        let batches = match input {
            Input::File { .. } | Input::Tree { .. } => continue,
            Input::Previous { output } => {
                outputs.add_previous(output, name, &mut inputs)?;
                continue;
            }
            Input::Matrix { scope, window_micros } => matrix(hub, scope.as_deref(), *window_micros),
            Input::History { window_micros } => history(hub, *window_micros),
            Input::Log { path } => log(hub, &setup.base.join(path)),
            Input::StreamTable { table } => stream_table(hub, setup.name(), table),
        };
        for batch in batches.with_context(|| format!("input `{name}`"))? {
            inputs.add_table(name, batch);
        }
    }
    Ok(inputs)
}

fn matrix(hub: &Hub, scope: Option<&str>, window: Option<i64>) -> Result<Vec<RecordBatch>> {
    let matrix = hub.risk.matrix(scope.and_then(Scope::from_word), window.map(Period::from_micros))?;
    Ok(crate::output::batches(matrix.cells()).collect())
}

fn history(hub: &Hub, window: Option<i64>) -> Result<Vec<RecordBatch>> {
    let (kept, newest_left_out) = latest_entries(hub)?;
    let newest = kept.iter().flat_map(Events::times).copied().max().map_or(Time::MIN, Time);
    let since = window.map_or(Time::MIN, |window| newest.plus(window.saturating_neg()));
    if newest_left_out > since {
        tracing::warn!("a job is given only the last {HISTORY_LIMIT} events of history; a shorter window would fit");
    }
    let mut sorter = Sorter::new(hub.filter.max_duration());
    kept.into_iter().try_for_each(|events| sorter.push(events))?;
    sorted_after(sorter, since)
}

/// The last batches of the log, and the newest time in those before them.
fn latest_entries(hub: &Hub) -> Result<(VecDeque<Events>, Time)> {
    let (start, end) = (hub.log.start(), hub.log.end());
    let _pin = hub.log.pin(start);
    let (mut kept, mut count, mut newest_left_out) = (VecDeque::new(), 0, Time::MIN);
    for stored in hub.log.read_from(start) {
        let stored = stored?;
        if stored.at >= end {
            break;
        }
        let Entry::Events { events, .. } = stored.entry else { continue };
        let events = hub.filter.apply(&events);
        count += events.len();
        kept.push_back(events);
        while let Some(oldest) = kept.pop_front_if(|oldest| count - oldest.len() >= HISTORY_LIMIT) {
            count -= oldest.len();
            newest_left_out = oldest.times().iter().copied().map(Time).fold(newest_left_out, Time::max);
        }
    }
    Ok((kept, newest_left_out))
}

/// A log other than the daemon's own, which gets its mapping and its filter, so that activities have the same names.
fn log(hub: &Hub, path: &Path) -> Result<Vec<RecordBatch>> {
    let mut sorter = Sorter::new(hub.filter.max_duration());
    crate::logs::read(&[path.to_string_lossy().into()], &hub.settings, |events| sorter.push(events.clone()))?;
    sorted_after(sorter, Time::MIN)
}

fn sorted_after(sorter: Sorter, since: Time) -> Result<Vec<RecordBatch>> {
    let mut batches = Vec::new();
    sorter.finish(Time::MAX, |events| {
        batches.push(events.filter(|event| event.time() > since).batch().clone());
        Ok(())
    })?;
    Ok(batches)
}

fn stream_table(hub: &Hub, plugin: &str, table: &str) -> Result<Vec<RecordBatch>> {
    let found = hub.verification.tables(plugin)?.into_iter().find(|(name, _)| name == table);
    Ok(vec![found.with_context(|| format!("the stream has no table `{table}`"))?.1])
}
