//! From a rule as written to a rule that runs.

use std::sync::Arc;

use weir_expr::{Expr, Period, Schedule, Zone, value};
use weir_schemas::{Lifecycle, Severity};

use super::RuleFile;
use super::document::{StepDocument, Text};
use super::reader::RuleReader;
use crate::Rule;
use crate::bits::Bits;
use crate::calendar::Calendar;
use crate::flow::{Flow, FlowError, Predecessors};
use crate::rule::{Bound, Day, Limit, Opening, Step, Trigger};

const DEFAULT_EXPIRY: Period = Period::from_secs(90 * 86_400);

impl RuleReader<'_> {
    /// The rule, which is usable only if no error was found.
    pub fn rule(&mut self, file: &Arc<RuleFile>, name: &Text) -> Option<Rule> {
        let document = self.document;
        if let Some((extra, _)) = document.steps.get_index(Bits::CAPACITY) {
            self.error(extra, format!("a rule has at most {} steps; split it with `started_by`", Bits::CAPACITY));
            return None;
        }
        let zone: Zone = self.parse(document.timezone.as_ref()).unwrap_or_default();
        let expire = self.parse(document.expire.as_ref()).unwrap_or(DEFAULT_EXPIRY);
        let calendar = self.calendar();
        let flow = self.flow(name);
        let mut steps: Vec<Step> = document.steps.iter().map(|(name, step)| self.compile_step(name, step)).collect();
        let limits = self.limits(flow.as_ref(), &mut steps);
        let flow = flow?;
        let opening = self.opening(&flow, &steps, &zone)?;
        let correlates = document.correlate.is_some() || document.steps.values().any(|step| step.correlate.is_some());
        Some(Rule {
            name: self.text(name)?,
            file: file.clone(),
            line: self.line(name),
            table: name.span().start,
            correlated: correlates || matches!(opening, Opening::Schedule(_)),
            opening,
            steps,
            flow,
            limits,
            zone,
            calendar,
            prohibitions: self.having(StepDocument::is_prohibition),
            params: value::from_fields(&self.params),
            expire,
            require_start: document.require_start.unwrap_or(false),
            inherits: std::mem::take(&mut self.inherits),
        })
    }

    fn flow(&mut self, name: &Text) -> Option<Flow> {
        let steps = &self.document.steps;
        let faults_before = self.errors.len();
        let follows: Vec<Predecessors> = steps.iter().map(|(name, step)| self.follows(name, step)).collect();
        let starts = self.having(|step| step.after.is_empty() && step.after_any.is_empty());
        let finals = self.having(|step| step.is_final && !step.forbidden);
        let forbidden = self.having(|step| step.forbidden);
        let optional = self.having(|step| step.is_prohibition() && !step.has_deadline());
        let timed = self.having(StepDocument::has_deadline);
        let Some(start) = starts.iter().next() else {
            self.error(name, "the rule has no first step; one step must have neither `after` nor `after_any`");
            return None;
        };
        let second = format!("follows nothing, but the rule starts with `{}`; give it an `after`", self.name_of(start));
        self.blame(starts - Bits::one(start), &second);
        if finals.is_empty() && (optional.is_empty() || !timed.is_empty()) {
            self.error(name, "the rule has no final step; give the last one `final = true`");
        }
        let following =
            |earlier: Bits| (0..steps.len()).filter(|&step| follows[step].either().meets(earlier)).collect::<Bits>();
        let after_final = following(finals) - forbidden;
        self.blame(after_final, "is unreachable from a final step that it follows, as the instance ends there");
        self.blame(following(forbidden), "follows a forbidden step");
        self.blame(forbidden & timed, "is forbidden, so it takes no deadline");
        self.blame(
            forbidden & self.having(|step| step.at_most.is_some()),
            "takes `forbidden` or `at_most`, but not both",
        );
        if self.errors.len() > faults_before {
            return None;
        }
        let explain = |error| match error {
            FlowError::Unreachable(steps) => {
                self.blame(steps, "is unreachable; a loop needs `after_any` where it begins")
            }
            FlowError::NoWayToFinal(steps) => self.blame(steps, "leads to no final step"),
        };
        Flow::new(&follows, start, finals, optional, timed).map_err(explain).ok()
    }

    fn having(&self, test: fn(&StepDocument) -> bool) -> Bits {
        let steps = &self.document.steps;
        (0..steps.len()).filter(|&step| test(&steps[step])).collect()
    }

    fn calendar(&mut self) -> Calendar {
        let Some(document) = &self.document.calendar else { return Calendar::default() };
        Calendar {
            days: self.parse(document.days.as_ref()).unwrap_or_default(),
            hours: self.parse(document.hours.as_ref()).unwrap_or_default(),
            holidays: document.holidays.iter().filter_map(|holiday| self.date(holiday)).collect(),
        }
    }

    fn follows(&mut self, name: &Text, step: &StepDocument) -> Predecessors {
        let follows = Predecessors { all: self.steps(&step.after), any: self.steps(&step.after_any) };
        if follows.all.meets(follows.any) {
            self.error(name, format!("step `{name}` names one step in both `after` and `after_any`"));
        }
        follows
    }

    fn name_of(&self, step: usize) -> String {
        self.document.steps.keys()[step].to_string()
    }

    fn blame(&mut self, steps: Bits, complaint: &str) {
        for (name, _) in steps.iter().filter_map(|step| self.document.steps.get_index(step)) {
            self.error(name, format!("step `{name}` {complaint}"));
        }
    }

    fn opening(&mut self, flow: &Flow, steps: &[Step], zone: &Zone) -> Option<Opening> {
        let without_event: Bits = (0..steps.len()).filter(|&step| steps[step].trigger.is_none()).collect();
        self.blame(
            without_event - Bits::one(flow.start),
            "is not the first, so it takes no `schedule` or `started_by`",
        );
        if steps[flow.start].trigger.as_ref().is_some_and(|trigger| trigger.guard.is_some()) {
            self.blame(Bits::one(flow.start), "is the first, so its `when` cannot read `vars` or `steps`");
        }
        let first = &self.document.steps[flow.start];
        match (&first.schedule, &first.started_by) {
            (None, None) => Some(Opening::Event),
            (Some(cron), None) => {
                Some(Opening::Schedule(self.parse::<Schedule>(Some(cron))?.in_zone(zone.clone()).into()))
            }
            (None, Some(parent)) => {
                let line = self.line(&parent.rule);
                Some(Opening::Parent { rule: self.text(&parent.rule)?, step: self.text(&parent.step)?, line })
            }
            (Some(cron), Some(_)) => {
                self.error(cron, "a step takes `schedule` or `started_by`, but not both");
                None
            }
        }
    }

    fn compile_step(&mut self, name: &Text, step: &StepDocument) -> Step {
        let has_event = step.schedule.is_none() && step.started_by.is_none();
        if let Some(setting) = step.event_setting().filter(|_| !has_event) {
            self.error(setting, format!("step `{name}` happens without an event, so this setting has no meaning"));
        }
        if let Some(warn) = step.warn.as_ref().filter(|_| !step.has_deadline()) {
            self.error(warn, "`warn` comes ahead of a limit, so it needs `within`, `due` or `latest`");
        }
        if let Some(day) = step.day.as_ref().filter(|_| step.earliest.is_none() && step.latest.is_none()) {
            self.error(day, "`day` needs `earliest` or `latest`");
        }
        if step.is_prohibition() && !has_event {
            self.error(name, format!("step `{name}` happens without an event, so it cannot be forbidden or counted"));
        }
        let checks: Vec<(String, Expr)> = self.named_exprs(&step.checks);
        Step {
            name: name.to_string(),
            trigger: has_event.then(|| self.trigger(name, step, &checks)),
            set: self.named_exprs(&step.set),
            checks,
            is_forbidden: step.forbidden,
            at_most: step.at_most,
            not_before: Vec::new(),
            limits: Bits::NONE,
            arms: Bits::NONE,
            warn: self.parse(step.warn.as_ref()),
            severity: step.severity.or(self.document.severity).unwrap_or(Severity::Error),
            message: self.optional_text(step.message.as_ref()),
        }
    }

    fn named_exprs<N: From<String>>(&mut self, table: &indexmap::IndexMap<Text, Text>) -> Vec<(N, Expr)> {
        table.iter().filter_map(|(name, text)| Some((name.to_string().into(), self.expr(text)?))).collect()
    }

    fn trigger(&mut self, name: &Text, step: &StepDocument, checks: &[(String, Expr)]) -> Trigger {
        let document = self.document;
        let reads_instance = |expr: &Expr| expr.names().iter().any(|name| name == "vars" || name == "steps");
        let when = step.when.as_ref().and_then(|text| self.expr(text));
        let correlate = step.correlate.as_ref().or(document.correlate.as_ref()).and_then(|text| {
            let expr = self.expr(text)?;
            if reads_instance(&expr) {
                self.error(text, "`correlate` finds the instance, so it cannot read `vars` or `steps`");
            }
            Some(expr)
        });
        let lifecycle = self.optional_text(step.lifecycle.as_ref()).map(|word| word.to_lowercase());
        if let (Some(text), Some(word)) = (&step.lifecycle, lifecycle.as_deref())
            && matches!(word, "failed" | "abort" | "ate_abort" | "abort_activity" | "pi_abort" | "abort_case")
        {
            self.error(text, "a failing end is an end; select it with `when = \"status != 'ok'\"`");
        }
        let mut conditions = when.iter().chain(checks.iter().map(|(_, check)| check));
        Trigger {
            takes_any_status: conditions.any(|expr| expr.names().iter().any(|name| name == "status")),
            activity: self.text(step.activity.as_ref().unwrap_or(name)).unwrap_or_default(),
            process: self.optional_text(step.process.as_ref().or(document.process.as_ref())),
            lifecycle: lifecycle.unwrap_or_else(|| Lifecycle::End.as_str().into()),
            filter: when.clone().filter(|when| !reads_instance(when)),
            guard: when.filter(reads_instance),
            correlate,
        }
    }

    /// The deadlines. It also fills in each step's limits and earliest times.
    fn limits(&mut self, flow: Option<&Flow>, steps: &mut [Step]) -> Vec<Limit> {
        let mut limits = Vec::new();
        for (step, (name, document)) in self.document.steps.iter().enumerate() {
            let (earliest, latest) = self.window(document);
            let within =
                self.distances(flow, step, &document.within).into_iter().map(|(anchor, bound)| (anchor, bound, None));
            let mut within = Vec::from_iter(within);
            for (name, text) in &document.due {
                let given = self.anchor(flow, step, name).zip(self.expr(text));
                within.extend(given.map(|(anchor, due)| (anchor, Bound::Given, Some(due))));
            }
            steps[step].not_before = self.distances(flow, step, &document.not_before);
            let Some(flow) = flow else { continue };
            if step == flow.start && latest.is_some() {
                self.error(
                    name,
                    format!("step `{name}` is the first, so nothing waits for it; put a `schedule` step before it"),
                );
            }
            steps[step].not_before.extend(earliest.map(|bound| (flow.start, bound)));
            within.extend(latest.map(|bound| (flow.start, bound, None)));
            for (anchor, bound, due) in within {
                if limits.len() == Bits::CAPACITY {
                    self.error(name, format!("a rule has at most {} deadlines", Bits::CAPACITY));
                    return limits;
                }
                steps[step].limits.set(limits.len(), true);
                steps[anchor].arms.set(limits.len(), true);
                let loop_head = flow.loop_between(anchor, step).filter(|_| !flow.precedes(anchor, step));
                limits.push(Limit { step, anchor, bound, due, loop_head });
            }
        }
        limits
    }

    fn distances(
        &mut self,
        flow: Option<&Flow>,
        step: usize,
        table: &indexmap::IndexMap<Text, Text>,
    ) -> Vec<(usize, Bound)> {
        let distance = |(name, length)| self.anchor(flow, step, name).zip(self.parse(Some(length)).map(Bound::After));
        table.iter().filter_map(distance).collect()
    }

    /// The step called `name`, from which `step` is timed.
    fn anchor(&mut self, flow: Option<&Flow>, step: usize, name: &Text) -> Option<usize> {
        let anchor = self.step(name)?;
        if flow.is_some_and(|flow| flow.onward(step).has(anchor) && flow.loop_between(anchor, step).is_none()) {
            self.error(name, format!("`{name}` never comes before `{}`, so it cannot time it", self.name_of(step)));
        }
        Some(anchor)
    }

    /// A step's `earliest` and `latest`.
    fn window(&mut self, step: &StepDocument) -> (Option<Bound>, Option<Bound>) {
        let earliest = self.clock(step.earliest.as_ref());
        let latest = self.clock(step.latest.as_ref());
        let day = |spans_midnight: bool| match (&step.day, latest) {
            (Some(days), _) => Day::Plus(i16::from(*days.get_ref()) - i16::from(spans_midnight)),
            (None, Some(until)) => Day::Next { until },
            (None, None) => Day::Plus(0),
        };
        let from = earliest.map(|clock| Bound::Clock(clock, day(latest.is_some_and(|latest| clock > latest))));
        (from, latest.map(|clock| Bound::Clock(clock, day(false))))
    }
}
