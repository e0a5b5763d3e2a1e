//! Compares each failure of a victim with the executions that are most like it.
//!
//! Controls share the failure's *stratum*: its load, its class of exposure, and its very value if that is used often
//! enough, or else a value about as popular. So neither a rush nor a value that always fails earns blame. Of those they
//! are the nearest in time that ran for as long as the failure is watched.

use weir_schemas::Status;

use crate::evidence::{Comparison, MIN_EXPOSED};
use crate::exposure::{Exposure, Situation};
use crate::log::Load;
use crate::timeline::Timeline;

/// A value with this many executions in a stratum has that stratum to itself.
const OWN_STRATUM: usize = 32;
/// Values with up to this many uses count as equally popular. A race itself may double the uses of a rare one.
const RARE_USES: usize = 15;
/// How many neighbours are looked at for each control that is wanted.
const SEARCH: usize = 8;
/// A failure counts only if this many executions before it on its value did not fail.
///
/// Retries, and failures that go on until someone mends the data, would otherwise count as fresh evidence.
const QUIET_BEFORE: usize = 2;

/// How much work to spend on one victim.
#[derive(Clone, Copy)]
pub(crate) struct Effort {
    /// For each failure.
    pub controls: usize,
    /// Of more, an even sample is compared.
    pub failures: usize,
    /// A cause to which fewer of them were exposed is not compared.
    pub least_exposed: u32,
}

/// What the failures of one victim were exposed to, beside their controls.
#[derive(Default)]
pub(crate) struct Compared {
    pub failures: usize,
    /// For each cause that enough failures were exposed to, the comparisons in which anything was.
    pub by_cause: Vec<(u32, Vec<Comparison>)>,
    /// The other causes, each with the failures that were exposed to it.
    pub rare_causes: Vec<(u32, u32)>,
}

struct Member {
    stratum: u64,
    /// The number of its execution, which is its order in time.
    number: u32,
    entry: u32,
    duration: i64,
    situation: Situation,
    is_counted_failure: bool,
}

impl Effort {
    /// Shares `failures` among the activities of `timeline` that have any.
    pub fn shared(controls: usize, failures: usize, timeline: &Timeline) -> Self {
        const LEAST: usize = 200;
        let victims = (0..timeline.by_activity.len()).filter(|&victim| failures_of(timeline, victim as u32) > 0);
        Self { controls, failures: (failures / victims.count().max(1)).max(LEAST), least_exposed: MIN_EXPOSED }
    }
}

pub(crate) fn failures_of(timeline: &Timeline, victim: u32) -> usize {
    let entries = timeline.by_activity[victim as usize].iter();
    entries.filter(|&&entry| timeline.entries[entry as usize].execution.has_failed()).count()
}

pub(crate) fn compare(
    timeline: &Timeline,
    load: &Load,
    victim: u32,
    exposure: &impl Exposure,
    effort: Effort,
) -> Compared {
    let mut members = members(timeline, load, victim, exposure);
    members.sort_unstable_by_key(|member| (member.stratum, member.number));
    let failures = Vec::from_iter((0..members.len()).filter(|&place| members[place].is_counted_failure));
    let failures = Vec::from_iter(failures.iter().step_by(failures.len().div_ceil(effort.failures).max(1)));

    let mut counter = CauseCounter::new(exposure.cause_count());
    for &&failure in &failures {
        counter.add(exposure, &members[failure], exposure.watch(members[failure].duration));
    }
    let mut compared = Compared { failures: failures.len(), ..Compared::default() };
    let mut slots = vec![None; exposure.cause_count()];
    let mut exposed = vec![0; exposure.cause_count()];
    counter.drain(|cause, count| exposed[cause as usize] = count);
    for (cause, exposed) in (0..).zip(exposed) {
        if exposed >= effort.least_exposed {
            slots[cause as usize] = Some(compared.by_cause.len());
            compared.by_cause.push((cause, Vec::new()));
        } else if exposed > 0 {
            compared.rare_causes.push((cause, exposed));
        }
    }
    if compared.by_cause.is_empty() {
        return compared;
    }

    for &place in failures {
        let failure = &members[place];
        let watch = exposure.watch(failure.duration);
        let controls = neighbours(&members, place).take(SEARCH * effort.controls);
        let controls = controls.filter(|control| control.duration >= watch).take(effort.controls);
        let size = 1 + controls.map(|control| counter.add(exposure, control, watch)).count();
        let turn = counter.add(exposure, failure, watch);
        let weight = 1.0 / f32::from(timeline.entries[failure.entry as usize].siblings);
        for &cause in &counter.met {
            let Some(slot) = slots[cause as usize] else { continue };
            let Count { members, last_turn } = counter.counts[cause as usize];
            let share = members as f32 / size as f32;
            let comparison =
                Comparison { failure: failure.number.into(), is_exposed: last_turn == turn, share, weight };
            compared.by_cause[slot].1.push(comparison);
        }
        counter.drain(|_, _| {});
    }
    compared
}

