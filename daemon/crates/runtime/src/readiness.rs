//! Whether the daemon has caught up with its sources.

use std::sync::Arc;

use weir_store::Position;

use crate::intake::IntakeStatus;
use crate::risk::LiveRisk;
use crate::streams::Streams;
use crate::sync::Published;

/// Compares how far the consumers have read with where the sources' backlog ended.
#[derive(Clone)]
pub struct Readiness {
    intake: Published<IntakeStatus>,
    risk: Arc<LiveRisk>,
    streams: Arc<Streams>,
}

impl Readiness {
    /// For the consumers of what `intake` writes.
    pub fn new(intake: Published<IntakeStatus>, risk: Arc<LiveRisk>, streams: Arc<Streams>) -> Self {
        Self { intake, risk, streams }
    }

    /// The end of the log when every source had first caught up or failed.
    pub fn caught_up_at(&self) -> Option<Position> {
        self.intake.read(|intake| intake.caught_up_at)
    }

    /// Whether the sources have delivered what they held at the start, and the matrix and the streams hold it. Those
    /// that are parked are not waited for.
    pub fn is_ready(&self) -> bool {
        let is_counted = |end| self.risk.progress().counted >= end || self.risk.parked().is_some();
        self.caught_up_at().is_some_and(|end| is_counted(end) && self.streams.has_reached(end))
    }
}
