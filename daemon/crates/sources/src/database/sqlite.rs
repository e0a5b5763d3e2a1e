//! Queries to a SQLite file.

use std::path::PathBuf;

use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, OpenFlags, params_from_iter};
use serde_json::{Map, Value};

use super::window::Writers;
use super::{Database, Query, Row, Selection};

pub(super) struct Sqlite {
    path: PathBuf,
    query: Query,
}

impl Sqlite {
    pub(super) fn new(path: PathBuf, query: Query) -> Self {
        Self { path, query }
    }

    /// Opens the file each time, which is cheap, so that it is not missed when the file is replaced.
    fn query(&self, selection: Selection<'_>) -> rusqlite::Result<Vec<Row>> {
        let connection = Connection::open_with_flags(&self.path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let (sql, values) = self.query.sql(&format!("{}, q.*", self.query.cursor), selection);
        let mut statement = connection.prepare(&sql)?;
        let columns: Vec<String> = statement.column_names().map(String::from).collect();
        let rows = statement.query_map(params_from_iter(values.into_iter().map(to_sql)), |row| {
            let fields = columns.iter().enumerate().skip(1);
            let fields = fields.map(|(index, name)| Ok((name.clone(), to_json(row.get_ref(index)?))));
            let json = Value::Object(fields.collect::<rusqlite::Result<Map<_, _>>>()?).to_string();
            Ok(Row { cursor: to_json(row.get_ref(0)?), json })
        })?;
        rows.collect()
    }
}

impl Database for Sqlite {
    fn select(&mut self, selection: Selection<'_>) -> Result<Vec<Row>, String> {
        self.query(selection).map_err(|error| match error {
            // Its own text would quote the statement with what was put around it.
            rusqlite::Error::SqlInputError { msg, .. } => format!("{}: {msg}", self.path.display()),
            error => format!("{}: {error}", self.path.display()),
        })
    }

    /// SQLite has one writer at a time, so rows become visible in the order in which they were written.
    fn writers(&mut self) -> Result<Writers, String> {
        Ok(Writers::new())
    }
}

fn to_sql(value: &Value) -> Sql {
    match value {
        Value::String(text) => Sql::Text(text.clone()),
        _ => value.as_i64().map(Sql::Integer).or(value.as_f64().map(Sql::Real)).unwrap_or(Sql::Null),
    }
}

fn to_json(value: ValueRef<'_>) -> Value {
    match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(bytes) => String::from_utf8_lossy(bytes).into(),
        ValueRef::Blob(bytes) => bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>().into(),
    }
}
