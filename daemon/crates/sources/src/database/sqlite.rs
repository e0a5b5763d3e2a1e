//! Queries to a SQLite file.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use rusqlite::types::{Value as Sql, ValueRef};
use rusqlite::{Connection, ErrorCode, OpenFlags, params_from_iter};
use serde_json::{Map, Value};

use super::window::Writers;
use super::{Database, Query, Row, Selection};
use crate::files::Stamp;

pub(super) struct Sqlite {
    path: PathBuf,
    query: Query,
}

impl Sqlite {
    pub(super) fn new(path: PathBuf, query: Query) -> Self {
        Self { path, query }
    }

    /// Opens the file each time, which is cheap, so that it is not missed when the file is replaced.
    fn open_and_query(&self, selection: Selection<'_>) -> rusqlite::Result<Vec<Row>> {
        let open =
            |name| Connection::open_with_flags(name, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI);
        let path = std::path::absolute(&self.path).unwrap_or_default();
        let uri = format!("file:{}", percent_encode(path.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC));
        let ask = || open(uri.clone()).and_then(|connection| self.query(&connection, selection));
        match ask() {
            Err(error) if matches!(error.sqlite_error_code(), Some(ErrorCode::CannotOpen | ErrorCode::ReadOnly)) => {
                // A file in WAL mode needs its log beside it, which a reader cannot make in a read-only folder. With no
                // log it is whole by itself, and can be read without locks as long as no writer turns up meanwhile.
                let Some(before) = self.stamp_if_closed() else { return ask() };
                let rows = open(format!("{uri}?immutable=1")).and_then(|connection| self.query(&connection, selection));
                if self.stamp_if_closed() == Some(before) { rows } else { ask() }
            }
            answer => answer,
        }
    }

    /// The state of the file, if no writer has a log or a journal beside it.
    fn stamp_if_closed(&self) -> Option<Stamp> {
        let file = self.path.canonicalize().ok()?;
        let exists_with = |suffix| PathBuf::from(OsString::from_iter([file.as_os_str(), OsStr::new(suffix)])).exists();
        Stamp::at(&file).filter(|_| !exists_with("-wal") && !exists_with("-journal"))
    }

    fn query(&self, connection: &Connection, selection: Selection<'_>) -> rusqlite::Result<Vec<Row>> {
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
        self.open_and_query(selection).map_err(|error| match error {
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
