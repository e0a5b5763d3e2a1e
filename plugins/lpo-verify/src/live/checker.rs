//! Follows all cases of all models.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use foldhash::HashMap;
use weir_schemas::{
    Element, Event, Events, Finding, FindingKind, FindingStatus, Lifecycle, RecordBatch, Row, Severity, Status, Time,
};
use weir_sdk::{Level, Output, Result, State, Stream};

use super::case::{Case, Progress};
use super::cases::Cases;
use super::entry::{Entry, Key};
use super::report::{self, CaseReport, Conformance, DeviationCount, count_deviations};
use super::routes::{Monitors, Reading};
use super::{Limits, Model, Options};
use crate::net::Role;

const STATE_VERSION: u32 = 2;
/// The same, without which models' end events are logged.
const STATE_VERSION_1: u32 = 1;
/// The step of the finding that a case is incomplete.
const END: &str = "(end)";

/// A [`Stream`] that raises a finding at the first step of a case that its model does not allow.
pub struct Checker {
    monitors: Monitors,
    options: Options,
    cases: Cases,
    /// How many executions of the current instant have had no case, by process and activity.
    caseless: HashMap<Key, u64>,
    /// How many events have belonged to no model.
    unchecked: u64,
    /// The slots of the cases of the current instant.
    touched: Vec<usize>,
    /// Verdicts by model that the metrics do not have yet.
    verdicts: BTreeMap<(usize, Conformance), u64>,
    /// What has yet to be said about the models.
    notes: Vec<String>,
}

impl Checker {
    /// A checker without cases.
    pub fn new(models: Vec<Model>, options: Options) -> Self {
        let notes = models.iter().flat_map(Model::notes).collect();
        let monitors = Monitors::new(models, &options);
        let (cases, caseless, touched) = Default::default();
        // Each series begins at zero, so that its first case shows in a rate.
        let verdicts = (0..monitors.all.len()).map(|model| ((model, Conformance::Violates), 0)).collect();
        Self { monitors, options, cases, caseless, unchecked: 0, touched, verdicts, notes }
    }

    /// Has it log these too, once.
    #[must_use]
    pub fn with_notes(mut self, notes: Vec<String>) -> Self {
        self.notes.extend(notes);
        self
    }

    /// How many events have belonged to no model.
    pub fn unchecked(&self) -> u64 {
        self.unchecked
    }

    /// The verdict on every known case, were it to end now.
    pub fn reports(&mut self) -> Vec<CaseReport> {
        let report = |entry: &mut Entry| {
            let monitor = &mut self.monitors.all[entry.model];
            let waiting = report::waiting(&mut entry.case, &mut monitor.automaton);
            CaseReport::of(entry, monitor, waiting)
        };
        self.cases.iter_mut().map(report).collect()
    }

