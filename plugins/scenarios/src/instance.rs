//! What was observed of one instance of a process: the runs of its activities.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use weir_schemas::{Status, Time};

/// Variables by name.
pub type Data = Map<String, Value>;

/// The activity under which a recording keeps an instance's own start and end.
const WHOLE: &str = "(instance)";
/// The fields of a record that are not variables.
const FIELDS: [&str; 10] =
    ["process", "case", "activity", "instance", "id", "start", "end", "time", "lifecycle", "status"];

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instance {
    pub name: String,
    pub process: Option<String>,
    /// The test that started it, if one did.
    pub test: Option<String>,
    /// The instance as a whole, with its initial data and result. Only a driver or its recording knows this.
    pub whole: Option<Run>,
    /// In the order in which they were first seen.
    pub runs: Vec<Run>,
}

/// One run of an activity. Either end may be unseen.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Run {
    pub activity: String,
    pub start: Option<Time>,
    pub end: Option<Time>,
    pub status: Status,
    pub inputs: Data,
    pub outputs: Data,
    /// What ties its start to its end.
    pub task: Option<String>,
}

weir_schemas::words! {
    /// How far a run or an instance has got.
    #[derive(Default)]
    pub enum State {
        Active = "active",
        #[default]
        Completed = "completed",
        Failed = "failed",
        Cancelled = "cancelled",
    }
}

impl Run {
    pub fn state(&self) -> State {
        match (self.end, self.status) {
            (None, _) => State::Active,
            (_, Status::Ok) => State::Completed,
            (_, Status::Failed) => State::Failed,
            (_, Status::Cancelled) => State::Cancelled,
        }
    }

    /// Its start or, for an instant, its end.
    pub fn began(&self) -> Time {
        self.start.or(self.end).unwrap_or_default()
    }

    pub fn last_seen(&self) -> Time {
        self.end.or(self.start).unwrap_or_default()
    }
}

impl Instance {
    /// From its first sign of life to its last.
    pub fn span(&self) -> (Time, Time) {
        let runs = || self.runs.iter().chain(&self.whole);
        (runs().map(Run::began).min().unwrap_or_default(), runs().map(Run::last_seen).max().unwrap_or_default())
    }

    /// Its initial data: without a driver, the inputs of its first run.
    pub fn data(&self) -> Option<&Data> {
        self.whole.as_ref().or(self.runs.iter().min_by_key(|run| run.began())).map(|run| &run.inputs)
    }

    /// Its final data: without a driver, the outputs of the run that ended last.
    pub fn result(&self) -> Option<&Data> {
        self.whole.as_ref().or(self.runs.iter().max_by_key(|run| run.end)).map(|run| &run.outputs)
    }

    /// Takes the next of its paired events, as a record of weir's JSON format.
    pub fn observe(&mut self, record: Value) {
        let Value::Object(mut record) = record else { return };
        let text = |name: &str| record.get(name).and_then(Value::as_str).map(str::to_owned);
        let time = |name: &str| record.get(name).and_then(|time| Time::deserialize(time).ok());
        let (activity, task, lifecycle) = (text("activity").unwrap_or_default(), text("instance"), text("lifecycle"));
        let (start, at) = (time("start"), time("end").or(time("time")));
        let status = text("status").and_then(|word| Status::from_word(&word)).unwrap_or_default();
        if activity == WHOLE {
            self.test = text("test");
        }
        record.retain(|name, _| !FIELDS.contains(&name.as_str()));
        let is_split = ["inputs", "outputs"].iter().any(|side| record.get(*side).is_some_and(Value::is_object));
        let side = |side: &str| match is_split {
            true => record.get(side).and_then(Value::as_object).cloned().unwrap_or_default(),
            false => record.clone(),
        };
        let run = Run { activity, task, inputs: side("inputs"), ..Run::default() };
        match lifecycle.as_deref() {
            Some("start") => self.add(Run { start: at, ..run }),
            None | Some("complete") => self.end(Run { start, end: at, status, outputs: side("outputs"), ..run }),
            Some(_) => {}
        }
    }

    /// The records from which [`Self::observe`] would build it again, once they are paired.
    pub fn records(&self) -> Vec<Value> {
        let mut records = Vec::new();
        for (number, run) in self.whole.iter().chain(&self.runs).enumerate() {
            let is_whole = number == 0 && self.whole.is_some();
            let activity = if is_whole { WHOLE } else { &run.activity };
            let mut record = json!({ "case": self.name, "activity": activity, "instance": number.to_string() });
            let mut set = |name: &str, value: Value| record[name] = value;
            if let (Some(start), Some(end)) = (run.start, run.end) {
                set("start", json!(start));
                set("end", json!(end));
            } else {
                set("time", json!(run.last_seen()));
                set("lifecycle", json!(if run.end.is_some() { "complete" } else { "start" }));
            }
            set("status", json!(run.status));
            set("inputs", json!(run.inputs));
            set("outputs", json!(run.outputs));
            if is_whole {
                set("test", json!(self.test));
            }
            records.push(record);
        }
        records
    }

    fn add(&mut self, run: Run) {
        if run.activity == WHOLE { self.whole = Some(run) } else { self.runs.push(run) }
    }

    fn end(&mut self, ended: Run) {
        let is_its_start = |run: &&mut Run| {
            run.end.is_none() && (&run.activity, &run.task, run.start) == (&ended.activity, &ended.task, ended.start)
        };
        match self.runs.iter_mut().rev().find(is_its_start) {
            Some(run) => *run = Run { inputs: std::mem::take(&mut run.inputs), ..ended },
            None => self.add(ended),
        }
    }
}
