//! Prometheus metrics. They are read from each part's status at each scrape, so a series goes when its subject does.

mod findings;
mod intake;
mod plugins;
mod risk;
mod rules;
mod status;
mod streams;

use std::sync::Arc;

use prometheus::core::Collector;
use prometheus::proto::{Bucket, Counter, Gauge, Histogram, LabelPair, Metric, MetricFamily, MetricType};
use prometheus::{HistogramVec, IntGauge, TextEncoder};

pub use self::findings::FindingMetrics;
pub use self::risk::RiskMetrics;

/// Something whose status can be read as metrics.
pub trait Collect: Send + Sync + 'static {
    fn collect(&self, scrape: &mut Scrape);
}

impl<T: Collect> Collect for Arc<T> {
    fn collect(&self, scrape: &mut Scrape) {
        T::collect(self, scrape);
    }
}

impl Collect for HistogramVec {
    fn collect(&self, scrape: &mut Scrape) {
        scrape.extend(Collector::collect(self));
    }
}

impl Collect for IntGauge {
    fn collect(&self, scrape: &mut Scrape) {
        scrape.extend(Collector::collect(self));
    }
}

/// Everything that a scrape reads.
#[derive(Default)]
pub struct Metrics(Vec<Box<dyn Collect>>);

impl Metrics {
    /// Adds a part. Plugins come last, since they choose their own names and must not take one of weir's.
    pub fn with(mut self, part: impl Collect) -> Self {
        self.0.push(Box::new(part));
        self
    }

    /// The text of `/metrics`.
    pub fn render(&self) -> prometheus::Result<String> {
        let mut scrape = Scrape(Vec::new());
        let version = [([env!("CARGO_PKG_VERSION")], 1.0)];
        scrape.gauges("build_info", "The version of weir.", ["version"], version);
        self.0.iter().for_each(|part| part.collect(&mut scrape));
        TextEncoder::new().encode_to_string(&scrape.0)
    }
}

/// The metrics of one scrape. Names get the prefix `weir_`.
pub struct Scrape(Vec<MetricFamily>);

impl Scrape {
    /// A gauge without labels, unless it has no value yet.
    pub fn gauge(&mut self, name: &str, help: &str, value: impl Into<Option<f64>>) {
        self.gauges::<0, &str>(name, help, [], value.into().map(|value| ([], value)));
    }

    pub fn gauges<const N: usize, V: ToString>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([V; N], f64)>,
    ) {
        let metrics = series.into_iter().map(|(values, value)| {
            let mut metric = labelled(labels, values);
            let mut gauge = Gauge::default();
            gauge.set_value(value);
            metric.set_gauge(gauge);
            metric
        });
        self.add(name, help, MetricType::GAUGE, metrics.collect());
    }

    pub fn counters<const N: usize, V: ToString>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        series: impl IntoIterator<Item = ([V; N], u64)>,
    ) {
        let metrics = series.into_iter().map(|(values, value)| {
            let mut metric = labelled(labels, values);
            let mut counter = Counter::default();
            counter.set_value(value as f64);
            metric.set_counter(counter);
            metric
        });
        self.add(name, help, MetricType::COUNTER, metrics.collect());
    }

    /// Histograms, each with a count for every one of `bounds` and one for the rest, and a sum.
    pub fn histograms<'a, const N: usize, V: ToString>(
        &mut self,
        name: &str,
        help: &str,
        labels: [&str; N],
        bounds: &[f64],
        series: impl IntoIterator<Item = ([V; N], &'a [u64], f64)>,
    ) {
        let metrics = series.into_iter().map(|(values, counts, sum)| {
            let mut metric = labelled(labels, values);
            let mut histogram = Histogram::default();
            let mut so_far = 0;
            let buckets = bounds.iter().zip(counts).map(|(&bound, count)| {
                so_far += count;
                let mut bucket = Bucket::default();
                bucket.set_upper_bound(bound);
                bucket.set_cumulative_count(so_far);
                bucket
            });
            histogram.set_bucket(buckets.collect());
            histogram.set_sample_count(counts.iter().sum());
            histogram.set_sample_sum(sum);
            metric.set_histogram(histogram);
            metric
        });
        self.add(name, help, MetricType::HISTOGRAM, metrics.collect());
    }

    /// Metrics that have their full names. One whose name is taken is left out, as it would spoil the scrape.
    pub fn extend(&mut self, families: impl IntoIterator<Item = MetricFamily>) {
        for family in families {
            if !family.get_metric().is_empty() && self.0.iter().all(|other| other.name() != family.name()) {
                self.0.push(family);
            }
        }
    }

    fn add(&mut self, name: &str, help: &str, kind: MetricType, metrics: Vec<Metric>) {
        if !metrics.is_empty() {
            let mut family = MetricFamily::default();
            family.set_name(format!("weir_{name}"));
            family.set_help(help.into());
            family.set_field_type(kind);
            family.set_metric(metrics);
            self.0.push(family);
        }
    }
}

fn labelled<const N: usize>(names: [&str; N], values: [impl ToString; N]) -> Metric {
    let pair = |(name, value): (&str, String)| {
        let mut pair = LabelPair::default();
        pair.set_name(name.into());
        pair.set_value(value);
        pair
    };
    Metric::from_label(names.into_iter().zip(values.map(|value| value.to_string())).map(pair).collect())
}
