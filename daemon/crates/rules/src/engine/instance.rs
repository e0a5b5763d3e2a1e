//! What is remembered of one run of a rule.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use smallvec::SmallVec;
use weir_expr::{Value, value};
use weir_schemas::{FindingKind, Time};
use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use crate::Rule;
use crate::bits::Bits;

/// The time of a step that has not happened.
pub const NEVER: Time = Time::MIN;

/// What an instance is called within its rule.
#[derive(Clone, Copy)]
pub struct InstanceName<'a> {
    pub process: Option<&'a str>,
    pub case: &'a str,
}

/// A 96-bit hash of a rule's name and an instance's, so that finding an instance compares no text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct InstanceKey([u32; 3]);

impl InstanceName<'_> {
    #[inline]
    pub fn key(self, rule_seed: u64) -> InstanceKey {
        let seed = rule_seed.wrapping_add(self.process.map_or(0, |process| xxh3_64(process.as_bytes()).rotate_left(1)));
        let hash = xxh3_128_with_seed(self.case.as_bytes(), seed);
        InstanceKey([hash as u32, (hash >> 32) as u32, (hash >> 64) as u32])
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Phase {
    /// A place in the store that holds no instance.
    #[default]
    Vacant,
    /// Later steps were seen, but not the first. They are reported as out of order only if the first comes.
    Unstarted,
    Running,
    /// It reached a final step or was cancelled, and is kept for steps that may still arrive.
    Ended,
}

/// It needs no memory of its own while it has a name the size of a UUID, four steps, and no variable or finding.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Instance<X = Extras> {
    /// The process and the case, end to end.
    name: SmallVec<[u8; 40]>,
    process_bytes: Option<u32>,
    pub version: u32,
    pub phase: Phase,

    /// Steps that happened in this round.
    pub done: Bits,
    /// Steps whose last event did not end well.
    pub failed: Bits,
    /// Limits that are running.
    pub armed: Bits,
    /// When each step last happened.
    #[serde(with = "gaps")]
    pub times: SmallVec<[Time; 4]>,
    /// Its place in the timer queue, which is never later than its next limit.
    #[serde(skip)]
    pub wake: Time,
    /// Whether the statistics have it as overdue.
    #[serde(skip)]
    pub is_counted_overdue: bool,
    extras: Option<Box<X>>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Extras {
    pub variables: Vec<(Arc<str>, Variable)>,
    pub raised: Vec<RaisedFinding>,
    /// Of the steps that did not end well, those that were cancelled.
    pub cancelled: Bits,
    /// For each step that may happen only so often, how many times it has since the first.
    pub repeats: Vec<(usize, u32)>,
    /// For each limit that the data gives, its time.
    pub dues: Vec<(usize, Time)>,
}

/// What [`Extras`] were in earlier formats of the saved state.
pub type EarlierExtras = (Vec<(Arc<str>, Variable)>, Vec<RaisedFinding>);

impl From<Instance<EarlierExtras>> for Instance {
    fn from(earlier: Instance<EarlierExtras>) -> Self {
        let Instance { name, process_bytes, version, phase, done, failed, armed, times, extras, .. } = earlier;
        let extras = extras.map(|extras| Extras { variables: extras.0, raised: extras.1, ..Extras::default() }.into());
        Self { name, process_bytes, version, phase, done, failed, armed, times, extras, ..Self::default() }
    }
}

/// The latest finding of one kind about one step, as far as is needed to resolve it and to number the next.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct RaisedFinding {
    pub step: usize,
    pub kind: FindingKind,
    pub occurrence: u64,
    pub time: Time,
    /// Whether it is resolved when the step happens.
    pub waiting: bool,
}

/// A value in a form that can be saved.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Variable {
    Json(String),
    Timestamp(Time),
    Duration(i64),
}

impl Instance {
    /// Makes this a new instance, in the buffers of the old.
    pub fn renew(&mut self, name: InstanceName<'_>, version: usize, steps: usize) {
        let mut text = std::mem::take(&mut self.name);
        let mut times = std::mem::take(&mut self.times);
        text.clear();
        text.extend_from_slice(name.process.unwrap_or_default().as_bytes());
        text.extend_from_slice(name.case.as_bytes());
        times.clear();
        times.resize(steps, NEVER);
        let process_bytes = name.process.map(|process| process.len() as u32);
        let version = version as u32;
        let phase = Phase::Unstarted;
        *self = Self { name: text, process_bytes, version, phase, times, wake: Time::MAX, ..Self::default() };
    }

