//! The shards that run the rules and the stream plugins, as far as Spark's watermark.

use anyhow::{Error, Result};
use arrow_array::cast::AsArray;
use serde::{Deserialize, Serialize};
use weir_rules::{Engine, RuleStatistics};
use weir_schemas::{Events, Finding, Time};
use weir_sdk::{Metric, Output, Stream};

use super::{Turn, restore};
use crate::spark::parcel::{self, Kind};
use crate::spark::plan::Plan;
use crate::spark::route::task_of_case;
use crate::spark::step::Task;

/// The rows of one table of a stream that go to the driver, from all shards together.
const MAX_TABLE_ROWS: usize = 1_000_000;
pub const RULES: &str = "rules";

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    /// When the log began.
    begin: Option<Time>,
    watermark: Option<Time>,
    waiting: Vec<Events>,
    /// That of the rules, and then each plugin's.
    saved: Vec<weir_sdk::State>,
}

/// What a shard did in one micro-batch.
#[derive(Default, Serialize, Deserialize)]
pub struct Verified {
    pub watermark: Option<Time>,
    /// The events of its own cases that it was given.
    pub events: u64,
    pub findings: Vec<Finding>,
    /// Their counts are those of this batch.
    pub rules: Vec<RuleStatistics>,
    /// By plugin.
    pub metrics: Vec<(String, Vec<Metric>)>,
}

/// A shard's part of a stream's table, as an Arrow stream.
#[derive(Serialize, Deserialize)]
pub struct TablePart {
    pub stream: String,
    pub name: String,
    pub rows: Vec<u8>,
}

struct Streams {
    engine: Engine,
    plugins: Vec<Box<dyn Stream>>,
}

impl Streams {
    fn open(plan: &Plan, shard: usize, state: &State) -> Result<Self> {
        let mut streams = Self { engine: plan.engine_of(shard, plan.shards)?, plugins: plan.open_plugins()? };
        streams
            .all()
            .zip(&state.saved)
            .try_for_each(|(stream, saved)| stream.restore(saved))
            .map_err(Error::from_boxed)?;
        Ok(streams)
    }

    fn all(&mut self) -> impl Iterator<Item = &mut (dyn Stream + 'static)> {
        [&mut self.engine as &mut dyn Stream].into_iter().chain(self.plugins.iter_mut().map(|plugin| &mut **plugin))
    }
}

pub fn advance(turn: Turn<'_>, mut state: State, watermark: Option<Time>) -> Result<State> {
    let Turn { plan, shard, parcels, mut out, .. } = turn;
    let mut sorted = plan.pipeline()?.setup(u64::MAX).reorder();
    state.waiting.drain(..).try_for_each(|events| sorted.push(events))?;
    for parcel in parcels {
        match parcel.kind {
            Kind::Events => sorted.push(parcel.events()?)?,
            Kind::Begin => state.begin = Some(state.begin.unwrap_or(Time::MAX).min(Time(parcel.order))),
            _ => {}
        }
    }
    if let Some((begin, watermark)) = state.begin.zip(watermark) {
        let mut report = Verified { watermark: Some(watermark), ..Verified::default() };
        let mut streams = Streams::open(plan, shard, &state)?;
        let mut outputs = vec![Output::default(); 1 + plan.plugins.len()];
        if state.watermark.is_none() {
            streams.engine.advance(begin, &mut outputs[0]).map_err(Error::from_boxed)?;
        }
        // Events that are behind the last watermark come first, as a daemon gives those that it cannot replay.
        while let Some(events) = sorted.pop(watermark)? {
            let own = events.filter(|event| task_of_case(event.case().unwrap_or_default(), plan.shards) == shard);
            report.events += own.len() as u64;
            let inputs = [&events].into_iter().chain(std::iter::repeat(&own));
            let mut all = streams.all().zip(inputs).zip(&mut outputs).filter(|((_, events), _)| !events.is_empty());
            all.try_for_each(|((stream, events), output)| stream.events(events, output)).map_err(Error::from_boxed)?;
        }
        let saved = streams.all().zip(&mut outputs).map(|(stream, output)| {
            stream.advance(watermark, output)?;
            stream.save()
        });
        state.saved = saved.collect::<Result<_, _>>().map_err(Error::from_boxed)?;
        state.watermark = Some(watermark);
        report.rules = streams.engine.statistics();
        report.findings = outputs.iter_mut().flat_map(|output| output.findings.drain(..)).collect();
        let of_plugins = plan.plugins.iter().zip(outputs.drain(1..));
        report.metrics = of_plugins.map(|(plugin, output)| (plugin.name.clone(), output.metrics)).collect();
        out.value(shard, Kind::Report, &report)?;
    }
    while let Some(events) = sorted.pop(Time::MAX)? {
        state.waiting.push(events);
    }
    Ok(state)
}

/// The input has one column, of saved states.
pub fn tables(Task { plan, input, mut out, .. }: Task<'_>) -> Result<()> {
    for batch in input.0 {
        for state in batch.column(0).as_binary::<i32>() {
            let mut streams = Streams::open(plan, 0, &restore(state)?)?;
            let names = [RULES].into_iter().chain(plan.plugins.iter().map(|plugin| plugin.name.as_str()));
            for (stream, stream_name) in streams.all().zip(names) {
                for (name, table) in stream.tables().map_err(Error::from_boxed)? {
                    let rows = parcel::encode(&table.slice(0, table.num_rows().min(MAX_TABLE_ROWS / plan.shards)))?;
                    out.value(0, Kind::Report, &TablePart { stream: stream_name.into(), name, rows })?;
                }
            }
        }
    }
    Ok(())
}
