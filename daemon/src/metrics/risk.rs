//! The matrices as metrics. Only their top pairs get series; the whole of each is in the API and snapshots.

use std::sync::Arc;

use weir_risk::Matrix;
use weir_runtime::risk::LiveRisk;
use weir_schemas::Time;

use super::{Collect, Scrape};
use crate::settings::MetricsSettings;

const PAIR: [&str; 4] = ["scope", "window", "activity", "other"];

pub struct RiskMetrics {
    pub risk: Arc<LiveRisk>,
    pub limits: MetricsSettings,
}

impl Collect for RiskMetrics {
    fn collect(&self, scrape: &mut Scrape) {
        let help = "When the matrix was last known to be in its checkpoint.";
        scrape.gauge("checkpoint_timestamp_seconds", help, self.risk.progress().saved_at.map(Time::seconds));

        let limit = self.limits.top_pairs;
        let coverage = self.risk.coverage();
        let mut matrices: Vec<([String; 2], Matrix)> = Vec::new();
        for window in self.risk.settings().windows.iter().copied().map(Some).chain([None]) {
            let name = window.map_or("all".into(), |window| window.to_string());
            let scopes = self.risk.known_window(window).into_iter().flat_map(|window| window.matrices);
            matrices.extend(scopes.map(|(scope, matrix)| ([scope.to_string(), name.clone()], matrix)));
        }
        let pairs = |pick: fn(&Matrix, usize) -> Vec<weir_schemas::Cell>| -> Vec<_> {
            let labelled = matrices.iter().flat_map(|([scope, window], matrix)| {
                pick(matrix, limit)
                    .into_iter()
                    .map(|cell| ([scope.clone(), window.clone(), cell.activity.clone(), cell.other.clone()], cell))
            });
            labelled.collect()
        };
        let top = pairs(Matrix::top);
        let harmful = pairs(Matrix::harmful);

        let help = "Weighted overlaps with the other activity for each execution, for the top pairs.";
        scrape.gauges("pair_exposure", help, PAIR, top.iter().map(|(labels, cell)| (labels.clone(), cell.exposure)));
        let help = "The exposure that the top pairs would have if they ran at unrelated times.";
        scrape.gauges(
            "pair_chance_exposure",
            help,
            PAIR,
            top.iter().map(|(labels, cell)| (labels.clone(), cell.chance)),
        );
        let help =
            "How many times more often the activity fails when it meets the other, where that is surely above 1.";
        scrape.gauges(
            "pair_failure_lift",
            help,
            PAIR,
            harmful.iter().filter_map(|(labels, cell)| Some((labels.clone(), cell.lift?))),
        );
        let help = "The lower end of the interval of the failure lift.";
        scrape.gauges(
            "pair_failure_lift_low",
            help,
            PAIR,
            harmful.iter().filter_map(|(labels, cell)| Some((labels.clone(), cell.lift_low?))),
        );

        let mut each = |name, help, figure: fn(&Matrix) -> f64| {
            scrape.gauges(
                name,
                help,
                ["scope", "window"],
                matrices.iter().map(|(labels, matrix)| (labels.clone(), figure(matrix))),
            );
        };
        each("matrix_executions", "Executions in the matrix.", |matrix| matrix.executions() as f64);
        each("matrix_activities", "Activities in the matrix.", |matrix| matrix.activities().len() as f64);
        each("matrix_cells", "Non-zero cells of the matrix.", |matrix| matrix.len() as f64);
        each("matrix_overlaps", "Pairs of executions that overlap.", |matrix| matrix.overlapping_pairs() as f64);

        let whole = matrices.last().map(|(_, matrix)| busiest(matrix, self.limits.top_activities));
        let help = "Executions of the busiest activities; an empty label sums up the rest.";
        scrape.gauges("activity_executions", help, ["activity"], whole.into_iter().flatten());
        let left_out = [
            ("no-start", coverage.instants),
            ("no-end", coverage.unfinished),
            ("too-long", coverage.too_long),
            ("before-history", coverage.set_aside),
        ];
        let help = "Executions, or halves of them, that are not in the matrix.";
        scrape.gauges(
            "uncounted_executions",
            help,
            ["reason"],
            left_out.map(|(reason, count)| ([reason], count as f64)),
        );
    }
}

fn busiest(matrix: &Matrix, limit: usize) -> Vec<([&str; 1], f64)> {
    let mut activities: Vec<_> =
        matrix.activities().iter().map(|(name, count)| ([name.as_str()], *count as f64)).collect();
    activities.sort_by(|a, b| b.1.total_cmp(&a.1));
    if activities.len() > limit {
        let rest = activities.drain(limit..).map(|(_, count)| count).sum();
        activities.push(([""], rest));
    }
    activities
}
