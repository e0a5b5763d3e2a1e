//! The `[risk]` section.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_expr::Period;
use weir_risk::{Counting, Limits, Scope, Weights};

/// Which matrices are kept, and how overlaps are counted.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct RiskSettings {
    /// The scopes to keep. The first is the one shown unless another is asked for.
    pub scopes: Vec<Scope>,
    /// Stretches of recent event time that get matrices of their own in metrics and snapshots.
    pub windows: Vec<Period>,
    /// The share of its duration by which an execution is padded at each end, to find near misses.
    pub factor: f64,
    /// What each flavour of overlap adds to exposure.
    pub weights: Weights,
    /// For the same-resource scope, the back ends of each activity, such as `{ charge = ["ledger", "psp"] }`.
    pub resources: BTreeMap<String, Vec<String>>,
    /// The most activities that are accepted.
    pub max_activities: usize,
    /// The most non-zero cells that a matrix may have.
    pub max_cells: usize,
}

impl Default for RiskSettings {
    fn default() -> Self {
        const DAY: u32 = 24 * 60 * 60;
        Self {
            scopes: vec![Scope::CrossCase, Scope::All],
            windows: vec![Period::from_secs(DAY), Period::from_secs(7 * DAY)],
            factor: Counting::default().factor,
            weights: Weights::default(),
            resources: BTreeMap::new(),
            max_activities: Limits::default().activities,
            max_cells: Limits::default().cells,
        }
    }
}

impl RiskSettings {
    /// The scope that is shown unless another is asked for.
    pub fn scope(&self) -> Scope {
        self.scopes.first().copied().unwrap_or_default()
    }

    /// All time, and then each window.
    pub fn with_all_time(&self) -> impl Iterator<Item = Option<Period>> {
        [None].into_iter().chain(self.windows.iter().copied().map(Some))
    }

    /// What the counts depend on.
    pub fn counting(&self) -> Counting {
        let name = |name: &String| weir_expr::text::composed(name).into_owned();
        Counting {
            scopes: self.scopes.iter().copied().collect(),
            factor: self.factor,
            resources: self
                .resources
                .iter()
                .map(|(activity, used)| (name(activity), used.iter().map(name).collect()))
                .collect(),
        }
    }

    /// How large a matrix may grow.
    pub fn limits(&self) -> Limits {
        Limits { activities: self.max_activities, cells: self.max_cells }
    }

    /// Refuses values that have the right type but cannot work.
    pub fn validate(&self) -> Result<()> {
        ensure!(!self.scopes.is_empty(), "risk.scopes is empty; name at least one of cross-case, all, same-resource");
        ensure!(self.windows.iter().all(|window| window.micros() > 0), "risk.windows must each be longer than 0s");
        let Weights { complete, partial, almost } = self.weights;
        let shares = [
            ("factor", self.factor),
            ("weights.complete", complete),
            ("weights.partial", partial),
            ("weights.almost", almost),
        ];
        for (name, share) in shares {
            ensure!((0.0..=1.0).contains(&share), "risk.{name} is {share}, and must lie between 0 and 1");
        }
        Ok(())
    }
}
