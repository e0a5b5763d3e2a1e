//! How long the daemon runs.

use std::time::Duration;

/// How long the daemon runs.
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
    /// How long a consumer at the end of the log waits for more, before it looks for requests.
    pub(crate) fn poll_interval(self) -> Duration {
        Duration::from_millis(if self == Self::Live { 50 } else { 2 })
    }
}
