//! The thread for signals and HTTP.

use std::sync::Arc;

use anyhow::Result;
use tokio::runtime::{Builder, Handle};
use tokio::signal::unix::{SignalKind, signal};

use super::Hub;

/// Turns SIGTERM and SIGINT into a shutdown, and returns the runtime that watches for them.
pub fn watch(hub: &Arc<Hub>) -> Result<Handle> {
    let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    let handle = runtime.handle().clone();
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let (mut signal, hub) = (runtime.block_on(async { signal(kind) })?, hub.clone());
        runtime.spawn(async move {
            while signal.recv().await.is_some() {
                hub.request_stop();
            }
        });
    }
    hub.spawn("io", move || runtime.block_on(std::future::pending()))?;
    Ok(handle)
}
