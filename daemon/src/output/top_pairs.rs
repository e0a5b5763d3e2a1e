//! The matrix for people: its top pairs.

use weir_risk::{MIN_EXECUTIONS, Matrix, Scope};
use weir_schemas::Cell;

use super::tables::aligned;

const RARE_PAIRS: usize = 5;

pub fn top_pairs(matrix: &Matrix, scope: Scope, limit: usize) -> String {
    let executions = matrix.executions();
    let activities = matrix.activities().len();
    let pairs = matrix.overlapping_pairs();
    let mut text =
        format!("executions: {executions}   activities: {activities}   overlapping pairs ({scope}): {pairs}\n");
    let top = matrix.top(limit);
    let harmful = matrix.harmful(limit);
    let rare = matrix.top_rare(if top.is_empty() { limit } else { RARE_PAIRS.min(limit) });
    if !harmful.is_empty() {
        text += "\nOverlaps that go with failure. ";
        text += "Lift: how many times more often an activity meets the other when it fails.\n";
        text += &lifts(&harmful);
    }
    if !top.is_empty() {
        text += "\nMost exposed. Exposure: weighted overlaps for each execution. ";
        text += "Chance: the same if the two ran at unrelated times.\n";
        text += &exposures(&top);
    }
    if !rare.is_empty() {
        text += &format!("\nWith under {MIN_EXECUTIONS} executions, so too few to judge:\n{}", exposures(&rare));
    }
    text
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
