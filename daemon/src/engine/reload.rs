//! SIGHUP: reads the settings again, and applies those that can change while running.

use std::sync::Arc;

use anyhow::Result;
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
pub fn listen(runtime: &Handle) -> Result<crossbeam_channel::Receiver<()>> {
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
pub fn start(hub: &Arc<Hub>, hangups: crossbeam_channel::Receiver<()>, reread: Reread) -> Result<()> {
    let succeeded =
        prometheus::IntGauge::new("weir_reload_successful", "Whether the last SIGHUP was applied, if any.")?;
    succeeded.set(1);
    hub.registry.register(Box::new(succeeded.clone()))?;
    let shared = hub.clone();
    hub.spawn("reload", move || {
        for () in hangups.iter().take_while(|()| !shared.is_stopping()) {
            succeeded.set(reload(&shared, &reread)?.into());
        }
        Ok(())
    })?;
    Ok(())
}

/// Checks everything before it changes anything, and says whether the settings were good.
fn reload(hub: &Arc<Hub>, reread: &Reread) -> Result<bool> {
    let prepare = || {
        let settings = reread()?;
        anyhow::Ok((rules::prepare(&settings.rules)?, plugins::Prepared::new(hub, &settings)?, settings))
    };
    let (rules, plugins, settings) = match prepare() {
        Ok(prepared) => prepared,
        Err(error) => {
            tracing::error!("the settings were not reloaded, and the old ones stay: {error:#}");
            return Ok(false);
        }
    };
    rules.apply(hub)?;
    plugins.apply(hub)?;
    let waiting = needing_restart(&hub.settings, &settings)?;
    if !waiting.is_empty() {
        tracing::warn!("changes to {} take effect at the next start", waiting.join(", "));
    }
    tracing::info!("reloaded the settings");
    Ok(true)
}

fn needing_restart(running: &Settings, read: &Settings) -> Result<Vec<String>> {
    let (running, read) = (serde_json::to_value(running)?, serde_json::to_value(read)?);
    let waits = |(key, value): &(&String, &Value)| running[key] != **value && !RELOADABLE.contains(&key.as_str());
    Ok(read.as_object().into_iter().flatten().filter(waits).map(|(key, _)| key.clone()).collect())
}
