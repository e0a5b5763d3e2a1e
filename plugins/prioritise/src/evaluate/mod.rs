//! How soon each strategy finds faults planted on overlapping pairs.

mod chart;
mod trace;

use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use serde::Serialize;
use weir_sdk::Result;

use crate::problem::Problem;
use crate::strategy::{MAX_GROUP_SIZE, Options, Strategy};
pub use chart::chart;
pub use trace::{Horizon, Trace};

/// The points of a coverage curve.
const CURVE_POINTS: u32 = 100;

weir_schemas::words! {
    /// Which pairs get faults.
    #[derive(clap::ValueEnum)]
    pub enum Planting {
        /// Every overlapping pair is as likely as another, as in the paper.
        Uniform = "uniform",
        /// A pair is as likely as its exposure.
        Exposure = "exposure",
    }
}

/// How the experiment is run.
#[derive(Clone, Copy, Debug, clap::Args)]
pub struct Experiment {
    /// Faults planted in each run
    #[arg(long, value_name = "N", default_value_t = 10, value_parser = clap::value_parser!(u32).range(1..=100_000))]
    pub faults: u32,
    /// Runs to average over, each with new faults and new random choices
    #[arg(long, value_name = "N", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..=10_000))]
    pub runs: u32,
    /// Which pairs get faults
    #[arg(long, value_name = "HOW", default_value_t = Planting::Uniform)]
    pub plant: Planting,
}

weir_schemas::table! {
    /// One strategy's results, as means over the runs.
    #[derive(Debug, Serialize)]
    pub struct Score {
        pub strategy: Strategy,
        /// The groups in its ranking.
        pub groups: f64,
        /// The members of its largest group.
        pub group_size: u64,
        pub apfd: f64,
        /// APFD by test time in place of position.
        pub cost_apfd: f64,
        /// The share of runs that found every fault.
        pub found_all: f64,
        /// In those runs, the groups that it took.
        pub groups_to_find_all: Option<f64>,
        /// In those runs, the test time that it took.
        pub seconds_to_find_all: Option<f64>,
        /// The test time to cover half the coverable exposure, if every run does.
        pub seconds_to_cover_50: Option<f64>,
        /// The same for nine tenths.
        pub seconds_to_cover_90: Option<f64>,
    }
}

/// A strategy's score and its coverage over time.
#[derive(Debug, Serialize)]
pub struct Outcome {
    #[serde(flatten)]
    pub score: Score,
    /// Test time, and the mean share of the coverable exposure covered by then.
    pub curve: Vec<(f64, f64)>,
}

impl Experiment {
    /// Runs every strategy against the same faults. Unless `options` has a group size, `cover` gets the paper's.
    pub fn run(&self, problem: &Problem<'_>, options: &Options) -> Result<Vec<Outcome>> {
        let mut random = ChaCha8Rng::seed_from_u64(options.seed);
        let runs: Vec<(u64, Vec<usize>)> =
            (0..self.runs).map(|_| Ok((random.random(), self.plant(problem, &mut random)?))).collect::<Result<_>>()?;

        let mut traces = Vec::new();
        for strategy in [Strategy::Paper, Strategy::Coverage, Strategy::Random] {
            let trace = |(seed, faults): &(u64, Vec<usize>)| {
                let groups = Options { strategy, seed: *seed, ..*options }.groups(problem)?;
                Ok(Trace::of(problem, &groups, &[faults]))
            };
            traces.push((strategy, runs.iter().map(trace).collect::<Result<Vec<_>>>()?));
        }
        let papers_size = traces[0].1.iter().map(|trace| trace.group_size).fold(2, usize::max);
        let group_size = options.group_size.or(Some(papers_size.min(MAX_GROUP_SIZE)));
        // `cover` makes no random choice, so one ranking meets the faults of every run.
        let groups = Options { strategy: Strategy::Cover, group_size, ..*options }.groups(problem)?;
        let faults: Vec<_> = runs.iter().map(|(_, faults)| faults).collect();
        traces.insert(0, (Strategy::Cover, vec![Trace::of(problem, &groups, &faults)]));

        let horizon = Horizon::of(traces.iter().flat_map(|(_, traces)| traces));
        Ok(traces.iter().map(|(strategy, traces)| Outcome::new(*strategy, traces, horizon)).collect())
    }

    /// Distinct pairs that some group could cover.
    fn plant(&self, problem: &Problem<'_>, random: &mut ChaCha8Rng) -> Result<Vec<usize>> {
        let pairs: Vec<usize> = (0..problem.pairs.len()).filter(|&i| problem.is_coverable(&problem.pairs[i])).collect();
        if pairs.is_empty() {
            return Err("no risky pair has tests for both of its activities, so no fault can be found".into());
        }
        let amount = pairs.len().min(self.faults as usize);
        let chosen = match self.plant {
            Planting::Uniform => rand::seq::index::sample(random, pairs.len(), amount),
            Planting::Exposure => {
                rand::seq::index::sample_weighted(random, pairs.len(), |i| problem.pairs[pairs[i]].mass(), amount)?
            }
        };
        Ok(chosen.into_iter().map(|index| pairs[index]).collect())
    }
}

impl Outcome {
    fn new(strategy: Strategy, traces: &[Trace], horizon: Horizon) -> Self {
        let searches = || traces.iter().flat_map(Trace::searches);
        let to_cover =
            |share| mean(traces.iter().map(|trace| trace.seconds_to_cover(share)).collect::<Option<Vec<_>>>()?);
        let complete: Vec<(usize, f64)> = searches().filter_map(|search| search.found_all()).collect();
        let score = Score {
            strategy,
            groups: mean(traces.iter().map(|trace| trace.steps.len() as f64)).unwrap_or(0.0),
            group_size: traces.iter().map(|trace| trace.group_size as u64).max().unwrap_or(0),
            apfd: mean(searches().map(|search| search.apfd(horizon))).unwrap_or(0.0),
            cost_apfd: mean(searches().map(|search| search.cost_apfd(horizon))).unwrap_or(0.0),
            found_all: complete.len() as f64 / searches().count() as f64,
            groups_to_find_all: mean(complete.iter().map(|&(groups, _)| groups as f64)),
            seconds_to_find_all: mean(complete.iter().map(|&(_, seconds)| seconds)),
            seconds_to_cover_50: to_cover(0.5),
            seconds_to_cover_90: to_cover(0.9),
        };
        let covered = |seconds| mean(traces.iter().map(|trace| trace.covered_by(seconds))).unwrap_or(0.0);
        Self { score, curve: horizon.times(CURVE_POINTS).map(|seconds| (seconds, covered(seconds))).collect() }
    }
}

fn mean(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let (count, sum) = values.into_iter().fold((0.0, 0.0), |(count, sum), value| (count + 1.0, sum + value));
    (count > 0.0).then(|| sum / count)
}
