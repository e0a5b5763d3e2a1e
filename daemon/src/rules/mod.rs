//! Rules in the daemon: their settings, their stream and their metrics.

pub mod check;
pub mod metrics;
mod settings;
mod stream;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use anyhow::Result;
use weir_rules::{Engine, RuleStatistics, Rules};

pub use self::settings::RulesSettings;
use self::stream::RulesStream;
use crate::engine::Hub;
use crate::verification::StreamSpec;

/// What the rules' stream shares with the rest of the daemon.
#[derive(Default)]
pub struct LiveRules {
    is_running: AtomicBool,
    statistics: Arc<Mutex<Vec<RuleStatistics>>>,
}

/// Rules that have been read and found sound, so that putting them in force cannot fail on their account.
pub struct Prepared {
    rules: Rules,
    max_open: usize,
}

pub fn prepare(settings: &RulesSettings) -> Result<Prepared> {
    Ok(Prepared { rules: settings.load()?, max_open: settings.max_open })
}

impl Prepared {
    /// Starts the stream, or has it go on under these rules. It goes on even with none, for its running instances.
    pub fn apply(self, hub: &Hub) -> Result<()> {
        let Self { rules, max_open } = self;
        if rules.is_empty() && !hub.rules.is_running.load(Ordering::Relaxed) {
            return Ok(());
        }
        hub.rules.is_running.store(true, Ordering::Relaxed);
        let (count, scheduled) = (rules.iter().len(), rules.iter().any(|rule| rule.schedule().is_some()));
        let statistics = hub.rules.statistics.clone();
        hub.verification.set_stream(StreamSpec {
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
}

/// Says that a rule could make nothing of `count` events.
pub fn warn_of_errors(rule: &RuleStatistics, count: u64) {
    if let Some(cause) = &rule.last_error {
        let line = format!("rule {} could not use {count} of its events, the last at {cause}", rule.rule);
        tracing::warn!("{}", weir_report::escape::terminal(&line));
    }
}
