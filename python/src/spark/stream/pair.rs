//! The shards that drop duplicates, pair rows, and give out events once the watermark has passed them.
//!
//! The watermark follows the slowest partition, so a backlog makes no event late. Every shard is told the same of the
//! partitions, and so has the same watermark.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use weir_decode::{Decoded, Decoder, Reject};
use weir_order::{Clock, PairingStage, StageState};
use weir_pipeline::{Coverage, PairedSoFar, RowCounts};
use weir_risk::reach_of;
use weir_runtime::intake::notes::Account;
use weir_schemas::{Event, Events, Time};
use weir_sources::{KafkaDecoder, KafkaMessage};

use super::Turn;
use super::fetch::{Fetched, Leftovers};
use crate::spark::parcel::{Kind, Outbox};
use crate::spark::plan::Plan;
use crate::spark::route::{Dealer, visit_instances};
use crate::spark::step::Emitter;

/// How far behind the watermark duplicates are recognised, and a late row may change a pair. In microseconds.
const MEMORY: i64 = 600_000_000;
/// With `clock = "auto"`, a stream whose newest event is older than this is a replay.
const REPLAY: i64 = 7 * 86_400_000_000;
/// Spark's watermark is in milliseconds.
const TICK: i64 = 1000;

#[derive(Default, Serialize, Deserialize)]
pub struct State {
    watermark: Option<Time>,
    newest: Option<Time>,
    /// The fingerprints of recent events, with their times.
    seen: HashMap<u128, Time>,
    /// What each source's preset remembers.
    memories: BTreeMap<String, Vec<u8>>,
    executions: PairedSoFar,
    /// The events that the watermark has not passed.
    waiting: Vec<Events>,
    stage: StageState,
}

/// What a shard did in one micro-batch.
#[derive(Default, Serialize, Deserialize)]
pub struct Paired {
    pub watermark: Option<Time>,
    /// What became of the new records, by source.
    pub accounts: BTreeMap<String, Account>,
    pub rejects: Vec<(String, Reject)>,
    /// The events that came at or before the watermark.
    pub late: Vec<Events>,
    /// Of the executions that it added or took back.
    pub extent: Option<Extent>,
    /// The shard's totals so far.
    pub totals: (RowCounts, Coverage),
}

/// Where some executions lie in time.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Extent {
    pub executions: u64,
    /// The first and the last instant at which one may overlap another.
    pub reach: (Time, Time),
    /// The first and the last end.
    pub ends: (Time, Time),
}

impl Extent {
    pub fn join(self, other: Self) -> Self {
        let around = |a: (Time, Time), b: (Time, Time)| (a.0.min(b.0), a.1.max(b.1));
        Self {
            executions: self.executions + other.executions,
            reach: around(self.reach, other.reach),
            ends: around(self.ends, other.ends),
        }
    }
}

pub fn advance(Turn { plan, shard, parcels, mut out, now }: Turn<'_>, mut state: State) -> Result<State> {
    let mut report = Paired::default();
    let mut batches = Vec::new();
    let mut progress = Vec::new();
    let mut idle = None;
    for parcel in parcels {
        let (source, decoded) = match parcel.kind {
            Kind::Idle | Kind::End => {
                idle = idle.max(Some((parcel.kind, Time(parcel.order))));
                continue;
            }
            _ => match parcel.value()? {
                Fetched::Rows(source, events) => (source, Decoded { events, ..Decoded::default() }),
                Fetched::Leftovers(source, Leftovers { rejects, skipped }) => {
                    (source, Decoded { rejects, skipped, ..Decoded::default() })
                }
                Fetched::Messages(source, messages) => (source.clone(), state.decode(plan, source, messages)?),
                Fetched::Progress(times) => {
                    progress.push(times);
                    continue;
                }
            },
        };
        batches.push(state.accept(source, decoded, &mut report));
    }

    let before = state.watermark;
    state.move_watermark(plan, &progress, idle, now)?;
    state.count(plan, &batches, &mut out, &mut report)?;
    if plan.has_streams() {
        state.release(plan, batches, before, &mut out, &mut report)?;
    }
    let horizon = state.horizon();
    state.seen.retain(|_, time| *time >= horizon);
    if let Some(watermark) = state.watermark.filter(|_| shard == 0 && state.watermark > before) {
        out.time(0, Kind::Watermark, watermark.0)?;
    }
    report.watermark = state.watermark;
    out.value(shard, Kind::Report, &report)?;
    Ok(state)
}

impl State {
    fn decode(&mut self, plan: &Plan, name: String, messages: Vec<KafkaMessage>) -> Result<Decoded> {
        let source = plan.sources.get(&name).context("there is no such source")?;
        let decoder = Decoder::new(&source.mapping)?;
        let decoder = self.memories.get(&name).map_or(Ok(decoder.clone()), |memory| decoder.with_memory(memory))?;
        let decoded =
            KafkaDecoder::new(&source.kafka, decoder.clone())?.decode(messages).map_err(|why| anyhow!(why))?;
        self.memories.insert(name, decoder.save_memory()?);
        Ok(decoded)
    }

