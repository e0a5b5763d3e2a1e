//! The API and the metrics that a daemon and `weir serve` have in common.

use std::sync::Arc;

use axum::Router;
use weir_host::plugins::Plugins;
use weir_runtime::findings::Findings;
use weir_runtime::rules::LiveRules;
use weir_runtime::streams::Streams;

use crate::http;
use crate::http::status::StatusSources;
use crate::metrics::{FindingMetrics, Metrics, RiskMetrics};
use crate::settings::Settings;

/// The parts that they read.
pub struct Shown {
    pub status: StatusSources,
    pub rules: Arc<LiveRules>,
    pub streams: Arc<Streams>,
    pub findings: Arc<Findings>,
    pub plugins: Arc<Plugins>,
}

impl Shown {
    /// `/metrics` has the caller's `own` too.
    pub fn routes(self, own: Metrics, settings: &Settings) -> [Router; 6] {
        let Self { status, rules, streams, findings, plugins } = self;
        let risk = status.risk.clone();
        let metrics = own
            .with(status.intake.clone())
            .with(status.accounts.clone())
            .with(status.readiness.clone())
            .with(status.health.clone())
            .with(RiskMetrics { risk: risk.clone(), limits: settings.metrics.clone() })
            .with(rules.clone())
            .with(streams.clone())
            .with(FindingMetrics { findings: findings.clone(), rules, plugins: plugins.clone() })
            .with(plugins.clone());
        [
            http::status::routes(status),
            http::metrics::routes(metrics),
            http::risk::routes(risk),
            http::findings::routes(findings),
            http::streams::routes(streams),
            http::plugins::routes(plugins),
        ]
    }
}
