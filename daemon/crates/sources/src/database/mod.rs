//! The database source: a query that is polled, with a cursor among the positions.

mod connection_string;
mod history;
mod postgresql;
mod sqlite;
#[cfg(test)]
mod tests;
mod window;

use std::path::PathBuf;
use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use weir_decode::{Decoder, Messages};
use weir_expr::Period;

pub use self::history::{Engine, HistorySettings, HistorySource};
use self::postgresql::Postgres;
use self::sqlite::Sqlite;
use self::window::{CursorWindow, Writers};
use super::link::{restore, store};
use super::poll::{self, Changes, Poll, PollError};
use super::secret::Hidden;
use super::{ExistsChecks, Link, Secret, SettingsError, Source, SourceError};

/// The key of the one position.
const CURSOR: &str = "cursor";
/// How often to look while rows wait to settle.
const PAUSE: Duration = Duration::from_millis(250);

/// Events from the rows of a query. Its columns are read like the fields of a JSON record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DatabaseSettings {
    /// A SQLite file, which is opened read-only.
    pub sqlite: Option<PathBuf>,
    /// A PostgreSQL server, such as `"host=db user=weir dbname=payments sslmode=verify-full"` or a `postgresql://` URL.
    pub postgres: Option<Hidden>,
    /// The password for `postgres`.
    pub password: Option<Secret>,
    /// The rows whose cursor is above `$1`, such as `select id, file, activity, time from steps where id > $1`.
    pub query: String,
    /// A column of the query that grows with each new row, such as a serial id or the time of insertion.
    pub cursor: String,
    /// The value of `$1` on the first run. A cursor that is a time needs one, such as `"2026-01-01"`.
    #[serde(default = "default_start")]
    pub start: Value,
    /// Paths to look for with each event.
    #[serde(default)]
    pub exists: ExistsChecks,
    /// How often to ask.
    #[serde(default = "default_every")]
    pub every: Period,
    /// How long after a row another with a lower cursor may still begin to be written.
    #[serde(default = "default_settle")]
    pub settle: Period,
    /// What the certificates that `postgres` names are relative to.
    #[serde(skip)]
    pub folder: PathBuf,
}

fn default_start() -> Value {
    0.into()
}

fn default_every() -> Period {
    Period::from_secs(1)
}

fn default_settle() -> Period {
    Period::from_secs(10)
}

/// Polls a query.
pub struct DatabaseSource {
    settings: DatabaseSettings,
    decoder: Decoder,
}

impl DatabaseSource {
    /// Checks the settings and reads the password. It does not connect.
    pub fn new(settings: DatabaseSettings, decoder: Decoder) -> Result<Self, SettingsError> {
        if !settings.query.contains("$1") {
            return Err(SettingsError(format!(
                "query: it must use the cursor, as in `where {} > $1`",
                settings.cursor
            )));
        }
        if !settings.start.is_string() && !settings.start.is_number() {
            return Err(SettingsError("start: give a number, or text in quotes".into()));
        }
        open(&settings)?;
        Ok(Self { settings, decoder })
    }
}

impl Source for DatabaseSource {
    fn run(&mut self, link: &Link) -> Result<(), SourceError> {
        let window = match link.saved.get(CURSOR) {
            Some(saved) => restore(CURSOR, saved)?,
            None => CursorWindow::new(self.settings.start.clone()),
        };
        let database = open(&self.settings).map_err(|error| SourceError::Failed(error.to_string()))?;
        let settings = self.settings.clone();
        let batch = self.decoder.messages();
        let poller = QueryPoller { name: link.name.to_string(), settings, database, window, batch };
        poll::run(poller, "query", self.settings.every.duration(), link)
    }
}

