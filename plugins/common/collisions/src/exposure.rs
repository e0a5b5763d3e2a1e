//! The two ways in which an execution may be exposed to a collision: by taking part in it, or by coming next.

use std::ops::Range;

use weir_schemas::Status;

use crate::collisions::Collisions;
use crate::timeline::Timeline;

/// An execution that follows more collisions than this follows nearly every pair, and tells nothing of any.
const MAX_FOLLOWED: u32 = 64;

/// What one execution of a victim may have been exposed to.
pub(crate) struct Situation {
    /// Only executions of one class are compared.
    pub class: u8,
    /// The part of [`Collisions::ended`] that it is the next execution after.
    pub follows: Range<u32>,
}

/// A way of being exposed, for the executions of one victim. A *cause* is the number of what they are exposed to.
pub(crate) trait Exposure {
    /// How many causes there are.
    fn cause_count(&self) -> usize;

    /// `previous` is the victim's entry before this one on the same value. `None` leaves the entry out.
    fn situation(&self, entry: usize, previous: Option<usize>) -> Option<Situation>;

    /// For how long after their starts a failure of this `duration` and its controls are watched.
    fn watch(&self, duration: i64) -> i64;

    /// Visits the causes that an entry is exposed to, perhaps more than once each.
    fn for_each_cause(&self, entry: usize, situation: &Situation, watch: i64, visit: impl FnMut(u32));
}

/// The victim takes part in the collision. A cause is the other activity.
pub(crate) struct During<'a> {
    timeline: &'a Timeline,
    longest_watch: i64,
}

/// The victim runs next on the value. A cause is a pair of [`Collisions`].
pub(crate) struct Later<'a> {
    pub timeline: &'a Timeline,
    pub collisions: &'a Collisions,
}

impl<'a> During<'a> {
    /// A failure is watched for no longer than a quarter of the successes last. So one that timed out has controls, and
    /// is not blamed for all that it met while it hung.
    pub fn new(timeline: &'a Timeline, victim: u32) -> Self {
        let executions = timeline.by_activity[victim as usize].iter().map(|&entry| &timeline.entries[entry as usize]);
        let successes = executions.map(|entry| &entry.execution).filter(|execution| execution.status == Status::Ok);
        let mut durations = Vec::from_iter(successes.map(|execution| execution.duration()));
        let upper_quartile = durations.len() * 3 / 4;
        let longest_watch = if durations.is_empty() { 0 } else { *durations.select_nth_unstable(upper_quartile).1 };
        Self { timeline, longest_watch }
    }
}

impl Exposure for During<'_> {
    fn cause_count(&self) -> usize {
        self.timeline.by_activity.len()
    }

    fn situation(&self, _: usize, _: Option<usize>) -> Option<Situation> {
        Some(Situation { class: 0, follows: 0..0 })
    }

    fn watch(&self, duration: i64) -> i64 {
        duration.min(self.longest_watch)
    }

    fn for_each_cause(&self, entry: usize, _: &Situation, watch: i64, visit: impl FnMut(u32)) {
        let timeline = self.timeline;
        let until = timeline.entries[entry].execution.start.saturating_add(watch);
        let partners = timeline.earlier_partners(entry).chain(timeline.later_partners(entry, until));
        partners.map(|partner| timeline.entries[partner].execution.activity).for_each(visit);
    }
}

impl Exposure for Later<'_> {
    fn cause_count(&self) -> usize {
        self.collisions.pairs.len()
    }

    /// The longer since the victim last ran, the more collisions it follows. So that time is the class.
    fn situation(&self, entry: usize, previous: Option<usize>) -> Option<Situation> {
        let start = |entry: usize| self.timeline.entries[entry].execution.start;
        let of_value = self.collisions.ended_of_value[self.timeline.entries[entry].value as usize].clone()?;
        let ended = &self.collisions.ended[of_value.start as usize..of_value.end as usize];
        let before = |entry| of_value.start + ended.partition_point(|ended| ended.time < start(entry)) as u32;
        let follows = previous.map_or(of_value.start, before)..before(entry);
        let class = previous.map_or(u8::MAX, |previous| (start(entry).abs_diff(start(previous)) | 1).ilog2() as u8);
        (follows.end - follows.start <= MAX_FOLLOWED).then_some(Situation { class, follows })
    }

    fn watch(&self, _: i64) -> i64 {
        0
    }

    fn for_each_cause(&self, _: usize, situation: &Situation, _: i64, visit: impl FnMut(u32)) {
        let Range { start, end } = situation.follows;
        self.collisions.ended[start as usize..end as usize].iter().map(|ended| ended.pair).for_each(visit);
    }
}
