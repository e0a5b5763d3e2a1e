//! The thread for signals and HTTP.

use std::sync::Arc;

use anyhow::Result;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{SignalKind, signal};

use super::Hub;

/// Turns SIGTERM and SIGINT into a shutdown, and returns the runtime that watches for them.
pub fn watch(hub: &Arc<Hub>) -> Result<Handle> {
    let shared = hub.clone();
    let runtime = on_stop_signal(move || shared.request_stop())?;
    let handle = runtime.handle().clone();
    hub.spawn("io", move || runtime.block_on(std::future::pending()))?;
    Ok(handle)
}

/// A runtime that, while it is driven, calls `stop` at each SIGTERM and SIGINT.
pub fn on_stop_signal(stop: impl Fn() + Clone + Send + 'static) -> Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, stop) = (runtime.block_on(async { signal(kind) })?, stop.clone());
        runtime.spawn(async move {
            while signal.recv().await.is_some() {
                stop();
            }
        });
    }
    Ok(runtime)
}
