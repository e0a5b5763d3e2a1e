//! What happens to one instance when a step comes or time passes, and the findings that it makes.

use jiff::civil::Date;
use weir_expr::{EvalError, EventScope, Period, Scope, Value, Zone, value};
use weir_schemas::{Finding, FindingKind, FindingStatus, Severity, Status, Time};

use super::instance::{Instance, InstanceName, NEVER, Phase, RaisedFinding, Variable};
use super::route::holds;
use super::statistics::RuleStatistics;
use crate::Rule;
use crate::bits::Bits;
use crate::flow::{Predecessors, Reachability};

/// Later than any calendar's last day.
const NEVER_DUE: Time = Time(i64::MAX / 2);

/// An instance, with its rule and the outputs that its steps and timers write to.
pub struct Runner<'a> {
    pub rule: &'a Rule,
    pub instance: &'a mut Instance,
    pub findings: &'a mut Vec<Finding>,
    pub statistics: &'a mut RuleStatistics,
    /// False in a replay, whose steps have been counted before.
    pub counts: bool,
}

/// What an instance's next timer is for.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Timer {
    Warning { limit: usize },
    Deadline { limit: usize },
    Expiry,
}

impl Runner<'_> {
    /// Whether the step's `when` holds, as far as it reads the instance.
    #[inline]
    pub fn admits(&mut self, step: usize, event: &EventScope<'_>) -> bool {
        let step = &self.rule.steps[step];
        let Some(guard) = step.trigger.as_ref().and_then(|trigger| trigger.guard.as_ref()) else { return true };
        let result = holds(guard.test(&self.scope(event)));
        result.unwrap_or_else(|error| {
            self.error(&step.name, format!("`{guard}`: {error}"));
            false
        })
    }

    /// Makes `step` happen. True if it moved a started instance on, and was no repetition.
    pub fn step(&mut self, step: usize, now: Time, event: Option<&EventScope<'_>>) -> bool {
        let flow = &self.rule.flow;
        let is_early = self.instance.phase == Phase::Unstarted && step != flow.start;
        let status = event.map_or(Status::Ok, |event| event.event().status());
        if self.rule.steps[step].is_forbidden {
            if !is_early && flow.is_enabled(step, self.instance.done) {
                self.report_forbidden(step, now);
            }
            return false;
        }
        let excess = self.rule.steps[step]
            .at_most
            .and_then(|most| Some((self.instance.count(step), most)).filter(|(count, _)| *count > most));
        if is_early {
            self.hold(step, now, event);
            return false;
        }
        let done = self.instance.done;
        let is_new = !done.has(step) || (self.instance.phase == Phase::Running && flow.begins_round(step, done));
        if is_new {
            self.take(step, now, status);
        }
        if let Some(event) = event {
            self.check(step, now, event);
            if is_new {
                self.set_variables(step, event);
            }
        }
        if is_new {
            self.set_dues(step, event);
        }
        if let Some((count, most)) = excess {
            self.report_excess(step, now, count, most);
        }
        is_new
    }

    /// Ends a running instance, as its case has been ended from outside.
    pub fn cancel(&mut self, now: Time) {
        if self.instance.phase != Phase::Running {
            return;
        }
        self.end();
        self.statistics.cancelled += u64::from(self.counts);
        for index in 0..self.instance.raised().len() {
            let raised = self.instance.raised()[index];
            if raised.waiting {
                self.instance.extras().raised[index].waiting = false;
                let text =
                    format!("{} is no longer awaited, as the case was cancelled at {now}", self.name(raised.step));
                self.emit(raised, FindingStatus::Resolved, text);
            }
        }
    }

    /// Brings the number of overdue instances up to date with this one.
    #[inline]
    pub fn count_overdue(&mut self) {
        let is_overdue = self.instance.phase == Phase::Running && self.instance.is_overdue();
        let was_overdue = std::mem::replace(&mut self.instance.is_counted_overdue, is_overdue);
        self.statistics.overdue = self.statistics.overdue + u64::from(is_overdue) - u64::from(was_overdue);
    }

    /// The instance's next timer.
    pub fn next_timer(&self) -> (Time, Timer) {
        let rule = self.rule;
        let instance = &*self.instance;
        let timers = instance.armed.iter().map(|index| {
            let limit = &rule.limits[index];
            let due = instance.due(rule, index);
            match rule.steps[limit.step].warn.filter(|_| !instance.awaits(limit.step, FindingKind::Warning)) {
                Some(warn) => {
                    let time = rule.calendar.before(due, warn, &rule.zone);
                    (time.max(instance.times[limit.anchor]), Timer::Warning { limit: index })
                }
                None => (due, Timer::Deadline { limit: index }),
            }
        });
        // A limit that the data did not give never falls due.
        let timers = timers.filter(|&(time, _)| time < NEVER_DUE);
        timers.min().unwrap_or_else(|| (instance.last_active().plus(rule.expire.micros()), Timer::Expiry))
    }

    /// Reports the limits that fell due before `now`. False if the instance has expired.
    pub fn pass_time(&mut self, now: Time) -> bool {
        loop {
            match self.next_timer() {
                (time, _) if time >= now => return true,
                (time, Timer::Warning { limit }) => self.report_warning(limit, time),
                (time, Timer::Deadline { limit }) => {
                    self.report_deadline(limit, time);
                    self.instance.armed = self.instance.armed - self.rule.steps[self.rule.limits[limit].step].limits;
                }
                // One that is overdue has been reported, and its finding stays open.
                (time, Timer::Expiry) => {
                    let cause = format!("it was idle for {}", self.rule.expire);
                    self.give_up(time, (!self.instance.is_overdue()).then_some(&cause));
                    return false;
                }
            }
        }
    }

    /// Counts a running instance as expired and, given a `cause`, reports it.
    pub fn give_up(&mut self, time: Time, cause: Option<&str>) {
        if self.instance.phase == Phase::Running {
            self.statistics.expired += u64::from(self.counts);
            let flow = &self.rule.flow;
            let awaits_nothing = !flow.unawaited.is_empty() && flow.expected(self.instance.done).next().is_none();
            cause.filter(|_| !awaits_nothing).into_iter().for_each(|cause| self.report_expiry(time, cause));
        }
    }

    /// Remembers a step that came before the first.
    fn hold(&mut self, step: usize, now: Time, event: Option<&EventScope<'_>>) {
        let Some(event) = event.filter(|_| !self.instance.done.has(step)) else { return };
        self.record(step, now, event.event().status());
        self.set_variables(step, event);
        self.set_dues(step, Some(event));
        if self.rule.require_start {
            self.report_unstarted(step);
        }
    }

    fn record(&mut self, step: usize, now: Time, status: Status) {
        self.instance.times[step] = now;
        self.instance.done.set(step, true);
        self.instance.failed.set(step, status != Status::Ok);
        if status == Status::Cancelled || self.instance.was_cancelled(step) {
            self.instance.extras().cancelled.set(step, status == Status::Cancelled);
        }
    }

    fn take(&mut self, step: usize, now: Time, status: Status) {
        let rule = self.rule;
        let flow = &self.rule.flow;
        let held = if step == flow.start { self.instance.done } else { Bits::NONE };
        let missing = flow.missing(step, self.instance.done);
        let opens_at = self.opens_at(step, now);
        if missing.either().is_empty() && self.counts {
            self.observe_latencies(step, now);
        }
        if flow.begins_round(step, self.instance.done) {
            self.begin_round(step);
        }
        self.record(step, now, status);
        if step == flow.start {
            self.instance.phase = Phase::Running;
            self.statistics.open += 1;
            self.statistics.started += u64::from(self.counts);
            for early in held.iter() {
                self.instance.armed |= rule.steps[early].arms;
                if !rule.require_start {
                    self.report_unstarted(early);
                }
            }
        }
        if !missing.either().is_empty() {
            self.report_order(step, missing);
        }
        if let Some(opens_at) = opens_at {
            self.report_too_early(step, opens_at);
        }
        self.resolve(Bits::one(step), step);
        if self.instance.phase == Phase::Running {
            self.instance.armed = (self.instance.armed - rule.steps[step].limits) | rule.steps[step].arms;
            self.look_ahead(step);
        }
    }

    /// The latest of the step's `not_before` bounds, if it is after `now`: its time and its place in the list.
    fn opens_at(&self, step: usize, now: Time) -> Option<(Time, usize)> {
        let bounds = self.rule.steps[step].not_before.iter().enumerate().filter_map(|(index, &(anchor, bound))| {
            let from = if step == self.rule.flow.start { now } else { self.instance.times[anchor] };
            (from != NEVER).then(|| (bound.from(from, self.rule), index))
        });
        bounds.max().filter(|&(time, _)| time > now)
    }

    fn observe_latencies(&mut self, step: usize, now: Time) {
        let instance = &*self.instance;
        let from = |link: &crate::flow::Link| instance.done.has(link.from).then(|| instance.times[link.from]);
        // Of several ways in, the last one taken is the one that led here.
        let options = self.rule.flow.links_into(step).filter(|(_, link)| link.any);
        let taken = options.max_by_key(|(_, link)| (from(link), link.back)).map(|(index, _)| index);
        for (index, link) in self.rule.flow.links_into(step).filter(|&(index, link)| !link.any || taken == Some(index))
        {
            self.statistics.latencies[index].observe(now.0.saturating_sub(instance.times[link.from].0));
        }
    }

    fn begin_round(&mut self, head: usize) {
        let rule = self.rule;
        let instance = &mut *self.instance;
        let repeated = rule.flow.onward(head);
        instance.done = instance.done - repeated;

        for (index, limit) in rule.limits.iter().enumerate() {
            if repeated.has(limit.anchor) && rule.flow.precedes(limit.anchor, limit.step) {
                instance.armed.set(index, false);
            }
        }
    }

    /// Ends the instance if it is over, and stops waiting for steps that can no longer come.
    fn look_ahead(&mut self, last: usize) {
        let flow = &self.rule.flow;
        let done = self.instance.done;
        let reachability = flow.reachability(done);
        let Some(end) = (done & flow.finals).iter().next() else {
            self.instance.armed =
                self.instance.armed.iter().filter(|&limit| self.still_runs(limit, reachability)).collect();
            return self.resolve((reachability.skipped | done) - reachability.recurring, last);
        };
        self.end();
        self.statistics.finished += u64::from(self.counts);
        self.statistics.late += u64::from(self.counts && self.instance.was_late());
        let is_awaited = |step: usize| flow.precedes(step, end) && !(done | reachability.skipped).has(step);
        self.resolve((0..self.rule.steps.len()).filter(|&step| !is_awaited(step)).collect(), last);
    }

    fn end(&mut self) {
        self.instance.phase = Phase::Ended;
        self.instance.armed = Bits::NONE;
        self.statistics.open -= 1;
    }

    fn still_runs(&self, limit: usize, reachability: Reachability) -> bool {
        let limit = &self.rule.limits[limit];
        if self.instance.done.has(limit.step) {
            return limit.loop_head.is_some_and(|head| reachability.heads.has(head));
        }
        // A step that is put off to a later round keeps its limit, unless that round will set the limit anew.
        let is_set_anew = reachability.recurring.has(limit.anchor) && self.rule.flow.precedes(limit.anchor, limit.step);
        !reachability.skipped.has(limit.step) || (reachability.recurring.has(limit.step) && !is_set_anew)
    }

    fn check(&mut self, step: usize, now: Time, event: &EventScope<'_>) {
        let mut failures = Vec::new();
        for (name, check) in &self.rule.steps[step].checks {
            match check.test(&self.scope(event)) {
                Ok(true) => {}
                Ok(false) => failures.push(format!("{name} ({check})")),
                Err(error) => failures.push(format!("{name} ({check}, where {error})")),
            }
        }
        if !failures.is_empty() {
            self.report_checks(step, now, &failures);
        }
    }

    fn set_variables(&mut self, step: usize, event: &EventScope<'_>) {
        let step = &self.rule.steps[step];
        for (name, expr) in &step.set {
            let result = expr.eval(&self.scope(event));
            match result {
                Ok(value) => self.instance.set(name, Variable::new(&value)),
                Err(_) if self.instance.phase == Phase::Unstarted => {}
                Err(error) => self.error(&step.name, format!("`{name}` is not set: {error}")),
            }
        }
    }

    /// Takes from the data the limits that are measured from `step`.
    #[inline]
    fn set_dues(&mut self, step: usize, event: Option<&EventScope<'_>>) {
        let rule = self.rule;
        for index in rule.steps[step].arms.iter() {
            let Some(expr) = &rule.limits[index].due else { continue };
            let names = |name: &str| {
                let own = self.instance.lookup(rule, name).or_else(|| rule.parameters().lookup(name));
                own.or_else(|| event?.lookup(name))
            };
            let given = expr.eval(&names);
            let is_absent = matches!(given, Ok(Value::Null) | Err(EvalError::Missing(_)));
            let due = given.map_err(|error| error.to_string()).and_then(|due| time_of(&due, &rule.zone));
            let dues = &mut self.instance.extras().dues;
            dues.retain(|&(other, _)| other != index);
            match due {
                Ok(due) => dues.push((index, due)),
                Err(cause) => {
                    self.instance.armed.set(index, false);
                    let awaited = &rule.steps[rule.limits[index].step].name;
                    if is_absent {
                        self.error(awaited, format!("`{expr}` gives no deadline: {cause}"));
                    } else {
                        let failure = format!("the deadline of {awaited} ({expr}, where {cause})");
                        self.report_checks(step, self.instance.times[step], &[failure]);
                    }
                }
            }
        }
    }

    fn scope(&self, event: &EventScope<'_>) -> impl Scope {
        move |name: &str| {
            self.instance.lookup(self.rule, name).or_else(|| (&self.rule.parameters(), event).lookup(name))
        }
    }

    fn error(&mut self, step: &str, cause: String) {
        if self.counts {
            self.statistics.error(step, cause);
        }
    }

    fn report_deadline(&mut self, limit: usize, due: Time) {
        let stated = self.instance.given_due(limit).unwrap_or(due);
        let limit = &self.rule.limits[limit];
        let step = self.name(limit.step);
        let bound = self.rule.describe(limit.anchor, limit.bound);
        self.raise(limit.step, FindingKind::Deadline, due, format!("{step} did not happen by {stated} ({bound})"));
    }

    fn report_warning(&mut self, limit: usize, now: Time) {
        let due = self.instance.due(self.rule, limit);
        let limit = &self.rule.limits[limit];
        let step = self.name(limit.step);
        let bound = self.rule.describe(limit.anchor, limit.bound);
        let text = format!("{step} is due in {}, by {due} ({bound})", between(now, due));
        self.raise(limit.step, FindingKind::Warning, now, text);
    }

    fn report_order(&mut self, step: usize, missing: Predecessors) {
        let mut needs: Vec<String> = missing.all.iter().map(|step| self.name(step).into()).collect();
        if !missing.any.is_empty() {
            needs.push(self.rule.list(missing.any.iter(), " or "));
        }
        let again = if (missing.either() - self.instance.done).is_empty() { " had come round again" } else { "" };
        let text = format!("{} happened before {}{again}", self.name(step), needs.join(" and "));
        self.raise(step, FindingKind::Order, self.instance.times[step], text);
    }

    fn report_unstarted(&mut self, step: usize) {
        let text = format!("{} happened before {}", self.name(step), self.name(self.rule.flow.start));
        self.raise(step, FindingKind::Order, self.instance.times[step], text);
    }

    fn report_too_early(&mut self, step: usize, (opens_at, bound): (Time, usize)) {
        let now = self.instance.times[step];
        let (anchor, bound) = self.rule.steps[step].not_before[bound];
        let name = self.name(step);
        let early = between(now, opens_at);
        let bound = self.rule.describe(anchor, bound);
        let text = format!("{name} happened {early} too early: not before {opens_at} ({bound})");
        self.raise(step, FindingKind::TooEarly, now, text);
    }

    fn report_forbidden(&mut self, step: usize, now: Time) {
        let flow = &self.rule.flow;
        let before = flow.links_into(step).map(|(_, link)| link.from).filter(|&from| self.instance.done.has(from));
        let text = match self.rule.list(before, " and ") {
            none if none.is_empty() => format!("{} must not happen", self.name(step)),
            before => format!("{} must not happen after {before}", self.name(step)),
        };
        self.instance.times[step] = now;
        self.raise(step, FindingKind::Forbidden, now, text);
    }

    fn report_excess(&mut self, step: usize, now: Time, count: u32, most: u32) {
        let times = |count: u32| if count == 1 { "once".into() } else { format!("{count} times") };
        let text =
            format!("{} happened {} by {now}, and may happen at most {}", self.name(step), times(count), times(most));
        self.raise(step, FindingKind::Forbidden, now, text);
    }

    fn report_checks(&mut self, step: usize, now: Time, failures: &[String]) {
        let checks = if failures.len() == 1 { "check" } else { "checks" };
        let text = format!("{} failed its {checks} {}", self.name(step), failures.join(" and "));
        self.raise(step, FindingKind::Check, now, text);
    }

    fn report_expiry(&mut self, time: Time, cause: &str) {
        let flow = &self.rule.flow;
        let step = flow.expected(self.instance.done).next().unwrap_or(flow.start);
        // No other occurrence has this number, so the id is not that of the step's own deadline.
        let raised = RaisedFinding { step, kind: FindingKind::Deadline, occurrence: u64::MAX, time, waiting: false };
        self.emit(raised, FindingStatus::Open, format!("The instance expired unfinished, as {cause}"));
    }

    /// Resolves the deadlines and warnings of `steps`, now that `last` has happened.
    #[inline]
    fn resolve(&mut self, steps: Bits, last: usize) {
        for index in 0..self.instance.raised().len() {
            let raised = self.instance.raised()[index];
            if !(raised.waiting && steps.has(raised.step)) {
                continue;
            }
            self.instance.extras().raised[index].waiting = false;
            let step = self.name(raised.step);
            let now = self.instance.times[last];
            let then = raised.time;
            if now <= then {
                self.emit(
                    raised,
                    FindingStatus::Withdrawn,
                    format!("{} came in time, but was heard of late", self.name(last)),
                );
                continue;
            }
            let text = match (raised.kind, raised.step == last) {
                (FindingKind::Deadline, true) => {
                    format!("{step} was due by {then} and came {} late", between(then, now))
                }
                (FindingKind::Deadline, false) => format!("{step} was due by {then}; {} came instead", self.name(last)),
                (_, true) => format!("{step} came {} after the warning", between(then, now)),
                (_, false) => format!("{step} was nearly due; {} came instead", self.name(last)),
            };
            self.emit(raised, FindingStatus::Resolved, text);
        }
    }

    fn raise(&mut self, step: usize, kind: FindingKind, time: Time, text: String) {
        if self.instance.awaits(step, kind) {
            return;
        }
        let all = &mut self.instance.extras().raised;
        let earlier = all.iter().position(|raised| raised.step == step && raised.kind == kind);
        let occurrence = earlier.map_or(0, |index| all.swap_remove(index).occurrence + 1);
        let waiting = matches!(kind, FindingKind::Deadline | FindingKind::Warning);
        let raised = RaisedFinding { step, kind, occurrence, time, waiting };
        all.reserve_exact(1);
        all.push(raised);
        self.emit(raised, FindingStatus::Open, text);
    }

    fn emit(
        &mut self,
        RaisedFinding { step, kind, occurrence, time, .. }: RaisedFinding,
        status: FindingStatus,
        text: String,
    ) {
        let rule = self.rule;
        let instance = &*self.instance;
        let step = &rule.steps[step];
        let InstanceName { process, case } = instance.name();
        let mut message = format!("{text}. Happened: {}.", instance.history(rule));
        let expected: Vec<&str> = instance.expected(rule).collect();
        if status == FindingStatus::Open && !expected.is_empty() {
            message += &format!(" Expected next: {}.", expected.join(", "));
        }
        if let Some(own) = step.message.as_ref().filter(|_| status == FindingStatus::Open) {
            message += &format!(" {own}");
        }
        // A case may go through a rule more than once, so its opening time is part of the finding's id.
        let identity = serde_json::json!([process, case, instance.opened(rule).0]).to_string();
        self.findings.push(Finding {
            id: Finding::stable_id(&rule.name, &identity, &step.name, occurrence, kind),
            time,
            rule: rule.name.clone(),
            case: case.into(),
            step: step.name.clone(),
            kind,
            severity: if kind == FindingKind::Warning { step.severity.min(Severity::Warning) } else { step.severity },
            status,
            message,
            process: process.map(Into::into),
        });
    }

    fn name(&self, step: usize) -> &str {
        &self.rule.steps[step].name
    }
}

