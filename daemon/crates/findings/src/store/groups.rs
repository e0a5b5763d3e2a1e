//! How many findings there are of each sort. The counts are in memory, as reading a million rows takes seconds.

use std::collections::BTreeMap;

use rusqlite::Connection;
use serde::Serialize;
use weir_schemas::{Finding, FindingKind, FindingStatus, Severity};

use super::row::word;

/// What the findings of one group have in common.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[expect(missing_docs, reason = "documented on `Finding`")]
pub struct Group {
    pub rule: String,
    pub step: String,
    pub process: Option<String>,
    pub kind: FindingKind,
    pub severity: Severity,
    pub status: FindingStatus,
}

/// The size of each group, or a change to it. None is zero.
#[derive(Debug, Default)]
pub struct GroupSizes(pub BTreeMap<Group, i64>);

impl Group {
    pub(super) fn of(finding: &Finding) -> Self {
        let Finding { rule, step, process, kind, severity, status, .. } = finding;
        Self {
            rule: rule.clone(),
            step: step.clone(),
            process: process.clone(),
            kind: *kind,
            severity: *severity,
            status: *status,
        }
    }
}

impl GroupSizes {
    pub fn read(connection: &Connection) -> rusqlite::Result<Self> {
        let sql =
            "SELECT rule, step, process, kind, severity, status, count(*) FROM findings GROUP BY 1, 2, 3, 4, 5, 6";
        let mut select = connection.prepare(sql)?;
        let sizes = select.query_map([], |row| {
            let group = Group {
                rule: row.get(0)?,
                step: row.get(1)?,
                process: row.get(2)?,
                kind: word(row, 3, FindingKind::from_word)?,
                severity: word(row, 4, Severity::from_word)?,
                status: word(row, 5, FindingStatus::from_word)?,
            };
            Ok((group, row.get(6)?))
        })?;
        sizes.collect::<Result<_, _>>().map(Self)
    }

    pub fn add(&mut self, group: Group, count: i64) {
        let size = self.0.remove(&group).unwrap_or(0) + count;
        if size != 0 {
            self.0.insert(group, size);
        }
    }
}
