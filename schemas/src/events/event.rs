//! One event of a batch.

use std::borrow::Cow;

use arrow_array::{Array, StringArray};

use super::Events;
use crate::{Time, digest};

/// One row of [`Events`].
#[derive(Clone, Copy)]
pub struct Event<'a> {
    pub(super) events: &'a Events,
    pub(super) row: usize,
}

impl<'a> Event<'a> {
    /// The [`Self::case_hash`] of an event that has no case, and so shares it with no other.
    pub const OWN_CASE: u64 = 0;

    /// Its row in the batch.
    #[inline]
    pub fn row(self) -> usize {
        self.row
    }

    /// The process, which with [`Self::case`] names the case.
    #[inline]
    pub fn process(self) -> Option<&'a str> {
        self.text(&self.events.process)
    }

    /// The case. An execution without one is a case of its own.
    #[inline]
    pub fn case(self) -> Option<&'a str> {
        self.text(&self.events.case)
    }

    /// A hash of process and case. Two that collide matter only if the cases also run at once.
    #[inline]
    pub fn case_hash(self) -> u64 {
        let process = self.process().map_or(0, |process| digest(0, [process]));
        self.case().map_or(Self::OWN_CASE, |case| (digest(process, [case]) as u64).max(Self::OWN_CASE + 1))
    }

    /// The activity, without its process.
    #[inline]
    pub fn activity(self) -> &'a str {
        self.events.activity.value(self.row)
    }

    /// The activity as it is shown: `process/activity` when there is a process.
    #[inline]
    pub fn label(self) -> Cow<'a, str> {
        match self.process() {
            Some(process) => format!("{process}/{}", self.activity()).into(),
            None => self.activity().into(),
        }
    }

    /// The two parts of an activity such as `order/charge`. Presets write those where one case crosses processes.
    #[inline]
    pub fn qualified(self) -> Option<(&'a str, &'a str)> {
        // Names are short, and on those this is several times quicker than `split_once`.
        let activity = self.activity();
        let slash = activity.bytes().position(|byte| byte == b'/')?;
        Some((&activity[..slash], &activity[slash + 1..]))
    }

    /// What happened. The column is null for an end.
    #[inline]
    pub fn lifecycle(self) -> Lifecycle<'a> {
        match self.text(&self.events.lifecycle) {
            None => Lifecycle::End,
            Some(Lifecycle::START) => Lifecycle::Start,
            Some(other) => Lifecycle::Other(other),
        }
    }

    /// For an end, when its execution started, if the row or pairing says so. An end with none is an instant.
    #[inline]
    pub fn start(self) -> Option<Time> {
        self.events.start.is_valid(self.row).then(|| Time(self.events.start.value(self.row)))
    }

    /// When it happened; for a row with both times, the end.
    #[inline]
    pub fn time(self) -> Time {
        Time(self.events.time.value(self.row))
    }

    /// What ties a start to its end, where the log says.
    #[inline]
    pub fn instance(self) -> Option<&'a str> {
        self.text(&self.events.instance)
    }

    /// The resources that it uses and may write.
    #[inline]
    pub fn resources(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.events.resources.of(self.row)
    }

    /// The resources that it only reads.
    #[inline]
    pub fn reads(self) -> impl ExactSizeIterator<Item = &'a str> + Clone {
        self.events.reads.of(self.row)
    }

    /// How it ended. The column is null for [`Status::Ok`].
    #[inline]
    pub fn status(self) -> Status {
        self.text(&self.events.status).and_then(Status::from_word).unwrap_or(Status::Ok)
    }

    /// The id by which a redelivery is recognised.
    #[inline]
    pub fn id(self) -> Option<&'a str> {
        self.text(&self.events.id)
    }

    /// Every other field of the record, as the text of a JSON object.
    #[inline]
    pub fn attributes(self) -> Option<&'a str> {
        self.text(&self.events.attributes)
    }

    /// Whether it only encloses or waits, and so takes no part in risk.
    #[inline]
    pub fn verify_only(self) -> bool {
        self.events.verify_only.is_valid(self.row) && self.events.verify_only.value(self.row)
    }

    /// Where it ran, such as `staging`. Executions of different environments never overlap.
    #[inline]
    pub fn environment(self) -> Option<&'a str> {
        self.text(&self.events.environment)
    }

    /// A hash of that, and zero for none. It is short because a log has few environments.
    #[inline]
    pub fn environment_hash(self) -> u16 {
        self.environment().map_or(0, |environment| (digest(0, [environment]) as u16).max(1))
    }

    /// What it is an execution of, where its engine says.
    #[inline]
    pub fn element(self) -> Option<Element> {
        self.text(&self.events.element).and_then(Element::from_word)
    }

    /// The version of its process.
    #[inline]
    pub fn version(self) -> Option<&'a str> {
        self.text(&self.events.version)
    }

    /// The engine's own count, which orders the executions of a case that start at one instant.
    ///
    /// Its upper 32 bits name a thread of the case. The counts of different threads say nothing of their order.
    #[inline]
    pub fn sequence(self) -> Option<i64> {
        self.events.sequence.is_valid(self.row).then(|| self.events.sequence.value(self.row))
    }

    /// Whether its execution did its work, if only at a later attempt.
    #[inline]
    pub fn has_succeeded(self) -> bool {
        self.status() == Status::Ok || self.element() == Some(Element::RetriedTask)
    }

    /// Whether it says that its case was ended from outside.
    #[inline]
    pub fn cancels_case(self) -> bool {
        self.element() == Some(Element::Case) && self.status() == Status::Cancelled
    }

    /// The event as a record of weir's own JSON format.
    pub fn to_json(self) -> serde_json::Value {
        let mut record: serde_json::Map<_, _> =
            self.attributes().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        let mut set =
            |name: &str, value: Option<serde_json::Value>| record.extend(value.map(|value| (name.into(), value)));
        let texts = [("process", self.process()), ("case", self.case()), ("activity", Some(self.activity()))];
        texts
            .into_iter()
            .chain([("instance", self.instance()), ("id", self.id())])
            .for_each(|(name, text)| set(name, text.map(Into::into)));
        set("start", self.start().map(|start| start.to_string().into()));
        set(if self.start().is_some() { "end" } else { "time" }, Some(self.time().to_string().into()));
        set("lifecycle", self.start().is_none().then(|| self.lifecycle().as_str().into()));
        set("status", (self.status() != Status::Ok).then(|| self.status().as_str().into()));
        set("resource", (self.resources().len() > 0).then(|| self.resources().collect()));
        set("reads", (self.reads().len() > 0).then(|| self.reads().collect()));
        record.into()
    }

    /// What a duplicate of this event has in common with it. An event without an id has no duplicates.
    #[inline]
    pub fn fingerprint(self) -> Option<u128> {
        let id = self.id()?;
        let start = self.start().unwrap_or(Time::MIN);
        let times = u128::from(start.0.cast_unsigned()) << 64 | u128::from(self.time().0.cast_unsigned());
        let (process, case) = (self.process().unwrap_or_default(), self.case().unwrap_or_default());
        Some(digest(digest(0, [id, process, case, self.activity(), self.lifecycle().as_str()]), [times.to_le_bytes()]))
    }

    /// A hash of every field but the id.
    pub fn content_hash(self) -> u64 {
        let optional = [self.process(), self.case(), self.instance(), self.attributes(), self.environment()];
        let words = [self.activity(), self.lifecycle().as_str(), self.status().as_str()];
        let texts = optional.map(Option::unwrap_or_default).into_iter().chain(words);
        let numbers = [self.start().unwrap_or(Time::MIN).0, self.time().0, self.resources().len() as i64];
        digest(digest(0, texts.chain(self.resources()).chain(self.reads())), numbers.map(i64::to_le_bytes)) as u64
    }

    #[inline]
    fn text(self, column: &'a StringArray) -> Option<&'a str> {
        column.is_valid(self.row).then(|| column.value(self.row))
    }
}

