//! The metrics that plugins declare themselves.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::{Result, bail, ensure};
use prometheus::core::Collector;
use prometheus::proto::MetricFamily;
use prometheus::{CounterVec, GaugeVec, Opts};
use weir_sdk::{Metric, MetricKind};

/// The most series that one plugin may have.
const SERIES_LIMIT: usize = 2000;

/// One plugin's own metrics, each created when it is first changed.
#[derive(Default)]
pub struct PluginMetrics {
    families: BTreeMap<String, Family>,
    series: BTreeSet<(String, Vec<(String, String)>)>,
}

enum Family {
    Counter(CounterVec),
    Gauge(GaugeVec),
}

impl PluginMetrics {
    /// Applies a change, unless it would spoil the scrape or grow it without limit.
    pub fn record(&mut self, plugin: &str, metric: &Metric) -> Result<()> {
        let series = (metric.name.clone(), metric.labels.clone());
        ensure!(self.series.len() < SERIES_LIMIT || self.series.contains(&series), "over {SERIES_LIMIT} series");
        if !self.families.contains_key(&metric.name) {
            self.families.insert(metric.name.clone(), Family::new(plugin, metric)?);
        }
        let labels: HashMap<_, _> = metric.labels.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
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

    pub fn collect(&self) -> Vec<MetricFamily> {
        let collect = |family: &Family| match family {
            Family::Counter(counter) => counter.collect(),
            Family::Gauge(gauge) => gauge.collect(),
        };
        self.families.values().flat_map(collect).collect()
    }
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
    use weir_sdk::Output;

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