/// The victim's executions, each in its stratum.
fn members(timeline: &Timeline, load: &Load, victim: u32, exposure: &impl Exposure) -> Vec<Member> {
    let entries = &timeline.by_activity[victim as usize];
    let at = |entry: &u32| &timeline.entries[*entry as usize];
    let mut members = Vec::with_capacity(entries.len());
    for of_value in entries.chunk_by(|a, b| at(a).value == at(b).value) {
        let first = members.len();
        for (place, entry) in of_value.iter().enumerate() {
            let (execution, number) = (&at(entry).execution, at(entry).number);
            let previous = place.checked_sub(1).map(|place| of_value[place] as usize);
            let situation = exposure.situation(*entry as usize, previous);
            let Some(situation) = situation.filter(|_| execution.status != Status::Cancelled) else { continue };
            let before = &of_value[place.saturating_sub(QUIET_BEFORE)..place];
            members.push(Member {
                stratum: u64::from(u16::from_be_bytes([load.around(number), situation.class])),
                number,
                entry: *entry,
                duration: execution.duration(),
                situation,
                is_counted_failure: execution.has_failed()
                    && !before.iter().any(|entry| at(entry).execution.has_failed()),
            });
        }
        let popularity = timeline.of_same_value(of_value[0] as usize).len().max(RARE_USES).ilog2();
        let value = u64::from(at(&of_value[0]).value) + 1;
        members[first..].sort_unstable_by_key(|member| member.stratum);
        for alike in members[first..].chunk_by_mut(|a, b| a.stratum == b.stratum) {
            let peers = if alike.len() >= OWN_STRATUM { value << 24 } else { u64::from(popularity) << 16 };
            alike.iter_mut().for_each(|member| member.stratum |= peers);
        }
    }
    members
}

/// The others of a member's stratum, from either side in turn and the nearest first.
fn neighbours(members: &[Member], place: usize) -> impl Iterator<Item = &Member> {
    let is_alike = move |other: &&Member| other.stratum == members[place].stratum;
    let mut before = members[..place].iter().rev().take_while(is_alike).fuse();
    let mut after = members[place + 1..].iter().take_while(is_alike).fuse();
    let mut looks_back = false;
    std::iter::from_fn(move || {
        looks_back = !looks_back;
        if looks_back { before.next().or_else(|| after.next()) } else { after.next().or_else(|| before.next()) }
    })
}

/// Counts the members that are exposed to each cause, each member once.
struct CauseCounter {
    counts: Vec<Count>,
    /// The causes whose count is not zero.
    met: Vec<u32>,
    turn: u32,
}

#[derive(Clone, Copy, Default)]
struct Count {
    members: u32,
    last_turn: u32,
}

impl CauseCounter {
    fn new(causes: usize) -> Self {
        Self { counts: vec![Count::default(); causes], met: Vec::new(), turn: 0 }
    }

    /// Returns the turn by which the member's causes are marked.
    fn add(&mut self, exposure: &impl Exposure, member: &Member, watch: i64) -> u32 {
        self.turn += 1;
        exposure.for_each_cause(member.entry as usize, &member.situation, watch, |cause| {
            let count = &mut self.counts[cause as usize];
            if count.last_turn != self.turn {
                if count.members == 0 {
                    self.met.push(cause);
                }
                *count = Count { members: count.members + 1, last_turn: self.turn };
            }
        });
        self.turn
    }

    fn drain(&mut self, mut each: impl FnMut(u32, u32)) {
        self.met.drain(..).for_each(|cause| each(cause, std::mem::take(&mut self.counts[cause as usize].members)));
    }
}
