//! The matrix of one scope, as people read it.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use weir_schemas::Cell;

use crate::count::{Cells, Overlaps};
use crate::estimates::Estimates;
use crate::lift::Lifts;
use crate::{Scope, Weights};

/// An activity with fewer executions has an exposure too unsteady for a top list.
pub const MIN_EXECUTIONS: i64 = 10;
/// `chance` is right only to within this factor.
const CHANCE_ERROR: f64 = 1.25;
/// How often a matrix of unrelated activities may have a pair that is surely above chance.
const FALSE_ALARM: f64 = 0.025;

weir_schemas::words! {
    /// What cells are ordered or coloured by.
    #[derive(Default)]
    pub enum Measure {
        /// Their exposure.
        #[default]
        Exposure = "exposure",
        /// How many times their chance that is.
        Chance = "chance",
    }
}

/// How far a pair's figure can be trusted, the most first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Evidence {
    /// It is measured against chance, and is surely above it.
    Sure,
    /// Both activities have [`MIN_EXECUTIONS`].
    Usual,
    /// One has fewer.
    Rare,
}

/// Counts over ordered pairs of executions, by activity. Clones are cheap.
#[derive(Clone, Debug, Default)]
pub struct Matrix {
    scope: Scope,
    /// In order of name, with their numbers of executions.
    activities: Arc<[(String, i64)]>,
    /// In order of row and column.
    counts: Arc<[Count]>,
    weights: Weights,
    row_weights: Arc<[f64]>,
    total_executions: f64,
    /// The weighted overlaps of an average execution.
    mean_exposure: f64,
    estimates: Arc<Estimates>,
    /// The share of all weighted overlaps that chance gives each cell, where the counts alone do not tell.
    chance_shares: Arc<HashMap<(u32, u32), f64>>,
}

/// A corner of a [`Matrix`] with every cell present, for a heat map.
#[derive(Clone, Debug, serde::Serialize)]
pub struct Grid {
    /// The rows, which are also the columns.
    pub activities: Vec<String>,
    /// By row, then column.
    pub exposure: Vec<Vec<f32>>,
    /// Likewise, exposure over chance, if that was asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub over_chance: Vec<Vec<f32>>,
    /// The number of activities in the whole matrix.
    pub total: usize,
}

#[derive(Clone, Copy, Debug)]
struct Count {
    row: u32,
    column: u32,
    overlaps: Overlaps,
}

impl Matrix {
    pub(crate) fn new(scope: Scope, labels: &[String], executions: &[i64], cells: &Cells) -> Self {
        let mut by_name: Vec<usize> = (0..executions.len()).filter(|&number| executions[number] > 0).collect();
        by_name.sort_unstable_by_key(|&number| &labels[number]);
        let mut places = vec![0; labels.len()];
        by_name.iter().zip(0..).for_each(|(&number, place)| places[number] = place);

        let mut counts = Vec::new();
        for (a, b, overlaps) in cells.iter() {
            let row = places[a as usize];
            let column = places[b as usize];
            if row == column {
                let Overlaps { nested, meeting, near } = overlaps;
                counts.push(Count {
                    row,
                    column,
                    overlaps: Overlaps { nested: 2 * nested, meeting: 2 * meeting, near: 2 * near },
                });
            } else {
                counts.extend([Count { row, column, overlaps }, Count { row: column, column: row, overlaps }]);
            }
        }
        counts.sort_unstable_by_key(|count| (count.row, count.column));
        let activities = by_name.into_iter().map(|number| (labels[number].clone(), executions[number])).collect();
        Self { scope, activities, counts: counts.into(), ..Self::default() }.weighted(Weights::default())
    }

    /// The matrix whose [`Self::cells`] these are. `activities` may add those that are in none, with their executions.
    pub fn of_cells(scope: Scope, weights: Weights, cells: &[Cell], activities: &[(String, i64)]) -> Self {
        let named = cells.iter().map(|cell| (&cell.activity, cell.executions));
        let by_name = BTreeMap::from_iter(activities.iter().map(|(name, count)| (name, *count)).chain(named));
        let activities = by_name.into_iter().map(|(name, count)| (name.clone(), count)).collect();
        let mut matrix = Self { scope, activities, ..Self::default() };
        let placed = |cell| Some((matrix.place_of(cell)?, cell));
        let placed: BTreeMap<(u32, u32), &Cell> = cells.iter().filter_map(placed).collect();
        let count = |(&(row, column), cell): (&(u32, u32), &&Cell)| {
            let meeting = cell.complete.saturating_add(cell.partial);
            let overlaps = Overlaps { nested: cell.complete, meeting, near: meeting.saturating_add(cell.almost) };
            Count { row, column, overlaps }
        };
        matrix.counts = placed.iter().map(count).collect();
        let matrix = matrix.weighted(weights);
        let overlaps = matrix.mean_exposure * matrix.total_executions;
        let shares = placed.iter().map(|(&place, cell)| (place, cell.chance * cell.executions as f64 / overlaps));
        let estimates = Estimates { lifts: Lifts::of_cells(cells), ..Estimates::default() };
        Self { chance_shares: Arc::new(shares.collect()), estimates: Arc::new(estimates), ..matrix }
    }

