//! What the stages have reported so far, summed up.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use weir_pipeline::{Coverage, RowCounts};
use weir_risk::{PartialCount, RECENT, Scope};
use weir_rules::RuleStatistics;
use weir_runtime::intake::notes::Account;
use weir_runtime::snapshots::JobStatus;
use weir_schemas::{Finding, Time};
use weir_sdk::{Metric, MetricKind};

use super::pair::{Extent, Paired};
use super::verify::Verified;
use crate::spark::report::merge_rules;

/// The scope, the activity and the other of a [`PartialCount`].
type CellName = (Option<Scope>, String, String);

#[derive(Default, Serialize, Deserialize)]
pub struct Ledger {
    /// The settings that the stages' state depends on, by name.
    pub settings: BTreeMap<String, String>,
    /// The last micro-batch of each stage that it holds.
    pub paired_through: i64,
    pub verified_through: i64,
    /// The micro-batches that have executions.
    pub batches: BTreeMap<i64, Extent>,
    /// The last of them that the counts hold, and where their windows end.
    pub counted: (i64, Option<Time>),
    /// For all time and then each window.
    pub counts: Vec<BTreeMap<CellName, PartialCount>>,
    /// By id, each with the micro-batch that last changed it.
    pub findings: BTreeMap<String, (i64, Finding)>,
    /// The watermark of the first stage when it had first caught up.
    pub backlog_until: Option<Time>,
    pub paired_watermark: Option<Time>,
    verified_watermark: Option<Time>,
    sources: BTreeMap<String, Account>,
    events: u64,
    late: u64,
    /// Their counts, without what is open now.
    rules: Vec<RuleStatistics>,
    /// By plugin.
    counters: BTreeMap<String, Vec<Metric>>,
    shards: BTreeMap<usize, Shard>,
}

/// What a shard last said of itself.
#[derive(Default, Serialize, Deserialize)]
struct Shard {
    totals: (RowCounts, Coverage),
    /// Their open and overdue instances.
    rules: Vec<RuleStatistics>,
    /// By plugin.
    gauges: BTreeMap<String, Vec<Metric>>,
}

impl Ledger {
    pub fn new(settings: BTreeMap<String, String>) -> Self {
        Self { settings, ..Self::default() }
    }

    pub fn add_paired(&mut self, batch: i64, shard: usize, report: &Paired) {
        self.paired_through = self.paired_through.max(batch);
        self.paired_watermark = self.paired_watermark.max(report.watermark);
        self.late += report.late.iter().map(|events| events.len() as u64).sum::<u64>();
        self.shards.entry(shard).or_default().totals = report.totals;
        if let Some(extent) = report.extent {
            self.batches.entry(batch).and_modify(|known| *known = known.join(extent)).or_insert(extent);
        }
        for (source, new) in &report.accounts {
            let account = self.sources.entry(source.clone()).or_default();
            account.decoded += new.decoded;
            account.accepted += new.accepted;
            account.duplicate += new.duplicate;
            account.skipped += new.skipped;
            account.newest = account.newest.max(new.newest);
            new.rejected.iter().for_each(|(&reason, count)| *account.rejected.entry(reason).or_default() += count);
        }
    }

    pub fn add_verified(&mut self, batch: i64, shard: usize, mut report: Verified) {
        self.verified_through = self.verified_through.max(batch);
        self.verified_watermark = self.verified_watermark.max(report.watermark);
        self.events += report.events;
        self.findings.extend(report.findings.into_iter().map(|finding| (finding.id.clone(), (batch, finding))));
        let shard = self.shards.entry(shard).or_default();
        let take_open = |rule: &mut RuleStatistics| RuleStatistics {
            rule: rule.rule.clone(),
            open: std::mem::take(&mut rule.open),
            overdue: std::mem::take(&mut rule.overdue),
            ..RuleStatistics::default()
        };
        shard.rules = report.rules.iter_mut().map(take_open).collect();
        merge_rules(&mut self.rules, &report.rules);
        for (plugin, metrics) in report.metrics {
            for metric in metrics {
                let is_counter = metric.kind == MetricKind::Counter;
                let by_plugin = if is_counter { &mut self.counters } else { &mut shard.gauges };
                let known = series(by_plugin.entry(plugin.clone()).or_default(), &metric);
                known.value = metric.value + if is_counter { known.value } else { 0.0 };
            }
        }
    }

