//! The matrix as an SVG heat map.

use weir_report::wording::{counted, shortened};
use weir_report::{Element, svg};
use weir_risk::{Grid, Matrix, Measure, Scope};
use weir_schemas::Cell;

const SIDE: f64 = 24.0;
const MARGIN: f64 = 16.0;
const HEADING: f64 = 64.0;
const MOST_ACTIVITIES: usize = 1000;
const LONGEST_LABEL: usize = 48;

/// The `limit` most exposed activities, coloured by `measure`.
pub fn heat_map(matrix: &Matrix, scope: Scope, measure: Measure, limit: usize) -> String {
    let Grid { activities: names, exposure, over_chance, total } =
        matrix.grid(measure, limit.min(MOST_ACTIVITIES), |_| true);
    // What is at or below its chance stays pale, and so does a matrix that is only a little above it.
    let (values, what, lowest, least_highest) = match measure {
        Measure::Exposure => (exposure, "Exposure", 0.0, f32::MIN_POSITIVE),
        Measure::Chance => (over_chance, "Exposure over chance", 1.0, 3.0),
    };
    let highest = f64::from(values.into_iter().flatten().fold(least_highest, f32::max));
    let offsets = || names.iter().enumerate().map(|(place, name)| (name, place as f64 * SIDE));

    let label_width = names.iter().map(|name| svg::text_width(&shortened(name, LONGEST_LABEL))).fold(0.0, f64::max);
    let left = MARGIN + label_width + 6.0;
    let top = HEADING + 0.72 * label_width + MARGIN;
    let grid = names.len() as f64 * SIDE;
    let shown = format!("{} of {}", names.len(), counted(total, "activity"));
    let title = format!("{what} of each row to each column ({scope}), {shown}");
    let width = (left + grid + 0.72 * label_width).max(MARGIN + svg::text_width(&title)) + MARGIN;
    let mut picture = svg::document(width, top + grid + MARGIN, &title)
        .child(svg::text((MARGIN, 24.0), &title).attr("font-weight", "bold"))
        .children(legend(lowest, highest))
        .child(svg::rect((left, top), grid, grid).attr("fill", "#f6f7f9"));
    for (name, offset) in offsets() {
        let middle = offset + SIDE / 2.0;
        let label = shortened(name, LONGEST_LABEL);
        picture.push(svg::text((left - 6.0, top + middle + 4.0), &label).attr("text-anchor", "end"));
        let slant = format!("translate({} {}) rotate(-45)", left + middle, top - 6.0);
        picture.push(svg::text((0.0, 0.0), &label).attr("transform", slant));
    }
    for ((activity, y), (other, x)) in offsets().flat_map(|row| offsets().map(move |column| (row, column))) {
        let Some(Cell { exposure, chance, complete, partial, almost, .. }) = matrix.cell(activity, other) else {
            continue;
        };
        let counts = format!("{complete} complete, {partial} partial, {almost} almost");
        let facts = format!("{activity} with {other}: exposure {exposure:.3} (chance {chance:.3}); {counts}");
        let square = svg::rect((left + x + 0.5, top + y + 0.5), SIDE - 1.0, SIDE - 1.0);
        let value = if measure == Measure::Chance { exposure / chance } else { exposure };
        picture.push(
            square.attr("fill", shade((value - lowest).max(0.0) / (highest - lowest))).child(svg::tooltip(facts)),
        );
    }
    format!("{picture}\n")
}

fn legend(lowest: f64, highest: f64) -> impl Iterator<Item = Element> {
    (1..=5).flat_map(move |step| {
        let share = (f64::from(step) / 5.0).powi(2);
        let x = MARGIN + f64::from(step - 1) * 76.0;
        [
            svg::rect((x, 36.0), 14.0, 14.0).attr("fill", shade(share)),
            svg::text((x + 19.0, 47.0), format!("{:.2}", lowest + share * (highest - lowest))),
        ]
    })
}

/// From pale yellow to dark red. The square root keeps the quieter cells apart beside a busy one.
fn shade(share: f64) -> String {
    let depth = share.sqrt();
    let channel = |pale: f64, middle: f64, dark: f64| {
        let (from, to, along) =
            if depth < 0.5 { (pale, middle, 2.0 * depth) } else { (middle, dark, 2.0 * depth - 1.0) };
        (from + (to - from) * along) as u8
    };
    format!("#{:02x}{:02x}{:02x}", channel(255.0, 250.0, 128.0), channel(247.0, 145.0, 0.0), channel(204.0, 60.0, 38.0))
}