/// The place of an event in its execution.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Lifecycle<'a> {
    /// It began.
    Start,
    /// It ended, well or badly; [`Event::status`] says which.
    #[default]
    End,
    /// Anything else, such as `schedule`, in lower case. It pairs with nothing.
    Other(&'a str),
}

impl<'a> Lifecycle<'a> {
    const START: &'static str = "start";

    /// The word that logs use for it.
    pub fn as_str(self) -> &'a str {
        match self {
            Self::Start => Self::START,
            Self::End => "complete",
            Self::Other(word) => word,
        }
    }
}

crate::words! {
    /// How an execution ended.
    #[derive(Default)]
    pub enum Status {
        /// It succeeded, or the log does not say.
        #[default]
        Ok = "ok",
        /// It failed.
        Failed = "failed",
        /// It was stopped from outside.
        Cancelled = "cancelled",
    }
}

crate::words! {
    /// What an engine's record is about.
    pub enum Element {
        /// The case as a whole.
        Case = "case",
        /// A whole process that was called within the case.
        Call = "call",
        /// A task or a call activity, whether it works or waits.
        Task = "task",
        /// A task that failed on the way, and then ended well.
        RetriedTask = "retried-task",
        /// A failed attempt at a task, which leaves the case where it was.
        Attempt = "attempt",
        /// A gateway, event, flow or sub-process that the case has passed through.
        Control = "control",
    }
}
