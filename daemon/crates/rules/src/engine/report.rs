//! Findings and their words.

use weir_expr::Period;
use weir_schemas::{Finding, FindingKind, FindingStatus, Severity, Time};

use super::instance::{Instance, Name, Raised};
use super::run::Run;
use crate::Rule;
use crate::bits::Bits;
use crate::flow::Follows;

impl Run<'_> {
    pub fn report_deadline(&mut self, limit: usize, due: Time) {
        let limit = &self.rule.limits[limit];
        let step = self.name(limit.step);
        let bound = self.rule.describe(limit.anchor, limit.bound);
        self.raise(limit.step, FindingKind::Deadline, due, format!("{step} did not happen by {due} ({bound})"));
    }

    pub fn report_warning(&mut self, limit: usize, now: Time) {
        let due = self.instance.due(self.rule, limit);
        let limit = &self.rule.limits[limit];
        let step = self.name(limit.step);
        let bound = self.rule.describe(limit.anchor, limit.bound);
        let text = format!("{step} is due in {}, by {due} ({bound})", between(now, due));
        self.raise(limit.step, FindingKind::Warning, now, text);
    }

    pub fn report_order(&mut self, step: usize, missing: Follows) {
        let mut needs: Vec<String> = missing.all.iter().map(|step| self.name(step).into()).collect();
        if !missing.any.is_empty() {
            needs.push(self.rule.list(missing.any.iter(), " or "));
        }
        let again = if (missing.either() - self.instance.done).is_empty() { " had come round again" } else { "" };
        let text = format!("{} happened before {}{again}", self.name(step), needs.join(" and "));
        self.raise(step, FindingKind::Order, self.instance.times[step], text);
    }

    pub fn report_unstarted(&mut self, step: usize) {
        let text = format!("{} happened before {}", self.name(step), self.name(self.rule.flow.start));
        self.raise(step, FindingKind::Order, self.instance.times[step], text);
    }

    pub fn report_too_early(&mut self, step: usize, (opens_at, bound): (Time, usize)) {
        let now = self.instance.times[step];
        let (anchor, bound) = self.rule.steps[step].not_before[bound];
        let name = self.name(step);
        let early = between(now, opens_at);
        let bound = self.rule.describe(anchor, bound);
        let text = format!("{name} happened {early} too early: not before {opens_at} ({bound})");
        self.raise(step, FindingKind::TooEarly, now, text);
    }

    pub fn report_checks(&mut self, step: usize, now: Time, failures: &[String]) {
        let checks = if failures.len() == 1 { "check" } else { "checks" };
        let text = format!("{} failed its {checks} {}", self.name(step), failures.join(" and "));
        self.raise(step, FindingKind::Check, now, text);
    }

    pub fn report_expiry(&mut self, time: Time, cause: &str) {
        let flow = &self.rule.flow;
        let step = flow.expected(self.instance.done).next().unwrap_or(flow.start);
        // No other occurrence has this number, so the id is not that of the step's own deadline.
        let raised = Raised { step, kind: FindingKind::Deadline, occurrence: u64::MAX, time, waiting: false };
        self.emit(raised, FindingStatus::Open, format!("The instance expired unfinished, as {cause}"));
    }

    /// Resolves the deadlines and warnings of `steps`, now that `last` has happened.
    #[inline]
    pub fn resolve(&mut self, steps: Bits, last: usize) {
        for index in 0..self.instance.raised().len() {
            let raised = self.instance.raised()[index];
            if !(raised.waiting && steps.has(raised.step)) {
                continue;
            }
            self.instance.notes().raised[index].waiting = false;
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
        let all = &mut self.instance.notes().raised;
        let earlier = all.iter().position(|raised| raised.step == step && raised.kind == kind);
        let occurrence = earlier.map_or(0, |index| all.swap_remove(index).occurrence + 1);
        let waiting = matches!(kind, FindingKind::Deadline | FindingKind::Warning);
        let raised = Raised { step, kind, occurrence, time, waiting };
        all.reserve_exact(1);
        all.push(raised);
        self.emit(raised, FindingStatus::Open, text);
    }

    fn emit(&mut self, Raised { step, kind, occurrence, time, .. }: Raised, status: FindingStatus, text: String) {
        let rule = self.rule;
        let instance = &*self.instance;
        let step = &rule.steps[step];
        let Name { process, case } = instance.name();
        let mut message = format!("{text}. Happened: {}.", instance.history(rule));
        let expected: Vec<&str> = instance.expected(rule).collect();
        if status == FindingStatus::Open && !expected.is_empty() {
            message += &format!(" Expected next: {}.", expected.join(", "));
        }
        if let Some(own) = step.message.as_ref().filter(|_| status == FindingStatus::Open) {
            message += &format!(" {own}");
        }
        // A case may go through a rule more than once, so its opening time is part of what it is called.
        let called = serde_json::json!([process, case, instance.opened(rule).0]).to_string();
        self.findings.push(Finding {
            id: Finding::stable_id(&rule.name, &called, &step.name, occurrence, kind),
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
            format!("{} at {time}{}", rule.steps[step].name, if self.failed.has(step) { " (failed)" } else { "" })
        };
        steps.into_iter().map(tell).collect::<Vec<_>>().join(", ")
    }

    /// The names of the steps that should come next.
    pub(super) fn expected<'a>(&self, rule: &'a Rule) -> impl Iterator<Item = &'a str> {
        let next = rule.flow.expected(self.done).filter(|_| !self.done.meets(rule.flow.finals));
        next.map(|step| rule.steps[step].name.as_str())
    }
}

impl Rule {
    fn list(&self, steps: impl Iterator<Item = usize>, separator: &str) -> String {
        steps.map(|step| self.steps[step].name.as_str()).collect::<Vec<_>>().join(separator)
    }
}

fn between(earlier: Time, later: Time) -> Period {
    Period::from_micros(later.0.saturating_sub(earlier.0))
}
