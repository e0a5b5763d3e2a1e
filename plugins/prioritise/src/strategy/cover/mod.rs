//! Groups built one after another, each to cover the most open weight for its test time.

mod draft;
mod search;
mod weights;

use weir_sdk::Result;

use super::{DEFAULT_GROUP_SIZE, Group, MAX_GROUPS, Options, fits};
use crate::coverage::Coverage;
use crate::problem::Problem;
use search::Search;
use weights::Weights;

/// Once every pair that was seen is covered, the ranking ends when this share of the weight is left.
const NEGLIGIBLE: f64 = 0.01;

/// What makes a group good, which depends on how many tests it can hold.
///
/// A small group covers a sliver of the pairs, so it does best to take the most exposure for its time. A large one can
/// cover most pairs at once, and an activity that it leaves out later needs the whole group again to meet the rest. So
/// it pays to be thorough, and to take in pairs that are merely likely.
#[derive(Clone, Copy)]
struct Aim {
    /// A group's score is its weight to this power, over its time.
    power: usize,
    /// The weight shared out by exposure, as a multiple of that which pairs have for happening at all.
    exposure: f64,
    /// Whether pairs that never overlapped have weight.
    unseen: bool,
}

impl Aim {
    fn new(size: usize, seen_only: bool) -> Self {
        let power = ((size - 1) / 3).clamp(1, 4);
        Self { power, exposure: (4 - power) as f64, unseen: power > 1 && !seen_only }
    }
}

/// The groups, best first, up to the first that passes the budget.
pub(super) fn groups(problem: &Problem<'_>, options: &Options, budget: f64) -> Result<Vec<Group>> {
    let size = options.group_size.unwrap_or(DEFAULT_GROUP_SIZE);
    let aim = Aim::new(size, options.seen_only);
    let mut weights = Weights::new(problem, aim)?;
    let negligible = (weights.open() as f64 * NEGLIGIBLE) as u64;
    let search = Search::new(problem, size, aim.power);
    // A budget cuts the list. One too small for even the first group would leave nothing, so it gets smaller groups.
    let is_tight = budget.is_finite()
        && search.best(&weights, f64::INFINITY).is_some_and(|first| !fits(problem.seconds(&first), budget));

    let (mut groups, mut coverage, mut spent) = (Vec::new(), Coverage::new(problem), 0.0);
    while groups.len() < MAX_GROUPS && fits(spent, budget) && (weights.open() > negligible || !coverage.is_complete()) {
        let limit = if is_tight { budget - spent } else { f64::INFINITY };
        let Some(members) = search.best(&weights, limit) else { break };
        weights.close(problem, &members);
        coverage.add(&members);
        spent += problem.seconds(&members);
        groups.push(Group { members, metrics: None });
    }
    Ok(groups)
}
