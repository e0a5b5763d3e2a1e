//! The way in for events that are received over HTTP.

use std::sync::Arc;

use crossbeam_channel::Sender;
use weir_sources::{Delivery, SourceReport, Stopped};

/// Hands received events to the intake, which commits them without waiting for its next tick.
#[derive(Clone)]
pub struct Inbox(Sender<(Arc<str>, SourceReport)>);

impl Inbox {
    pub(super) fn new(reports: Sender<(Arc<str>, SourceReport)>) -> Self {
        Self(reports)
    }

    /// Delivers under the name of `source`, and returns once the records are durable. It blocks.
    pub fn deliver(&self, source: &str, delivery: Delivery) -> Result<(), Stopped> {
        let (durable, committed) = crossbeam_channel::bounded(1);
        let on_commit = Box::new(move || durable.send(()).unwrap_or(()));
        self.report(source, SourceReport::Delivery(Box::new(Delivery { on_commit: Some(on_commit), ..delivery })))?;
        committed.recv().map_err(|_| Stopped)
    }

    /// Passes on any other report, such as a remote agent's heartbeat. It blocks while the queue is full.
    pub fn report(&self, source: &str, report: SourceReport) -> Result<(), Stopped> {
        self.0.send((source.into(), report)).map_err(|_| Stopped)
    }
}
