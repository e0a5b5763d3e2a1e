//! A ranking as gauges. Every run sets every series, and no label comes from the data, so none goes stale.

use weir_sdk::Output;

use crate::ranking::Ranking;

/// The groups that have series of their own.
const TOP_GROUPS: usize = 10;

pub(super) fn report(ranking: &Ranking, out: &mut Output) {
    out.gauge("groups", "Groups in the latest ranking.", &[], ranking.groups.len() as f64);
    out.gauge("tests", "Distinct tests in the latest ranking.", &[], ranking.catalogue.len() as f64);
    out.gauge("test_time_seconds", "Summed test time of the latest ranking.", &[], ranking.seconds);
    out.gauge("covered_ratio", "Share of the exposure that the latest ranking covers.", &[], ranking.covered);
    out.gauge("coverable_ratio", "Share of the exposure that the catalogue could cover.", &[], ranking.coverable);

    let (covered, uncoverable) = (ranking.covered_pairs, ranking.uncoverable.len());
    let left_out = ranking.pairs - covered - uncoverable;
    for (state, pairs) in [("covered", covered), ("left_out", left_out), ("uncoverable", uncoverable)] {
        out.gauge("pairs", "Risky pairs, by what the latest ranking makes of them.", &[("state", state)], pairs as f64);
    }
    report_top_groups(ranking, out);
    report_changes(ranking, out);
}

fn report_top_groups(ranking: &Ranking, out: &mut Output) {
    for index in 0..TOP_GROUPS {
        let (group, rank) = (ranking.groups.get(index), (index + 1).to_string());
        let (seconds, covered) = group.map_or((0.0, ranking.covered), |group| (group.seconds, group.covered));
        let labels = [("rank", rank.as_str())];
        out.gauge("group_time_seconds", "Summed test time of the group at this rank.", &labels, seconds);
        out.gauge("group_covered_ratio", "Share of the exposure covered up to this rank.", &labels, covered);
    }
}

fn report_changes(ranking: &Ranking, out: &mut Output) {
    let changes = ranking.changes.clone().unwrap_or_default();
    let kinds = [
        ("groups", changes.groups.added, changes.groups.removed),
        ("tests", changes.tests.added, changes.tests.removed),
        ("pairs", changes.pairs.added, changes.pairs.removed),
        ("uncoverable", changes.uncoverable.added, changes.uncoverable.removed),
    ];
    for (kind, added, removed) in kinds {
        for (change, count) in [("added", added), ("removed", removed)] {
            let labels = [("kind", kind), ("change", change)];
            out.gauge("changes", "What came and went since the previous ranking.", &labels, count as f64);
        }
    }
}
