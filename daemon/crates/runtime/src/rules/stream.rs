//! The rule engine as one of the daemon's streams.

use std::time::{Duration, Instant};

use foldhash::HashMap;
use weir_rules::{Engine, RuleStatistics};
use weir_schemas::{Event, Events, RecordBatch, Time};
use weir_sdk::{Output, Result, State, Stream};

use crate::sync::Published;

/// The least time between two warnings about one rule.
const WARN_EVERY: Duration = Duration::from_secs(60);

/// An engine that shares its statistics, and logs the events that it could not use.
pub struct RulesStream {
    engine: Engine,
    statistics: Published<Vec<RuleStatistics>>,
    /// By rule, the count of errors at the last warning, and its time.
    warned: HashMap<String, (u64, Instant)>,
}

impl RulesStream {
    pub fn new(engine: Engine, statistics: Published<Vec<RuleStatistics>>) -> Self {
        let mut stream = Self { engine, statistics, warned: HashMap::default() };
        stream.share();
        stream
    }

    fn share(&mut self) {
        let statistics = self.engine.statistics();
        for rule in &statistics {
            let last = self.warned.get(&rule.rule);
            let new = rule.errors.saturating_sub(last.map_or(0, |&(errors, _)| errors));
            if new > 0 && last.is_none_or(|(_, time)| time.elapsed() >= WARN_EVERY) {
                warn_of_errors(rule, new);
                self.warned.insert(rule.rule.clone(), (rule.errors, Instant::now()));
            }
        }
        *self.statistics.edit() = statistics;
    }
}

impl Stream for RulesStream {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        self.engine.events(events, out)
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.engine.advance(watermark, out).map(|()| self.share())
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        self.engine.reset(process, case)
    }

    fn save(&self) -> Result<State> {
        self.engine.save()
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.engine.restore(state).map(|()| self.share())
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        self.engine.tables()
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Result<Option<Time>> {
        self.engine.earliest_event(process, case)
    }

    fn correlates(&self) -> bool {
        self.engine.correlates()
    }

    fn isolates_caseless_events(&self) -> bool {
        self.engine.isolates_caseless_events()
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        self.engine.instances(event, each);
    }
}

/// Says that a rule could make nothing of `count` events.
pub fn warn_of_errors(rule: &RuleStatistics, count: u64) {
    if let Some(cause) = &rule.last_error {
        let line = format!("rule {} could not use {count} of its events, the last at {cause}", rule.rule);
        tracing::warn!("{}", weir_report::escape::terminal(&line));
    }
}