    pub fn add_count(&mut self, window: usize, count: PartialCount) {
        self.counts.resize_with(self.counts.len().max(window + 1), BTreeMap::new);
        let key = (count.scope, count.activity.clone(), count.other.clone());
        let known = self.counts[window].remove(&key).unwrap_or_default();
        let sum = PartialCount {
            executions: known.executions + count.executions,
            nested: known.nested + count.nested,
            meeting: known.meeting + count.meeting,
            near: known.near + count.near,
            ..count
        };
        self.counts[window].extend((sum.executions != 0 || sum.near != 0).then_some((key, sum)));
    }

    /// Drops the findings that changed longest ago, past `limit`.
    pub fn keep_findings(&mut self, limit: usize) {
        let mut order =
            Vec::from_iter(self.findings.values().map(|(batch, finding)| (*batch, finding.time, finding.id.clone())));
        order.sort_unstable();
        order[..order.len().saturating_sub(limit)].iter().for_each(|(.., id)| _ = self.findings.remove(id));
    }

    /// Where windows end: at the newest end that is not in the future.
    pub fn window_end(&self, now: Time) -> Option<Time> {
        let begun = self.batches.values().filter(|extent| extent.ends.0 <= now);
        begun.map(|extent| extent.ends.1.min(now)).max().max(self.counted.1)
    }

    /// The micro-batches that bear on a change of the counts, when windows of these `lengths` move on to `end`.
    ///
    /// Those are the new ones, those that enter or leave a window, and those that any of these reach.
    pub fn bearing_on_change(&self, lengths: &[i64], end: Time) -> Vec<i64> {
        let (through, earlier_end) = self.counted;
        let is_crossed = |extent: &Extent| {
            let mut edges = lengths.iter().chain(lengths.first().map(|_| &0));
            let moved = earlier_end.filter(|&earlier| earlier < end);
            moved.is_some_and(|earlier| {
                edges.any(|&back| extent.ends.1 > earlier.plus(-back) && extent.ends.0 <= end.plus(-back))
            })
        };
        let changed = self.batches.iter().filter(|&(&batch, extent)| batch > through || is_crossed(extent));
        let changed = Vec::from_iter(changed.map(|(_, extent)| extent.reach));
        let is_reached =
            |extent: &Extent| changed.iter().any(|reach| reach.0 <= extent.reach.1 && extent.reach.0 <= reach.1);
        self.batches.iter().filter(|(_, extent)| is_reached(extent)).map(|(&batch, _)| batch).collect()
    }

    /// The micro-batches after `through` that may hold one of the executions that ended last.
    pub fn with_latest(&self, through: i64) -> Vec<i64> {
        let mut by_first_end = Vec::from_iter(self.batches.values());
        by_first_end.sort_unstable_by_key(|extent| std::cmp::Reverse(extent.ends.0));
        let mut executions = 0;
        let enough = by_first_end.into_iter().find(|extent| {
            executions += extent.executions;
            executions >= RECENT as u64
        });
        let from = enough.map_or(Time::MIN, |extent| extent.ends.0);
        self.batches.range(through + 1..).filter(|(_, extent)| extent.ends.1 >= from).map(|(&batch, _)| batch).collect()
    }

    /// All that it knows of a [`JobStatus`].
    pub fn status(&self, has_streams: bool) -> JobStatus {
        let reached = if has_streams { self.verified_watermark } else { self.paired_watermark };
        let mut status = JobStatus {
            has_backlog: self.backlog_until.is_none_or(|until| reached.unwrap_or(Time::MIN) < until),
            sources: self.sources.clone(),
            watermark: self.verified_watermark,
            rules: self.rules.clone(),
            metrics: self.counters.clone(),
            ..JobStatus::default()
        };
        status.events.verified = self.events.saturating_sub(self.late);
        status.events.late = self.late;
        for Shard { totals: (rows, coverage), rules, gauges } in self.shards.values() {
            status.rows.applied += rows.applied;
            status.rows.filtered += rows.filtered;
            status.rows.repeats += rows.repeats;
            status.coverage.merge(*coverage);
            merge_rules(&mut status.rules, rules);
            for (plugin, gauge) in
                gauges.iter().flat_map(|(plugin, gauges)| gauges.iter().map(move |gauge| (plugin, gauge)))
            {
                series(status.metrics.entry(plugin.clone()).or_default(), gauge).value += gauge.value;
            }
        }
        status
    }
}

/// The series of `metric` among `all`, which begins at zero.
fn series<'a>(all: &'a mut Vec<Metric>, metric: &Metric) -> &'a mut Metric {
    let place = all.iter().position(|known| (&known.name, &known.labels) == (&metric.name, &metric.labels));
    let place = place.unwrap_or_else(|| {
        all.push(Metric { value: 0.0, ..metric.clone() });
        all.len() - 1
    });
    &mut all[place]
}