    /// The same counts under other weights.
    #[must_use]
    pub fn weighted(mut self, weights: Weights) -> Self {
        self.weights = weights;
        let mut row_weights = vec![0.0; self.activities.len()];
        self.counts.iter().for_each(|count| row_weights[count.row as usize] += self.weigh(count));
        let total_executions = self.executions() as f64;
        let mean_exposure = (row_weights.iter().sum::<f64>() / total_executions).max(f64::MIN_POSITIVE);
        Self { row_weights: row_weights.into(), total_executions, mean_exposure, ..self }
    }

    /// The same counts with the failure lift that `other` has, and what it knows of shared resources.
    #[must_use]
    pub fn with_estimates_of(self, other: &Self) -> Self {
        self.with_estimates(other.estimates.clone())
    }

    pub(crate) fn with_estimates(self, estimates: Arc<Estimates>) -> Self {
        let mut shares = HashMap::default();
        if self.scope == Scope::SameResource {
            let weight = |(activity, other, length): (&str, &str, f64)| {
                let cell = (self.place(activity)?, self.place(other)?);
                Some((cell, length * self.executions_of(cell.0) * self.executions_of(cell.1)))
            };
            let mut weights = Vec::from_iter(estimates.sharing.iter().filter_map(weight));
            weights.sort_unstable_by_key(|&(cell, _)| cell);
            let total: f64 = weights.iter().map(|(_, weight)| weight).sum();
            shares.extend(weights.into_iter().map(|(cell, weight)| (cell, weight / total)));
        }
        Self { estimates, chance_shares: Arc::new(shares), ..self }
    }

    /// Each activity and its number of executions, in order of name.
    pub fn activities(&self) -> &[(String, i64)] {
        &self.activities
    }

    /// The number of executions.
    pub fn executions(&self) -> i64 {
        self.activities.iter().map(|(_, executions)| executions).sum()
    }

    /// The number of non-zero cells.
    pub fn len(&self) -> usize {
        self.counts.len()
    }

    /// Whether nothing overlapped.
    pub fn is_empty(&self) -> bool {
        self.counts.is_empty()
    }

    /// The number of unordered pairs of executions that overlap.
    pub fn overlapping_pairs(&self) -> i64 {
        self.counts.iter().map(|count| count.overlaps.near).sum::<i64>() / 2
    }

    /// Every non-zero cell, in order of activity and other.
    pub fn cells(&self) -> impl Iterator<Item = Cell> + use<> {
        let matrix = self.clone();
        (0..self.len()).map(move |index| matrix.describe(&matrix.counts[index]))
    }

    /// The `limit` pairs of highest exposure, each once and seen from its more exposed side.
    ///
    /// Pairs in which an activity has fewer than [`MIN_EXECUTIONS`] are left to [`Self::top_rare`].
    pub fn top(&self, limit: usize) -> Vec<Cell> {
        self.most_exposed(limit, false)
    }

    /// Like [`Self::top`], for the pairs that it leaves out.
    pub fn top_rare(&self, limit: usize) -> Vec<Cell> {
        self.most_exposed(limit, true)
    }

    /// The `limit` pairs that are furthest above chance, of those that surely are above it. Each is there once.
    pub fn above_chance(&self, limit: usize) -> Vec<Cell> {
        self.highest(self.pairs().filter(|count| self.is_above_chance(count)).collect(), Measure::Chance, limit)
    }

    /// The pairs in which an activity is `wanted`, each once, and how many there are. Only those at `ranks` are given.
    ///
    /// They come by their [`Evidence`], and then the highest by `measure` first.
    pub fn ranked(
        &self,
        measure: Measure,
        wanted: impl Fn(&str) -> bool,
        ranks: Range<usize>,
    ) -> (Vec<(Cell, Evidence)>, usize) {
        let pairs = self.ranked_pairs(measure, &self.marks(wanted));
        let page = pairs.iter().take(ranks.end).skip(ranks.start);
        (page.map(|count| (self.describe(count), self.evidence(count, measure))).collect(), pairs.len())
    }

