//! What the daemon runs as a stream, and how its calls are watched.

use std::sync::Arc;

use weir_order::{Found, StreamError};
use weir_schemas::{Event, Events, Time};
use weir_sdk::{Output, Stream};

use crate::driver::Watchdog;

/// A stream to run.
pub struct StreamSpec {
    /// Its name in metrics, the API and the data directory.
    pub name: String,
    /// Stands for whatever its saved state depends on. Under another fingerprint it starts again from history.
    pub fingerprint: String,
    /// Whether something falls due even if no event ever comes.
    pub scheduled: bool,
    /// Makes a stream that has seen nothing. It is called again after each failure.
    pub open: Box<dyn Fn() -> weir_sdk::Result<Box<dyn Stream>> + Send + Sync>,
}

/// A stream whose calls are timed, so that others can tell when one hangs.
pub struct Watched {
    pub verifier: Box<dyn Stream>,
    pub watchdog: Arc<Watchdog>,
}

impl Watched {
    pub fn call<T>(&mut self, call: impl FnOnce(&mut dyn Stream) -> weir_sdk::Result<T>) -> Result<T, StreamError> {
        self.watchdog.watch(|| call(&mut *self.verifier))
    }

    fn findings(
        &mut self,
        call: impl FnOnce(&mut dyn Stream, &mut Output) -> weir_sdk::Result<()>,
    ) -> Result<Found, StreamError> {
        let mut out = Output::default();
        self.call(|verifier| call(verifier, &mut out))?;
        Ok(Found { findings: out.findings, doubts: out.doubts })
    }
}

impl weir_order::Stream for Watched {
    fn events(&mut self, events: &Events) -> Result<Found, StreamError> {
        self.findings(|verifier, out| verifier.events(events, out))
    }

    fn advance(&mut self, watermark: Time) -> Result<Found, StreamError> {
        self.findings(|verifier, out| verifier.advance(watermark, out))
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<(), StreamError> {
        self.call(|verifier| verifier.reset(process, case))
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Option<Time> {
        self.verifier.earliest_event(process, case)
    }

    fn correlates(&self) -> bool {
        self.verifier.correlates()
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        self.verifier.instances(event, each);
    }
}
