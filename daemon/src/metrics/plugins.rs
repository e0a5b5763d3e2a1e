//! Metrics about plugins and their jobs.

use weir_host::jobs::JobStatus;
use weir_host::monitor::Monitor;
use weir_host::plugins::Plugins;

use super::{Collect, Scrape};

impl Collect for Plugins {
    fn collect(&self, scrape: &mut Scrape) {
        let current = self.current();
        let health = current.names().map(|name| ([name], f64::from(self.problem(name).is_none())));
        scrape.gauges(
            "plugin_healthy",
            "Whether the plugin is loaded and its stream and jobs work.",
            ["plugin"],
            health,
        );

        let by_plugin = |count: fn(&Monitor) -> u64| {
            current.running.iter().map(move |(name, plugin)| ([name], count(&plugin.monitor)))
        };
        let help = "Errors, panics and malformed outputs of the plugin.";
        scrape.counters("plugin_errors_total", help, ["plugin"], by_plugin(Monitor::errors));
        let help = "Changes to the plugin's own metrics that were invalid or over the limit.";
        scrape.counters("plugin_dropped_metrics_total", help, ["plugin"], by_plugin(Monitor::dropped_metrics));

        // The label is `name`, since Prometheus keeps `job` for itself.
        let mut by_job = |name, help, value: fn(JobStatus) -> Option<f64>| {
            scrape.gauges(
                name,
                help,
                ["name"],
                current.jobs().filter_map(|job| Some(([job.name()], value(job.status())?))),
            );
        };
        by_job("job_last_success_timestamp_seconds", "When the job's last successful run began, or 0.", |job| {
            Some(job.last_success.map_or(0.0, |run| run.time.seconds()))
        });
        by_job("job_last_duration_seconds", "How long that run took.", |job| Some(job.last_success?.seconds));
        by_job("job_next_run_timestamp_seconds", "When the job next falls due.", |job| Some(job.next_run?.seconds()));

        scrape.extend(current.running.values().flat_map(|plugin| plugin.monitor.metrics()));
    }
}
