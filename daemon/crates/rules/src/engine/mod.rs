//! Follows the instances of rules through a stream of events.
//!
//! `route` finds the instances that an event concerns, `instant` orders the events of one time, `run` moves one
//! instance on, and `report` words the findings. Which instance an event belongs to depends on the event alone, so any
//! instance can be replayed by itself.

mod instance;
mod instant;
mod lifetime;
mod report;
mod route;
mod run;
mod saved;
mod slots;
mod statistics;
mod store;
mod table;
mod versions;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;
use weir_expr::EventScope;
use weir_schemas::{Event, Events, Finding, RecordBatch, Time};
use weir_stream::{Output, Result, State, Stream};

use self::instance::{Instance, Key, Name};
use self::route::{Hit, Routes, Target};
use self::run::Run;
use self::slots::Slot;
pub use self::statistics::{Latency, RuleStatistics};
use self::store::Store;
pub use self::table::OpenInstance;
use self::versions::Version;
use crate::{Rule, Rules};

/// Verifies events against rules. It is driven as a [`Stream`].
///
/// An event costs two hash look-ups and, for a rule with no expression, no allocation once the store has grown.
#[derive(Default)]
pub struct Engine {
    rules: Rules,
    max_open: usize,
    versions: Vec<Version>,
    routes: Routes,
    store: Store,
    slots: BinaryHeap<Reverse<Slot>>,
    /// The first time that it was given.
    began: Option<Time>,
    /// The latest.
    now: Time,
    /// The instances that were reset. While there are any, events are for them alone.
    replaying: HashSet<Key>,
    /// Made in the current call.
    findings: Vec<Finding>,
    hits: Vec<Hit>,
    /// Counts the groups of hits, so that `used_in_turn` need not be cleared between them.
    turn: u64,
    /// For each row of the current batch, the last turn in which it made a step happen.
    used_in_turn: Vec<u64>,
}

impl Engine {
    /// The usual limit on the number of instances.
    pub const DEFAULT_MAX_OPEN: usize = 2_000_000;

    /// An engine that keeps at most `max_open` instances, and beyond that reports and gives up those longest idle.
    pub fn new(rules: Rules, max_open: usize) -> Self {
        let mut engine = Self { max_open, now: Time::MIN, ..Self::default() };
        engine.reload(rules);
        engine
    }

    /// Whether a schedule opens instances, so that time matters even with no event.
    pub fn scheduled(&self) -> bool {
        self.rules.iter().any(|rule| rule.schedule().is_some())
    }

    /// Opens the slots up to `time` and fires the limits due before it.
    #[inline]
    fn reach(&mut self, time: Time) {
        if self.began.is_none() && time > Time::MIN {
            self.began = Some(time);
            self.plan_slots(time.plus(-1));
        }
        self.now = self.now.max(time);
        self.open_slots(time);
        self.fire_timers(time);
    }

    fn rule_of(&self, instance: &Instance) -> &Rule {
        &self.versions[instance.version as usize].rule
    }

    #[inline]
    fn run(&mut self, place: usize) -> Run<'_> {
        let instance = &mut self.store[place];
        let Version { rule, statistics, .. } = &mut self.versions[instance.version as usize];
        Run { rule, instance, findings: &mut self.findings, statistics, counts: self.replaying.is_empty() }
    }
}

impl Stream for Engine {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        self.used_in_turn.resize(events.len(), 0);
        let mut first = 0;
        for instant in events.times().chunk_by(|a, b| a == b) {
            let now = Time(instant[0]);
            self.reach(now);
            self.instant(events, first..first + instant.len(), now);
            self.keep_to_limit();
            first += instant.len();
        }
        out.findings.append(&mut self.findings);
        Ok(())
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.reach(watermark);
        self.replaying = HashSet::default();
        self.keep_to_limit();
        out.findings.append(&mut self.findings);
        Ok(())
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        let mut is_new = false;
        for version in 0..self.versions.len() {
            let key = Name { process, case }.key(self.versions[version].seed);
            is_new |= self.replaying.insert(key);
            if let Some(place) = self.store.find(key) {
                self.forget(key, place);
            }
        }
        if is_new && process.is_none() {
            self.replan_slot(case);
        }
        Ok(())
    }

    fn save(&self) -> Result<State> {
        self.encode()
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        self.decode(state)
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        Ok(vec![("instances".into(), self.table()?)])
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Option<Time> {
        let places =
            self.versions.iter().filter_map(|version| self.store.find(Name { process, case }.key(version.seed)));
        let earliest = |place: usize| {
            let instance = &self.store[place];
            let rule = self.rule_of(&self.store[place]);
            // A slot opens with no event, and so may the instances that it starts.
            let has_event = |step: usize| rule.steps[step].trigger.is_some() || slots::time_of(case).is_none();
            instance.happened().filter(|&(step, _)| has_event(step)).map(|(_, time)| time).min()
        };
        places.filter_map(earliest).min()
    }

    fn correlates(&self) -> bool {
        self.versions.iter().any(|version| version.rule.correlated || version.rule.steps.len() == 1)
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        let scope = EventScope::new(event);
        for (version, step) in self.routes.of(event) {
            let rule = &self.versions[version].rule;
            let Some(trigger) = &rule.steps[step].trigger else { continue };
            if let Ok(Some(target)) = Target::of(rule, trigger, &scope) {
                let name = target.name(event);
                each(name.process, name.case);
            }
        }
    }
}
