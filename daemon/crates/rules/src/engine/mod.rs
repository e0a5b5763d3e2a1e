//! Follows the instances of rules through a stream of events.
//!
//! `route` finds the instances that an event concerns, `instant` orders the events of one time, and `run` moves
//! one instance on and makes its findings. Which instance an event belongs to depends on the event alone, so any
//! instance can be replayed by itself. `family` keeps the many rules of a `for_each` from costing as many times more.

mod family;
mod instance;
mod instant;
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
use std::sync::Arc;

use foldhash::HashSet;
use weir_expr::EventScope;
use weir_schemas::{Event, Events, Finding, FindingKind, RecordBatch, Time};
use weir_stream::{Output, Result, State, Stream};

use self::family::Families;
use self::instance::{Instance, InstanceKey, InstanceName, Phase, Variable};
use self::route::{Routes, StepMatch, Target};
use self::run::Runner;
use self::slots::Slot;
pub use self::statistics::{Latency, RuleStatistics};
use self::store::InstanceStore;
pub use self::table::OpenInstance;
use self::versions::Version;
use crate::{Rule, Rules};

type Share = Box<dyn Fn(&str) -> bool + Send>;

/// Verifies events against rules. It is driven as a [`Stream`].
///
/// An event costs two hash look-ups and, for a rule with no expression, no allocation once the store has grown.
#[derive(Default)]
pub struct Engine {
    rules: Rules,
    max_open: usize,
    versions: Vec<Version>,
    routes: Routes,
    families: Families,
    store: InstanceStore,
    slots: BinaryHeap<Reverse<Slot>>,
    /// The first time that it was given.
    began: Option<Time>,
    /// The latest.
    now: Time,
    /// The names of the instances that were reset. While there are any, events are for them alone.
    replaying: HashSet<InstanceKey>,
    /// Which instances it follows, by their `case`, if not all.
    share: Option<Share>,
    /// Made in the current call.
    findings: Vec<Finding>,
    matches: Vec<StepMatch>,
    /// Counts the groups of matches, so that `used_in_turn` need not be cleared between them.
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

    /// Has it follow only the instances whose `case` is in its `share`, so that several engines can split the work.
    ///
    /// It needs the events of those cases, and those that [`Stream::instances`] leads to its instances.
    #[must_use]
    pub fn with_share(self, share: impl Fn(&str) -> bool + Send + 'static) -> Self {
        Self { share: Some(Box::new(share)), ..self }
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
        self.rejoin_families();
    }

    fn rule_of(&self, instance: &Instance) -> &Rule {
        &self.versions[instance.version as usize].rule
    }

