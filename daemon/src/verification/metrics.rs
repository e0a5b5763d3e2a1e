//! Metrics of streams, findings and pushes.

use std::collections::{BTreeMap, BTreeSet};

use weir_findings::{Progress, Tally};
use weir_schemas::FindingStatus;

use super::Verification;
use super::status::Status;
use crate::metrics::Scrape;

/// Plugins name their own rules, so there may be any number. Those past this many share the label [`OTHER`].
const MAX_RULES: usize = 200;
const OTHER: &str = "(other)";

pub fn collect(verification: &Verification, scrape: &mut Scrape) {
    streams(verification, scrape);
    findings(&verification.context.ledger.tally(), scrape);
    pushes(verification, scrape);
}

fn streams(verification: &Verification, scrape: &mut Scrape) {
    let (streams, end) = (verification.statuses(), verification.context.log.end());
    let mut count = |name, help, figure: fn(&Status) -> u64| {
        scrape.counters(name, help, ["stream"], streams.iter().map(|(name, status)| ([name], figure(status))));
    };
    count("stream_events_total", "Events that the stream was given in good time.", |status| status.counts.verified);
    count("stream_late_events_total", "Events that came behind the watermark.", |status| status.counts.late);
    count("stream_replays_total", "Instances replayed for late events.", |status| status.counts.replayed);
    count("stream_set_aside_total", "Replays not made, as history lacks part of the instance.", |status| {
        status.counts.set_aside
    });
    count("stream_expired_starts_total", "Starts given up for want of an end.", |status| status.expired_starts);
    count("stream_failures_total", "Times that the stream went back to its checkpoint.", |status| status.failures);

    let mut gauge = |name, help, figure: &dyn Fn(&Status) -> Option<f64>| {
        let series = streams.iter().filter_map(|(name, status)| Some(([name], figure(status)?)));
        scrape.gauges(name, help, ["stream"], series);
    };
    gauge("stream_watermark_timestamp_seconds", "How far the stream's time has come.", &|status| {
        Some(status.watermark?.seconds())
    });
    gauge("stream_buffered_events", "Events that wait for the watermark.", &|status| {
        Some(status.counts.buffered as f64)
    });
    gauge("stream_lag_bytes", "The part of the event log that the stream has yet to read.", &|status| {
        Some(end.0.saturating_sub(status.position?.0) as f64)
    });
    gauge("stream_parked", "1 if the stream failed repeatedly and was given up.", &|status| Some(status.parked.into()));
}

fn findings(tally: &Tally, scrape: &mut Scrape) {
    let rules: BTreeSet<&str> = tally.stored.keys().map(|(rule, ..)| rule.as_str()).collect();
    let shown: BTreeSet<&str> = rules.into_iter().take(MAX_RULES).collect();
    let label = |rule: &str| shown.get(rule).copied().unwrap_or(OTHER);
    let (mut stored, mut raised) = (BTreeMap::new(), BTreeMap::new());
    for ((rule, kind, status), count) in &tally.stored {
        for each in FindingStatus::ALL {
            let count = if each == status { *count as f64 } else { 0.0 };
            *stored.entry([label(rule), kind.as_str(), each.as_str()]).or_insert(0.0) += count;
        }
        raised.insert([label(rule), kind.as_str()], 0);
    }
    for ((rule, kind), count) in &tally.raised {
        *raised.entry([label(rule), kind.as_str()]).or_default() += count;
    }
    scrape.gauges("findings", "Findings that are kept.", ["rule", "kind", "status"], stored);
    scrape.counters("findings_raised_total", "New findings.", ["rule", "kind"], raised);
    let evicted: [([&str; 0], u64); 1] = [([], tally.evicted)];
    scrape.counters("findings_evicted_total", "Findings dropped because of findings.limit.", [], evicted);
}

fn pushes(verification: &Verification, scrape: &mut Scrape) {
    let targets: Vec<([String; 1], Progress)> =
        verification.pushers.iter().map(|pusher| ([pusher.name().into()], pusher.progress())).collect();
    let series = |figure: fn(&Progress) -> u64| targets.iter().map(move |(name, done)| (name.clone(), figure(done)));
    let help = "Changes of findings that the target has accepted.";
    scrape.counters("push_findings_total", help, ["target"], series(|progress| progress.sent));
    scrape.counters("push_failures_total", "Requests that failed.", ["target"], series(|progress| progress.failures));
    let pending = targets.iter().map(|(name, progress)| (name.clone(), progress.pending as f64));
    scrape.gauges("push_pending_findings", "Findings that wait because requests failed.", ["target"], pending);
}
