//! The daemon's matrices: the consumer that counts them from the event log, and what it publishes.

mod checkpoint;
mod chunks;
mod consumer;
mod live;
mod settings;

use std::sync::Arc;

use weir_pipeline::FilterSettings;
use weir_store::{DataDir, LogView};

pub use self::consumer::RiskConsumer;
pub use self::live::{LiveRisk, RiskProgress, Version};
pub use self::settings::RiskSettings;
use crate::mode::Mode;

/// What the risk consumer uses.
#[derive(Clone)]
pub struct RiskContext {
    /// How long the daemon runs.
    pub mode: Mode,
    /// Where its checkpoint and chunks are kept.
    pub dir: Arc<DataDir>,
    /// The log that it follows.
    pub log: LogView,
    /// The size that the log is kept to, which a rebuild's own log does not know.
    pub history_bytes: u64,
    /// The events that the log had ever accepted when the daemon started.
    pub accepted: u64,
    /// Which events count.
    pub filter: FilterSettings,
    /// Where it publishes its counts, and finds its settings.
    pub live: Arc<LiveRisk>,
}
