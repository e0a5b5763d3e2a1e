//! Metrics of the sources, the log and the daemon's health.

use weir_decode::Reason;
use weir_schemas::Time;

use super::status::{SourceStatus, Totals};
use super::{Hub, Locked};
use crate::metrics::Scrape;

pub fn collect(hub: &Hub, scrape: &mut Scrape) {
    sources(hub, scrape);

    let Totals { decoded: _, applied, duplicate, rejected, skipped, set_aside, buffered } = Totals::of(hub);
    let outcomes = [
        ("applied", applied),
        ("duplicate", duplicate),
        ("rejected", rejected),
        ("skipped", skipped),
        ("set-aside", set_aside),
    ];
    let help = "Records by what became of them. With the buffered ones, they add up to those decoded.";
    scrape.counters("records_total", help, ["outcome"], outcomes.map(|(outcome, count)| ([outcome], count)));
    scrape.gauge("buffered_records", "Records in the event log that the matrix does not hold yet.", buffered as f64);

    let (intake, checkpoint) = (hub.intake.locked().clone(), hub.risk.progress().saved_at);
    let times = [
        ("commit", "When everything taken in was last known to be durable.", intake.committed_at),
        ("checkpoint", "When the matrix was last known to be in its checkpoint.", checkpoint),
        ("snapshot", "When the latest snapshot was last known to be current.", intake.snapshot_at),
        ("history_start", "The event time before which history has been dropped.", intake.horizon),
    ];
    for (name, help, time) in times {
        scrape.gauge(&format!("{name}_timestamp_seconds"), help, time.map(Time::seconds));
    }
    scrape.gauge("history_bytes", "The size of the event log.", intake.log_bytes as f64);
    scrape.gauge(
        "history_limit_bytes",
        "The size that the event log is kept to.",
        hub.settings.history.max_size.as_u64() as f64,
    );
    scrape.gauge("ready", "1 once the sources' backlog has been read and counted.", f64::from(hub.is_caught_up()));
    scrape.gauge("problems", "Parts that are not working; /healthz names them.", hub.problems().len() as f64);
}

fn sources(hub: &Hub, scrape: &mut Scrape) {
    let sources = hub.sources.locked().clone();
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
    gauge("source_newest_event_timestamp_seconds", "The time of the source's newest event.", |source| {
        source.account.newest.map(Time::seconds)
    });
}
