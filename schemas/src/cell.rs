//! The risk matrix as a table.

use serde::{Deserialize, Serialize};

crate::table! {
    /// How often executions of `activity` overlapped executions of `other`. Cells with no overlap are left out.
    #[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
    pub struct Cell {
        /// The row's activity, as `process/activity` when it has a process.
        pub activity: String,
        /// The column's activity.
        pub other: String,
        /// Pairs of executions of which one contains the other.
        pub complete: i64,
        /// Pairs that share an instant but are not nested.
        pub partial: i64,
        /// Pairs that only meet once both are padded.
        pub almost: i64,
        /// Executions of `activity`.
        pub executions: i64,
        /// The weighted count for each execution of `activity`.
        pub exposure: f64,
        /// Exposure, capped at 1.
        pub risk: f64,
        /// The exposure to expect if the two activities ran at unrelated times.
        pub chance: f64,
        /// Failed executions of `activity` that could be compared with successful ones.
        pub failures: i64,
        /// How many of those met `other`.
        pub failed_meetings: i64,
        /// How many times more often `activity` fails when it meets `other`; absent with too little evidence.
        pub lift: Option<f64>,
        /// The lower end of the lift's interval. Above 1, the overlap goes with failure.
        pub lift_low: Option<f64>,
        /// The upper end of the lift's interval.
        pub lift_high: Option<f64>,
    }
}
