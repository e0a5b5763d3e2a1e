//! The daemon: starts its threads, and stops them in an order that loses nothing.
//!
//! ```text
//! sources, inbox -> intake -> event log -> consumers -> snapshots, HTTP
//! ```

mod hub;
mod inbox;
mod intake;
mod letters;
pub mod metrics;
pub mod notes;
mod provenance;
mod reload;
mod signals;
mod snapshots;
mod sources;
pub mod status;
mod throttle;

use std::net::SocketAddr;
use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use crossbeam_channel::Receiver;
use weir_sources::Source;
use weir_store::{DataDir, Log};

use self::hub::Notice;
pub use self::hub::{Hub, Locked, Phase};
pub use self::inbox::Inbox;
use self::intake::Intake;
pub use self::reload::Reread;
pub use self::signals::on_stop_signal;
pub use self::sources::{build_sources, recall};
use crate::plugins::Plugins;
use crate::settings::Settings;
use crate::{http, risk};

/// Deliveries that may wait for the intake. Sources wait when it is full.
const QUEUE: usize = 16;
/// How long a shutdown waits for its last snapshot. Everything else is durable by then.
const LAST_SNAPSHOT: Duration = Duration::from_secs(3);

/// What to run.
pub struct Launch {
    pub settings: Settings,
    pub reread: Reread,
    pub mode: Mode,
    pub listen: Option<SocketAddr>,
    pub sources: Vec<(String, Box<dyn Source>)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    /// Until a signal stops it.
    Live,
    /// Until the sources are read to their present ends.
    Once,
    /// Like `Once`, with no source, and with consumers starting again from the oldest history.
    Rebuild,
}

impl Mode {
    /// How long a consumer at the end of the log waits for more, before it looks whether anything else is asked of it.
    pub fn patience(self) -> Duration {
        Duration::from_millis(if self == Self::Live { 50 } else { 2 })
    }
}

pub fn run(Launch { settings, reread, mode, listen, sources }: Launch) -> Result<ExitCode> {
    let rules = crate::rules::prepare(&settings.rules)?;
    let server = listen.map(|address| http::Server::bind(address, settings.token()?)).transpose()?;
    let dir = DataDir::open(&settings.data_dir)?;
    // A rebuild adds nothing, so it drops nothing, even if it was not given the daemon's history.max_size.
    let history_bytes = if mode == Mode::Rebuild { u64::MAX } else { settings.history.max_size.as_u64() };
    let mut log = Log::open(dir.folder("log")?, history_bytes)?;
    match mode {
        Mode::Rebuild => provenance::review_rebuild(&settings, &log)?,
        Mode::Live | Mode::Once => provenance::review(&settings, &mut log)?,
    }
    let (reports, queue) = crossbeam_channel::bounded(QUEUE);
    let (hub, notices) = Hub::new(settings, mode, dir, log.view(), Inbox::new(reports.clone()))?;
    let runtime = signals::watch(&hub)?;
    let hangups = reload::listen(&runtime)?;

    crate::push::start(&hub, &log)?;
    let positions: Vec<_> = sources.iter().map(|(name, _)| notes::positions(&log, name)).collect();
    let intake = Intake::open(hub.clone(), log, sources.iter().map(|(name, _)| name))?;
    let before = status::Totals::of(&hub);
    let risk = risk::Consumer::open(hub.clone())?;
    if before.decoded > 0 {
        let counted = hub.risk.progress().events;
        tracing::info!("restored {} records, and a checkpoint of {counted} events", before.decoded);
    }
    rules.apply(&hub)?;
    if !run_aside(&hub, &notices, "plugins", Plugins::start)? {
        return stop(&hub);
    }

    let risk = hub.spawn("risk", move || risk.run())?;
    let intake = hub.spawn("intake", move || intake.run(&queue))?;
    for ((name, source), saved) in sources.into_iter().zip(positions) {
        sources::start(&hub, &name, source, saved, reports.clone())?;
    }
    let snapshots = snapshots::start(&hub)?;
    reload::start(&hub, hangups, reread)?;
    if let Some(server) = server {
        server.start(&hub, &runtime)?;
    }

    let finished = supervise(&notices, &intake.done);
    hub.stop_sources();
    intake.wait();
    hub.set_phase(if matches!(finished, Ok(true)) { Phase::Finishing } else { Phase::Stopping });
    let drained = supervise_to_end(&hub, &notices, &risk.done);
    // A run that ends cannot wait for its jobs' slots.
    let run_jobs = || run_aside(&hub, &notices, "jobs", Plugins::run_configured_jobs);
    if finished? & drained? && wait_for_streams(&hub, &notices)? && run_jobs()? {
        snapshots.finish(None);
        hub.verification.stop();
        supervise(&notices, &intake.done)?;
        return conclude(&hub, &before);
    }
    snapshots.finish(Some(LAST_SNAPSHOT));
    stop(&hub)
}

