//! Keeps the windows' matrices current, and writes the Parquet snapshots.

use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{RecvTimeoutError, Sender};
use weir_expr::Period;
use weir_risk::Scope;
use weir_schemas::{Cell, Row};
use weir_store::{AtPath, Editions, parquet};

use super::hub::Worker;
use super::{Hub, Locked, Mode};
use crate::clock::{self, Pace};
use crate::output::batches;

const REFRESH: Duration = Duration::from_secs(1);

/// The thread that writes snapshots.
pub struct Snapshots {
    worker: Worker,
    last: Sender<()>,
}

impl Snapshots {
    /// Has the last snapshot written, and waits for it, up to `limit` if there is one.
    pub fn finish(self, limit: Option<Duration>) {
        self.last.send(()).ok();
        self.worker.done.recv_timeout(limit.unwrap_or(Duration::MAX)).ok();
    }
}

pub fn start(hub: &Arc<Hub>) -> Result<Snapshots> {
    let (last, asked) = crossbeam_channel::bounded(1);
    let editions = hub.dir.editions("snapshots", hub.settings.snapshots.keep)?;
    let mut writer = Writer { hub: hub.clone(), editions, written: None };
    let worker = hub.spawn("snapshots", move || {
        let mut pace = Pace::new(writer.hub.settings.snapshots.every.duration(), 4);
        loop {
            match asked.recv_timeout(REFRESH) {
                Ok(()) => return writer.write(),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) if writer.hub.mode == Mode::Live => {
                    // A snapshot that fails loses nothing, so the daemon goes on.
                    let outcome = writer.refresh(&mut pace);
                    writer.hub.set_problem("snapshots", outcome.err().map(|error| format!("{error:#}")));
                }
                Err(RecvTimeoutError::Timeout) => {}
            }
        }
    })?;
    Ok(Snapshots { worker, last })
}

struct Writer {
    hub: Arc<Hub>,
    editions: Editions,
    /// The [`Self::version`] of the last snapshot of this run.
    written: Option<u64>,
}

impl Writer {
    fn refresh(&mut self, pace: &mut Pace) -> Result<()> {
        let is_first = self.written.is_none() && self.hub.is_caught_up();
        if is_first || pace.is_due() {
            pace.run(|| self.write())?;
        }
        self.windows().try_for_each(|window| self.hub.risk.window(window, false).map(drop))
    }

    /// Grows whenever a snapshot would differ.
    fn version(&self) -> u64 {
        self.hub.risk.progress().events + self.hub.verification.version()
    }

    fn write(&mut self) -> Result<()> {
        let (version, now) = (self.version(), clock::now());
        if self.written != Some(version) {
            let write =
                |folder: &Path| self.write_matrices(folder).and_then(|()| self.hub.verification.write_snapshot(folder));
            let edition = self.editions.publish(now, write)?;
            tracing::debug!("wrote the snapshot {}", edition.display());
            self.written = Some(version);
        }
        self.hub.intake.locked().snapshot_at = Some(now);
        Ok(())
    }

    fn write_matrices(&self, folder: &Path) -> Result<()> {
        for window in self.windows() {
            for (scope, matrix) in self.hub.risk.window(window, true)?.matrices {
                let path = folder.join(self.file_name(scope, window));
                File::create(&path)
                    .and_then(|file| parquet::encode(file, Cell::schema().into(), batches(matrix.cells())))
                    .at(&path)?;
            }
        }
        Ok(())
    }

    fn windows(&self) -> impl Iterator<Item = Option<Period>> {
        [None].into_iter().chain(self.hub.settings.risk.windows.iter().copied().map(Some))
    }

    /// `risk.parquet` is the first scope over all time. The others add their scope, their window or both.
    fn file_name(&self, scope: Scope, window: Option<Period>) -> String {
        let scope = if scope == self.hub.settings.risk.scope() { String::new() } else { format!("-{scope}") };
        format!("risk{scope}{}.parquet", window.map(|window| format!("-{window}")).unwrap_or_default())
    }
}