    pub fn name(&self) -> InstanceName<'_> {
        let text = str::from_utf8(&self.name).unwrap_or_default();
        match self.process_bytes.and_then(|bytes| text.split_at_checked(bytes as usize)) {
            Some((process, case)) => InstanceName { process: Some(process), case },
            None => InstanceName { process: None, case: text },
        }
    }

    /// The steps that have happened, with their latest times.
    pub fn happened(&self) -> impl Iterator<Item = (usize, Time)> {
        self.times.iter().copied().enumerate().filter(|&(_, time)| time != NEVER)
    }

    /// When its first step happened or, failing that, its earliest.
    pub fn opened(&self, rule: &Rule) -> Time {
        match self.times[rule.flow.start] {
            NEVER => self.happened().map(|(_, time)| time).min().unwrap_or(NEVER),
            time => time,
        }
    }

    /// The time of its last step or finding.
    pub fn last_active(&self) -> Time {
        self.times.iter().copied().chain(self.raised().iter().map(|raised| raised.time)).max().unwrap_or(NEVER)
    }

    /// When a running limit falls due.
    pub fn due(&self, rule: &Rule, index: usize) -> Time {
        let limit = &rule.limits[index];
        let anchor = self.times[limit.anchor];
        let given = limit.due.as_ref().and_then(|_| self.given_due(index));
        given.unwrap_or_else(|| limit.bound.from(anchor, rule)).max(anchor)
    }

    /// The time that the data gave for a limit, which may have been past already.
    pub fn given_due(&self, index: usize) -> Option<Time> {
        self.extras.as_ref()?.dues.iter().find(|(other, _)| *other == index).map(|&(_, due)| due)
    }

    /// Counts an occurrence of `step`, and returns how many there have been. The first needs no memory of its own.
    pub fn count(&mut self, step: usize) -> u32 {
        if self.times[step] == NEVER {
            return 1;
        }
        let repeats = &mut self.extras().repeats;
        let index = repeats.iter().position(|&(other, _)| other == step).unwrap_or_else(|| {
            repeats.push((step, 0));
            repeats.len() - 1
        });
        repeats[index].1 = repeats[index].1.saturating_add(1);
        repeats[index].1.saturating_add(1)
    }

    pub fn was_cancelled(&self, step: usize) -> bool {
        self.extras.as_ref().is_some_and(|extras| extras.cancelled.has(step))
    }

    /// Whether it has ever missed a deadline.
    pub fn was_late(&self) -> bool {
        self.raised().iter().any(|raised| raised.kind == FindingKind::Deadline)
    }

    pub fn variables(&self) -> &[(Arc<str>, Variable)] {
        self.extras.as_ref().map_or(&[], |extras| &extras.variables)
    }

    pub fn raised(&self) -> &[RaisedFinding] {
        self.extras.as_ref().map_or(&[], |extras| &extras.raised)
    }

    /// Whether such a finding is open, and waits for the step.
    pub fn awaits(&self, step: usize, kind: FindingKind) -> bool {
        self.raised().iter().any(|raised| raised.waiting && raised.step == step && raised.kind == kind)
    }

    pub fn is_overdue(&self) -> bool {
        self.raised().iter().any(|raised| raised.waiting && raised.kind == FindingKind::Deadline)
    }

    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    pub fn set(&mut self, name: &Arc<str>, variable: Variable) {
        let variables = &mut self.extras().variables;
        variables.retain(|(other, _)| other != name);
        variables.reserve_exact(1);
        variables.push((name.clone(), variable));
    }

    /// The values of `vars` and `steps` in an expression.
    pub fn lookup(&self, rule: &Rule, name: &str) -> Option<Value> {
        match name {
            "vars" => Some(value::map(self.variables().iter().map(|(name, variable)| (&**name, variable.value())))),
            "steps" => {
                Some(value::map(self.happened().map(|(step, at)| (&*rule.steps[step].name, value::timestamp(at)))))
            }
            _ => None,
        }
    }
}

impl Variable {
    pub fn new(value: &Value) -> Self {
        match value {
            Value::Timestamp(time) => Self::Timestamp(Time(time.timestamp_micros())),
            Value::Duration(length) => Self::Duration(length.num_microseconds().unwrap_or(i64::MAX)),
            other => Self::Json(value::to_json(other).to_string()),
        }
    }

    pub fn value(&self) -> Value {
        match self {
            Self::Json(text) => value::from_json(&serde_json::from_str(text).unwrap_or_default()),
            Self::Timestamp(time) => value::timestamp(*time),
            Self::Duration(micros) => value::duration(*micros),
        }
    }
}

/// Saves times as the gaps between them, which take a byte or a few where a time takes eight.
mod gaps {
    use serde::{Deserialize, Deserializer, Serializer};
    use smallvec::SmallVec;
    use weir_schemas::Time;

    use super::NEVER;

    pub fn serialize<S: Serializer>(times: &[Time], serializer: S) -> Result<S::Ok, S::Error> {
        let mut last = 0;
        let gap = |&time: &Time| (time != NEVER).then(|| time.0.wrapping_sub(std::mem::replace(&mut last, time.0)));
        serializer.collect_seq(times.iter().map(gap))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<SmallVec<[Time; 4]>, D::Error> {
        let mut last = 0i64;
        let mut time = |gap: i64| {
            last = last.wrapping_add(gap);
            Time(last)
        };
        let gaps = SmallVec::<[Option<i64>; 4]>::deserialize(deserializer)?;
        Ok(gaps.into_iter().map(|gap| gap.map_or(NEVER, &mut time)).collect())
    }
}
