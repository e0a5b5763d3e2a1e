//! Metrics of findings and their pushes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use weir_findings::{FindingCounts, PushStatus, Pusher};
use weir_host::plugins::Plugins;
use weir_runtime::findings::Findings;
use weir_runtime::rules::LiveRules;
use weir_schemas::{FindingKind, FindingStatus};

use super::{Collect, Scrape};

/// Plugins name their own rules, so there may be any number. Those past this many share the label [`OTHER`].
const MAX_RULES: usize = 200;
const OTHER: &str = "(other)";

/// The findings, and what may raise them.
pub struct FindingMetrics {
    pub findings: Arc<Findings>,
    pub rules: Arc<LiveRules>,
    pub plugins: Arc<Plugins>,
}

impl Collect for FindingMetrics {
    fn collect(&self, scrape: &mut Scrape) {
        let mut counts = self.findings.store().counts();
        // A series that began with its first finding would hide that from rates.
        let rules = self.rules.statistics().into_iter().flat_map(|rule| {
            let kinds = FindingKind::ALL.iter().filter(|&&kind| kind != FindingKind::Model);
            kinds.map(move |&kind| (rule.rule.clone(), kind))
        });
        for (rule, kind) in rules.chain(self.models().into_iter().map(|model| (model, FindingKind::Model))) {
            counts.stored.entry((rule, kind, FindingStatus::Open)).or_default();
        }
        findings(&counts, scrape);
        pushes(self.findings.pushers(), scrape);
    }
}

impl FindingMetrics {
    /// A plugin's metrics name its models in the label `model`.
    fn models(&self) -> BTreeSet<String> {
        let families =
            Vec::from_iter(self.plugins.current().running.values().flat_map(|plugin| plugin.monitor.metrics()));
        let labels = families.iter().flat_map(|family| family.get_metric()).flat_map(|metric| metric.get_label());
        labels.filter(|label| label.name() == "model").map(|label| label.value().into()).collect()
    }
}

fn findings(counts: &FindingCounts, scrape: &mut Scrape) {
    let rules: BTreeSet<&str> = counts.stored.keys().map(|(rule, ..)| rule.as_str()).collect();
    let shown: BTreeSet<&str> = rules.into_iter().take(MAX_RULES).collect();
    let label = |rule: &str| shown.get(rule).copied().unwrap_or(OTHER);
    let mut stored = BTreeMap::new();
    let mut raised = BTreeMap::new();
    for ((rule, kind, status), count) in &counts.stored {
        for each in FindingStatus::ALL {
            let count = if each == status { *count as f64 } else { 0.0 };
            *stored.entry([label(rule), kind.as_str(), each.as_str()]).or_insert(0.0) += count;
        }
        raised.insert([label(rule), kind.as_str()], 0);
    }
    for ((rule, kind), count) in &counts.raised {
        *raised.entry([label(rule), kind.as_str()]).or_default() += count;
    }
    scrape.gauges("findings", "Findings that are kept.", ["rule", "kind", "status"], stored);
    scrape.counters("findings_raised_total", "New findings.", ["rule", "kind"], raised);
    let evicted: [([&str; 0], u64); 1] = [([], counts.evicted)];
    scrape.counters("findings_evicted_total", "Findings dropped because of findings.limit.", [], evicted);
}

fn pushes(pushers: &[Pusher], scrape: &mut Scrape) {
    let targets: Vec<([String; 1], PushStatus)> =
        pushers.iter().map(|pusher| ([pusher.name().into()], pusher.status())).collect();
    let series = |figure: fn(&PushStatus) -> u64| targets.iter().map(move |(name, done)| (name.clone(), figure(done)));
    let help = "Changes of findings that the target has accepted.";
    scrape.counters("push_findings_total", help, ["target"], series(|status| status.sent));
    scrape.counters("push_failures_total", "Requests that failed.", ["target"], series(|status| status.failures));
    let help = "Changes of findings that the target has refused for good.";
    scrape.counters("push_set_aside_total", help, ["target"], series(|status| status.set_aside));
    let pending = targets.iter().map(|(name, status)| (name.clone(), status.pending as f64));
    scrape.gauges("push_pending_findings", "Findings that wait because requests failed.", ["target"], pending);
}
