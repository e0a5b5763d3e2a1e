//! The ways to build groups and put them in order.

mod cover;
mod paper;

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use schemars::JsonSchema;
use weir_expr::Period;
use weir_sdk::Result;

use crate::problem::Problem;
pub use paper::{Metrics, Shape};

/// The most groups that `cover` builds.
pub const MAX_GROUPS: usize = 10_000;
/// The size of `cover`'s groups unless told otherwise.
pub const DEFAULT_GROUP_SIZE: usize = 4;
/// The most members that a group may be given.
pub const MAX_GROUP_SIZE: usize = 256;

weir_schemas::words! {
    /// How groups are built and ordered.
    #[derive(Default, JsonSchema, clap::ValueEnum)]
    pub enum Strategy {
        /// Builds each group to cover the most concurrency for each second of test time.
        #[default]
        Cover = "cover",
        /// The groups and seven metrics of Böhmer and Rinderle-Ma.
        Paper = "paper",
        /// The paper's groups, by how many activities each adds.
        Coverage = "coverage",
        /// The paper's groups, shuffled.
        Random = "random",
    }
}

/// What a ranking is to be like.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// How groups are built and ordered.
    pub strategy: Strategy,
    /// The most members in a group. Without it `cover` takes four, and the paper's groups are as large as they come.
    pub group_size: Option<usize>,
    /// The most test time in all.
    pub budget: Option<Period>,
    /// For the random choices of all strategies but `cover`, which makes none.
    pub seed: u64,
    /// The shape of the paper's unit groups.
    pub shape: Shape,
    /// Whether `cover` leaves out pairs that are likely but were never seen.
    pub seen_only: bool,
}

/// Tests that run at once.
#[derive(Clone, Debug, PartialEq)]
pub struct Group {
    /// Indices into the catalogue, which may repeat.
    pub members: Vec<usize>,
    /// Why `paper` put it where it is.
    pub metrics: Option<Metrics>,
}

impl Options {
    /// Says what is wrong with them, if anything.
    pub fn check(&self) -> Result<()> {
        if let Some(size) = self.group_size.filter(|size| !(2..=MAX_GROUP_SIZE).contains(size)) {
            return Err(format!("the group size is {size}, and must be from 2 to {MAX_GROUP_SIZE}").into());
        }
        if self.shape.levels == 0 || self.shape.partners == 0 {
            return Err("`levels` and `partners` must be at least 1".into());
        }
        Ok(())
    }

    /// The groups, best first, as far as the budget reaches.
    pub fn groups(&self, problem: &Problem<'_>) -> Result<Vec<Group>> {
        self.check()?;
        let budget = self.budget.map_or(f64::INFINITY, |budget| budget.duration().as_secs_f64());
        let mut random = ChaCha8Rng::seed_from_u64(self.seed);
        let mut unit_groups = || paper::UnitGroups::new(problem, self.shape, self.group_size, &mut random);
        let mut groups = match self.strategy {
            Strategy::Cover => cover::groups(problem, self, budget)?,
            Strategy::Paper => unit_groups().by_priority(),
            Strategy::Coverage => unit_groups().by_added_units(),
            Strategy::Random => unit_groups().shuffled(&mut random),
        };
        let mut spent = 0.0;
        groups.retain(|group| {
            spent += problem.seconds(&group.members);
            fits(spent, budget)
        });
        Ok(groups)
    }
}

/// Whether `seconds` is within `budget`, give or take the rounding of a sum.
fn fits(seconds: f64, budget: f64) -> bool {
    seconds <= budget + 1e-7
}
