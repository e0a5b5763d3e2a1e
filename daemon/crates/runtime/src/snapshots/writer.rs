//! Keeps the windows' matrices current, and writes the Parquet snapshots.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use crossbeam_channel::{Receiver, RecvTimeoutError, Sender};
use weir_findings::FindingStore;
use weir_schemas::Time;
use weir_store::VersionedFolder;

use super::Snapshot;
use crate::clock::{self, Pace};
use crate::health::Health;
use crate::readiness::Readiness;
use crate::risk::{LiveRisk, Version};
use crate::streams::Streams;
use crate::supervisor::{Done, Threads};
use crate::sync::Published;

const REFRESH: Duration = Duration::from_secs(1);

/// The thread that writes snapshots.
pub struct Snapshots {
    status: Published<SnapshotStatus>,
    write_last: Sender<()>,
    done: Done,
}

/// How current the snapshots are.
#[derive(Clone, Copy, Debug, Default)]
pub struct SnapshotStatus {
    /// When the latest snapshot was last known to be current.
    pub current_at: Option<Time>,
}

/// What a snapshot shows.
pub struct SnapshotContents {
    /// The matrices.
    pub risk: Arc<LiveRisk>,
    /// The findings.
    pub findings: Arc<FindingStore>,
    /// The streams, for their tables.
    pub streams: Arc<Streams>,
}

/// When a live daemon writes snapshots before its last.
pub struct SnapshotSchedule {
    /// The time between two.
    pub every: Duration,
    /// The first is written as soon as the daemon is ready.
    pub readiness: Readiness,
    /// Is told of a failure. That loses nothing, so the daemon goes on.
    pub health: Health,
}

impl Snapshots {
    /// Starts the thread. With no `schedule` it writes only the last snapshot.
    pub fn start(
        folder: VersionedFolder,
        contents: SnapshotContents,
        schedule: Option<SnapshotSchedule>,
        threads: &Threads,
    ) -> Result<Self> {
        let status = Published::default();
        let (write_last, asked) = crossbeam_channel::bounded(1);
        let writer = Writer { folder, contents, written: None, status: status.clone() };
        let done = threads.spawn("snapshots", move || writer.run(schedule, &asked))?;
        Ok(Self { status, write_last, done })
    }

    /// How current they are.
    pub fn status(&self) -> Published<SnapshotStatus> {
        self.status.clone()
    }

    /// Has the last snapshot written, and waits for it, up to `limit` if there is one.
    pub fn finish(self, limit: Option<Duration>) {
        self.write_last.send(()).ok();
        self.done.recv_timeout(limit.unwrap_or(Duration::MAX)).ok();
    }
}

/// Changes whenever a snapshot would differ.
type Revision = (Option<Version>, u64);

struct Writer {
    folder: VersionedFolder,
    contents: SnapshotContents,
    /// The revision of the last snapshot of this run.
    written: Option<Revision>,
    status: Published<SnapshotStatus>,
}

impl Writer {
    fn run(mut self, schedule: Option<SnapshotSchedule>, asked: &Receiver<()>) -> Result<()> {
        let Some(SnapshotSchedule { every, readiness, health }) = schedule else {
            return asked.recv().map_or(Ok(()), |()| self.write());
        };
        let mut pace = Pace::new(every, 4);
        loop {
            match asked.recv_timeout(REFRESH) {
                Ok(()) => return self.write(),
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    let outcome = self.refresh(&mut pace, &readiness);
                    health.set_problem("snapshots", outcome.err().map(|error| format!("{error:#}")));
                }
            }
        }
    }

    fn refresh(&mut self, pace: &mut Pace, readiness: &Readiness) -> Result<()> {
        let is_first = self.written.is_none() && readiness.is_ready();
        if is_first || pace.is_due() {
            pace.run(|| self.write())?;
        }
        self.contents
            .risk
            .settings()
            .with_all_time()
            .try_for_each(|window| self.contents.risk.window(window, false).map(drop))
    }

    fn write(&mut self) -> Result<()> {
        let revision = self.contents.revision();
        let now = clock::now();
        if self.written != Some(revision) {
            let path = self.folder.publish(now, |folder| self.contents.write(folder))?;
            tracing::debug!("wrote the snapshot {}", path.display());
            self.written = Some(revision);
        }
        self.status.edit().current_at = Some(now);
        Ok(())
    }
}

impl SnapshotContents {
    fn revision(&self) -> Revision {
        let verified: u64 = self.streams.statuses().values().map(|status| status.progress.counts.verified).sum();
        (self.risk.version(), self.findings.counts().revision + verified)
    }

    fn write(&self, folder: &Path) -> Result<()> {
        let snapshot = Snapshot(folder);
        for window in self.risk.settings().with_all_time() {
            snapshot.write_matrices(self.risk.settings(), window, self.risk.window(window, true)?.matrices)?;
        }
        self.findings.reader()?.all(|findings| snapshot.write_findings(findings))??;
        for stream in self.streams.statuses().into_keys() {
            let tables = self.streams.tables(&stream);
            let tables = tables.inspect_err(|why| tracing::warn!("a snapshot lacks stream {stream}: {why}"));
            for (name, table) in tables.unwrap_or_default() {
                snapshot.write_table(&stream, &name, &table)?;
            }
        }
        Ok(())
    }
}
