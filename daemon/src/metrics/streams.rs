//! Metrics of streams.

use weir_runtime::streams::{StreamStatus, Streams};

use super::{Collect, Scrape};

impl Collect for Streams {
    fn collect(&self, scrape: &mut Scrape) {
        let streams = self.statuses();
        let mut count = |name, help, figure: fn(&StreamStatus) -> u64| {
            scrape.counters(name, help, ["stream"], streams.iter().map(|(name, status)| ([name], figure(status))));
        };
        count("stream_events_total", "Events that the stream was given in good time.", |status| {
            status.progress.counts.verified
        });
        count("stream_late_events_total", "Events that came behind the watermark.", |status| {
            status.progress.counts.late
        });
        count("stream_replays_total", "Instances replayed for late events.", |status| status.progress.counts.replayed);
        count("stream_set_aside_total", "Replays not made, as history lacks part of the instance.", |status| {
            status.progress.counts.set_aside
        });
        count("stream_expired_starts_total", "Starts given up for want of an end.", |status| {
            status.progress.expired_starts
        });
        count("stream_failures_total", "Times that the stream went back to its checkpoint.", |status| {
            status.driver.failures
        });

        let mut gauge = |name, help, figure: &dyn Fn(&StreamStatus) -> Option<f64>| {
            let series = streams.iter().filter_map(|(name, status)| Some(([name], figure(status)?)));
            scrape.gauges(name, help, ["stream"], series);
        };
        gauge("stream_watermark_timestamp_seconds", "How far the stream's time has come.", &|status| {
            Some(status.progress.watermark?.seconds())
        });
        gauge("stream_buffered_events", "Events that wait for the watermark.", &|status| {
            Some(status.progress.counts.buffered as f64)
        });
        gauge("stream_lag_bytes", "The part of the event log that the stream has yet to read.", &|status| {
            Some(self.lag_bytes(status)? as f64)
        });
        gauge("stream_parked", "1 if the stream failed repeatedly and was given up.", &|status| {
            Some(status.driver.parked.into())
        });
    }
}
