//! Instances that a schedule opens, one for each slot.

use std::cmp::Reverse;

use jiff::Timestamp;
use jiff::civil::{Date, DateTime};
use weir_expr::{Schedule, Value, Zone, value};
use weir_schemas::{Finding, FindingKind, FindingStatus, Time};

use super::instance::InstanceName;
use super::{Engine, is_in};

/// How many slots one leap in time may open. More means a wrong timestamp rather than that many missed cycles.
const MAX_SLOTS_AT_ONCE: usize = 100_000;

/// A slot that is yet to be opened.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Slot {
    time: Time,
    version: usize,
    /// False for one that is opened again in a replay.
    is_next: bool,
}

/// The name of a slot's instance: its local time, with the offset that tells a repeated hour apart.
pub fn name(slot: Time, zone: &Zone) -> String {
    slot.timestamp().display_with_offset(zone.at(slot).offset()).to_string()
}

/// The time of the slot that may have this name.
pub fn time_of(name: &str) -> Option<Time> {
    name.parse::<Timestamp>().ok().map(Time::from)
}

/// The slot of an event: the last by its time or by the time that `correlate` gives, or the first on such a date.
pub fn named_by(correlate: Option<&Value>, time: Time, schedule: &Schedule, zone: &Zone) -> Result<Time, String> {
    let local = |time: DateTime| zone.0.to_timestamp(time).ok().map(Time::from);
    let by_text = |text: &str| {
        if let Ok(date) = Date::strptime("%F", text) {
            return schedule.next(local(date.into())?.plus(-1)).filter(|&slot| zone.at(slot).date() == date);
        }
        schedule.previous(time_of(text).or_else(|| local(text.parse().ok()?))?)
    };
    let slot = match correlate {
        None => schedule.previous(time),
        Some(Value::Timestamp(time)) => schedule.previous(Time(time.timestamp_micros())),
        Some(Value::String(text)) => by_text(text),
        Some(_) => None,
    };
    slot.ok_or_else(|| {
        let named = correlate.map_or_else(|| time.to_string(), value::to_text);
        format!("\"{named}\" is not the date or time of a slot of \"{schedule}\"")
    })
}

impl Engine {
    /// Queues each schedule's first slot after `time`.
    pub(super) fn plan_slots(&mut self, time: Time) {
        self.slots.clear();
        if self.began.is_some() {
            (0..self.versions.len()).for_each(|version| self.plan_slot(version, time));
        }
    }

    /// Queues the slot called `name` again, for every rule that has opened it.
    pub(super) fn replan_slot(&mut self, name: &str) {
        let Some(time) = time_of(name).filter(|&time| time <= self.now) else { return };
        for (version, candidate) in self.versions.iter().enumerate() {
            let is_slot = candidate.rule.schedule().is_some_and(|schedule| schedule.previous(time) == Some(time));
            let is_own = is_slot && candidate.is_in_force_at(time) && name == self::name(time, &candidate.rule.zone);
            if is_own && self.was_running_at(version, time) {
                self.slots.push(Reverse(Slot { time, version, is_next: false }));
            }
        }
    }

    /// Whether the engine was running this version when the slot at `time` began.
    pub(super) fn was_running_at(&self, version: usize, time: Time) -> bool {
        self.versions[version].after < time && self.began.is_some_and(|began| began <= time)
    }

    /// Opens the slots up to and including `now`.
    #[inline]
    pub(super) fn open_slots(&mut self, now: Time) {
        let mut opened = 0;
        while let Some(&Reverse(slot)) = self.slots.peek().filter(|slot| slot.0.time <= now) {
            self.slots.pop();
            opened += 1;
            if slot.is_next && opened > MAX_SLOTS_AT_ONCE {
                self.skip_slots(slot, now);
                continue;
            }
            let case = name(slot.time, &self.versions[slot.version].rule.zone);
            if is_in(self.share.as_ref(), &case) {
                self.open(slot.version, InstanceName { process: None, case: &case }, slot.time, &[]);
            }
            if slot.is_next {
                self.plan_slot(slot.version, slot.time);
            }
        }
    }

    fn plan_slot(&mut self, version: usize, after: Time) {
        let next = self.versions[version].rule.schedule().and_then(|schedule| schedule.next(after));
        let next = next.filter(|&time| self.versions[version].is_in_force_at(time));
        self.slots.extend(next.map(|time| Reverse(Slot { time, version, is_next: true })));
    }

    fn skip_slots(&mut self, first: Slot, now: Time) {
        let rule = &self.versions[first.version].rule;
        let step = &rule.steps[rule.flow.start];
        let case = name(first.time, &rule.zone);
        let kind = FindingKind::Deadline;
        let is_own = is_in(self.share.as_ref(), &case);
        self.findings.extend(is_own.then(|| Finding {
            id: Finding::stable_id(&rule.name, &case, &step.name, 0, kind),
            time: first.time,
            rule: rule.name.clone(),
            case,
            step: step.name.clone(),
            kind,
            severity: step.severity,
            status: FindingStatus::Open,
            message: format!(
                "Slots from here to {now} were not checked: time leapt over more than {MAX_SLOTS_AT_ONCE}."
            ),
            process: None,
        }));
        self.plan_slot(first.version, now);
    }
}