impl Instance {
    /// Its steps in order of time: `received at 2026-01-05T09:00:00Z, registered at … (failed)`.
    fn history(&self, rule: &Rule) -> String {
        let mut steps: Vec<(usize, Time)> = self.happened().collect();
        steps.sort_by_key(|&(step, time)| (time, rule.flow.rank(step)));
        let tell = |(step, time): (usize, Time)| {
            let how = match self.failed.has(step) {
                true if self.was_cancelled(step) => " (cancelled)",
                true => " (failed)",
                false => "",
            };
            format!("{} at {time}{how}", rule.steps[step].name)
        };
        steps.into_iter().map(tell).collect::<Vec<_>>().join(", ")
    }

    /// The names of the steps that should come next.
    pub(super) fn expected<'a>(&self, rule: &'a Rule) -> impl Iterator<Item = &'a str> {
        let next =
            rule.flow.expected(self.done).filter(|_| self.phase != Phase::Ended && !self.done.meets(rule.flow.finals));
        next.map(|step| rule.steps[step].name.as_str())
    }
}

impl Rule {
    fn list(&self, steps: impl Iterator<Item = usize>, separator: &str) -> String {
        steps.map(|step| self.steps[step].name.as_str()).collect::<Vec<_>>().join(separator)
    }
}

/// A date is due by its end.
fn time_of(due: &Value, zone: &Zone) -> Result<Time, String> {
    if let Value::Timestamp(time) = due {
        return Ok(Time(time.timestamp_micros()));
    }
    let text = value::to_text(due);
    match Date::strptime("%Y-%m-%d", text.trim()).and_then(|date| date.tomorrow()) {
        Ok(next) => zone.time(&next.to_string()),
        Err(_) if matches!(due, Value::String(_)) => zone.time(text.trim()),
        Err(_) => Err(format!("{text} is not a time or a date")),
    }
}

fn between(earlier: Time, later: Time) -> Period {
    Period::from_micros(later.0.saturating_sub(earlier.0))
}
