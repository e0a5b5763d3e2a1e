//! What each pair of activities is worth covering.

use weir_sdk::Result;

use super::Aim;
use crate::coverage::presence_of;
use crate::problem::{Pair, Problem};

/// A proven suspect weighs this many times as much as all pairs together, so it comes first even if its tests are slow.
const SUSPECT_WEIGHT: f64 = 1000.0;
/// The table is dense, and takes 100 MB at this size.
const MAX_ACTIVITIES: usize = 5_000;
/// The heaviest pair's weight. Weights are integers, so that a member can be taken out of a sum exactly.
const HEAVIEST: f64 = (1_u32 << 30) as f64;
/// A pair that overlapped no more often than this is rare.
const RARE: f64 = 2.0;
/// How many unseen pairs a rare one stands for.
const UNSEEN_PER_RARE: f64 = 4.0;

/// A symmetric table of the weight still open, over the activities that have tests.
pub(super) struct Weights {
    cells: Vec<u32>,
    /// The sum of each row.
    totals: Vec<u64>,
}

impl Weights {
    pub fn new(problem: &Problem<'_>, aim: Aim) -> Result<Self> {
        let side = problem.tested();
        if side > MAX_ACTIVITIES {
            let advice = "choose some with --include, or merge those whose names hold ids by renaming them";
            return Err(format!("the tests run {side} activities and `cover` takes {MAX_ACTIVITIES}; {advice}").into());
        }
        let model = Model::new(problem);
        let seen = model.seen_weights(aim.exposure);
        let unseen_share = if aim.unseen { model.unseen_share() } else { 0.0 };
        let most_likely = model.degrees.iter().fold(0.0, |most: f64, &degree| most.max(degree)).powi(2) * model.scale;
        let unit = HEAVIEST / seen.iter().fold(worth(most_likely), |most, &(_, weight)| most.max(weight));

        let mut cells = vec![0; side * side];
        if unseen_share > 0.0 {
            for (index, cell) in cells.iter_mut().enumerate() {
                *cell = (unit * unseen_share * model.worth(index / side, index % side, 0.0)) as u32;
            }
        }
        for (pair, weight) in seen {
            let weight = ((unit * weight) as u32).max(1);
            cells[pair.u * side + pair.v] = weight;
            cells[pair.v * side + pair.u] = weight;
        }
        let totals = cells.chunks(side).map(|row| row.iter().copied().map(u64::from).sum()).collect();
        Ok(Self { cells, totals })
    }

    /// The weights of the activity's pairs.
    pub fn row(&self, activity: usize) -> &[u32] {
        &self.cells[activity * self.totals.len()..][..self.totals.len()]
    }

    /// For each activity, the sum of its row.
    pub fn totals(&self) -> &[u64] {
        &self.totals
    }

    /// The sum of all rows.
    pub fn open(&self) -> u64 {
        self.totals.iter().sum()
    }

    /// Takes the weight from every pair that the group covers.
    pub fn close(&mut self, problem: &Problem<'_>, members: &[usize]) {
        let (presence, activities) = presence_of(problem, members);
        for &u in &activities {
            for &v in activities.iter().filter(|&&v| presence.covers(u, v)) {
                let weight = std::mem::take(&mut self.cells[u * self.totals.len() + v]);
                self.totals[u] -= u64::from(weight);
            }
        }
    }
}

/// How often each pair will overlap, by the evidence of the matrix.
struct Model<'a> {
    /// The pairs that were seen and can be covered.
    pairs: Vec<&'a Pair>,
    /// For each activity with a test, its overlaps with all others, plus one.
    degrees: Vec<f64>,
    /// The overlaps that chance gives a pair, over the product of its degrees.
    scale: f64,
}

impl<'a> Model<'a> {
    fn new(problem: &'a Problem<'a>) -> Self {
        let mut degrees = vec![1.0; problem.activities.len()];
        for pair in &problem.pairs {
            degrees[pair.u] += pair.overlaps;
            degrees[pair.v] += if pair.u == pair.v { 0.0 } else { pair.overlaps };
        }
        let scale = 1.0 / degrees.iter().sum::<f64>();
        degrees.truncate(problem.tested());
        Self { pairs: problem.pairs.iter().filter(|pair| problem.is_coverable(pair)).collect(), degrees, scale }
    }

    /// Overlaps come in bursts, so a pair's own count is trusted only as far as what its activities' counts predict.
    fn worth(&self, u: usize, v: usize, overlaps: f64) -> f64 {
        worth(f64::midpoint(overlaps, self.degrees[u] * self.degrees[v] * self.scale))
    }

    fn seen_weights(&self, exposure: f64) -> Vec<(&'a Pair, f64)> {
        let plain = |pair: &Pair| self.worth(pair.u, pair.v, pair.overlaps);
        let total: f64 = self.pairs.iter().copied().map(plain).sum();
        // A factor would lose one harmful pair among thousands. Instead such pairs share up to as much weight again as
        // all pairs have, each by the part of its meetings at failure that chance does not explain.
        let harm = |pair: &Pair| pair.lift_low.map_or(0.0, |low| 1.0 - 1.0 / low);
        let all_harm = self.pairs.iter().copied().map(harm).sum::<f64>().max(1.0);
        let mass: f64 = self.pairs.iter().map(|pair| pair.mass()).sum();
        let extra = |pair: &Pair| exposure * pair.mass() / mass + (1.0 + exposure) * harm(pair) / all_harm;
        let suspicion = |pair: &Pair| if pair.suspect_key.is_some() { SUSPECT_WEIGHT } else { 0.0 };
        self.pairs.iter().map(|&pair| (pair, plain(pair) + total * (extra(pair) + suspicion(pair)))).collect()
    }

    /// How much of their worth the unseen pairs get. As in Good-Turing estimation, rare pairs show that there are more
    /// to come; where every pair seen is common, the others probably cannot happen.
    fn unseen_share(&self) -> f64 {
        let rare = 1 + self.pairs.iter().filter(|pair| pair.overlaps <= RARE).count();
        let all: f64 = (0..self.degrees.len()).flat_map(|v| (0..=v).map(move |u| self.worth(u, v, 0.0))).sum();
        let unseen = all - self.pairs.iter().map(|pair| self.worth(pair.u, pair.v, 0.0)).sum::<f64>();
        (UNSEEN_PER_RARE * rare as f64 * worth(1.0) / unseen.max(f64::MIN_POSITIVE)).min(1.0)
    }
}

/// A race needs just one overlap, so worth rises steeply while a pair is still unlikely, and then slowly.
fn worth(overlaps: f64) -> f64 {
    overlaps / (overlaps + 0.01) * (1.0 + overlaps.ln_1p() / 4.0)
}