/// Ends a run that a signal has stopped.
fn stop(hub: &Hub) -> Result<ExitCode> {
    hub.verification.stop();
    tracing::info!("stopped");
    if hub.mode != Mode::Live {
        bail!("stopped by a signal before the end; `weir run` goes on from here");
    }
    Ok(ExitCode::SUCCESS)
}

/// Waits until a thread is `done` (true), a signal asks for a stop (false), or any thread fails.
fn supervise(notices: &Receiver<Notice>, done: &hub::Done) -> Result<bool> {
    crossbeam_channel::select_biased! {
        recv(notices) -> notice => match notice? {
            Notice::Fault(fault) => Err(fault),
            Notice::Stop => Ok(false),
        },
        recv(done) -> _ => Ok(true),
    }
}

/// Like [`supervise`], but hurries the thread on a signal or a fault, and still waits for it.
fn supervise_to_end(hub: &Hub, notices: &Receiver<Notice>, done: &hub::Done) -> Result<bool> {
    let outcome = supervise(notices, done);
    if !matches!(outcome, Ok(true)) {
        hub.set_phase(Phase::Stopping);
        done.recv().ok();
    }
    outcome
}

/// Waits until each stream has read the whole log or is stuck (true), or a signal asks for a stop (false).
fn wait_for_streams(hub: &Hub, notices: &Receiver<Notice>) -> Result<bool> {
    while !hub.verification.has_reached(hub.log.end()) {
        match notices.recv_timeout(Duration::from_millis(5)) {
            Ok(Notice::Fault(fault)) => return Err(fault),
            Ok(Notice::Stop) => return Ok(false),
            Err(_) => {}
        }
    }
    Ok(true)
}

/// Runs plugins' code on a thread of its own, so that a signal is obeyed (false) even if that code hangs.
fn run_aside(
    hub: &Arc<Hub>,
    notices: &Receiver<Notice>,
    name: &str,
    work: fn(&Arc<Hub>) -> Result<()>,
) -> Result<bool> {
    let shared = hub.clone();
    supervise(notices, &hub.spawn(name, move || work(&shared))?.done)
}

/// The exit status of a run that came to its end.
fn conclude(hub: &Arc<Hub>, before: &status::Totals) -> Result<ExitCode> {
    let totals = status::Totals::of(hub);
    let new = |count: fn(&status::Totals) -> u64| count(&totals).saturating_sub(count(before));
    let (decoded, rejected, set_aside) = (new(|t| t.decoded), new(|t| t.rejected), new(|t| t.set_aside));
    let (duplicate, skipped) = (new(|t| t.duplicate), new(|t| t.skipped));
    let (coverage, latest) = (hub.risk.coverage(), hub.dir.root().join("snapshots/latest"));
    tracing::info!(
        "{decoded} new records, {rejected} rejected, {duplicate} duplicate, {skipped} skipped; {} executions in {}",
        coverage.executions,
        latest.display()
    );
    if set_aside + coverage.set_aside > 0 {
        let executions = coverage.set_aside;
        tracing::warn!("{set_aside} records and {executions} executions lie before history; raise history.max_size");
    }
    if let Some(why) = hub.risk.why_empty() {
        tracing::warn!("the matrix is empty: {why}");
    }
    hub.verification.conclude()?;
    hub.plugins.conclude()?;
    if let Some((name, _)) = hub.sources.locked().iter().find(|(_, source)| source.failure.is_some()) {
        bail!("the source {name} could not be read to its end");
    }
    crate::logs::ensure_mostly_read(rejected + set_aside, decoded)?;
    Ok(ExitCode::SUCCESS)
}
