//! The events of one instant, applied in an order that does not depend on the order they came in.
//!
//! They are grouped by instance. Within a group the step that fits best goes first, so a step at the same instant as
//! its predecessor is in order.

use std::cmp::Ordering;

use smallvec::SmallVec;
use weir_expr::EventScope;
use weir_schemas::{Event, Events, Time};

use super::family::Role;
use super::instance::{Instance, Phase};
use super::route::{StepMatch, Target};
use super::versions::Version;
use super::{Engine, is_in};
use crate::Rule;
use crate::rule::Opening;

/// How well a step fits an instance, best first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    /// It leaves its event for another step, so that this need not be missed as well.
    Forbidden,
    Opens,
    /// A loop goes round before it is left.
    Loops,
    Follows,
    Ends,
    OutOfOrder,
    Repeats,
}

impl Engine {
    /// Applies `rows`, which all have the time `now`.
    pub(super) fn instant(&mut self, events: &Events, rows: std::ops::Range<usize>, now: Time) {
        let mut matches = std::mem::take(&mut self.matches);
        for row in rows.clone() {
            self.collect_matches(events.get(row), now, &mut matches);
        }
        self.spread_over_families(&mut matches, events, now);
        matches.sort_unstable_by(|a, b| {
            let place = |matched: &StepMatch| (matched.depth, matched.key, matched.version, matched.rank);
            place(a).cmp(&place(b)).then_with(|| by_content(events.get(a.row), events.get(b.row)))
        });
        for group in matches.chunk_by(|a, b| a.key == b.key) {
            let key = group[0].key;
            let mut place = self.store.find(key);
            match group {
                [matched] => self.apply_alone(matched, &mut place, events.get(matched.row), now),
                _ => self.apply_group(group, &mut place, events, now),
            }
            if let Some(place) = place {
                self.schedule_or_remove(key, place);
            }
        }
        if events.has_elements() {
            rows.map(|row| events.get(row))
                .filter(|event| event.cancels_case())
                .for_each(|event| self.cancel(event, &matches));
        }
        matches.clear();
        self.matches = matches;
    }

    /// Ends the instances of a case, other than those that have a step for just this or were started by it.
    fn cancel(&mut self, event: Event<'_>, matches: &[StepMatch]) {
        let scope = EventScope::new(event);
        for index in 0..self.versions.len() {
            let Version { rule, seed, instances: 1.., .. } = &self.versions[index] else { continue };
            let Some(target) = Target::cancelled_by(rule, &scope) else { continue };
            let name = target.name(event);
            let key = name.key(*seed);
            let is_concerned = self.replaying.is_empty() || self.replaying.contains(&name.key(0));
            let has_step = matches.iter().any(|matched| matched.key == key && matched.row == event.row());
            let Some(place) = self.store.find(key).filter(|_| is_concerned && !has_step) else { continue };
            let instance = &self.store[place];
            let is_its_child = matches!(rule.opening, Opening::Parent { .. }) && instance.opened(rule) == event.time();
            if instance.version as usize == index && !is_its_child {
                self.run(place).cancel(event.time());
                self.schedule_or_remove(key, place);
            }
        }
    }

    #[inline]
    fn collect_matches(&mut self, event: Event<'_>, now: Time, matches: &mut Vec<StepMatch>) {
        let scope = EventScope::new(event);
        for (index, step) in self.routes.of(&scope) {
            let version = &mut self.versions[index];
            let rule = &*version.rule;
            // The members of a family may be in use when its common instances are not.
            let in_use = version.is_in_use_at(now) || matches!(version.role, Role::Common { .. });
            let Some(trigger) = rule.steps[step].trigger.as_ref().filter(|_| in_use) else { continue };
            match Target::of(rule, trigger, &scope) {
                Ok(Some(target)) if is_in(self.share.as_ref(), target.name(event).case) => {
                    let name = target.name(event);
                    let key = name.key(version.seed);
                    if self.replaying.is_empty() {
                        version.statistics.matches[step].1 += 1;
                    } else if !self.replaying.contains(&name.key(0)) {
                        continue;
                    }
                    let depth = version.depth;
                    let rank = rule.flow.rank(step);
                    let row = event.row();
                    matches.push(StepMatch { depth, key, version: index, rank, step, row, target });
                }
                Err(cause)
                    if self.replaying.is_empty() && is_in(self.share.as_ref(), event.case().unwrap_or_default()) =>
                {
                    version.statistics.error(&rule.steps[step].name, cause);
                }
                _ => {}
            }
        }
    }

    /// The usual case of [`Self::apply_group`], in which there is nothing to choose.
    #[inline]
    fn apply_alone(&mut self, matched: &StepMatch, place: &mut Option<usize>, event: Event<'_>, now: Time) {
        let instance = place.map(|place| &self.store[place]);
        if let Some(opens) = self.opens(matched, instance, now) {
            self.apply(matched, opens, place, event, now);
        }
    }

