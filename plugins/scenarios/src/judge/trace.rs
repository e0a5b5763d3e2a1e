//! What an assertion sees of one instance, and a record of what it looked at.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex, PoisonError};

use weir_expr::text::unknown;
use weir_expr::{Period, Value, value};
use weir_report::wording::shortened;

use super::Crowd;
use crate::instance::{Instance, Run};
use crate::suite::{Selector, Sensor};

const MAX_NOTES: usize = 12;
const MAX_VALUE_CHARS: usize = 300;

pub struct Trace {
    pub crowd: Arc<Crowd>,
    pub place: usize,
    /// By start.
    runs: Vec<Run>,
    observable: Arc<[String]>,
    /// The analyzers' answers, and the first thing that they looked for in vain.
    notes: Mutex<(Vec<String>, Option<String>)>,
}

/// Those of `activities` that `sensors` could see.
pub fn observable(activities: &BTreeSet<String>, sensors: Option<&[Sensor]>) -> Arc<[String]> {
    let is_sensed =
        |name: &&String| sensors.is_none_or(|sensors| sensors.iter().any(|sensor| sensor.activity.matches(name)));
    activities.iter().filter(is_sensed).cloned().collect()
}

impl Trace {
    pub fn new(crowd: Arc<Crowd>, place: usize, sensors: Option<&[Sensor]>, observable: Arc<[String]>) -> Self {
        let all = crowd.instances()[place].runs.iter();
        let mut runs: Vec<Run> = match sensors {
            Some(sensors) => all.filter_map(|run| sensed(run, sensors)).collect(),
            None => all.cloned().collect(),
        };
        runs.sort_by_key(Run::began);
        Self { crowd, place, runs, observable, notes: Mutex::default() }
    }

    pub fn instance(&self) -> &Instance {
        &self.crowd.instances()[self.place]
    }

    /// The runs that a name, or any of a list of names, selects. Finding none is noted.
    pub fn select(&self, names: &Value) -> Result<Vec<&Run>, String> {
        let runs = self.select_or_none(names)?;
        if runs.is_empty() {
            self.note_missing(format!("no run of {} was observed", brief(names)));
        }
        Ok(runs)
    }

    /// Like [`Self::select`], where each name of a list must select something.
    pub fn select_each(&self, names: &Value) -> Result<Vec<&Run>, String> {
        listed(names).iter().try_for_each(|name| self.select(name).map(drop))?;
        self.select(names)
    }

    pub fn select_or_none(&self, names: &Value) -> Result<Vec<&Run>, String> {
        let mut selectors = Vec::new();
        for name in listed(names) {
            let Value::String(name) = name else { return Err(format!("{} is not an activity's name", brief(name))) };
            let selector = Selector::from(name.to_string());
            // Loading checks the names that are spelt out, but not those that are computed.
            if !self.observable.iter().any(|known| selector.matches(known)) {
                return Err(unknown("observed activity", name, self.observable.iter().map(String::as_str)));
            }
            selectors.push(selector);
        }
        Ok(self.runs.iter().filter(|run| selectors.iter().any(|selector| selector.matches(&run.activity))).collect())
    }

    pub fn note_value(&self, note: String) {
        let values = &mut self.notes.lock().unwrap_or_else(PoisonError::into_inner).0;
        if values.len() < MAX_NOTES && !values.contains(&note) {
            values.push(note);
        }
    }

    pub fn note_missing(&self, note: String) {
        self.notes.lock().unwrap_or_else(PoisonError::into_inner).1.get_or_insert(note);
    }

    pub fn take_notes(&self) -> (Vec<String>, Option<String>) {
        std::mem::take(&mut self.notes.lock().unwrap_or_else(PoisonError::into_inner))
    }
}

fn listed(names: &Value) -> &[Value] {
    if let Value::List(names) = names { names } else { std::slice::from_ref(names) }
}

/// The part of `run` that the sensors see.
fn sensed(run: &Run, sensors: &[Sensor]) -> Option<Run> {
    let own = || sensors.iter().filter(|sensor| sensor.activity.matches(&run.activity));
    let mut seen = Run { activity: run.activity.clone(), ..Run::default() };
    if own().any(|sensor| sensor.sees_start) {
        (seen.start, seen.inputs) = (Some(run.began()), run.inputs.clone());
    }
    if own().any(|sensor| sensor.sees_end) {
        (seen.end, seen.status, seen.outputs) = (run.end, run.status, run.outputs.clone());
    }
    seen.start.or(seen.end).map(|_| seen)
}

/// A value as people read it.
pub fn text(value: &Value) -> String {
    match value {
        Value::Duration(length) => Period::from_micros(length.num_microseconds().unwrap_or(i64::MAX)).to_string(),
        other => value::to_text(other),
    }
}

/// The same, cut short, and with text in quotes.
pub fn brief(value: &Value) -> String {
    let text = if let Value::String(_) = value { value::to_json(value).to_string() } else { text(value) };
    shortened(&text, MAX_VALUE_CHARS)
}
