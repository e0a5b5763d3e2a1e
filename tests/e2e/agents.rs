//! The agents that poll servers, against real ones.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;
use std::time::Duration;

use weir_tests::postgresql::{PASSWORD, Postgres};
use weir_tests::temporal::Temporal;
use weir_tests::workload::counts_in;
use weir_tests::{Daemon, NOBODY, Outcome, Sandbox, artifact, eventually};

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
fn a_postgres_certificate_is_checked_as_libpq_would() {
    let Some(mut postgres) = Postgres::start() else { return };
    postgres.connect().batch_execute(TABLE).unwrap();
    let sandbox = Sandbox::default();
    fs::copy(&postgres.certificate, sandbox.path("root.crt")).unwrap();
    let by_address = postgres.server.clone();
    let by_another_name = by_address.replace("host=", "host=db.invalid hostaddr=");
    for (server, tls, is_trusted) in [
        (&by_address, "sslmode=verify-full sslrootcert=root.crt", true),
        (&by_address, "sslmode=verify-full", false),
        (&by_another_name, "sslmode=verify-full sslrootcert=root.crt", false),
        (&by_another_name, "sslmode=verify-ca sslrootcert=root.crt", true),
    ] {
        postgres.server = format!("{server} {tls}");
        poll(&sandbox, &postgres, "id", "0");
        let once = sandbox.weir(&["run", "--once", "--config", "weir.toml"]);
        if is_trusted {
            once.exits(0)
        } else {
            once.exits(2).says(&["certificate verify failed"])
        };
    }
}

#[test]
fn behind_pgbouncer_the_applications_connections_stay_as_they_were() {
    let Some(postgres) = Postgres::start().and_then(Postgres::pooled) else { return };
    let (sandbox, mut application) = (Sandbox::default(), postgres.connect());
    let mut insert_and_look = {
        application.batch_execute(TABLE).unwrap();
        move || {
            application.batch_execute("insert into steps (file) values ('a')").unwrap();
            let session = "select string_agg(name, ' ' order by name) from (select name from pg_settings
                           where source = 'session' union select name from pg_prepared_statements) as session";
            let row = application.query_typed(session, &[]).unwrap().remove(0);
            // PgBouncer sets this one for each client.
            row.get::<_, Option<String>>(0).unwrap_or_default().replace("application_name", "")
        }
    };
    let before = insert_and_look();
    poll(&sandbox, &postgres, "id", "0");
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    for rows in 1..4 {
        daemon.settled(rows);
        assert_eq!(insert_and_look().trim(), before.trim());
    }
    drop(daemon);
    assert_eq!(insert_and_look().trim(), before.trim());
}

#[test]
fn a_sqlite_file_in_wal_mode_is_followed_in_a_read_only_folder() {
    let sandbox = Sandbox::default();
    let set_mode = |path: &str, mode| fs::set_permissions(sandbox.path(path), Permissions::from_mode(mode)).unwrap();
    let write = |sql: &str| {
        set_mode("app", 0o755);
        rusqlite::Connection::open(sandbox.path("app/app.db")).unwrap().execute_batch(sql).unwrap();
        set_mode("app", 0o555);
    };
    let query = "select id, id as \"case\", 'saved' as activity, 1767603600 as time from steps where id > $1";
    let source = format!("type = 'database'\nsqlite = 'app/app.db'\nquery = {query:?}\ncursor = 'id'");
    sandbox.write("weir.toml", format!("[sources.steps]\n{source}"));
    fs::create_dir(sandbox.path("app")).unwrap();
    write("pragma journal_mode = wal; create table steps (id integer primary key); insert into steps values (1)");

    // Root may write anywhere, and another user may not get to where weir was built.
    set_mode("", 0o777);
    fs::copy(artifact("weir"), sandbox.path("weir")).unwrap();
    let mut command = Command::new(sandbox.path("weir"));
    command.args(["run", "--config", "weir.toml"]).current_dir(sandbox.path(""));
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY);
    }
    let daemon = Daemon::start(command);
    daemon.settled(1);
    write("insert into steps values (2)");
    daemon.settled(2);
    set_mode("app", 0o755);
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
