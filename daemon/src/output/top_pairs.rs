//! The matrix for people: its top pairs.

use weir_collisions::Analysis;
use weir_pipeline::Latest;
use weir_report::escape;
use weir_risk::{MIN_EXECUTIONS, Matrix, Measure, Scope};
use weir_schemas::Cell;

use super::tables::aligned;

const RARE_PAIRS: usize = 5;

/// The suspects among the `latest` executions come first, then what goes with failure, and then the list to `sort` by.
pub fn top_pairs(matrix: &Matrix, latest: &Latest, scope: Scope, sort: Measure, limit: usize) -> String {
    let executions = matrix.executions();
    let activities = matrix.activities().len();
    let pairs = matrix.overlapping_pairs();
    let mut text =
        format!("executions: {executions}   activities: {activities}   overlapping pairs ({scope}): {pairs}\n");
    text += &suspects(latest, limit);
    let harmful = matrix.harmful(limit);
    if !harmful.is_empty() {
        text += "\nOverlaps that go with failure. ";
        text += "Lift: how many times more often an activity fails when it meets the other.\n";
        text += &lifts(&harmful);
    }
    let top = matrix.top(limit);
    if !top.is_empty() {
        text +=
            "\nExposure: weighted overlaps for each execution. Chance: the same if the two ran at unrelated times.\n";
        let above_chance = match matrix.above_chance(limit) {
            cells if cells.is_empty() => "\nNo pair is surely above chance.\n".into(),
            cells => format!("\nSurely above chance, so they run together for a reason:\n{}", exposures(&cells)),
        };
        let most_exposed = format!("\nMost exposed:\n{}", exposures(&top));
        text += &match sort {
            Measure::Chance => above_chance + &most_exposed,
            Measure::Exposure => most_exposed + &above_chance,
        };
    }
    let rare = matrix.top_rare(if top.is_empty() { limit } else { RARE_PAIRS.min(limit) });
    if !rare.is_empty() {
        text += &format!("\nWith under {MIN_EXECUTIONS} executions, so too few to judge:\n{}", exposures(&rare));
    }
    text
}

fn suspects(latest: &Latest, limit: usize) -> String {
    let Some(analysis) = Analysis::of_failures(&latest.batches) else { return String::new() };
    let mut lines = vec![String::new(), format!("{} `weir suspects` tells more.", analysis.summary())];
    lines.extend(
        (1..).zip(analysis.proven().take(limit)).map(|(rank, suspect)| format!("{rank}. {}", suspect.sentence())),
    );
    escape::lines(lines)
}

fn exposures(cells: &[Cell]) -> String {
    let numbers = ["exposure", "chance", "risk", "complete", "partial", "almost", "executions"];
    table(&numbers, cells, |cell| {
        let ratios = [cell.exposure, cell.chance, cell.risk].map(|ratio| format!("{ratio:.3}"));
        let counts = [cell.complete, cell.partial, cell.almost, cell.executions].map(|count| count.to_string());
        [&ratios[..], &counts].concat()
    })
}

fn lifts(cells: &[Cell]) -> String {
    table(&["lift", "at least", "at most", "failures", "meetings"], cells, |cell| {
        let ratios =
            [cell.lift, cell.lift_low, cell.lift_high].map(|ratio| format!("{:.2}", ratio.unwrap_or_default()));
        [&ratios[..], &[cell.failures.to_string(), cell.failed_meetings.to_string()]].concat()
    })
}

fn table(numbers: &[&str], cells: &[Cell], figures: impl Fn(&Cell) -> Vec<String>) -> String {
    let names = [("activity", false), ("other", false)];
    let columns: Vec<_> = names.into_iter().chain(numbers.iter().map(|&heading| (heading, true))).collect();
    aligned(
        &columns,
        cells.iter().map(|cell| [vec![cell.activity.clone(), cell.other.clone()], figures(cell)].concat()),
    )
}