    /// The events that are no duplicates.
    fn accept(&mut self, source: String, decoded: Decoded, report: &mut Paired) -> Events {
        let account = report.accounts.entry(source.clone()).or_default();
        account.decoded += decoded.records();
        let Decoded { events, rejects, skipped } = decoded;
        let is_new =
            |event: Event<'_>| event.fingerprint().is_none_or(|id| self.seen.insert(id, event.time()).is_none());
        let fresh = events.filter(is_new);
        account.accepted += fresh.len() as u64;
        account.duplicate += (events.len() - fresh.len()) as u64;
        account.skipped += skipped;
        account.newest = fresh.times().iter().copied().max().map(Time).max(account.newest);
        for reject in rejects {
            *account.rejected.entry(reject.reason).or_default() += 1;
            report.rejects.push((source.clone(), reject));
        }
        fresh
    }

    /// A partition that is behind has messages in every micro-batch, so the others are at their ends.
    fn move_watermark(
        &mut self,
        plan: &Plan,
        progress: &[Option<(Time, Time)>],
        idle: Option<(Kind, Time)>,
        now: Time,
    ) -> Result<()> {
        let lateness = plan.sources.values().map(|source| source.lateness.micros()).max().unwrap_or(0);
        self.newest = progress.iter().flatten().map(|&(_, newest)| newest).max().max(self.newest);
        let reached = match idle.filter(|_| progress.is_empty()) {
            None => progress.iter().flatten().map(|&(reached, _)| reached).min(),
            Some((Kind::End, _)) => self.newest.map(|newest| newest.plus(TICK - 1)),
            Some((_, time)) => {
                let is_live = match (plan.clock, self.newest) {
                    (Clock::Auto, Some(newest)) => newest > time.plus(-REPLAY),
                    (Clock::Auto, None) => plan.engine()?.scheduled(),
                    (clock, _) => clock == Clock::Wall,
                };
                if is_live { Some(time) } else { self.newest }.map(|time| time.plus(-lateness))
            }
        };
        self.watermark = reached.map(|time| Time(time.min(now).0.div_euclid(TICK) * TICK)).max(self.watermark);
        Ok(())
    }

    /// Risk waits for no watermark.
    fn count(&mut self, plan: &Plan, batches: &[Events], out: &mut Outbox<'_>, report: &mut Paired) -> Result<()> {
        let mut emitter = Emitter::new(|kind, executions: &Events| {
            let extent = |execution: Event<'_>| Extent {
                executions: (kind == Kind::Added).into(),
                reach: reach_of(plan.risk.factor, execution),
                ends: (execution.time(), execution.time()),
            };
            report.extent = executions.iter().map(extent).chain(report.extent).reduce(Extent::join);
            out.events(0, kind, executions)
        });
        let horizon = self.horizon();
        self.executions.add(plan.pipeline()?.filter().clone(), batches, horizon, &mut emitter)?;
        emitter.flush()?;
        report.totals = self.executions.counts();
        Ok(())
    }

    /// Sends the events that the watermark has passed to their instances. It stood at `before`.
    fn release(
        &mut self,
        plan: &Plan,
        batches: Vec<Events>,
        before: Option<Time>,
        out: &mut Outbox<'_>,
        report: &mut Paired,
    ) -> Result<()> {
        let pipeline = plan.pipeline()?;
        let setup = pipeline.setup(u64::MAX);
        let mut sorted = setup.reorder();
        let new = batches.iter().map(|events| pipeline.filter().before_pairing(events));
        self.waiting.drain(..).chain(new).try_for_each(|events| sorted.push(events))?;
        let mut stage = PairingStage::restore(std::mem::take(&mut self.stage), setup);
        let mut dealer = Dealer::default();
        while let Some(late) = sorted.pop(before.unwrap_or(Time::MIN))? {
            dealer.push(stage.take_late(&late));
            report.late.push(late);
        }
        let mut first = self.watermark;
        stage.drain(&mut sorted, self.watermark.unwrap_or(Time::MIN), |events| {
            first = events.times().first().copied().map(Time).into_iter().chain(first).min();
            dealer.push(events);
            anyhow::Ok(())
        })?;
        self.stage = stage.into_state();
        while let Some(events) = sorted.pop(Time::MAX)? {
            self.waiting.push(events);
        }

        // This also brings every shard of the next stage into being, with its timer.
        if let Some(first) = first.filter(|_| before.is_none()) {
            (0..plan.shards).try_for_each(|shard| out.time(shard, Kind::Begin, first.0))?;
        }
        let mut engine = plan.engine()?;
        let visit =
            |event: Event<'_>, each: &mut dyn FnMut(usize)| visit_instances(&mut engine, plan.shards, event, each);
        dealer.deal(visit, |shard, events| out.events(shard, Kind::Events, &events))
    }

    fn horizon(&self) -> Time {
        self.watermark.map_or(Time::MIN, |watermark| watermark.plus(-MEMORY))
    }
}