    /// Every non-zero cell, the highest by `measure` first.
    pub fn cells_by(&self, measure: Measure) -> Vec<Cell> {
        self.highest(self.counts.iter().collect(), measure, usize::MAX)
    }

    /// The `limit` cells whose overlap most surely goes with failure: those with a `lift_low` above 1.
    pub fn harmful(&self, limit: usize) -> Vec<Cell> {
        self.estimates.lifts.harmful().filter_map(|(activity, other)| self.cell(activity, other)).take(limit).collect()
    }

    /// One cell, unless it is zero.
    pub fn cell(&self, activity: &str, other: &str) -> Option<Cell> {
        let cell = (self.place(activity)?, self.place(other)?);
        let index = self.counts.binary_search_by_key(&cell, |count| (count.row, count.column)).ok()?;
        Some(self.describe(&self.counts[index]))
    }

    /// Exposure among the `limit` most exposed of the activities that are `wanted`, those too rare to judge last.
    pub fn grid(&self, measure: Measure, limit: usize, wanted: impl Fn(&str) -> bool) -> Grid {
        let mut shown: Vec<usize> = (0..self.activities.len()).filter(|&i| wanted(&self.activities[i].0)).collect();
        shown.sort_by_key(|&i| {
            let executions = self.activities[i].1;
            Reverse((executions >= MIN_EXECUTIONS, (self.row_weights[i] / executions as f64).to_bits()))
        });
        shown.truncate(limit);
        self.grid_of(&shown, measure)
    }

    /// The grid of the first `limit` activities that the [ranked](Self::ranked) pairs name.
    pub fn ranked_grid(&self, measure: Measure, limit: usize, wanted: impl Fn(&str) -> bool) -> Grid {
        let is_wanted = self.marks(wanted);
        let mut is_shown = vec![false; self.activities.len()];
        let named = self.ranked_pairs(measure, &is_wanted).into_iter().flat_map(|count| {
            let [row, column] = [count.row as usize, count.column as usize];
            if is_wanted[row] { [row, column] } else { [column, row] }
        });
        let shown = named.filter(|&place| !std::mem::replace(&mut is_shown[place], true)).take(limit);
        self.grid_of(&Vec::from_iter(shown), measure)
    }

    fn grid_of(&self, shown: &[usize], measure: Measure) -> Grid {
        let mut places = vec![None; self.activities.len()];
        shown.iter().enumerate().for_each(|(place, &i)| places[i] = Some(place));

        let values = |measure| {
            let mut values = vec![vec![0.0; shown.len()]; shown.len()];
            for count in self.counts.iter() {
                if let Some((row, column)) = places[count.row as usize].zip(places[count.column as usize]) {
                    values[row][column] = self.measure(count, measure) as f32;
                }
            }
            values
        };
        Grid {
            activities: shown.iter().map(|&i| self.activities[i].0.clone()).collect(),
            exposure: values(Measure::Exposure),
            over_chance: if measure == Measure::Chance { values(measure) } else { Vec::new() },
            total: self.activities.len(),
        }
    }

    fn place(&self, activity: &str) -> Option<u32> {
        self.activities.binary_search_by_key(&activity, |(name, _)| name.as_str()).ok().map(|place| place as u32)
    }

    fn place_of(&self, cell: &Cell) -> Option<(u32, u32)> {
        self.place(&cell.activity).zip(self.place(&cell.other))
    }

    fn executions_of(&self, place: u32) -> f64 {
        self.activities[place as usize].1 as f64
    }

    /// Each pair once, from its rarer and so more exposed side.
    fn pairs(&self) -> impl Iterator<Item = &Count> {
        let rarity = |place: u32| (self.activities[place as usize].1, place);
        self.counts.iter().filter(move |count| rarity(count.row) <= rarity(count.column))
    }

    /// By place, whether each activity is `wanted`.
    fn marks(&self, wanted: impl Fn(&str) -> bool) -> Vec<bool> {
        self.activities.iter().map(|(name, _)| wanted(name)).collect()
    }

