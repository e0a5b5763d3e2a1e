//! A ranking as flat tables, for CSV and Parquet.

use crate::problem::Problem;
use crate::ranking::{RankedGroup, RiskyPair};

weir_schemas::table! {
    /// A [`RankedGroup`]. The columns from `priority` on are the paper's metrics, empty for other strategies.
    pub struct GroupRow {
        rank: u64,
        tests: Vec<String>,
        seconds: f64,
        covered: f64,
        new_pairs: u64,
        reason: String,
        priority: Option<f64>,
        distinct_tests: Option<u64>,
        highest_exposure: Option<f64>,
        number_of_tests: Option<u64>,
        backends: Option<u64>,
        new_units: Option<u64>,
        repeated_units: Option<u64>,
    }
}

weir_schemas::table! {
    /// A [`RiskyPair`] and what became of it.
    #[derive(Debug)]
    pub struct PairRow {
        pub activity: String,
        pub other: String,
        pub exposure: f64,
        pub lift_low: Option<f64>,
        /// Whether both activities have tests.
        pub coverable: bool,
        /// The first group to cover it.
        pub rank: Option<u64>,
    }
}

/// One row for each group.
pub fn group_rows(groups: &[RankedGroup]) -> Vec<GroupRow> {
    let row = |group: &RankedGroup| {
        let metrics = group.metrics.as_ref();
        GroupRow {
            rank: group.rank as u64,
            tests: group.tests.clone(),
            seconds: group.seconds,
            covered: group.covered,
            new_pairs: group.new_pairs as u64,
            reason: group.reason.clone(),
            priority: metrics.map(|metrics| metrics.priority),
            distinct_tests: metrics.map(|metrics| metrics.distinct_tests as u64),
            highest_exposure: metrics.map(|metrics| metrics.highest_exposure),
            number_of_tests: metrics.map(|metrics| metrics.tests as u64),
            backends: metrics.map(|metrics| metrics.backends as u64),
            new_units: metrics.map(|metrics| metrics.new_units as u64),
            repeated_units: metrics.map(|metrics| metrics.repeated_units as u64),
        }
    };
    groups.iter().map(row).collect()
}

/// One row for each of the problem's pairs, given the rank that covers each.
pub fn pair_rows(problem: &Problem<'_>, ranks: &[Option<usize>]) -> Vec<PairRow> {
    let row = |(pair, rank): (_, &Option<usize>)| {
        let RiskyPair { activity, other, exposure, lift_low, untested, .. } = RiskyPair::new(problem, pair);
        let (coverable, rank) = (untested.is_empty(), rank.map(|rank| rank as u64));
        PairRow { activity, other, exposure, lift_low, coverable, rank }
    };
    problem.pairs.iter().zip(ranks).map(row).collect()
}