    /// A start pairs with an end of the same instant even if it comes after it, so starts are taken first.
    fn instant<'a>(&mut self, time: Time, events: impl ExactSizeIterator<Item = Event<'a>> + Clone, out: &mut Output) {
        self.expire(time, out);
        let turn = |event: &Event<'_>| match (event.lifecycle(), event.element()) {
            (Lifecycle::Start, Some(Element::Case | Element::Call)) => 0,
            (Lifecycle::Start, _) => 1,
            _ => 2,
        };
        if events.len() == 1 {
            events.for_each(|event| self.take(event, out));
        } else {
            (0..3)
                .flat_map(|now| events.clone().filter(move |event| turn(event) == now))
                .for_each(|event| self.take(event, out));
        }
        for i in 0..self.touched.len() {
            self.judge(self.touched[i], out);
        }
        self.touched.clear();
        self.caseless.clear();
        self.make_room(out);
    }

    fn take(&mut self, event: Event<'_>, out: &mut Output) {
        let Some((model, reading)) = self.monitors.route(event) else {
            self.unchecked += 1;
            return;
        };
        let slot = match (event.case(), reading) {
            (Some(case), _) => self.slot(model, event, case, reading, out),
            (None, Reading::Step(_)) if event.lifecycle() == Lifecycle::End => Some(self.caseless_slot(model, event)),
            (None, _) => None,
        };
        let Some(slot) = slot else { return };
        self.touched.push(slot);
        let touching = self.options.touching;
        match reading {
            Reading::Opening if event.element() == Some(Element::Call) => {
                self.cases.entry(slot).case.call(event, touching)
            }
            Reading::Opening | Reading::Ignored => return,
            Reading::Closing => self.cases.entry(slot).case.close(event),
            Reading::Step(step) => {
                self.cases.reopen(slot, event.time());
                self.cases.entry(slot).case.record(event, step, touching);
                if step.role == Role::End && !std::mem::replace(&mut self.monitors.all[model].logs_ends, true) {
                    self.touched.extend(self.cases.pick(model, Case::review));
                }
            }
        }
        let entry = self.cases.entry(slot);
        entry.newest = event.time();
        if let Some(overdue) = entry.overdue.take() {
            let finding = incomplete(entry, &self.monitors.all[model].name, &overdue);
            let message = format!("the case was idle, and went on at {}", event.time());
            raise(entry, Finding { status: FindingStatus::Resolved, message, ..finding }, out);
        }
    }

    /// The slot of the event's case, which is begun if it is new. Only a step brings back one that has departed.
    fn slot(
        &mut self,
        model: usize,
        event: Event<'_>,
        case: &str,
        reading: Reading,
        out: &mut Output,
    ) -> Option<usize> {
        let key = Key::new(model, event.process(), case);
        if let Some(slot) = self.cases.find(key) {
            return Some(slot);
        }
        let has_departed = self.cases.has_departed(key);
        let is_step = match reading {
            Reading::Step(_) => event.lifecycle() == Lifecycle::Start || event.status() != Status::Cancelled,
            Reading::Closing => event.status() == Status::Cancelled,
            Reading::Opening => event.element() == Some(Element::Call),
            Reading::Ignored => false,
        };
        if has_departed && !is_step {
            return None;
        }
        let slot = self.cases.begin(model, event.process(), case, event.time());
        if has_departed {
            out.doubts.extend(self.cases.entry(slot).doubt());
        } else if self.has_left_sibling(model, event.process(), case) {
            self.cases.entry(slot).case = Case::unknown("it was migrated to another version of its process");
        } else if self.monitors.all[model].is_fetched && !matches!(reading, Reading::Opening) {
            self.cases.entry(slot).case = Case::without_beginning();
        }
        Some(slot)
    }

    /// Drops the case from any other version of `model` that has it.
    fn has_left_sibling(&mut self, model: usize, process: Option<&str>, case: &str) -> bool {
        let keys = self.monitors.all[model].siblings.iter().map(|&sibling| Key::new(sibling, process, case));
        let Some((key, slot)) = keys.into_iter().find_map(|key| Some((key, self.cases.find(key)?))) else {
            return false;
        };
        self.touched.retain(|&touched| touched != slot);
        self.cases.remove(key).is_some()
    }

    /// An execution with no case is one of its own. It is named after itself, so a replay gives it the same name.
    fn caseless_slot(&mut self, model: usize, event: Event<'_>) -> usize {
        let (process, activity, time) = (event.process(), event.activity(), event.time());
        let alike = self.caseless.entry(Key::new(model, process, activity)).or_default();
        *alike += 1;
        self.cases.begin_caseless(model, process, &format!("(no case: {activity} {alike} at {time})"), time)
    }

    fn judge(&mut self, slot: usize, out: &mut Output) {
        let entry = self.cases.entry(slot);
        let monitor = &mut self.monitors.all[entry.model];
        let before = Conformance::of(&entry.case.progress);
        let is_news = entry.case.judge(&mut monitor.automaton, monitor.logs_ends);
        let (model, verdict) = (entry.model, Conformance::of(&entry.case.progress));
        match &entry.case.progress {
            Progress::Violates(deviation) if is_news => {
                let ((step, occurrence), message) =
                    (&deviation.raised_for, deviation.message(&monitor.automaton.activities));
                let finding = finding(entry, &monitor.name, (step, *occurrence), deviation.time, message);
                raise(entry, Finding { step: deviation.step.clone(), severity: self.options.severity, ..finding }, out);
                if before == verdict {
                    return;
                }
            }
            // One line a batch is enough to point at the model, and the metric has the number.
            Progress::Unknown(reason) if is_news && out.logs.is_empty() => {
                out.log(Level::Warning, format!("case `{}` of `{}` is unknown: {reason}", entry.name, monitor.name));
            }
            Progress::Unknown(_) if is_news => {}
            Progress::Finished | Progress::Cancelled if entry.is_open() => self.cases.close(slot),
            _ => return,
        }
        *self.verdicts.entry((model, verdict)).or_default() += 1;
    }

    fn expire(&mut self, now: Time, out: &mut Output) {
        let Some(Limits { expire_after, .. }) = self.options.limits else { return };
        while let Some(slot) = self.cases.idle_since_before(now.plus(-expire_after.micros())) {
            let entry = self.cases.entry(slot);
            let (monitor, due) = (&mut self.monitors.all[entry.model], entry.newest.plus(expire_after.micros()));
            if let Some((_, waiting)) = report::waiting(&mut entry.case, &mut monitor.automaton) {
                let overdue = (due, entry.newest.0.cast_unsigned(), format!("idle for {expire_after}: {waiting}"));
                raise(entry, incomplete(entry, &monitor.name, &overdue), out);
                entry.overdue = Some(overdue.into());
            }
            self.close(slot);
        }
    }

    fn make_room(&mut self, out: &mut Output) {
        match self.options.limits {
            None => self.cases.pack_closed(),
            Some(_) if self.cases.is_replaying() => {}
            Some(limits) => {
                while self.cases.open_count() > limits.open {
                    let Some(slot) = self.cases.idle_since_before(Time::MAX) else { break };
                    if out.logs.is_empty() {
                        out.log(
                            Level::Warning,
                            format!("over {} cases are open; closing the longest idle", limits.open),
                        );
                    }
                    self.close(slot);
                }
                self.cases.forget_closed(limits.closed);
            }
        }
        for (model, monitor) in self.monitors.all.iter_mut().enumerate().filter(|(_, m)| m.automaton.is_full()) {
            let entries = self.cases.iter_mut().filter(|entry| entry.model == model);
            monitor.automaton.collect(entries.flat_map(|entry| entry.case.states()));
        }
    }

    /// Violations and unknown verdicts were counted when they arose.
    fn close(&mut self, slot: usize) {
        let Entry { model, case, .. } = self.cases.entry(slot);
        if !matches!(case.progress, Progress::Violates(_) | Progress::Unknown(_)) {
            *self.verdicts.entry((*model, Conformance::of(&case.progress))).or_default() += 1;
        }
        self.cases.close(slot);
    }

    fn measure(&mut self, out: &mut Output) {
        self.notes.drain(..).filter(|note| is_unsaid(note)).for_each(|note| out.log(Level::Info, note));
        for ((model, verdict), count) in std::mem::take(&mut self.verdicts) {
            let labels = [("model", self.monitors.all[model].name.as_str()), ("verdict", verdict.as_str())];
            out.count("verdicts_total", "Verdicts reached on cases.", &labels, count as f64);
        }
        out.gauge("open_cases", "Cases that have neither finished nor expired.", &[], self.cases.open_count() as f64);
    }

    /// What a saved state must agree with, for its indices to mean the same.
    fn activity_counts(&self) -> Vec<usize> {
        self.monitors.all.iter().map(|monitor| monitor.automaton.activities.listed()).collect()
    }
}

