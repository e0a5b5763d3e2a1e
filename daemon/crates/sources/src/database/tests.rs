//! Against real SQLite files. PostgreSQL is tested end to end.

use rusqlite::Connection;
use serde_json::json;
use tempfile::TempDir;

use super::window::{LONGEST_WAIT, PAGE_ROWS};
use super::*;
use crate::testing::{Received, decoder};

const SETTLE: Duration = Duration::from_secs(10);
const QUERY: &str = "select id as \"case\", 'a' as activity, '2026-01-05T09:00:00Z' as time, batch, note from steps";

struct Table {
    directory: TempDir,
    connection: Connection,
}

impl Table {
    fn new() -> Self {
        let directory = tempfile::tempdir().expect("a temporary directory");
        let connection = Connection::open(directory.path().join("db")).expect("a new database");
        let table = Self { directory, connection };
        table.execute("create table steps (id integer primary key, batch, note)");
        table
    }

    fn execute(&self, sql: &str) {
        self.connection.execute_batch(sql).expect("valid SQL");
    }

    /// Adds the ids up to `last`, each with the given SQL expression as its batch.
    fn fill(&self, last: usize, batch: &str) {
        self.execute(&format!(
            "with recursive n(id) as (select count(*) from steps union all select id + 1 from n where id < {last})
             insert into steps select id, {batch}, null from n"
        ));
    }

    fn settings(&self, condition: &str, cursor: &str, start: Value) -> DatabaseSettings {
        let path = self.directory.path().join("db");
        let query = format!("{QUERY} where {condition};");
        serde_json::from_value(
            json!({"sqlite": path, "query": query, "cursor": cursor, "start": start, "settle": "1ms"}),
        )
        .expect("settings")
    }
}

fn run(settings: &DatabaseSettings, received: &mut Received) -> Result<(), SourceError> {
    received.run_once(&mut DatabaseSource::new(settings.clone(), decoder()).expect("valid settings"))
}

#[test]
fn a_backlog_of_several_pages_is_read_once_across_restarts() {
    let table = Table::new();
    let mut received = Received::default();
    let settings = table.settings("id > $1", "case", json!(-1));
    for last in [2 * PAGE_ROWS, 2 * PAGE_ROWS + 5] {
        table.fill(last, "0");
        run(&settings, &mut received).unwrap();
        assert_eq!(received.numbers(), Vec::from_iter(0..=last));
    }
}

#[test]
fn rows_that_share_a_cursor_value_are_all_read_even_across_pages() {
    for condition in ["batch > $1", "batch >= $1"] {
        let table = Table::new();
        let mut received = Received::default();
        let settings = table.settings(condition, "batch", json!(""));
        for (last, batch) in [(2, "'it''s'"), (PAGE_ROWS + 9, "'it''s'"), (PAGE_ROWS + 20, "'later'")] {
            table.fill(last, batch);
            run(&settings, &mut received).unwrap();
            assert_eq!(received.numbers(), Vec::from_iter(0..=last));
        }
    }
}

#[test]
fn a_row_that_comes_in_behind_is_read_and_an_updated_one_is_not_read_again() {
    let table = Table::new();
    let mut received = Received::default();
    let settings = table.settings("id > $1", "case", json!(0));
    table.execute("insert into steps values (2, 0, null)");
    run(&settings, &mut received).unwrap();
    table.execute("update steps set note = 'edited'; insert into steps values (1, 0, null)");
    run(&settings, &mut received).unwrap();
    assert_eq!(received.cases(), ["2", "1"]);
}

#[test]
fn the_cursor_moves_on_once_rows_have_settled() {
    let table = Table::new();
    let mut database = open(&table.settings("id > $1", "case", json!(0))).unwrap();
    let mut window = CursorWindow::new(json!(-1));
    let start = Instant::now();
    table.fill(4, "0");
    let counts = [start, start + SETTLE, start + SETTLE]
        .map(|now| window.advance(&mut *database, SETTLE, now).ok().unwrap().0.len());
    assert_eq!((counts, store(&window)), ([5, 0, 0], json!({"after": 4, "seen": {}})));
}

/// A table beside which the test plays the open transactions.
struct WithWriters(Box<dyn Database>, Writers);

impl Database for WithWriters {
    fn select(&mut self, selection: Selection<'_>) -> Result<Vec<Row>, String> {
        self.0.select(selection)
    }

    fn writers(&mut self) -> Result<Writers, String> {
        Ok(self.1.clone())
    }
}

#[test]
fn a_late_row_is_read_however_many_have_come_after_it() {
    let table = Table::new();
    table.fill(3 * PAGE_ROWS, "0");
    table.execute("delete from steps where id in (5, 15000)");
    let settings = table.settings("id > $1", "case", json!(-1));
    let mut database = WithWriters(open(&settings).unwrap(), ["731".into()].into());
    let mut window = CursorWindow::new(json!(-1));
    let start = Instant::now();
    let mut read = Vec::new();
    let mut poll = |database: &mut WithWriters, elapsed| {
        let (rows, more) = window.advance(database, SETTLE, start + elapsed)?;
        read.extend(rows.iter().map(|row| row.cursor.as_u64().unwrap() as usize));
        Ok(more)
    };
    for elapsed in [Duration::ZERO, Duration::ZERO, SETTLE, SETTLE] {
        assert!(matches!(poll(&mut database, elapsed), Ok(true)));
    }
    let overdue = poll(&mut database, SETTLE + LONGEST_WAIT);
    assert!(matches!(overdue, Err(PollError::Transient(why)) if why.contains("transaction 731")));

    table.execute("insert into steps values (5, 0, null), (15000, 0, null)");
    database.1.clear();
    while poll(&mut database, SETTLE + LONGEST_WAIT).ok().unwrap() {}
    read.sort_unstable();
    assert_eq!(read, Vec::from_iter(0..=3 * PAGE_ROWS));
    assert_eq!(store(&window), json!({"after": 3 * PAGE_ROWS, "seen": {}}));
}

#[test]
fn an_exists_check_takes_its_path_from_the_row() {
    let table = Table::new();
    let mut received = Received::default();
    let mut settings = table.settings("id > $1", "case", json!(0));
    settings.exists.0.insert("there".into(), format!("{}/{{note}}", table.directory.path().display()));
    table.execute("insert into steps values (1, 0, 'db'), (2, 0, 'missing'), (3, 0, null)");
    run(&settings, &mut received).unwrap();
    let attributes =
        received.batches[0].iter().map(|event| serde_json::from_str::<Value>(event.attributes().unwrap()).unwrap());
    assert_eq!(attributes.map(|fields| fields["there"].clone()).collect::<Value>(), json!([true, false, null]));
}

#[test]
fn faults_are_named_and_passwords_are_not() {
    let table = Table::new();
    let failure =
        run(&table.settings("id > $1", "serial", json!(0)), &mut Received::default()).unwrap_err().to_string();
    assert!(failure.ends_with("db: no such column: q.serial"), "{failure}");

    let settings = json!({"postgres": "password=hunter2 nonsense", "query": "$1", "cursor": "id"});
    let settings: DatabaseSettings = serde_json::from_value(settings).unwrap();
    let shown =
        format!("{settings:?} {} {}", json!(settings), DatabaseSource::new(settings.clone(), decoder()).err().unwrap());
    assert!(shown.contains("no connection string") && !shown.contains("hunter2"), "{shown}");
}
