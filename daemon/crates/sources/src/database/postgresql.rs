//! Queries to a PostgreSQL server.

use std::error::Error;
use std::time::Duration;

use bytes::BytesMut;
use openssl::ssl::{SslConnector, SslMethod, SslVerifyMode};
use postgres::config::SslMode;
use postgres::types::{Format, IsNull, ToSql, Type, to_sql_checked};
use postgres::{Client, Config};
use postgres_openssl::MakeTlsConnector;
use serde_json::Value;

use super::window::Writers;
use super::{Database, Query, Row, Selection};
use crate::{Secret, SettingsError};

const SESSION: &str =
    "set default_transaction_read_only = on; set statement_timeout = '60s'; set extra_float_digits = 3";
/// Every transaction that has written holds a lock on its own id, and any user may see those.
const WRITERS: &str = "select transactionid::text from pg_locks where locktype = 'transactionid' and granted";

pub(super) struct Postgres {
    config: Config,
    tls: MakeTlsConnector,
    query: Query,
    client: Option<Client>,
}

impl Postgres {
    pub(super) fn new(server: &str, password: Option<&Secret>, query: Query) -> Result<Self, SettingsError> {
        // The parser's own message could quote part of a password.
        let mut config: Config = server.parse().map_err(|_| {
            SettingsError(
                "postgres: this is no connection string such as \"host=db user=weir dbname=payments sslmode=require\""
                    .into(),
            )
        })?;
        if let Some(password) = password {
            config.password(password.reveal("password")?);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(10));
        }
        config.keepalives_idle(Duration::from_secs(30)).application_name("weir");
        // `prefer` would fall back to plain text anyway, so checking the certificate would only keep out honest servers.
        let mut tls =
            SslConnector::builder(SslMethod::tls()).map_err(|error| SettingsError(format!("postgres: {error}")))?;
        if config.get_ssl_mode() == SslMode::Prefer {
            tls.set_verify(SslVerifyMode::NONE);
        }
        let tls = MakeTlsConnector::new(tls.build());
        Ok(Self { config, tls, query, client: None })
    }

    fn ask(&mut self, sql: &str, parameters: &[&(dyn ToSql + Sync)]) -> Result<Vec<postgres::Row>, String> {
        let mut client = match self.client.take() {
            Some(client) => client,
            None => self.connect().map_err(|error| explain(&error))?,
        };
        let rows = client.query(sql, parameters).map_err(|error| explain(&error))?;
        self.client = Some(client);
        Ok(rows)
    }

    fn connect(&self) -> Result<Client, postgres::Error> {
        let mut client = self.config.connect(self.tls.clone())?;
        client.batch_execute(SESSION)?;
        Ok(client)
    }
}

impl Database for Postgres {
    fn select(&mut self, selection: Selection<'_>) -> Result<Vec<Row>, String> {
        let columns = format!("to_json({}) #>> '{{}}', row_to_json(q.*)::text", self.query.cursor);
        let (sql, values) = self.query.sql(&columns, selection);
        let literal = |value: &Value| Literal(value.as_str().map_or_else(|| value.to_string(), String::from));
        let literals = Vec::from_iter(values.into_iter().map(literal));
        let rows = self.ask(&sql, &Vec::from_iter(literals.iter().map(|literal| literal as &(dyn ToSql + Sync))))?;
        Ok(rows.iter().map(|row| Row { cursor: row.get::<_, Option<String>>(0).into(), json: row.get(1) }).collect())
    }

    fn writers(&mut self) -> Result<Writers, String> {
        Ok(self.ask(WRITERS, &[])?.iter().map(|row| row.get(0)).collect())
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
struct Literal(String);

impl ToSql for Literal {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Result<IsNull, Box<dyn Error + Sync + Send>> {
        out.extend_from_slice(self.0.as_bytes());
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