    /// Applies the matches of one instance. An event that matches several of its steps makes only one of them happen.
    fn apply_group(&mut self, group: &[StepMatch], place: &mut Option<usize>, events: &Events, now: Time) {
        let mut queues: SmallVec<[&[StepMatch]; 8]> =
            group.chunk_by(|a, b| (a.version, a.step) == (b.version, b.step)).collect();
        self.turn += 1;
        loop {
            for queue in &mut queues {
                while queue.first().is_some_and(|matched| self.used_in_turn[matched.row] == self.turn) {
                    *queue = &queue[1..];
                }
            }
            let instance = place.map(|place| &self.store[place]);
            let fits =
                queues.iter().enumerate().filter_map(|(i, queue)| Some((self.fit(queue.first()?, instance, now)?, i)));
            let Some((fit, best)) = fits.min() else { break };
            let matched = &queues[best][0];
            queues[best] = &queues[best][1..];
            if self.apply(matched, fit == Fit::Opens, place, events.get(matched.row), now) {
                self.used_in_turn[matched.row] = self.turn;
            }
        }
    }

    /// Whether the match begins a run. None if it is for another version of the rule.
    #[inline]
    fn opens(&self, matched: &StepMatch, instance: Option<&Instance>, now: Time) -> Option<bool> {
        let version = &self.versions[matched.version];
        let may_start = |instance: &Instance| instance.may_start(self.rule_of(instance), now);
        if matched.step == version.rule.flow.start && version.is_in_force_at(now) && instance.is_none_or(may_start) {
            return Some(true);
        }
        instance
            .map_or(version.is_in_force_at(now), |instance| instance.version as usize == matched.version)
            .then_some(false)
    }

    fn fit(&self, matched: &StepMatch, instance: Option<&Instance>, now: Time) -> Option<Fit> {
        if self.opens(matched, instance, now)? {
            return Some(Fit::Opens);
        }
        let Some(&Instance { done, .. }) = instance else { return Some(Fit::OutOfOrder) };
        let Rule { flow, steps, .. } = &*self.versions[matched.version].rule;
        Some(match matched.step {
            step if steps[step].is_forbidden && flow.is_enabled(step, done) => Fit::Forbidden,
            step if steps[step].is_forbidden => Fit::Repeats,
            step if !flow.is_new(step, done) => Fit::Repeats,
            step if !flow.is_enabled(step, done) => Fit::OutOfOrder,
            step if flow.finals.has(step) => Fit::Ends,
            step if flow.loops(step, done) => Fit::Loops,
            _ => Fit::Follows,
        })
    }

    /// Whether the event was used.
    fn apply(
        &mut self,
        matched: &StepMatch,
        opens: bool,
        place: &mut Option<usize>,
        event: Event<'_>,
        now: Time,
    ) -> bool {
        // A late event outside a replay opens no run, as that run's later steps may have gone by already.
        let has_later_steps = self.versions[matched.version].rule.steps.len() > 1;
        if opens && now < self.now && self.replaying.is_empty() && has_later_steps {
            return false;
        }
        let name = matched.target.name(event);
        if let (None, &Target::Slot(slot, _)) = (*place, &matched.target)
            && slot <= now
        {
            *place = self.join_slot(matched, slot, event);
            if place.is_none() {
                return false;
            }
        }
        let at = match *place {
            Some(at) if !opens => at,
            old => self.unstarted_instance(matched.version, matched.key, name, old),
        };
        *place = Some(at);
        let mut run = self.run(at);
        // A version that has been replaced opens no instance.
        let is_outdated_start = !opens && matched.step == run.rule.flow.start && run.instance.phase == Phase::Unstarted;
        let scope = EventScope::new(event);
        if is_outdated_start || !run.admits(matched.step, &scope) {
            return false;
        }
        if run.step(matched.step, now, Some(&scope)) {
            self.open_children(at, matched.step, now);
        }
        !self.versions[matched.version].rule.steps[matched.step].is_forbidden
    }

    /// Opens a slot that began before the rule was watching, if this event shows that none of its steps went unseen.
    fn join_slot(&mut self, matched: &StepMatch, slot: Time, event: Event<'_>) -> Option<usize> {
        let flow = &self.versions[matched.version].rule.flow;
        if self.was_running_at(matched.version, slot)
            || !flow.is_enabled(matched.step, crate::bits::Bits::one(flow.start))
        {
            return None;
        }
        self.open(matched.version, matched.target.name(event), slot, &[]);
        self.fire_timers(event.time());
        self.store.find(matched.key)
    }
}

impl Instance {
    /// Whether a first step at `now` begins a run, and is not a repetition in this one.
    pub(super) fn may_start(&self, rule: &Rule, now: Time) -> bool {
        let is_counted = rule.prohibitions.has(rule.flow.start);
        self.phase == Phase::Unstarted || (self.phase == Phase::Ended && self.opened(rule) < now && !is_counted)
    }
}

/// Orders events of one step at one instant by what a rule can see of them.
fn by_content(a: Event<'_>, b: Event<'_>) -> Ordering {
    fn content(e: Event<'_>) -> impl Ord {
        (e.status(), e.attributes(), e.id(), e.instance(), e.start(), e.process(), e.case())
    }
    content(a).cmp(&content(b)).then_with(|| a.resources().cmp(b.resources())).then_with(|| a.reads().cmp(b.reads()))
}
