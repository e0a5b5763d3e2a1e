//! Queries to a PostgreSQL server.

use std::error::Error;
use std::path::Path;
use std::time::Duration;

use bytes::BytesMut;
use postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Config};
use postgres_openssl::MakeTlsConnector;
use serde_json::Value;

use super::window::Writers;
use super::{Database, Query, Row, Selection, connection_string};
use crate::{Secret, SettingsError};

/// A pooler may hand the connection to the application next, so nothing that is set may outlast the transaction.
const BEGIN: &str = "begin read only; set local statement_timeout = '60s'; set local extra_float_digits = 3";
/// Every transaction that has written holds a lock on its own id, and any user may see those.
const WRITERS: &str = "select transactionid::text from pg_locks where locktype = 'transactionid' and granted";

pub(super) struct Postgres {
    config: Config,
    tls: MakeTlsConnector,
    query: Query,
    client: Option<Client>,
}

impl Postgres {
    pub(super) fn new(
        server: &str,
        folder: &Path,
        password: Option<&Secret>,
        query: Query,
    ) -> Result<Self, SettingsError> {
        let (mut config, tls) = connection_string::parse(server, folder)?;
        if let Some(password) = password {
            config.password(password.reveal("password")?);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(10));
        }
        config.keepalives_idle(Duration::from_secs(30)).application_name("weir");
        Ok(Self { config, tls, query, client: None })
    }

    /// The rows of another query than its own, as JSON objects.
    pub(super) fn objects(&mut self, query: &str, parameters: &[Option<&str>]) -> Result<Vec<Value>, String> {
        let parameters = Vec::from_iter(parameters.iter().map(|text| Literal(text.map(String::from))));
        let sql = format!("select row_to_json(q.*)::text from (\n{query}\n) as q");
        let rows = self.ask(&sql, &parameters).map_err(|error| explain(&error))?;
        rows.iter().map(|row| serde_json::from_str(row.get(0)).map_err(|error| error.to_string())).collect()
    }

    /// Runs an unnamed statement in a transaction of its own.
    fn ask(&mut self, sql: &str, parameters: &[Literal]) -> Result<Vec<postgres::Row>, postgres::Error> {
        let mut client = match self.client.take() {
            Some(client) => client,
            None => self.config.connect(self.tls.clone())?,
        };
        let parameters = Vec::from_iter(parameters.iter().map(|text| (text as &(dyn ToSql + Sync), Type::UNKNOWN)));
        let rows = client.batch_execute(BEGIN).and_then(|()| client.query_typed(sql, &parameters));
        let ended = client.batch_execute("rollback");
        let rows = rows?;
        ended?;
        self.client = Some(client);
        Ok(rows)
    }
}

impl Database for Postgres {
    fn select(&mut self, selection: Selection<'_>) -> Result<Vec<Row>, String> {
        let columns = format!("to_json({}) #>> '{{}}', row_to_json(q.*)::text", self.query.cursor);
        let (sql, values) = self.query.sql(&columns, selection);
        let literal = |value: &Value| Literal(Some(value.as_str().map_or_else(|| value.to_string(), String::from)));
        let literals = Vec::from_iter(values.into_iter().map(literal));
        let rows = self.ask(&sql, &literals).map_err(|error| explain(&error))?;
        Ok(rows.iter().map(|row| Row { cursor: row.get::<_, Option<String>>(0).into(), json: row.get(1) }).collect())
    }

    fn writers(&mut self) -> Result<Writers, String> {
        Ok(self.ask(WRITERS, &[]).map_err(|error| explain(&error))?.iter().map(|row| row.get(0)).collect())
    }
}

fn explain(error: &postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => format!("PostgreSQL: {}", refusal.message()),
        (None, Some(cause)) => format!("PostgreSQL: {error}: {cause}"),
        (None, None) => format!("PostgreSQL: {error}"),
    }
}

/// A parameter that is sent as text, for the server to read as whatever type the query needs.
#[derive(Debug)]
struct Literal(Option<String>);

impl ToSql for Literal {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        let Some(text) = &self.0 else { return Ok(IsNull::Yes) };
        out.extend_from_slice(text.as_bytes());
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    fn encode_format(&self, _: &Type) -> Format {
        Format::Text
    }

    to_sql_checked!();
}
