//! A finding as the store holds it.

use rusqlite::types::FromSqlError;
use rusqlite::{Connection, Params, Row, params};
use weir_schemas::{Finding, FindingKind, FindingStatus, Severity, Time};

/// A row of `findings`. `schema.sql` says what the columns mean.
#[derive(Clone, Debug, PartialEq)]
pub struct FindingRow {
    pub change: i64,
    pub finding: Finding,
    pub stream: String,
    pub position: i64,
    pub announced: Option<i64>,
}

impl FindingRow {
    /// The rows that `sql`, a `SELECT * FROM findings`, finds.
    pub fn select(connection: &Connection, sql: &str, params: impl Params) -> rusqlite::Result<Vec<Self>> {
        connection.prepare_cached(sql)?.query_map(params, Self::read)?.collect()
    }

    pub fn read(row: &Row<'_>) -> rusqlite::Result<Self> {
        let finding = Finding {
            id: row.get(1)?,
            time: Time(row.get(2)?),
            rule: row.get(3)?,
            case: row.get(4)?,
            step: row.get(5)?,
            kind: word(row, 6, FindingKind::from_word)?,
            severity: word(row, 7, Severity::from_word)?,
            status: word(row, 8, FindingStatus::from_word)?,
            message: row.get(9)?,
            process: row.get(10)?,
        };
        Ok(Self { change: row.get(0)?, finding, stream: row.get(11)?, position: row.get(12)?, announced: row.get(13)? })
    }

    /// Adds it, in place of any row with its stream and id.
    pub fn write(&self, connection: &Connection) -> rusqlite::Result<()> {
        let Finding { id, time, rule, case, step, kind, severity, status, message, process } = &self.finding;
        let kind = kind.as_str();
        let severity = severity.as_str();
        let status = status.as_str();
        let Self { change, stream, position, announced, .. } = self;
        let row = params![
            change, id, time.0, rule, case, step, kind, severity, status, message, process, stream, position, announced
        ];
        connection.prepare_cached("REPLACE INTO findings VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?)")?.execute(row).map(drop)
    }
}

pub fn word<T>(row: &Row<'_>, column: usize, from_word: fn(&str) -> Option<T>) -> rusqlite::Result<T> {
    Ok(from_word(row.get_ref(column)?.as_str()?).ok_or(FromSqlError::InvalidType)?)
}
