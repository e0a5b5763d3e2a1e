//! SIGHUP: reads the settings again, and applies those that can change while running.

use std::sync::Arc;

use anyhow::Result;
use crossbeam_channel::{Receiver, select_biased};
use prometheus::IntGauge;
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::signal::unix::{SignalKind, signal};

use super::Hub;
use crate::settings::Settings;
use crate::{plugins, rules};

/// The settings that take effect without a restart.
const RELOADABLE: [&str; 3] = ["plugin_path", "plugins", "rules"];

/// Reads the settings from the same file, variables and flags as at the start.
pub type Reread = Box<dyn Fn() -> Result<Settings> + Send>;

/// Begins to note SIGHUPs, which would otherwise end the process. Those that come during a reload make one more.
pub fn listen(runtime: &Handle) -> Result<Receiver<()>> {
    let (note, noted) = crossbeam_channel::bounded(1);
    let _inside = runtime.enter();
    let mut hangups = signal(SignalKind::hangup())?;
    runtime.spawn(async move {
        while hangups.recv().await.is_some() {
            note.try_send(()).ok();
        }
    });
    Ok(noted)
}

/// Reloads on each of `hangups`, until the daemon stops.
pub fn start(hub: &Arc<Hub>, hangups: Receiver<()>, reread: Reread) -> Result<()> {
    let succeeded = IntGauge::new("weir_reload_successful", "Whether the last SIGHUP was applied, if any.")?;
    succeeded.set(1);
    hub.registry.register(Box::new(succeeded.clone()))?;
    let reloader = Reloader { hub: hub.clone(), hangups, reread, succeeded };
    hub.spawn("reload", move || reloader.run())?;
    Ok(())
}

struct Reloader {
    hub: Arc<Hub>,
    hangups: Receiver<()>,
    reread: Reread,
    succeeded: IntGauge,
}

/// Settings that have been checked. Nothing changes until they are applied.
type Checked = (rules::Prepared, plugins::Prepared, Settings);

impl Reloader {
    fn run(&self) -> Result<()> {
        for () in self.hangups.iter().take_while(|()| !self.hub.is_stopping()) {
            let outcome = self.check();
            self.succeeded.set(outcome.is_ok().into());
            match outcome {
                Ok(checked) => apply(&self.hub, checked)?,
                Err(error) => tracing::error!("the settings were not reloaded, and the old ones stay: {error:#}"),
            }
        }
        Ok(())
    }

    /// A plugin may hang on its settings. So the check has a thread of its own, which the next SIGHUP leaves behind.
    fn check(&self) -> Result<Checked> {
        loop {
            let (settings, hub) = ((self.reread)()?, self.hub.clone());
            let (answer, answered) = crossbeam_channel::bounded(1);
            self.hub.spawn("check", move || {
                let check =
                    || Ok((rules::prepare(&settings.rules)?, plugins::Prepared::new(&hub, &settings)?, settings));
                answer.send(check()).ok();
                Ok(())
            })?;
            if let Ok(outcome) = answered.recv_timeout(plugins::CHECK_PATIENCE) {
                return outcome;
            }
            self.succeeded.set(0);
            tracing::error!(
                "the new settings are still being checked; the old ones stay until then, or the next SIGHUP"
            );
            select_biased! {
                recv(answered) -> outcome => return outcome?,
                recv(self.hangups) -> hangup => hangup?,
            }
        }
    }
}

fn apply(hub: &Arc<Hub>, (rules, plugins, settings): Checked) -> Result<()> {
    rules.apply(hub)?;
    plugins.apply(hub)?;
    let waiting = needing_restart(&hub.settings, &settings)?;
    if !waiting.is_empty() {
        tracing::warn!("changes to {} take effect at the next start", waiting.join(", "));
    }
    tracing::info!("reloaded the settings");
    Ok(())
}

fn needing_restart(running: &Settings, read: &Settings) -> Result<Vec<String>> {
    let (running, read) = (serde_json::to_value(running)?, serde_json::to_value(read)?);
    let waits = |(key, value): &(&String, &Value)| running[key] != **value && !RELOADABLE.contains(&key.as_str());
    Ok(read.as_object().into_iter().flatten().filter(waits).map(|(key, _)| key.clone()).collect())
}
