//! How instances come into the store and leave it.

use std::sync::Arc;

use weir_schemas::{FindingKind, Time};

use super::Engine;
use super::instance::{Instance, Key, Name, Phase, Variable};

impl Engine {
    /// A place with an unstarted instance of `version`. What `old` holds is kept only if it is just that.
    pub(super) fn vacate_for(&mut self, version: usize, key: Key, name: Name<'_>, old: Option<usize>) -> usize {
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

    /// Opens an instance whose first step has no event, unless one of that name is running.
    pub(super) fn open(&mut self, version: usize, name: Name<'_>, time: Time, variables: &[(Arc<str>, Variable)]) {
        let key = name.key(self.versions[version].seed);
        let old = self.store.find(key);
        if old.map(|place| &self.store[place]).is_some_and(|old| !old.may_start(self.rule_of(old), time)) {
            return;
        }
        let place = self.vacate_for(version, key, name, old);
        let mut run = self.run(place);
        let start = run.rule.flow.start;
        variables.iter().for_each(|(name, variable)| run.instance.set(name, variable.clone()));
        run.step(start, time, None);
        self.open_children(place, start, time);
        self.settle(key, place);
    }

    /// Opens the instances that `step` starts. They take their parent's name and variables.
    #[inline]
    pub(super) fn open_children(&mut self, place: usize, step: usize, time: Time) {
        let version = self.store[place].version as usize;
        for index in 0..self.versions[version].children.len() {
            let (by, child) = self.versions[version].children[index];
            if by == step && self.versions[child].governs(time) {
                let parent = self.store[place].clone();
                self.open(child, parent.name(), time, parent.variables());
            }
        }
    }

    /// Sets the timer of an instance that has changed, or lets it go if it is of no more use.
    pub(super) fn settle(&mut self, key: Key, place: usize) {
        let instance = &self.store[place];
        let is_kept = match instance.phase {
            Phase::Running => true,
            // Steps that are still owed would otherwise be held against the case's next run, or open its slot again.
            Phase::Ended => {
                instance.raised().iter().any(|raised| raised.waiting || raised.kind == FindingKind::Order)
                    || self.rule_of(instance).schedule().is_some()
            }
            Phase::Unstarted | Phase::Vacant => !instance.done.is_empty(),
        };
        if is_kept {
            let (time, _) = self.run(place).next_alarm();
            self.store.wake_by(place, time);
        } else {
            self.forget(key, place);
        }
    }

    #[inline]
    pub(super) fn fire_timers(&mut self, now: Time) {
        while let Some(place) = self.store.pop_before(now) {
            let mut run = self.run(place);
            if run.pass_time(now) {
                let (time, _) = run.next_alarm();
                self.store.wake_by(place, time);
            } else {
                self.forget(self.key_of(&self.store[place]), place);
            }
        }
    }

    /// Past the limit, gives up the instances that have been idle longest, and running ones last.
    #[inline]
    pub(super) fn keep_to_limit(&mut self) {
        if self.store.len() <= self.max_open || !self.replaying.is_empty() {
            return;
        }
        let worth =
            |(place, i): (usize, &Instance)| (i.phase == Phase::Running, i.last_active(), self.key_of(i), place);
        let mut instances: Vec<_> = self.store.iter().map(worth).collect();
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

    pub(super) fn forget(&mut self, key: Key, place: usize) {
        let instance = &self.store[place];
        let version = &mut self.versions[instance.version as usize];
        version.instances -= 1;
        version.statistics.open -= u64::from(instance.phase == Phase::Running);
        self.store.remove(key);
    }

    fn key_of(&self, instance: &Instance) -> Key {
        instance.name().key(self.versions[instance.version as usize].seed)
    }
}