impl Stream for Checker {
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()> {
        let (mut first, unchecked) = (0, self.unchecked);
        for times in events.times().chunk_by(|a, b| a == b) {
            self.instant(Time(times[0]), (first..first + times.len()).map(|row| events.get(row)), out);
            first += times.len();
        }
        let unchecked = (self.unchecked - unchecked) as f64;
        out.count("unchecked_events_total", "Events of processes that have no model.", &[], unchecked);
        self.measure(out);
        Ok(())
    }

    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()> {
        self.cases.end_replay();
        self.expire(watermark, out);
        self.make_room(out);
        self.measure(out);
        Ok(())
    }

    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()> {
        self.cases.reset(self.monitors.all.len(), process, case);
        Ok(())
    }

    fn save(&self) -> Result<State> {
        let logs_ends = Vec::from_iter(self.monitors.all.iter().map(|monitor| monitor.logs_ends));
        let bytes = postcard::to_stdvec(&(self.activity_counts(), &self.cases, logs_ends))?;
        Ok(State { version: STATE_VERSION, bytes })
    }

    fn restore(&mut self, state: &State) -> Result<()> {
        let version = if state.version == STATE_VERSION_1 { STATE_VERSION_1 } else { STATE_VERSION };
        let ((counts, cases), rest): ((Vec<usize>, _), _) =
            postcard::take_from_bytes(state.bytes_of_version(version)?)?;
        let logs_ends: Vec<bool> = if version == STATE_VERSION { postcard::from_bytes(rest)? } else { Vec::new() };
        if counts != self.activity_counts() {
            return Err("the saved state belongs to other models".into());
        }
        self.monitors.all.iter_mut().zip(logs_ends).for_each(|(monitor, logs_ends)| monitor.logs_ends = logs_ends);
        self.cases = cases;
        self.cases.index();
        Ok(())
    }

    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        let report = |entry: &Entry| CaseReport::of(entry, &self.monitors.all[entry.model], None);
        let open: Vec<_> = self.cases.iter().filter(|entry| entry.is_open()).map(report).collect();
        let deviations = DeviationCount::to_batch(&count_deviations(&open));
        Ok(vec![("cases".into(), CaseReport::to_batch(&open)), ("deviations".into(), deviations)])
    }

    fn earliest_event(&self, process: Option<&str>, case: &str) -> Result<Option<Time>> {
        Ok(self.cases.since(self.monitors.all.len(), process, case))
    }
}

/// The daemon opens a new checker at each deployment, and a note is said once.
fn is_unsaid(note: &str) -> bool {
    static SAID: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    SAID.lock().unwrap_or_else(PoisonError::into_inner).insert(note.into())
}

fn raise(entry: &Entry, finding: Finding, out: &mut Output) {
    out.finding(finding);
    out.doubts.extend(entry.doubt());
}

fn finding(entry: &Entry, rule: &str, (step, occurrence): (&str, u64), time: Time, message: String) -> Finding {
    let instance =
        entry.process.as_ref().map_or_else(|| entry.name.to_string(), |process| format!("{process}\0{}", entry.name));
    Finding {
        id: Finding::stable_id(rule, &instance, step, occurrence, FindingKind::Model),
        time,
        rule: rule.into(),
        case: if entry.is_caseless { String::new() } else { entry.name.to_string() },
        step: step.into(),
        kind: FindingKind::Model,
        severity: Severity::Warning,
        status: FindingStatus::Open,
        message,
        process: entry.process.as_deref().map(String::from),
    }
}

fn incomplete(entry: &Entry, rule: &str, (due, occurrence, message): &(Time, u64, String)) -> Finding {
    finding(entry, rule, (END, *occurrence), *due, message.clone())
}
