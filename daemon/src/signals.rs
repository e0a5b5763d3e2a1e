//! Signals, and the thread that watches for them and serves HTTP.

use anyhow::Result;
use crossbeam_channel::Receiver;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{SignalKind, signal};
use weir_runtime::supervisor::Threads;

/// Turns SIGTERM and SIGINT into a shutdown, and returns the runtime that watches for them.
pub fn watch(threads: &Threads) -> Result<Handle> {
    let daemon = threads.clone();
    let runtime = on_stop_signal(move || daemon.request_stop())?;
    let handle = runtime.handle().clone();
    threads.spawn("io", move || runtime.block_on(std::future::pending()))?;
    Ok(handle)
}

/// A runtime that, while it is driven, calls `stop` at each SIGTERM and SIGINT.
pub fn on_stop_signal(stop: impl Fn() + Clone + Send + 'static) -> Result<Runtime> {
    let runtime = Builder::new_current_thread().enable_all().max_blocking_threads(16).build()?;
    for kind in [SignalKind::terminate(), SignalKind::interrupt()] {
        let mut signal = runtime.block_on(async { signal(kind) })?;
        let stop = stop.clone();
        runtime.spawn(async move {
            while signal.recv().await.is_some() {
                stop();
            }
        });
    }
    Ok(runtime)
}

/// Begins to note SIGHUPs, which would otherwise end the process. Those that come while one waits count as one.
pub fn hangups(runtime: &Handle) -> Result<Receiver<()>> {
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
