//! The rules as one of the daemon's streams.

mod settings;
mod stream;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::Result;
use weir_rules::{Engine, RuleStatistics, Rules};

pub use self::settings::RulesSettings;
use self::stream::RulesStream;
pub use self::stream::warn_of_errors;
use crate::streams::{StreamSpec, Streams};
use crate::sync::Published;

/// Rules that have been read and found sound, so that putting them in force cannot fail on their account.
pub struct CheckedRules {
    rules: Rules,
    max_open: usize,
}

impl CheckedRules {
    /// Reads and compiles the files that the settings name.
    pub fn new(settings: &RulesSettings) -> Result<Self> {
        Ok(Self { rules: settings.load()?, max_open: settings.max_open })
    }
}

/// The rules that are in force.
pub struct LiveRules {
    streams: Arc<Streams>,
    is_running: AtomicBool,
    statistics: Published<Vec<RuleStatistics>>,
}

impl LiveRules {
    /// No rules yet. They will run among `streams`.
    pub fn new(streams: Arc<Streams>) -> Self {
        Self { streams, is_running: AtomicBool::new(false), statistics: Published::default() }
    }

    /// Starts the stream, or has it go on under these rules. It goes on even with none, for its running instances.
    pub fn apply(&self, CheckedRules { rules, max_open }: CheckedRules) -> Result<()> {
        if rules.is_empty() && !self.is_running.load(Ordering::Relaxed) {
            return Ok(());
        }
        self.is_running.store(true, Ordering::Relaxed);
        let count = rules.iter().len();
        let scheduled = rules.iter().any(|rule| rule.schedule().is_some());
        let statistics = self.statistics.clone();
        self.streams.start(StreamSpec {
            name: "rules".into(),
            // The saved state holds the rules that it was made under, and the engine takes any change for a reload.
            fingerprint: String::new(),
            scheduled,
            open: Box::new(move || {
                Ok(Box::new(RulesStream::new(Engine::new(rules.clone(), max_open), statistics.clone())))
            }),
        })?;
        tracing::info!("rules in force: {count}");
        Ok(())
    }

    /// Shows the `statistics` of rules that run elsewhere.
    pub(crate) fn serve(&self, statistics: Vec<RuleStatistics>) {
        *self.statistics.edit() = statistics;
    }

    /// What each rule has seen.
    pub fn statistics(&self) -> Vec<RuleStatistics> {
        self.statistics.get()
    }
}
