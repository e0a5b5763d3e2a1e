//! What tasks tell the driver.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};
use weir_collisions::{Pool, Strikes, SuspectRow};
use weir_pipeline::{Counted, Reading};
use weir_rules::RuleStatistics;
use weir_schemas::{Events, Time};

use crate::notes::Note;

/// Tasks that each have their own figure in a note would otherwise flood the user.
const MAX_NOTES: usize = 20;

#[derive(Serialize, Deserialize)]
#[expect(clippy::large_enum_variant, reason = "a task makes only a few")]
pub enum Report {
    Summary(Box<Summary>),
    Sample(Events),
    /// Some of the executions that ended last, and some that were taken back.
    Latest(Events, Events),
    Pool(Pool),
    /// One for each claim.
    Strikes(Vec<Strikes>),
    Suspects(Vec<SuspectRow>),
}

/// What some tasks have seen of a log.
#[derive(Default, Serialize, Deserialize)]
pub struct Summary {
    pub records: u64,
    pub reading: Reading,
    /// The decoded rows that wait for a further stage.
    pub rows: usize,
    pub counted: Counted,
    pub newest_end: Option<Time>,
    pub has_failures: bool,
    /// For suspects, the activities of the executions.
    pub activities: BTreeSet<String>,
    /// The time of the first event that the rules get.
    pub first: Option<Time>,
    pub rules: Vec<RuleStatistics>,
    /// For `conform`, one event of each sort, by a hash of that.
    pub specimens: BTreeMap<u128, Events>,
    /// For `conform`, how often a row is later, and how often earlier, than the row of its case before it.
    pub steps_on: u64,
    pub steps_back: u64,
    /// The cases that have a verdict.
    pub verdicts: usize,
    /// Why a task had nothing to check.
    pub why_unchecked: Option<String>,
    pub notes: BTreeSet<Note>,
}

impl Summary {
    pub fn merge(&mut self, other: Self) {
        self.records += other.records;
        self.reading.merge(other.reading);
        self.rows += other.rows;
        self.counted.coverage.merge(other.counted.coverage);
        self.counted.work += other.counted.work;
        self.newest_end = self.newest_end.max(other.newest_end);
        self.has_failures |= other.has_failures;
        self.activities.extend(other.activities);
        self.first = self.first.into_iter().chain(other.first).min();
        merge_rules(&mut self.rules, &other.rules);
        self.specimens.extend(other.specimens);
        self.steps_on += other.steps_on;
        self.steps_back += other.steps_back;
        self.verdicts += other.verdicts;
        self.why_unchecked = self.why_unchecked.take().or(other.why_unchecked);
        self.notes.extend(other.notes);
        while self.notes.len() > MAX_NOTES {
            self.notes.pop_last();
        }
    }

    /// Whether the rows of cases come in order of time, as they do not after a shuffle.
    pub fn is_in_order(&self) -> bool {
        self.steps_on > 10 * self.steps_back
    }
}

pub fn merge_rules(totals: &mut Vec<RuleStatistics>, others: &[RuleStatistics]) {
    for other in others {
        match totals.iter_mut().find(|total| total.rule == other.rule) {
            Some(total) => total.merge(other),
            None => totals.push(other.clone()),
        }
    }
}
