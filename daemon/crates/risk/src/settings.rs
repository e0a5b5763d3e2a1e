//! What is counted, and how it is weighed.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_schemas::Event;

weir_schemas::words! {
    /// Which pairs of executions count.
    #[derive(Default, JsonSchema)]
    pub enum Scope {
        /// Pairs from different cases. Concurrency inside a case is modelled, not hidden.
        #[default]
        CrossCase = "cross-case",
        /// Every pair.
        All = "all",
        /// Pairs from different cases, once for each resource that they share and do not both only read.
        SameResource = "same-resource",
    }
}

/// The settings that decide the counts. Stored counts hold only for the settings that made them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Counting {
    /// The scopes to keep.
    pub scopes: BTreeSet<Scope>,
    /// The share of its duration, from 0 to 1, by which an execution is padded at each end.
    pub factor: f64,
    /// The back ends that an activity uses, beside those that its events name.
    pub resources: BTreeMap<String, Vec<String>>,
}

impl Counting {
    /// The resources that an execution shown as `label` may write: those that it names, and those mapped to it.
    pub(crate) fn written_by<'a>(
        &'a self,
        label: &str,
        execution: Event<'a>,
    ) -> impl Iterator<Item = &'a str> + use<'a> {
        let mapped = self.resources.get(label).or_else(|| self.resources.get(execution.activity()));
        execution.resources().chain(mapped.into_iter().flatten().map(String::as_str))
    }
}

impl Default for Counting {
    fn default() -> Self {
        Self { scopes: [Scope::CrossCase].into(), factor: 0.1, resources: BTreeMap::new() }
    }
}

/// The sizes past which a matrix is refused.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Limits {
    /// Distinct activities.
    pub activities: usize,
    /// Non-zero cells of one matrix.
    pub cells: usize,
}

impl Default for Limits {
    fn default() -> Self {
        Self { activities: 20_000, cells: 5_000_000 }
    }
}

/// What each flavour of overlap adds to exposure.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Weights {
    /// One execution contains the other.
    pub complete: f64,
    /// They share an instant.
    pub partial: f64,
    /// They meet only once both are padded.
    pub almost: f64,
}

impl Default for Weights {
    fn default() -> Self {
        Self { complete: 1.0, partial: 0.8, almost: 0.1 }
    }
}
