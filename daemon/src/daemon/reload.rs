//! SIGHUP reads the settings again, and applies those that can change while running. A deployment reopens the plugins.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, select_biased};
use prometheus::IntGauge;
use serde_json::Value;
use weir_host::overdue::OVERDUE_AFTER;
use weir_host::plugins::{CheckedPlugins, Plugins};
use weir_runtime::rules::{CheckedRules, LiveRules};
use weir_runtime::supervisor::Threads;

use super::deployments::Deployments;
use crate::settings::Settings;

const DEPLOYMENTS_INTERVAL: Duration = Duration::from_secs(1);
/// The settings that take effect without a restart.
const RELOADABLE: [&str; 3] = ["plugin_path", "plugins", "rules"];

/// Reads the settings from the same file, variables and flags as at the start.
pub type Reread = Box<dyn Fn() -> Result<Settings> + Send>;

/// Puts new rules and plugins in force.
pub struct Reloader {
    at_start: Settings,
    reread: Reread,
    rules: Arc<LiveRules>,
    plugins: Arc<Plugins>,
    threads: Threads,
    succeeded: IntGauge,
}

/// Settings that have been checked. Nothing changes until they are applied.
struct Checked {
    rules: CheckedRules,
    plugins: CheckedPlugins,
    settings: Settings,
}

impl Reloader {
    pub fn new(
        at_start: Settings,
        reread: Reread,
        rules: Arc<LiveRules>,
        plugins: Arc<Plugins>,
        threads: Threads,
    ) -> Result<Self> {
        let succeeded = IntGauge::new("weir_reload_successful", "Whether the last SIGHUP was applied, if any.")?;
        succeeded.set(1);
        Ok(Self { at_start, reread, rules, plugins, threads, succeeded })
    }

    /// Reloads on each of `hangups`, until the daemon stops. Gives the metric of how the last one went.
    pub fn start(self, hangups: Receiver<()>, deployments: Option<Deployments>) -> Result<IntGauge> {
        let succeeded = self.succeeded.clone();
        self.threads.clone().spawn("reload", move || self.run(&hangups, deployments))?;
        Ok(succeeded)
    }

    fn run(&self, hangups: &Receiver<()>, mut deployments: Option<Deployments>) -> Result<()> {
        let mut plugins = self.at_start.plugin_config();
        loop {
            let signal = hangups.recv_timeout(if deployments.is_some() { DEPLOYMENTS_INTERVAL } else { Duration::MAX });
            match signal {
                _ if self.threads.is_stopping() => return Ok(()),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) if !deployments.as_mut().is_some_and(Deployments::have_changed) => {}
                Err(RecvTimeoutError::Timeout) => match self.plugins.check(&plugins) {
                    Ok(checked) => self.plugins.apply(checked)?,
                    Err(error) => tracing::error!("the models that were deployed are not in force: {error:#}"),
                },
                Ok(()) => {
                    let outcome = self.check(hangups);
                    self.succeeded.set(outcome.is_ok().into());
                    match outcome {
                        Ok(checked) => {
                            plugins = checked.settings.plugin_config();
                            self.apply(checked)?;
                        }
                        Err(error) => {
                            tracing::error!("the settings were not reloaded, and the old ones stay: {error:#}")
                        }
                    }
                }
            }
        }
    }

    /// A plugin may hang on its settings. So the check has a thread of its own, which the next SIGHUP leaves behind.
    fn check(&self, hangups: &Receiver<()>) -> Result<Checked> {
        loop {
            let settings = (self.reread)()?;
            let plugins = self.plugins.clone();
            let (answer, answered) = crossbeam_channel::bounded(1);
            self.threads.spawn("check", move || {
                answer.send(Checked::new(settings, &plugins)).ok();
                Ok(())
            })?;
            if let Ok(outcome) = answered.recv_timeout(OVERDUE_AFTER) {
                return outcome;
            }
            self.succeeded.set(0);
            tracing::error!(
                "the new settings are still being checked; the old ones stay until then, or the next SIGHUP"
            );
            select_biased! {
                recv(answered) -> outcome => return outcome?,
                recv(hangups) -> hangup => hangup?,
            }
        }
    }

    fn apply(&self, Checked { rules, plugins, settings }: Checked) -> Result<()> {
        self.rules.apply(rules)?;
        self.plugins.apply(plugins)?;
        let waiting = needing_restart(&self.at_start, &settings)?;
        if !waiting.is_empty() {
            tracing::warn!("changes to {} take effect at the next start", waiting.join(", "));
        }
        tracing::info!("reloaded the settings");
        Ok(())
    }
}

impl Checked {
    fn new(settings: Settings, plugins: &Plugins) -> Result<Self> {
        let rules = CheckedRules::new(&settings.rules)?;
        let plugins = plugins.check(&settings.plugin_config())?;
        Ok(Self { rules, plugins, settings })
    }
}

fn needing_restart(running: &Settings, read: &Settings) -> Result<Vec<String>> {
    let running = serde_json::to_value(running)?;
    let read = serde_json::to_value(read)?;
    let waits = |(key, value): &(&String, &Value)| running[key] != **value && !RELOADABLE.contains(&key.as_str());
    Ok(read.as_object().into_iter().flatten().filter(waits).map(|(key, _)| key.clone()).collect())
}