    fn ranked_pairs(&self, measure: Measure, is_wanted: &[bool]) -> Vec<&Count> {
        let has_wanted = |count: &&Count| is_wanted[count.row as usize] || is_wanted[count.column as usize];
        let mut pairs = Vec::from_iter(self.pairs().filter(has_wanted));
        pairs.sort_by_cached_key(|count| {
            (self.evidence(count, measure), Reverse(self.measure(count, measure).to_bits()))
        });
        pairs
    }

    fn evidence(&self, count: &Count, measure: Measure) -> Evidence {
        if self.activities[count.row as usize].1 < MIN_EXECUTIONS {
            Evidence::Rare
        } else if measure == Measure::Chance && self.is_above_chance(count) {
            Evidence::Sure
        } else {
            Evidence::Usual
        }
    }

    fn is_above_chance(&self, count: &Count) -> bool {
        let threshold = (self.activities.len().pow(2) as f64 / 2.0 / FALSE_ALARM).ln();
        let [rows, columns] = [count.row, count.column].map(|place| self.executions_of(place));
        // A pair within one activity counts twice.
        let once = if count.row == count.column { 0.5 } else { 1.0 };
        let found = once * self.weigh(count);
        // A few long executions sway the count, and the more so the fewer there are.
        let sway = (2.0 * (1.0 / rows + 1.0 / columns).sqrt()).exp();
        let expected = once * self.chance(count) * rows * CHANCE_ERROR * sway;
        // Chernoff's bound on the tail of a Poisson count.
        rows >= MIN_EXECUTIONS as f64
            && found > expected
            && found * (found / expected).ln() - found + expected > threshold
    }

    fn most_exposed(&self, limit: usize, rare: bool) -> Vec<Cell> {
        let pairs = self.pairs().filter(|count| (self.activities[count.row as usize].1 < MIN_EXECUTIONS) == rare);
        self.highest(pairs.collect(), Measure::Exposure, limit)
    }

    fn highest(&self, mut counts: Vec<&Count>, measure: Measure, limit: usize) -> Vec<Cell> {
        // Floats that are not negative sort as their bits do.
        let rank = |count: &&Count| (Reverse(self.measure(count, measure).to_bits()), count.row, count.column);
        if counts.len() > limit {
            counts.select_nth_unstable_by_key(limit, rank);
            counts.truncate(limit);
        }
        counts.sort_by_cached_key(rank);
        counts.into_iter().map(|count| self.describe(count)).collect()
    }

    fn measure(&self, count: &Count, measure: Measure) -> f64 {
        let exposure = self.weigh(count) / self.executions_of(count.row);
        match measure {
            Measure::Exposure => exposure,
            Measure::Chance => exposure / self.chance(count).max(f64::MIN_POSITIVE),
        }
    }

    fn weigh(&self, count: &Count) -> f64 {
        let Overlaps { nested, meeting, near } = count.overlaps;
        self.weights.complete * nested as f64
            + self.weights.partial * (meeting - nested) as f64
            + self.weights.almost * (near - meeting) as f64
    }

    /// Two executions at unrelated times overlap in proportion to the sum of their lengths, and an activity's total
    /// exposure gives away its length. Unlike measured lengths, that also allows for busy and quiet hours.
    fn chance(&self, count: &Count) -> f64 {
        if let Some(share) = self.chance_shares.get(&(count.row, count.column)) {
            return share * self.mean_exposure * self.total_executions / self.executions_of(count.row);
        }
        let row = count.row as usize;
        let column = count.column as usize;
        let executions = |place: usize| self.activities[place].1 as f64;
        let [a, b] = [row, column].map(|place| self.row_weights[place] / executions(place) / self.mean_exposure);
        // The sum can fall to nothing for activities that run in quiet hours.
        let floor = a.min(1.0) * b.min(1.0) / 2.0;
        (a + b - 1.0).max(floor) * self.mean_exposure * executions(column) / self.total_executions
    }

    fn describe(&self, count: &Count) -> Cell {
        let row = count.row as usize;
        let column = count.column as usize;
        let (activity, executions) = &self.activities[row];
        let (other, _) = &self.activities[column];
        let Overlaps { nested, meeting, near } = count.overlaps;
        let exposure = self.weigh(count) / *executions as f64;
        let mut cell = Cell {
            activity: activity.clone(),
            other: other.clone(),
            complete: nested,
            partial: meeting - nested,
            almost: near - meeting,
            executions: *executions,
            exposure,
            risk: exposure.min(1.0),
            chance: self.chance(count),
            ..Cell::default()
        };
        self.estimates.lifts.annotate(&mut cell);
        cell
    }
}
