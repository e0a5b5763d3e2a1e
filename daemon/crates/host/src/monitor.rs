//! What the host keeps for a running plugin: its crashes, logs and metrics.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::Result;
use prometheus::proto::MetricFamily;
use weir_runtime::sync::Locked;
use weir_sdk::{Level, Output};

use crate::catalogue::Origin;
use crate::crashes::CrashRecord;
use crate::own_metrics::PluginMetrics;
use crate::setup::Setup;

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
    pub(crate) fn take_logs_and_metrics(&self, out: &mut Output) {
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
