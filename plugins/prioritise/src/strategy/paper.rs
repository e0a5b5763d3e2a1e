//! The ranking of Böhmer and Rinderle-Ma, and the two baselines that they compare it with.
//!
//! All three order the same groups: one for each activity ("unit"), with a random test for it and for each of its
//! riskiest partners.

use std::collections::HashSet;

use indexmap::IndexSet;
use rand::seq::{IndexedRandom, SliceRandom};
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

use super::Group;
use crate::coverage::presence_of;
use crate::problem::Problem;

/// Equation 3: three primary metrics share a weight of 1, and four secondary ones share a half.
const WEIGHTS: [f64; 7] = [1.0 / 3.0, 1.0 / 3.0, 1.0 / 3.0, 0.125, 0.125, 0.125, 0.125];

/// How far a unit group reaches.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Shape {
    /// For the paper's groups, the partners that each activity brings in (gDist)
    #[arg(long, value_name = "N", default_value_t = Shape::default().partners)]
    pub partners: usize,
    /// For the paper's groups, the levels of partners, the root being the first (gLvl)
    #[arg(long, value_name = "N", default_value_t = Shape::default().levels)]
    pub levels: usize,
}

impl Default for Shape {
    fn default() -> Self {
        Self { partners: 5, levels: 3 }
    }
}

/// The paper's view of a group, when its turn came.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metrics {
    /// The unit group, root first.
    pub units: Vec<String>,
    /// The value of equation 3, from 0 to 1.5.
    pub priority: f64,
    /// Primary: test time, of which less is better.
    pub seconds: f64,
    /// Primary: test diversity.
    pub distinct_tests: usize,
    /// Primary: the highest exposure between two units of the unit group.
    pub highest_exposure: f64,
    /// Secondary: the number of tests, of which fewer is better.
    pub tests: usize,
    /// Secondary: distinct back ends.
    pub backends: usize,
    /// Secondary: units that no earlier group runs.
    pub new_units: usize,
    /// Secondary: units that two or more members run.
    pub repeated_units: usize,
}

impl Metrics {
    /// The seven metrics, signed so that higher is better.
    fn merits(&self) -> [f64; 7] {
        [
            -self.seconds,
            self.distinct_tests as f64,
            self.highest_exposure,
            -(self.tests as f64),
            self.backends as f64,
            self.new_units as f64,
            self.repeated_units as f64,
        ]
    }
}

/// The groups, and which of them are still to be ranked.
pub(super) struct UnitGroups {
    candidates: Vec<Candidate>,
    unranked: Vec<usize>,
    /// For each unit that no ranked group runs, the candidates that do.
    awaited: Vec<Vec<usize>>,
}

struct Candidate {
    members: Vec<usize>,
    /// Every unit that its members run.
    runs: Vec<usize>,
    metrics: Metrics,
}

/// For each unit, the other units that it is exposed to, most first.
type Partners = Vec<Vec<(usize, f64)>>;

impl UnitGroups {
    pub fn new(problem: &Problem<'_>, shape: Shape, size: Option<usize>, random: &mut ChaCha8Rng) -> Self {
        let partners = partners(problem);
        let candidates: Vec<Candidate> = (0..problem.tested())
            .map(|root| {
                let units = unit_group(root, &partners, shape, size.unwrap_or(usize::MAX));
                Candidate::new(problem, &units, &partners, random)
            })
            .collect();
        let unranked = (0..candidates.len()).collect();
        let mut groups = Self { candidates, unranked, awaited: vec![Vec::new(); problem.tested()] };
        groups.forget_coverage();
        groups
    }

    /// By equation 3, each metric scaled from 0 to 1 over the groups still unranked.
    pub fn by_priority(mut self) -> Vec<Group> {
        let mut ranked = Vec::new();
        while !self.unranked.is_empty() {
            let merits: Vec<_> = self.unranked.iter().map(|&group| self.candidates[group].metrics.merits()).collect();
            let (position, priority) = first_best(priorities(&merits));
            let metrics = Metrics { priority, ..self.candidates[self.unranked[position]].metrics.clone() };
            ranked.push(Group { members: self.rank(position), metrics: Some(metrics) });
        }
        ranked
    }

