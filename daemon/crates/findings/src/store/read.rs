//! Questions to the store.

use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags, params, params_from_iter};
use serde::Deserialize;
use weir_schemas::{Finding, FindingKind, FindingStatus, Severity, Time};

use super::row::FindingRow;
use super::{At, FindingStoreError, Group};

const DEFAULT_PAGE: u32 = 10_000;
const MAX_PAGE: u32 = 100_000;

/// Which findings to list. Each field that is set must match.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(missing_docs, reason = "documented on `Finding`")]
pub struct Query {
    pub id: Option<String>,
    /// Several ids, with commas between them.
    pub ids: Option<String>,
    pub rule: Option<String>,
    pub process: Option<String>,
    pub case: Option<String>,
    pub step: Option<String>,
    pub kind: Option<FindingKind>,
    pub severity: Option<Severity>,
    pub status: Option<FindingStatus>,
    /// The stream that reported it.
    pub stream: Option<String>,
    /// The earliest time.
    pub since: Option<Time>,
    /// The latest time.
    pub until: Option<Time>,
    /// How many to give: 10,000 unless set, and 100,000 at most.
    pub limit: Option<u32>,
    /// How many to pass over first.
    pub offset: Option<u32>,
    /// Their order.
    #[serde(default)]
    pub sort: Sort,
}

/// An order of findings. Ties come newest first.
#[derive(Clone, Copy, Debug, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sort {
    /// By falling time.
    #[default]
    Newest,
    /// By rising time.
    Oldest,
    /// The gravest first.
    Severity,
    /// By rule, then step.
    Rule,
    /// By case.
    Case,
}

/// Reads what has been committed.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    connection: Connection,
}

impl Reader {
    pub(super) fn open(path: &Path) -> Result<Self, FindingStoreError> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        Ok(Self { path: path.into(), connection: Connection::open_with_flags(path, flags).at(path)? })
    }

    /// A page of the findings that match, and how many match in all, as of one moment.
    pub(super) fn list(&self, query: &Query) -> Result<(Vec<Finding>, i64), FindingStoreError> {
        let _one_view = self.connection.unchecked_transaction().at(&self.path)?;
        let (condition, values) = query.condition();
        let count = format!("SELECT count(*) FROM findings WHERE {condition}");
        let total = self.connection.query_row(&count, params_from_iter(&values), |row| row.get(0)).at(&self.path)?;
        Ok((self.page(query)?, total))
    }

    pub(super) fn page(&self, query: &Query) -> Result<Vec<Finding>, FindingStoreError> {
        let (condition, values) = query.condition();
        let order = query.sort.sql();
        let limit = query.limit.unwrap_or(DEFAULT_PAGE).min(MAX_PAGE);
        let offset = query.offset.unwrap_or(0);
        let sql =
            format!("SELECT * FROM findings WHERE {condition} ORDER BY {order}, id LIMIT {limit} OFFSET {offset}");
        let rows = FindingRow::select(&self.connection, &sql, params_from_iter(&values)).at(&self.path)?;
        Ok(rows.into_iter().map(|stored| stored.finding).collect())
    }

    /// Has `read` go through every finding as of one moment, by time and id, without holding them all in memory.
    pub fn all<T>(&self, read: impl FnOnce(&mut dyn Iterator<Item = Finding>) -> T) -> Result<T, FindingStoreError> {
        let mut all = self.connection.prepare("SELECT * FROM findings ORDER BY time, id").at(&self.path)?;
        let mut outcome = Ok(());
        let rows = all.query_map([], FindingRow::read).at(&self.path)?;
        let result =
            read(&mut rows.map_while(|row| row.map_err(|error| outcome = Err(error)).ok()).map(|row| row.finding));
        outcome.map(|()| result).at(&self.path)
    }

    /// The next findings to push after the given change, each with its own.
    pub(crate) fn news(&self, after: i64, limit: u32) -> Result<Vec<(i64, Finding)>, FindingStoreError> {
        let sql = "SELECT * FROM findings WHERE announced IS NOT NULL AND change > ? ORDER BY change LIMIT ?";
        self.numbered(sql, params![after, limit])
    }

    /// How many wait to be pushed after the given change.
    pub(crate) fn count_news(&self, after: i64) -> Result<i64, FindingStoreError> {
        let sql = "SELECT count(*) FROM findings WHERE announced IS NOT NULL AND change > ?";
        self.connection.query_row(sql, [after], |row| row.get(0)).at(&self.path)
    }

    /// Like [`Self::news`], for those that were announced from `since` on and are still open.
    pub(crate) fn still_open(
        &self,
        after: i64,
        since: Time,
        limit: u32,
    ) -> Result<Vec<(i64, Finding)>, FindingStoreError> {
        let sql = "SELECT * FROM findings WHERE announced IS NOT NULL AND change > ? AND announced >= ?
                   AND status = 'open' ORDER BY change LIMIT ?";
        self.numbered(sql, params![after, since.0, limit])
    }

    fn numbered(&self, sql: &str, params: impl rusqlite::Params) -> Result<Vec<(i64, Finding)>, FindingStoreError> {
        let rows = FindingRow::select(&self.connection, sql, params).at(&self.path)?;
        Ok(rows.into_iter().map(|stored| (stored.change, stored.finding)).collect())
    }
}

impl Sort {
    fn sql(self) -> &'static str {
        match self {
            Self::Newest => "time DESC",
            Self::Oldest => "time",
            Self::Severity => "severity != 'critical', severity != 'error', severity != 'warning', time DESC",
            Self::Rule => "rule, step, time DESC",
            Self::Case => r#""case", time DESC"#,
        }
    }
}

impl Query {
    /// Whether it tests only what the findings of a [`Group`] have in common.
    pub(super) fn selects_whole_groups(&self) -> bool {
        let texts = [&self.id, &self.ids, &self.case, &self.stream];
        texts.iter().all(|text| text.is_none()) && self.since.is_none() && self.until.is_none()
    }

    pub(super) fn selects(&self, group: &Group) -> bool {
        self.rule.as_ref().is_none_or(|rule| *rule == group.rule)
            && self.step.as_ref().is_none_or(|step| *step == group.step)
            && (self.process.is_none() || self.process == group.process)
            && self.kind.is_none_or(|kind| kind == group.kind)
            && self.severity.is_none_or(|severity| severity == group.severity)
            && self.status.is_none_or(|status| status == group.status)
    }

    /// An SQL condition and the values to bind to it.
    fn condition(&self) -> (String, Vec<&str>) {
        let tests = [
            ("id", self.id.as_deref()),
            ("rule", self.rule.as_deref()),
            ("process", self.process.as_deref()),
            ("case", self.case.as_deref()),
            ("step", self.step.as_deref()),
            ("kind", self.kind.map(FindingKind::as_str)),
            ("severity", self.severity.map(Severity::as_str)),
            ("status", self.status.map(FindingStatus::as_str)),
            ("stream", self.stream.as_deref()),
        ];
        let (mut parts, mut values): (Vec<_>, Vec<_>) =
            tests.into_iter().filter_map(|(column, value)| Some((format!("\"{column}\" = ?"), value?))).unzip();
        if let Some(ids) = &self.ids {
            parts.push(format!("id IN (?{})", ", ?".repeat(ids.matches(',').count())));
            values.extend(ids.split(','));
        }
        parts.extend(self.since.map(|since| format!("time >= {}", since.0)));
        parts.extend(self.until.map(|until| format!("time <= {}", until.0)));
        (if parts.is_empty() { "true".into() } else { parts.join(" AND ") }, values)
    }
}
