//! How long to hold back each member of a group, so that the activities of a pair meet or just miss.

use crate::catalogue::Step;
use crate::ranking::RiskyPair;

/// Multiples of this fall evenly between 0 and 1, however many are taken.
const GOLDEN_RATIO: f64 = 0.618_033_988_749_895;
/// The share of the offsets at which two activities overlap that the repeats range over. Jitter needs the rest.
const SPREAD: f64 = 0.8;
/// A near miss is sought in this many steps, at most.
const MISS_STEPS: f64 = 200.0;

/// Two members, and the steps of theirs that make a pair.
#[derive(Clone, Copy)]
struct Encounter<'a> {
    members: [usize; 2],
    steps: [&'a Step; 2],
}

pub(super) struct Alignment<'a> {
    members: usize,
    /// For each suspect, and then each other pair, all ways in which the members can make it.
    suspects: Vec<Vec<Encounter<'a>>>,
    others: Vec<Vec<Encounter<'a>>>,
}

impl<'a> Alignment<'a> {
    /// `steps` has those of each member.
    pub fn new(pairs: &[RiskyPair], steps: &[&'a [Step]]) -> Self {
        let running = |activity: &str| {
            let step_of = |steps: &'a [Step]| steps.iter().find(|step| step.activity == activity);
            Vec::from_iter(steps.iter().enumerate().filter_map(|(member, steps)| Some((member, step_of(steps)?))))
        };
        let mut alignment = Self { members: steps.len(), suspects: Vec::new(), others: Vec::new() };
        for pair in pairs {
            let mut encounters = Vec::new();
            for (first, first_step) in running(&pair.activity) {
                for (second, second_step) in running(&pair.other).into_iter().filter(|&(second, _)| second != first) {
                    encounters.push(Encounter { members: [first, second], steps: [first_step, second_step] });
                }
            }
            let list = if pair.suspect_key.is_some() { &mut alignment.suspects } else { &mut alignment.others };
            list.extend(Some(encounters).filter(|encounters| !encounters.is_empty()));
        }
        alignment
    }

    /// Whether the catalogue says when any pair runs.
    pub fn is_known(&self) -> bool {
        !self.suspects.is_empty() || !self.others.is_empty()
    }

    /// The members' delays in seconds. Pairs that cannot all meet at once take turns, and suspects go first.
    pub fn meeting(&self, repeat: u32) -> Vec<f64> {
        let turn = repeat as usize - 1;
        let phase = (0.5 + turn as f64 * GOLDEN_RATIO).fract() - 0.5;
        let in_turn = |pairs: &[Vec<Encounter<'a>>]| {
            Vec::from_iter((0..pairs.len()).map(|place| pairs[(place + turn) % pairs.len()][0]))
        };
        let mut delays = vec![0.0; self.members];
        // Members with the same number are timed against each other already, and move as one.
        let mut sets = Vec::from_iter(0..self.members);
        for encounter in [in_turn(&self.suspects), in_turn(&self.others)].concat() {
            let [fixed, moved] = encounter.members.map(|member| sets[member]);
            let [first, second] = encounter.middles(&delays);
            let shift = first - second + phase * SPREAD * encounter.seconds();
            for member in (0..self.members).filter(|_| fixed != moved) {
                if sets[member] == moved {
                    delays[member] += shift;
                    sets[member] = fixed;
                }
            }
        }
        from_zero(delays)
    }

    /// The nearest delays, on either side of a meeting, at which every pair stays `margin` seconds apart.
    pub fn near_misses(&self, margin: f64) -> [Vec<f64>; 2] {
        let encounters = || self.suspects.iter().chain(&self.others).flatten();
        let meeting = self.meeting(1);
        let longest = encounters().flat_map(|it| it.steps).map(|step| step.start + step.seconds).fold(0.0, f64::max);
        let stride = margin.max(longest / MISS_STEPS) / 2.0;
        let all_miss = |delays: &Vec<f64>| {
            encounters().all(|encounter| {
                let [first, second] = encounter.middles(delays);
                (first - second).abs() >= encounter.seconds() / 2.0 + margin
            })
        };
        [stride, -stride].map(|stride| {
            let staggered = |strides: u32| {
                let shift = stride * f64::from(strides);
                Vec::from_iter(meeting.iter().enumerate().map(|(member, delay)| delay + member as f64 * shift))
            };
            from_zero((1..).map(staggered).find(all_miss).unwrap_or_default())
        })
    }
}

impl Encounter<'_> {
    /// When each of the two steps is half done.
    fn middles(&self, delays: &[f64]) -> [f64; 2] {
        [0, 1].map(|side| delays[self.members[side]] + self.steps[side].start + self.steps[side].seconds / 2.0)
    }

    fn seconds(&self) -> f64 {
        self.steps[0].seconds + self.steps[1].seconds
    }
}

/// The same differences, with no wait for the first.
pub(super) fn from_zero(delays: Vec<f64>) -> Vec<f64> {
    let least = delays.iter().copied().fold(f64::INFINITY, f64::min);
    delays.into_iter().map(|delay| delay - least).collect()
}