    #[inline]
    fn run(&mut self, place: usize) -> Runner<'_> {
        let instance = &mut self.store[place];
        let Version { rule, statistics, .. } = &mut self.versions[instance.version as usize];
        Runner { rule, instance, findings: &mut self.findings, statistics, counts: self.replaying.is_empty() }
    }

    /// The place of an unstarted instance of `version`: `old` if it holds one, or else a new one in its stead.
    fn unstarted_instance(
        &mut self,
        version: usize,
        key: InstanceKey,
        name: InstanceName<'_>,
        old: Option<usize>,
    ) -> usize {
        if let Some(place) = old {
            if self.store[place].phase == Phase::Unstarted && self.store[place].version as usize == version {
                return place;
            }
            self.forget(key, place);
        }
        let place = self.store.insert(key);
        self.store[place].renew(name, version, self.versions[version].rule.steps.len());
        self.versions[version].instances += 1;
        place
    }

    /// Takes in an instance that was saved or copied.
    fn insert(&mut self, key: InstanceKey, mut instance: Instance) {
        let version = &mut self.versions[instance.version as usize];
        version.instances += 1;
        version.statistics.open += u64::from(instance.phase == Phase::Running);
        instance.wake = Time::MAX;
        instance.is_counted_overdue = false;
        let place = self.store.insert(key);
        self.store[place] = instance;
        self.schedule_or_remove(key, place);
    }

    /// Opens an instance whose first step has no event, unless one of that name is running.
    fn open(&mut self, version: usize, name: InstanceName<'_>, time: Time, variables: &[(Arc<str>, Variable)]) {
        let key = name.key(self.versions[version].seed);
        let old = self.store.find(key);
        if old.map(|place| &self.store[place]).is_some_and(|old| !old.may_start(self.rule_of(old), time)) {
            return;
        }
        let place = self.unstarted_instance(version, key, name, old);
        let mut run = self.run(place);
        let start = run.rule.flow.start;
        variables.iter().for_each(|(name, variable)| run.instance.set(name, variable.clone()));
        run.step(start, time, None);
        self.open_children(place, start, time);
        self.schedule_or_remove(key, place);
    }

    /// Opens the instances that `step` starts. They take their parent's name and variables.
    #[inline]
    fn open_children(&mut self, place: usize, step: usize, time: Time) {
        let version = self.store[place].version as usize;
        for index in 0..self.versions[version].children.len() {
            let (by, child) = self.versions[version].children[index];
            if by == step && self.versions[child].is_in_force_at(time) {
                let parent = self.store[place].clone();
                self.open(child, parent.name(), time, parent.variables());
            }
        }
    }

    /// Sets the timer of an instance that has changed, or removes it if it is no longer needed.
    fn schedule_or_remove(&mut self, key: InstanceKey, place: usize) {
        let instance = &self.store[place];
        let is_kept = match instance.phase {
            Phase::Running => true,
            // If it were removed, steps that it still awaits would count as out of order in the case's next run, or
            // open its slot again.
            Phase::Ended => {
                instance.raised().iter().any(|raised| raised.waiting || raised.kind == FindingKind::Order)
                    || self.rule_of(instance).schedule().is_some()
                    || !self.rule_of(instance).prohibitions.is_empty()
            }
            Phase::Unstarted | Phase::Vacant => !instance.done.is_empty(),
        };
        if is_kept {
            let mut run = self.run(place);
            run.count_overdue();
            let (time, _) = run.next_timer();
            self.store.wake_by(place, time);
        } else {
            self.forget(key, place);
        }
    }

    #[inline]
    fn fire_timers(&mut self, now: Time) {
        while let Some(place) = self.store.pop_before(now) {
            let mut run = self.run(place);
            if run.pass_time(now) {
                run.count_overdue();
                let (time, _) = run.next_timer();
                self.store.wake_by(place, time);
            } else {
                self.forget(self.key_of(&self.store[place]), place);
            }
        }
    }

    /// Past the limit, gives up the instances that have been idle longest, and running ones last.
    #[inline]
    fn evict_past_limit(&mut self) {
        if self.store.len() <= self.max_open || !self.replaying.is_empty() {
            return;
        }
        let priority =
            |(place, i): (usize, &Instance)| (i.phase == Phase::Running, i.last_active(), self.key_of(i), place);
        let mut instances: Vec<_> = self.store.iter().map(priority).collect();
        // Making room for a hundredth more spreads the cost of this scan.
        let excess = instances.len() - self.max_open + self.max_open / 100;
        instances.select_nth_unstable(excess - 1);
        let now = self.now;
        let cause = format!("more than {} instances were open", self.max_open);
        for &(_, _, key, place) in &instances[..excess] {
            self.run(place).give_up(now, Some(&cause));
            self.forget(key, place);
        }
    }

    fn forget(&mut self, key: InstanceKey, place: usize) {
        let instance = &self.store[place];
        let version = &mut self.versions[instance.version as usize];
        version.instances -= 1;
        version.statistics.open -= u64::from(instance.phase == Phase::Running);
        version.statistics.overdue -= u64::from(instance.is_counted_overdue);
        self.families.note_removal(version, instance.name());
        self.store.remove(key);
    }

    fn key_of(&self, instance: &Instance) -> InstanceKey {
        instance.name().key(self.versions[instance.version as usize].seed)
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
            self.evict_past_limit();
            first += instant.len();
        }
        out.findings.append(&mut self.findings);
        Ok(())
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.reach(watermark);
        self.replaying = HashSet::default();
        self.evict_past_limit();
        out.findings.append(&mut self.findings);
        Ok(())
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        let name = InstanceName { process, case };
        for key in Vec::from_iter(self.families.keys_of(name)) {
            if let Some(place) = self.store.find(key) {
                self.forget(key, place);
            }
        }
        self.rejoin_families();
        let is_new = self.replaying.insert(name.key(0));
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

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Result<Option<Time>> {
        let places = self.families.keys_of(InstanceName { process, case }).filter_map(|key| self.store.find(key));
        let earliest = |place: usize| {
            let instance = &self.store[place];
            let rule = self.rule_of(&self.store[place]);
            // A slot opens with no event, and so may the instances that it starts.
            let has_event = |step: usize| rule.steps[step].trigger.is_some() || slots::time_of(case).is_none();
            instance.happened().filter(|&(step, _)| has_event(step)).map(|(_, time)| time).min()
        };
        Ok(places.filter_map(earliest).min())
    }

    fn correlates(&self) -> bool {
        self.routes.correlates
    }

    fn isolates_caseless_events(&self) -> bool {
        true
    }

    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        // Every row of a case bears on it, as a start that is no step still gives its time to the end.
        if !self.correlates() {
            return event.case().into_iter().for_each(|case| each(event.process(), case));
        }
        let scope = EventScope::new(event);
        for version in self.versions.iter().filter(|_| event.cancels_case()) {
            if let Some(target) = Target::cancelled_by(&version.rule, &scope) {
                let name = target.name(event);
                each(name.process, name.case);
            }
        }
        for (version, step) in self.routes.of(&scope) {
            let rule = &self.versions[version].rule;
            let Some(trigger) = &rule.steps[step].trigger else { continue };
            if let Ok(Some(target)) = Target::before_pairing(rule, trigger, &scope) {
                let name = target.name(event);
                each(name.process, name.case);
            }
        }
    }
}

#[inline]
fn is_in(share: Option<&Share>, case: &str) -> bool {
    share.is_none_or(|share| share(case))
}