    /// By additional coverage, which starts afresh whenever no group has a unit left to add.
    pub fn by_added_units(mut self) -> Vec<Group> {
        let mut ranked = Vec::new();
        while !self.unranked.is_empty() {
            let added = self.unranked.iter().map(|&group| self.candidates[group].metrics.new_units as f64);
            match first_best(added) {
                (_, 0.0) => self.forget_coverage(),
                (position, _) => ranked.push(Group { members: self.rank(position), metrics: None }),
            }
        }
        ranked
    }

    pub fn shuffled(mut self, random: &mut ChaCha8Rng) -> Vec<Group> {
        self.candidates.shuffle(random);
        self.candidates.into_iter().map(|group| Group { members: group.members, metrics: None }).collect()
    }

    /// Takes the unranked group at `position`, whose units are then new to no other.
    fn rank(&mut self, position: usize) -> Vec<usize> {
        let chosen = self.unranked.remove(position);
        for unit in std::mem::take(&mut self.candidates[chosen].runs) {
            for group in self.awaited[unit].drain(..) {
                self.candidates[group].metrics.new_units -= 1;
            }
        }
        std::mem::take(&mut self.candidates[chosen].members)
    }

    fn forget_coverage(&mut self) {
        for &group in &self.unranked {
            let candidate = &mut self.candidates[group];
            candidate.metrics.new_units = candidate.runs.len();
            candidate.runs.iter().for_each(|&unit| self.awaited[unit].push(group));
        }
    }
}

impl Candidate {
    /// Algorithm 2: a random covering test for each unit.
    fn new(problem: &Problem<'_>, units: &IndexSet<usize>, partners: &Partners, random: &mut ChaCha8Rng) -> Self {
        let members: IndexSet<usize> =
            units.iter().filter_map(|&unit| problem.runners[unit].choose(random).copied()).collect();
        let members = Vec::from_iter(members);
        let (presence, runs) = presence_of(problem, &members);
        let highest_within = |&unit: &usize| partners[unit].iter().find(|(other, _)| units.contains(other));
        let metrics = Metrics {
            units: units.iter().map(|&unit| problem.activities[unit].into()).collect(),
            seconds: problem.seconds(&members),
            distinct_tests: members.len(),
            highest_exposure: units.iter().filter_map(highest_within).map(|partner| partner.1).fold(0.0, f64::max),
            tests: members.len(),
            backends: members.iter().flat_map(|&test| &problem.tests[test].backends).collect::<HashSet<_>>().len(),
            repeated_units: runs.iter().filter(|&&unit| presence.sole(unit).is_none()).count(),
            ..Metrics::default()
        };
        Self { members, runs, metrics }
    }
}

fn partners(problem: &Problem<'_>) -> Partners {
    let mut partners = vec![Vec::new(); problem.tested()];
    for pair in problem.pairs.iter().filter(|pair| pair.u != pair.v && problem.is_coverable(pair)) {
        partners[pair.u].push((pair.v, pair.exposures[0]));
        partners[pair.v].push((pair.u, pair.exposures[1]));
    }
    for list in &mut partners {
        list.sort_unstable_by(|a, b| b.1.total_cmp(&a.1).then(a.0.cmp(&b.0)));
    }
    partners
}

/// Algorithm 1, level by level, so that a limit on size drops the most distant units.
fn unit_group(root: usize, partners: &Partners, shape: Shape, size: usize) -> IndexSet<usize> {
    let mut units = IndexSet::from([root]);
    let mut level = 0..1;
    for _ in 1..shape.levels.min(partners.len()) {
        for position in level.clone() {
            let riskiest = partners[units[position]].iter().take(shape.partners);
            units.extend(riskiest.map(|&(partner, _)| partner));
        }
        level = level.end..units.len();
    }
    units.truncate(size);
    units
}

fn priorities(groups: &[[f64; 7]]) -> impl Iterator<Item = f64> {
    let ranges: [(f64, f64); 7] = std::array::from_fn(|metric| {
        groups.iter().fold((f64::MAX, f64::MIN), |(low, high), group| (low.min(group[metric]), high.max(group[metric])))
    });
    let scaled = |value: f64, (low, high): (f64, f64)| if high > low { (value - low) / (high - low) } else { 0.0 };
    groups.iter().map(move |group| (0..7).map(|metric| WEIGHTS[metric] * scaled(group[metric], ranges[metric])).sum())
}

/// The position and value of the highest score; of equals, the first.
fn first_best(scores: impl Iterator<Item = f64>) -> (usize, f64) {
    scores.enumerate().fold((0, f64::MIN), |best, next| if next.1 > best.1 { next } else { best })
}
