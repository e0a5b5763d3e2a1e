//! Metrics of the sources and the log.

use std::collections::BTreeMap;

use weir_decode::Reason;
use weir_runtime::intake::{IntakeStatus, SourceStatus};
use weir_runtime::sync::Published;
use weir_schemas::Time;

use super::{Collect, Scrape};

impl Collect for Published<IntakeStatus> {
    fn collect(&self, scrape: &mut Scrape) {
        let intake = self.get();
        sources(&intake.sources, scrape);
        let help = "When everything taken in was last known to be durable.";
        scrape.gauge("commit_timestamp_seconds", help, intake.committed_at.map(Time::seconds));
        let help = "The event time before which history has been dropped.";
        scrape.gauge("history_start_timestamp_seconds", help, intake.horizon.map(Time::seconds));
        scrape.gauge("history_bytes", "The size of the event log.", intake.log_bytes as f64);
        scrape.gauge("history_limit_bytes", "The size that the event log is kept to.", intake.log_limit as f64);
    }
}

fn sources(sources: &BTreeMap<String, SourceStatus>, scrape: &mut Scrape) {
    let mut count = |name, help, figure: fn(&SourceStatus) -> u64| {
        scrape.counters(name, help, ["source"], sources.iter().map(|(name, source)| ([name], figure(source))));
    };
    count("source_decoded_records_total", "Records read from the source.", |source| source.account.decoded);
    count("source_gaps_total", "Times that events may have been lost before weir read them.", |source| {
        source.account.gaps
    });
    count("source_truncations_total", "Times that a followed file was truncated or overwritten.", |source| {
        source.account.truncations
    });

    let rejects = sources.iter().flat_map(|(name, source)| {
        let count = |reason| source.account.rejected.get(reason).copied().unwrap_or(0);
        Reason::ALL.iter().map(move |reason| ([name.as_str(), reason.as_str()], count(reason)))
    });
    scrape.counters(
        "source_rejected_records_total",
        "Records sent to the dead letters.",
        ["source", "reason"],
        rejects,
    );

    let mut gauge = |name, help, figure: fn(&SourceStatus) -> Option<f64>| {
        scrape.gauges(
            name,
            help,
            ["source"],
            sources.iter().filter_map(|(name, source)| Some(([name], figure(source)?))),
        );
    };
    gauge("source_up", "1 unless the source has stopped or cannot reach an input.", |source| {
        source.running.then(|| source.problem().is_none().into())
    });
    gauge("source_lag", "What is still unread: bytes of files, messages of topics.", |source| {
        source.running.then(|| source.lag() as f64)
    });
    gauge("source_inputs", "Files or partitions being followed.", |source| {
        source.running.then_some(source.inputs.len() as f64)
    });
    gauge("source_last_gap_timestamp_seconds", "When the source last found that events may be lost, or 0.", |source| {
        Some(source.account.recent_gaps.first().map_or(0.0, |gap| gap.noticed.seconds()))
    });
    gauge("source_newest_event_timestamp_seconds", "The time of the source's newest event.", |source| {
        source.account.newest.map(Time::seconds)
    });
}
