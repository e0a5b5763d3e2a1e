//! The agents that poll servers, against real ones.

use std::time::Duration;

use weir_tests::postgresql::{PASSWORD, Postgres};
use weir_tests::temporal::Temporal;
use weir_tests::workload::counts_in;
use weir_tests::{Outcome, Sandbox, eventually};

const TABLE: &str = "create table steps (id bigserial, file text, at timestamptz not null default now())";

fn poll(sandbox: &Sandbox, postgres: &Postgres, cursor: &str, start: &str) {
    sandbox.write("password", format!("{PASSWORD}\n"));
    let settings = format!(
        r#"[sources.steps]
           type = "database"
           postgres = "{}"
           password = {{ file = "password" }}
           query = """select id as serial, at, file as "case", 'registered' as activity, at as time
                      from steps where {cursor} > $1 -- no order is needed"""
           cursor = "{}"
           start = {start}
           every = "100ms"
           settle = "100ms"
        "#,
        postgres.server,
        if cursor == "id" { "serial" } else { cursor },
    );
    sandbox.write("weir.toml", settings);
}

#[test]
fn a_postgres_row_that_commits_long_after_a_later_one_is_not_lost() {
    let Some(postgres) = Postgres::start() else { return };
    let (sandbox, mut quick, mut slow) = (Sandbox::default(), postgres.connect(), postgres.connect());
    quick.batch_execute(TABLE).unwrap();
    poll(&sandbox, &postgres, "id", "0");
    slow.batch_execute("begin; insert into steps (file) values ('slow')").unwrap();
    quick.batch_execute("insert into steps (file) select 'quick' from generate_series(1, 11)").unwrap();
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    daemon.settled(11);
    // Longer than the cursor stays behind when no transaction is open.
    std::thread::sleep(Duration::from_secs(1));
    drop(daemon);

    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    slow.batch_execute("commit").unwrap();
    daemon.settled(12);
    let others = "select pg_terminate_backend(pid) from pg_stat_activity where application_name = 'weir'";
    assert!(!quick.query(others, &[]).unwrap().is_empty());
    quick.batch_execute("insert into steps (file) values ('after the connection broke')").unwrap();
    assert_eq!(daemon.settled(13)["applied"], 13);
}

#[test]
fn a_postgres_row_that_commits_after_a_backlog_of_several_pages_is_not_lost() {
    let Some(postgres) = Postgres::start() else { return };
    let (sandbox, mut quick, mut slow) = (Sandbox::default(), postgres.connect(), postgres.connect());
    quick.batch_execute(TABLE).unwrap();
    poll(&sandbox, &postgres, "id", "0");
    slow.batch_execute("begin; insert into steps (file) values ('slow')").unwrap();
    quick.batch_execute("insert into steps (file) select n from generate_series(1, 25000) n").unwrap();
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    daemon.settled(9999);
    slow.batch_execute("commit").unwrap();
    assert_eq!(daemon.settled(25_001)["applied"], 25_001);
}

#[test]
fn a_postgres_cursor_can_be_a_time_and_is_bound_as_a_value() {
    let Some(postgres) = Postgres::start() else { return };
    let (sandbox, mut client) = (Sandbox::default(), postgres.connect());
    let once = || sandbox.weir(&["run", "--once", "--config", "weir.toml"]);
    client.batch_execute(TABLE).unwrap();
    poll(&sandbox, &postgres, "at", r#""2026-01-01' or true --""#);
    once().exits(2).says(&["invalid input syntax for type timestamp"]);

    poll(&sandbox, &postgres, "at", r#""2026-01-01""#);
    // More than a page, so that a time also makes the trip back to the server.
    client.batch_execute("insert into steps (file, at) select n, '2026-01-05'::timestamptz + n * interval '1.000001 s' from generate_series(1, 10500) n").unwrap();
    once().exits(0).says(&[" 10500 new records, 0 rejected"]);
    for time in ["max(at) + interval '1 s'", "max(at)"] {
        client.batch_execute(&format!("insert into steps (file, at) select 'late', {time} from steps")).unwrap();
        once().exits(0).says(&[" 1 new records"]);
    }

    sandbox.write("password", "guesswork");
    assert!(!once().exits(2).says(&["password authentication failed"]).stderr.contains("guesswork"));
}

#[test]
fn a_postgres_certificate_must_be_trusted_when_tls_is_required() {
    let Some(mut postgres) = Postgres::start() else { return };
    postgres.connect().batch_execute(&format!("{TABLE}; insert into steps (file) values ('a')")).unwrap();
    postgres.server += " sslmode=require";
    let sandbox = Sandbox::default();
    poll(&sandbox, &postgres, "id", "0");
    let mut once = sandbox.command(&["run", "--once", "--config", "weir.toml"]);
    Outcome::of(&mut once).exits(2).says(&["certificate"]);
    Outcome::of(once.env("SSL_CERT_FILE", &postgres.certificate)).exits(0).says(&[" 1 new records"]);
}

#[test]
fn temporal_workflows_are_followed_while_they_run_and_across_a_kill() {
    let Some(temporal) = Temporal::start() else { return };
    let sandbox = Sandbox::default();
    let ask =
        |url| sandbox.write("weir.toml", format!("[sources.shop]\ntype = 'temporal'\nurl = '{url}'\nevery = '500ms'"));
    let daemon = || sandbox.daemon(&["--config", "weir.toml"]);

    // Pings only begin and end, and these fill more than a page.
    ask(&temporal.url);
    temporal.orders(&["pings", "101"]);
    let running = daemon();
    running.settled(202);
    // The ids of orders have a slash.
    temporal.orders(&["open", "3"]);
    eventually("advice", || running.get("/healthz").body.contains("set `url` to Temporal's web UI").then_some(()));
    drop(running);

    // Each order has begun and has been charged, and all the charges overlap.
    ask(&temporal.ui_url);
    let running = daemon();
    running.settled(202 + 3 * 2);
    let [complete, partial, _, executions] =
        counts_in(running.json("/api/v1/risk"))[&("charge".into(), "charge".into())];
    assert_eq!((complete + partial, executions), (6, 3));
    drop(running);

    // Then come a signal, a request and the end.
    temporal.orders(&["close", "3"]);
    assert_eq!(daemon().settled(202 + 3 * 5)["duplicate"], 0);
    sandbox.weir(&["run", "--once", "--config", "weir.toml"]).exits(0).says(&[" 0 new records"]);
}
