//! The search for the next group: grow it greedily, then swap, add and drop members while that helps.

use super::draft::Draft;
use super::weights::Weights;
use crate::problem::Problem;
use crate::strategy::fits;

/// How many of the most promising tests a group is chosen from, which keeps the search's cost flat in large catalogues.
const SHORTLIST: usize = 512;
/// The most rounds of changes to a group.
const ROUNDS: usize = 6;
/// Even a test that is said to take no time costs this much.
const LEAST_SECONDS: f64 = 1e-3;

/// What stays the same from one group to the next.
pub(super) struct Search<'a> {
    problem: &'a Problem<'a>,
    size: usize,
    /// A group's score is its value to this power, over its cost.
    power: usize,
    costs: Vec<f64>,
    /// For each activity, the cheapest test that runs it.
    cheapest: Vec<usize>,
    /// Each is added to every cost for one try at growing a group. Without one, tiny tests take all the places.
    handicaps: [f64; 2],
}

impl<'a> Search<'a> {
    pub fn new(problem: &'a Problem<'a>, size: usize, power: usize) -> Self {
        let costs: Vec<f64> = problem.tests.iter().map(|test| test.seconds.max(LEAST_SECONDS)).collect();
        let cheapest_of = |tests: &Vec<usize>| tests.iter().copied().min_by(|&a, &b| costs[a].total_cmp(&costs[b]));
        let cheapest = problem.runners.iter().filter_map(cheapest_of).collect();
        let median = *costs.clone().select_nth_unstable_by(costs.len() / 2, f64::total_cmp).1;
        Self { problem, size, power, costs, cheapest, handicaps: [0.0, median / 4.0] }
    }

    /// A good group that takes no longer than `limit`, with its members in ascending order; none if none adds weight.
    pub fn best(&self, weights: &Weights, limit: f64) -> Option<Vec<usize>> {
        let round = Round { search: self, weights, limit, shortlist: self.shortlist(weights, limit) };
        let drafts =
            self.handicaps.iter().filter_map(|&handicap| round.grow(handicap)).map(|draft| round.refine(draft));
        let mut members = drafts.max_by(|a, b| round.score_of(a).total_cmp(&round.score_of(b)))?.members().to_vec();
        members.sort_unstable();
        Some(members)
    }

    /// Tests with the open weight of their activities. Each open pair keeps two tests that cover it.
    fn shortlist(&self, weights: &Weights, limit: f64) -> Vec<(usize, f64)> {
        let totals = weights.totals();
        let potential = |test: usize| self.problem.runs[test].iter().map(|&u| totals[u as usize]).sum::<u64>() as f64;
        let affordable = (0..self.costs.len()).filter(|&test| fits(self.costs[test], limit));
        // Pairs grow with the square of what members run.
        let promise = |test: usize| (potential(test).powi(2) / self.costs[test], test);
        let mut promising: Vec<(f64, usize)> = affordable.map(promise).filter(|&(promise, _)| promise > 0.0).collect();
        if promising.len() > SHORTLIST {
            promising.select_nth_unstable_by(SHORTLIST, |a, b| b.0.total_cmp(&a.0).then(a.1.cmp(&b.1)));
            promising.truncate(SHORTLIST);
        }
        let needed = self.cheapest.iter().zip(totals).filter(|&(_, &open)| open > 0).map(|(&test, _)| test);
        let mut tests: Vec<usize> = promising.into_iter().map(|(_, test)| test).chain(needed).collect();
        tests.sort_unstable();
        tests.dedup();
        tests.into_iter().map(|test| (test, potential(test))).collect()
    }

    fn score(&self, value: u64, cost: f64) -> f64 {
        // Cheaper than `powi`, which is a call when the power is not a constant.
        (1..self.power).fold(value as f64, |product, _| product * value as f64) / cost
    }

    fn cost(&self, draft: &Draft<'_>) -> f64 {
        draft.members().iter().map(|&test| self.costs[test]).sum()
    }
}

/// The search for one group.
struct Round<'a> {
    search: &'a Search<'a>,
    weights: &'a Weights,
    limit: f64,
    shortlist: Vec<(usize, f64)>,
}

impl<'a> Round<'a> {
    /// Adds the best bargain until the group is full, then goes back to the size that scored best.
    fn grow(&self, handicap: f64) -> Option<Draft<'a>> {
        let Search { problem, size, costs, .. } = self.search;
        let mut draft = Draft::new(problem, self.weights);
        let bargain = |gain: u64, cost: f64| gain as f64 / (cost + handicap);
        // Under a limit, the first member must leave room for a second.
        let starters = self.shortlist.iter().filter(|&&(test, _)| fits(2.0 * costs[test], self.limit));
        let bargains = starters.map(|&(test, potential)| (potential / (costs[test] + handicap), test));
        draft.insert(0, bargains.min_by(|a, b| b.0.total_cmp(&a.0))?.1);

        let (mut best_score, mut best_size) = (0.0, 0);
        while draft.members().len() < *size {
            let Some(test) = self.best_addition(&draft, 0.0, bargain) else { break };
            draft.insert(draft.members().len(), test);
            if self.score_of(&draft) > best_score {
                (best_score, best_size) = (self.score_of(&draft), draft.members().len());
            }
        }
        while draft.members().len() > best_size {
            draft.remove(draft.members().len() - 1);
        }
        (best_size > 0).then_some(draft)
    }

    /// Goes round the places, the empty one included, until a whole round changes nothing.
    fn refine(&self, mut draft: Draft<'a>) -> Draft<'a> {
        let (mut place, mut unchanged) = (0, 0);
        for _ in 0..ROUNDS * (self.search.size + 1) {
            let places = self.search.size.min(draft.members().len() + 1);
            if unchanged >= places {
                break;
            }
            place %= places;
            unchanged = if self.improve(&mut draft, place) { 0 } else { unchanged + 1 };
            place += 1;
        }
        draft
    }

    /// Gives a place to the best test for it, or to none, and says whether that changed the group.
    fn improve(&self, draft: &mut Draft<'a>, place: usize) -> bool {
        // The margin keeps rounding from passing for progress.
        let before = self.score_of(draft) * (1.0 + 1e-9);
        let former = (place < draft.members().len()).then(|| draft.remove(place));
        let (value, cost, without) = (draft.value(), self.search.cost(draft), self.score_of(draft));
        let score = |gain: u64, extra: f64| self.search.score(value + gain, cost + extra);
        let chosen = self.best_addition(draft, before.max(without), score).or(former.filter(|_| without <= before));
        if let Some(test) = chosen {
            draft.insert(place, test);
        }
        chosen != former
    }

    /// The test whose gain and cost have the highest `merit`, if that is above `floor`.
    fn best_addition(&self, draft: &Draft<'_>, mut floor: f64, merit: impl Fn(u64, f64) -> f64) -> Option<usize> {
        let room = self.limit - self.search.cost(draft);
        let mut best = None;
        for &(test, _) in &self.shortlist {
            let cost = self.search.costs[test];
            if fits(cost, room) && merit(draft.gain_at_most(test), cost) > floor {
                let exact = merit(draft.gain(test), cost);
                if exact > floor {
                    (floor, best) = (exact, Some(test));
                }
            }
        }
        best
    }

    fn score_of(&self, draft: &Draft<'_>) -> f64 {
        self.search.score(draft.value(), self.search.cost(draft))
    }
}
