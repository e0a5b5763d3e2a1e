//! What the host keeps for a running plugin: its crashes, logs and metrics.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, bail, ensure};
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{CounterVec, GaugeVec, Opts};
use weir_runtime::sync::Locked;
use weir_sdk::{Level, Metric, MetricKind, Output};

use crate::catalogue::Origin;
use crate::crashes::CrashRecord;
use crate::setup::Setup;

/// The most series that one plugin may have.
const SERIES_LIMIT: usize = 2000;

/// Watches one plugin under one set of settings.
pub struct Monitor {
    plugin: String,
    pub(crate) crashes: CrashRecord,
    metrics: Mutex<PluginMetrics>,
    errors: AtomicU64,
    dropped_metrics: AtomicU64,
}

impl Monitor {
    /// Crashes are counted in `folder`, apart for each build of the plugin and each set of settings.
    pub(crate) fn new(setup: &Setup, folder: &Path) -> Result<Self> {
        let plugin = setup.name();
        let build = match setup.plugin.origin {
            Origin::Library { hash, .. } => hash,
            Origin::Linked => 0,
        };
        let record = folder.join(format!("{plugin}-{:016x}.crashes", build ^ setup.fingerprint()));
        Ok(Self {
            plugin: plugin.into(),
            crashes: CrashRecord::open(plugin, record)?,
            metrics: Mutex::default(),
            errors: AtomicU64::new(0),
            dropped_metrics: AtomicU64::new(0),
        })
    }

    pub(crate) fn count_error(&self) {
        self.errors.fetch_add(1, Ordering::Relaxed);
    }

    /// Takes the log lines and metrics out of `out`.
    pub fn take_logs_and_metrics(&self, out: &mut Output) {
        let plugin = &self.plugin;
        for (level, line) in out.logs.drain(..) {
            let line = weir_report::escape::terminal(&line);
            match level {
                Level::Debug => tracing::debug!("plugin {plugin}: {line}"),
                Level::Info => tracing::info!("plugin {plugin}: {line}"),
                Level::Warning => tracing::warn!("plugin {plugin}: {line}"),
                Level::Error => tracing::error!("plugin {plugin}: {line}"),
            }
        }
        for metric in out.metrics.drain(..) {
            let Err(error) = self.metrics.locked().record(plugin, &metric) else { continue };
            if self.dropped_metrics.fetch_add(1, Ordering::Relaxed) == 0 {
                tracing::warn!("plugin {plugin}: a change to the metric `{}` is dropped: {error}", metric.name);
            }
        }
    }

    /// Ends these series, so that what a job no longer reports is no longer shown.
    pub(crate) fn remove_gauges(&self, gauges: &[Metric]) {
        let mut metrics = self.metrics.locked();
        for gauge in gauges {
            if let Some(Family::Gauge(family)) = metrics.families.get(&gauge.name) {
                _ = family.remove(&labels_of(gauge));
                metrics.series.remove(&(gauge.name.clone(), gauge.labels.clone()));
            }
        }
    }

    /// How many errors, panics and malformed outputs it has had.
    pub fn errors(&self) -> u64 {
        self.errors.load(Ordering::Relaxed)
    }

    /// How many changes to its own metrics were refused.
    pub fn dropped_metrics(&self) -> u64 {
        self.dropped_metrics.load(Ordering::Relaxed)
    }

    /// The metrics that it declares itself.
    pub fn metrics(&self) -> Vec<MetricFamily> {
        self.metrics.locked().collect()
    }
}

/// One plugin's own metrics, each created when it is first changed.
#[derive(Default)]
struct PluginMetrics {
    families: BTreeMap<String, Family>,
    series: BTreeSet<(String, Vec<(String, String)>)>,
}

enum Family {
    Counter(CounterVec),
    Gauge(GaugeVec),
}

impl PluginMetrics {
    /// Applies a change, unless it would spoil the scrape or grow it without limit.
    fn record(&mut self, plugin: &str, metric: &Metric) -> Result<()> {
        let series = (metric.name.clone(), metric.labels.clone());
        ensure!(self.series.len() < SERIES_LIMIT || self.series.contains(&series), "over {SERIES_LIMIT} series");
        if !self.families.contains_key(&metric.name) {
            self.families.insert(metric.name.clone(), Family::new(plugin, metric)?);
        }
        let labels = labels_of(metric);
        match (&self.families[&metric.name], metric.kind) {
            (Family::Counter(counter), MetricKind::Counter) => {
                ensure!(metric.value >= 0.0, "a counter cannot grow by {}", metric.value);
                counter.get_metric_with(&labels)?.inc_by(metric.value);
            }
            (Family::Gauge(gauge), MetricKind::Gauge) => gauge.get_metric_with(&labels)?.set(metric.value),
            _ => bail!("it is both a counter and a gauge"),
        }
        self.series.insert(series);
        Ok(())
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let collect = |family: &Family| match family {
            Family::Counter(counter) => counter.collect(),
            Family::Gauge(gauge) => gauge.collect(),
        };
        self.families.values().flat_map(collect).collect()
    }
}

fn labels_of(metric: &Metric) -> HashMap<&str, &str> {
    metric.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect()
}

impl Family {
    fn new(plugin: &str, metric: &Metric) -> Result<Self> {
        let options = Opts::new(format!("weir_{}_{}", plugin.replace('-', "_"), metric.name), metric.help.clone());
        let labels = Vec::from_iter(metric.labels.iter().map(|(name, _)| name.as_str()));
        Ok(match metric.kind {
            MetricKind::Counter => Self::Counter(CounterVec::new(options, &labels)?),
            MetricKind::Gauge => Self::Gauge(GaugeVec::new(options, &labels)?),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_that_would_spoil_the_scrape_are_refused() {
        let mut out = Output::default();
        out.count("seen_total", "Seen.", &[("kind", "a")], 2.0);
        out.count("seen_total", "Seen.", &[("kind", "a")], f64::NAN);
        out.count("seen_total", "Seen.", &[("sort", "a")], 1.0);
        out.gauge("seen_total", "Seen.", &[("kind", "a")], 1.0);
        out.gauge("no spaces", "Seen.", &[], 1.0);
        let mut metrics = PluginMetrics::default();
        let accepted = out.metrics.iter().map(|metric| metrics.record("my-plugin", metric).is_ok());
        assert_eq!(Vec::from_iter(accepted), [true, false, false, false, false]);

        let text = prometheus::TextEncoder::new().encode_to_string(&metrics.collect()).unwrap();
        assert!(text.ends_with("counter\nweir_my_plugin_seen_total{kind=\"a\"} 2\n"), "{text}");
    }

    #[test]
    fn series_past_the_limit_are_refused_and_earlier_ones_go_on() {
        let mut out = Output::default();
        for case in (0..=SERIES_LIMIT).chain([0]) {
            out.gauge("age", "Age.", &[("case", &case.to_string())], 1.0);
        }
        let mut metrics = PluginMetrics::default();
        let refused = (0..).zip(&out.metrics).filter(|(_, metric)| metrics.record("p", metric).is_err());
        assert_eq!(Vec::from_iter(refused.map(|(i, _)| i)), [SERIES_LIMIT]);
    }
}
