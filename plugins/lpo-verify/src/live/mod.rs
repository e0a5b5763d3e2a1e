//! Checks logged cases against models as their events arrive.
//!
//! The executions of a case form an interval order, and for those it is exact to take tokens at each start and give
//! them at each end. Two steps that overlap therefore need their tokens at once, as in the LPO.

mod automaton;
mod case;
mod cases;
mod checker;
mod deviation;
mod entry;
mod history;
mod model;
mod packing;
mod report;
mod routes;
mod search;
mod ties;

use schemars::JsonSchema;
use serde::Deserialize;
use weir_expr::Period;
use weir_schemas::Severity;

pub use checker::Checker;
pub use model::{EXTENSIONS, Model};
pub use report::{CaseReport, Conformance, DeviationCount, count_deviations};

/// How cases are judged.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How a step that ends stands to one that starts at the same instant.
    pub touching: Touching,
    /// In which order a Petri net takes steps of one instant.
    pub ties: Ties,
    /// What an execution that fails means.
    pub failures: Failures,
    /// The most markings to visit for one step, before the verdict is unknown.
    pub budget: usize,
    /// The severity of a violation.
    pub severity: Severity,
    /// When to let go of cases. Without limits, all are kept and none expires.
    pub limits: Option<Limits>,
}

impl Default for Options {
    fn default() -> Self {
        let (touching, ties, failures) = Default::default();
        Self { touching, ties, failures, budget: 20_000, severity: Severity::Error, limits: None }
    }
}

/// When to let go of cases.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// How long a case may be idle before it is closed.
    pub expire_after: Period,
    /// The most open cases. Past that, the longest idle is closed.
    pub open: usize,
    /// How many closed cases are known by name. An older one that comes back is noticed only if it has a finding.
    pub closed: usize,
}

/// How a step that ends stands to one that starts at the same instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Touching {
    /// It comes first.
    #[default]
    Sequence,
    /// They overlap.
    Concurrent,
}

/// In which order a Petri net takes steps of one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Ties {
    /// That of the rows.
    #[default]
    Input,
    /// Any that fits.
    Any,
}

/// What an execution that fails means. One that is cancelled is undone, unless this is `Happened`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Failures {
    /// The case may go on or try again.
    #[default]
    Either,
    /// The step has happened, like any other.
    Happened,
    /// The step has not happened, and gives back what it took.
    Undone,
}
