//! The coverage curves as a picture.

use weir_report::{Element, svg};

use super::Outcome;
use crate::figures::lasting;

const TITLE: &str = "Exposure covered over test time";
const WIDTH: f64 = 760.0;
const HEIGHT: f64 = 420.0;
/// The edges of the plot.
const LEFT: f64 = 60.0;
const RIGHT: f64 = 630.0;
const TOP: f64 = 45.0;
const BOTTOM: f64 = 365.0;
const GRID: &str = "#dddddd";
/// So that curves that coincide, or are printed in grey, can still be told apart.
const DASHES: [&str; 4] = ["none", "8 3", "4 3", "2 3"];
/// Round lengths of time, in seconds.
const TICKS: [f64; 14] =
    [0.001, 0.01, 0.1, 1.0, 10.0, 60.0, 600.0, 3_600.0, 21_600.0, 86_400.0, 864e3, 864e4, 864e5, 864e6];

/// An SVG file with a curve for each strategy, on a logarithmic scale of time.
pub fn chart(outcomes: &[Outcome]) -> String {
    let times = || outcomes.iter().flat_map(|outcome| &outcome.curve).map(|&(seconds, _)| seconds);
    let (first, last) = (times().fold(f64::MAX, f64::min), times().fold(f64::MIN, f64::max));
    let x = |seconds: f64| LEFT + (RIGHT - LEFT) * (seconds / first).ln() / (last / first).ln();

    let mut ticks: Vec<f64> = TICKS.into_iter().filter(|tick| (first..=last).contains(tick)).collect();
    if ticks.len() < 2 {
        ticks = vec![first, last];
    }
    let curves = outcomes.iter().enumerate().flat_map(|(index, outcome)| {
        let line = svg::polyline(outcome.curve.iter().map(|&(seconds, covered)| (x(seconds), y(covered))));
        let (name, key) = (outcome.score.strategy, TOP + 10.0 + 20.0 * index as f64);
        [
            styled(line, index).child(svg::tooltip(name)),
            styled(svg::line((RIGHT + 15.0, key), (RIGHT + 45.0, key)), index),
            svg::text((RIGHT + 52.0, key + 4.0), name),
        ]
    });
    let picture = svg::document(WIDTH, HEIGHT, TITLE)
        .child(svg::text((LEFT, 25.0), TITLE).attr("font-size", 15).attr("font-weight", "bold"))
        .child(centred(f64::midpoint(LEFT, RIGHT), HEIGHT - 12.0, "summed test time (logarithmic)"))
        .children([0.0, 0.25, 0.5, 0.75, 1.0].into_iter().flat_map(share_tick))
        .children(ticks.into_iter().flat_map(|seconds| time_tick(x(seconds), seconds)))
        .children(curves);
    format!("{picture}\n")
}

fn y(share: f64) -> f64 {
    BOTTOM - (BOTTOM - TOP) * share
}

fn share_tick(share: f64) -> [Element; 2] {
    let label = svg::text((LEFT - 8.0, y(share) + 4.0), format!("{}%", share * 100.0)).attr("text-anchor", "end");
    [svg::line((LEFT, y(share)), (RIGHT, y(share))).attr("stroke", GRID), label]
}

fn time_tick(x: f64, seconds: f64) -> [Element; 2] {
    [svg::line((x, TOP), (x, BOTTOM)).attr("stroke", GRID), centred(x, BOTTOM + 18.0, &lasting(seconds))]
}

fn centred(x: f64, y: f64, text: &str) -> Element {
    svg::text((x, y), text).attr("text-anchor", "middle")
}

fn styled(line: Element, index: usize) -> Element {
    let (colour, dashes) = (svg::PALETTE[index % svg::PALETTE.len()], DASHES[index % DASHES.len()]);
    line.attr("stroke", colour).attr("stroke-width", 2).attr("stroke-dasharray", dashes)
}