fn open(settings: &DatabaseSettings) -> Result<Box<dyn Database>, SettingsError> {
    let query = Query::new(&settings.query, &settings.cursor);
    match (&settings.sqlite, &settings.postgres) {
        (Some(path), None) => Ok(Box::new(Sqlite::new(path.clone(), query))),
        (None, Some(server)) => {
            Ok(Box::new(Postgres::new(&server.0, &settings.folder, settings.password.as_ref(), query)?))
        }
        _ => Err(SettingsError("give one of `sqlite` and `postgres`".into())),
    }
}

/// The user's query and its cursor column, as pieces of SQL.
struct Query {
    rows: String,
    cursor: String,
}

/// Some rows of the query, with `$1` bound to `after`.
#[derive(Clone, Copy)]
enum Selection<'a> {
    /// The first `limit` in the order of their cursors, and none beyond `through`.
    First { after: &'a Value, through: Option<&'a Value>, limit: usize },
    /// The one with the highest cursor.
    Newest { after: &'a Value },
}

impl Query {
    fn new(query: &str, cursor: &str) -> Self {
        Self {
            // On lines of its own, as it may end in a comment.
            rows: format!("(\n{}\n) as q", query.trim_end().trim_end_matches(';')),
            cursor: format!("q.\"{}\"", cursor.replace('"', "\"\"")),
        }
    }

    /// A statement and its parameters.
    fn sql<'a>(&self, columns: &str, selection: Selection<'a>) -> (String, Vec<&'a Value>) {
        let Self { rows, cursor } = self;
        let (clauses, parameters) = match selection {
            Selection::First { after, through: None, limit } => {
                (format!("order by {cursor} limit {limit}"), vec![after])
            }
            Selection::First { after, through: Some(through), limit } => {
                (format!("where {cursor} <= $2 order by {cursor} limit {limit}"), vec![after, through])
            }
            Selection::Newest { after } => (format!("order by {cursor} desc limit 1"), vec![after]),
        };
        (format!("select {columns} from {rows} {clauses}"), parameters)
    }
}

/// Connects when it is first asked, and again after an error. Errors are fit to be shown.
trait Database: Send {
    fn select(&mut self, selection: Selection<'_>) -> Result<Vec<Row>, String>;

    /// The transactions that have written and have not ended.
    fn writers(&mut self) -> Result<Writers, String>;
}

struct Row {
    cursor: Value,
    /// All columns, as a JSON object.
    json: String,
}

struct QueryPoller {
    name: String,
    settings: DatabaseSettings,
    database: Box<dyn Database>,
    window: CursorWindow,
    batch: Messages,
}

impl Poll for QueryPoller {
    fn poll(&mut self) -> Result<Changes, PollError> {
        let before = store(&self.window);
        let (rows, more) = self.window.advance(&mut *self.database, self.settings.settle.duration(), Instant::now())?;
        if self.window.is_waiting() {
            std::thread::sleep(PAUSE);
        }
        for Row { cursor, mut json } in rows {
            if !self.settings.exists.0.is_empty() {
                json = self.with_checks(&json).map_err(PollError::Permanent)?;
            }
            self.batch.push(Some(json.as_bytes()), || format!("{}:{}={cursor}", self.name, self.settings.cursor));
        }
        let after = store(&self.window);
        let positions = Vec::from_iter((after != before).then(|| (CURSOR.into(), Some(after))));
        Ok(Changes { decoded: self.batch.finish(), positions, more })
    }
}

impl QueryPoller {
    /// The row with the outcomes of the exists checks. They are appended, so that no number passes through a float.
    fn with_checks(&self, json: &str) -> Result<String, String> {
        let Ok(mut fields) = serde_json::from_str::<Map<String, Value>>(json) else { return Ok(json.into()) };
        let checks = &self.settings.exists;
        let mut json = json.strip_suffix('}').unwrap_or(json).to_owned();
        checks.unknown_field(|field| fields.contains_key(field)).map_or(Ok(()), Err)?;
        checks.apply(&mut fields);
        for attribute in checks.0.keys() {
            json += &format!(",{}:{}", Value::from(attribute.as_str()), fields[attribute]);
        }
        Ok(json + "}")
    }
}
