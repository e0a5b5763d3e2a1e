//! Counts a slice without visiting its pairs.
//!
//! A sweep keeps a histogram, by activity, of the spans that are open, and adds it to the row of each span that opens.
//! That is one vector addition a span, however many are open. Histograms cover a band of activities at a time, so
//! memory stays small when there are thousands.

use foldhash::HashMap;

use super::band::{Band, Rows, add_histogram};
use super::nesting::Nesting;
use super::{Cells, Overlaps, order};
use crate::RiskError;
use crate::span::Span;

const BAND: usize = if cfg!(test) { 4 } else { 128 };

/// Adds the pairs of `spans`, which are in order of end, to `cells`.
pub fn count(spans: &[Span], times: i64, cells: &mut Cells) -> Result<(), RiskError> {
    let (activities, rows) = number_activities(spans);
    let (los, his): (Vec<i64>, Vec<i64>) = spans.iter().map(Span::reach).map(|reach| (reach.lo, reach.hi)).unzip();
    let by_lo = order::by_key(&los);
    let near = Sweep { opens: edges(&by_lo, &los, &rows), closes: edges(&order::by_key(&his), &his, &rows) };

    // With many activities and few overlaps, histograms are mostly zeros and the pairs themselves are fewer.
    let cost_of_bands = activities.len().div_ceil(BAND) * (2 * spans.len() + activities.len() * BAND / 8);
    if near.has_fewer_pairs_than(cost_of_bands) {
        return visit_pairs(spans, &by_lo, times, cells);
    }

    // Sorting by negated start and reversing puts the later end first among equal starts, as nesting needs.
    let mut by_start = order::by_key(&spans.iter().map(|span| -span.start).collect::<Vec<_>>());
    by_start.reverse();
    let meeting = Sweep {
        opens: by_start.iter().map(|&i| Edge { at: spans[i as usize].start, row: rows[i as usize] }).collect(),
        closes: spans.iter().zip(&rows).map(|(span, &row)| Edge { at: span.end + 1, row }).collect(),
    };
    let nesting = Nesting::new(&by_start, &rows);

    for first in (0..activities.len()).step_by(BAND) {
        let band = Band { first, width: BAND.min(activities.len() - first), rows: activities.len() };
        let nested = nesting.count(band);
        let meeting = meeting.count(band);
        let near = near.count(band);
        // Which span of a pair gets the row differs between the three, so any one of them may be the non-zero one.
        for (i, ((&nested, &meeting), &near)) in nested.iter().zip(&meeting).zip(&near).enumerate() {
            if nested | meeting | near != 0 {
                let row = activities[i / band.width];
                let column = activities[first + i % band.width];
                cells.add(row, column, Overlaps { nested, meeting, near }, times)?;
            }
        }
    }
    Ok(())
}

/// Half-open intervals, as their two ends in order of time.
struct Sweep {
    opens: Vec<Edge>,
    closes: Vec<Edge>,
}

#[derive(Clone, Copy)]
struct Edge {
    at: i64,
    row: u32,
}

impl Sweep {
    /// The intersecting pairs, each in the row of the interval that opens later.
    fn count(&self, band: Band) -> Vec<i64> {
        let mut counts = Rows::new(band, self.opens.len());
        let mut open = vec![0; band.stride()];
        let mut closes = self.closes.iter().peekable();
        for edge in &self.opens {
            while let Some(closed) = closes.next_if(|close| close.at <= edge.at) {
                band.column(closed.row).into_iter().for_each(|column| open[column] -= 1);
            }
            add_histogram(counts.row(edge.row), &open);
            band.column(edge.row).into_iter().for_each(|column| open[column] += 1);
        }
        counts.finish()
    }

    fn has_fewer_pairs_than(&self, limit: usize) -> bool {
        let mut pairs = 0;
        let mut closed = 0;
        self.opens.iter().enumerate().all(|(opened, edge)| {
            closed += self.closes[closed..].iter().take_while(|close| close.at <= edge.at).count();
            pairs += opened - closed;
            pairs < limit
        })
    }
}

fn edges(order: &[u32], times: &[i64], rows: &[u32]) -> Vec<Edge> {
    order.iter().map(|&i| Edge { at: times[i as usize], row: rows[i as usize] }).collect()
}

/// The activities that occur, and for each span the place of its activity among them.
fn number_activities(spans: &[Span]) -> (Vec<u32>, Vec<u32>) {
    let mut activities = Vec::new();
    let mut places: HashMap<u32, u32> = HashMap::default();
    let place = |span: &Span| {
        *places.entry(span.activity).or_insert_with(|| {
            activities.push(span.activity);
            activities.len() as u32 - 1
        })
    };
    let rows = spans.iter().map(place).collect();
    (activities, rows)
}

fn visit_pairs(spans: &[Span], by_lo: &[u32], times: i64, cells: &mut Cells) -> Result<(), RiskError> {
    let mut open: Vec<&Span> = Vec::new();
    for span in by_lo.iter().map(|&i| &spans[i as usize]) {
        open.retain(|other| other.reach().hi > span.reach().lo);
        open.iter().try_for_each(|other| cells.add(span.activity, other.activity, Overlaps::of(span, other), times))?;
        open.push(span);
    }
    Ok(())
}
