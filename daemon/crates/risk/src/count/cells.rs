//! Sparse counts by unordered pair of activities.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use serde::{Deserialize, Serialize};

use crate::RiskError;
use crate::span::Span;

/// Numbers of pairs of executions. Each count includes the one before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Overlaps {
    /// One contains the other.
    pub nested: i64,
    /// They share an instant.
    pub meeting: i64,
    /// Their reaches touch.
    pub near: i64,
}

impl Overlaps {
    /// The one pair that two spans make, given that their reaches touch.
    #[inline]
    pub fn of(a: &Span, b: &Span) -> Self {
        let nested = (a.start <= b.start && b.end <= a.end) || (b.start <= a.start && a.end <= b.end);
        Self { nested: nested.into(), meeting: (a.start <= b.end && b.start <= a.end).into(), near: 1 }
    }

    #[inline]
    fn add(&mut self, other: Self, times: i64) {
        self.nested += other.nested * times;
        self.meeting += other.meeting * times;
        self.near += other.near * times;
    }
}

/// Unordered pairs of executions by their two activities, the lower number first. Zeros are not kept.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Cells {
    counts: HashMap<(u32, u32), Overlaps>,
    #[serde(skip)]
    limit: usize,
}

impl Cells {
    /// No pairs yet, and room for a matrix of `limit` non-zero cells.
    pub fn new(limit: usize) -> Self {
        Self { counts: HashMap::default(), limit }
    }

    pub fn limit(&self) -> usize {
        self.limit
    }

    pub fn set_limit(&mut self, limit: usize) {
        self.limit = limit;
    }

    pub fn iter(&self) -> impl Iterator<Item = (u32, u32, Overlaps)> {
        self.counts.iter().map(|(&(a, b), &overlaps)| (a, b, overlaps))
    }

    #[inline]
    pub fn add(&mut self, a: u32, b: u32, overlaps: Overlaps, times: i64) -> Result<(), RiskError> {
        let mut cell = match self.counts.entry((a.min(b), a.max(b))) {
            Entry::Occupied(cell) => cell,
            vacant => vacant.insert_entry(Overlaps::default()),
        };
        cell.get_mut().add(overlaps, times);
        if *cell.get() == Overlaps::default() {
            cell.remove();
        }
        // A pair of activities fills two cells of the matrix.
        if self.counts.len() > self.limit.div_ceil(2) {
            return Err(RiskError::TooManyCells { limit: self.limit, ids: None });
        }
        Ok(())
    }

    pub fn add_all(&mut self, other: &Self, times: i64) -> Result<(), RiskError> {
        other.iter().try_for_each(|(a, b, overlaps)| self.add(a, b, overlaps, times))
    }

    pub fn merged(self, other: Self) -> Result<Self, RiskError> {
        let (mut larger, smaller) = if self.counts.len() < other.counts.len() { (other, self) } else { (self, other) };
        larger.add_all(&smaller, 1)?;
        Ok(larger)
    }
}
