//! The clearing house of config/clearing, watched through the file and database agents.

use std::collections::BTreeSet;
use std::fs;

use jiff::Timestamp;
use rusqlite::{Connection, params};
use weir_schemas::Finding;
use weir_tests::{Daemon, Sandbox, eventually, repository};

/// The example's files with its five minutes cut to five seconds, and its database.
fn clearing_house() -> (Sandbox, Connection) {
    let sandbox = Sandbox::default();
    for file in ["weir.toml", "rules/payment-file.toml", "rules/settlement-cycle.toml"] {
        let text = fs::read_to_string(repository().join("config/clearing").join(file)).expect("the example");
        sandbox.write(file, text.replace(r#"limit = "5m", warning = "1m""#, r#"limit = "5s", warning = "1s""#));
    }
    ["inbox", "drafts", "outbox"].iter().for_each(|folder| fs::create_dir(sandbox.path(folder)).expect("a folder"));
    let database = Connection::open(sandbox.path("clearing.db")).expect("a database");
    let tables = "pragma synchronous = off;
                  create table files (id integer primary key, name, sender, size, registered_at);
                  create table cycle_states (id integer primary key, cycle, state, reached_at)";
    database.execute_batch(tables).expect("its tables");
    (sandbox, database)
}

/// Waits until the findings that stand, other than warnings, are `expected`.
fn await_findings(daemon: &Daemon, expected: impl IntoIterator<Item = String>) {
    let (expected, mut last) = (BTreeSet::from_iter(expected), BTreeSet::new());
    eventually("the findings", || {
        let findings: Vec<Finding> = serde_json::from_value(daemon.json("/api/v1/findings")).expect("findings");
        let lines = findings.iter().map(|f| format!("{} {} {} {}", f.rule, f.case, f.kind, f.status));
        let stands =
            |line: &String| line.starts_with("payment") && !line.contains("warning") && !line.ends_with("withdrawn");
        let seen: BTreeSet<String> = lines.filter(stands).collect();
        if seen != last {
            println!("now: {seen:#?}");
        }
        last = seen;
        (last == expected).then_some(())
    });
}

#[test]
fn of_eighty_files_dropped_at_once_exactly_the_delayed_are_flagged() {
    let (sandbox, database) = clearing_house();
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    eventually("the agents to be watching", || (daemon.get("/readyz").status == 200).then_some(()));

    let banks = [("bank1", 50), ("bank2", 10), ("bank3", 20)];
    let files: Vec<_> =
        banks.iter().flat_map(|&(bank, count)| (0..count).map(move |n| (bank, format!("{bank}-{n}")))).collect();
    let delayed: Vec<_> = files.iter().step_by(7).skip(1).collect();
    assert_eq!((files.len(), delayed.len()), (80, 11));
    // Files are moved into place, so that none is seen half written.
    let put = |name: String, folder: &str| {
        sandbox.write(&format!("drafts/{name}"), "<payments/>");
        fs::rename(sandbox.path("drafts").join(&name), sandbox.path(folder).join(&name)).unwrap();
    };
    files.iter().for_each(|(_, file)| put(format!("{file}.xml"), "inbox"));
    for (bank, file) in &files {
        let row =
            params![format!("{file}.xml"), bank, if file == "bank2-3" { 4 } else { 11 }, Timestamp::now().to_string()];
        database.execute("insert into files (name, sender, size, registered_at) values (?, ?, ?, ?)", row).unwrap();
    }
    // The kernel stamps files with a clock that lags by up to a tick.
    std::thread::sleep(std::time::Duration::from_millis(50));
    sandbox.write("outbox/bank1-1.E.xml.part", "");
    sandbox.write("drafts/bank1-1.E.xml", "");
    fs::rename(sandbox.path("outbox/bank1-1.E.xml.part"), sandbox.path("outbox/bank1-1.E.xml")).unwrap();
    let prompt = files.iter().filter(|file| !delayed.contains(file) && file.1 != "bank1-1");
    prompt.for_each(|(_, file)| put(format!("{file}.A.xml"), "outbox"));

    let expected = |status: &'static str| {
        let late = delayed.iter().map(move |(bank, file)| format!("payment-file-{bank} {file} deadline {status}"));
        late.chain(["payment-file-bank2 bank2-3 check open".into(), "payment-file-bank1 bank1-1 check open".into()])
    };
    await_findings(&daemon, expected("open"));
    let open = daemon.json("/api/v1/streams/rules/instances");
    let waiting =
        open.as_array().unwrap().iter().filter(|row| row["expected"][0] == "delivered" && row["overdue"] == true);
    assert_eq!(waiting.count(), 11);

    // The answers come while weir is down.
    drop(daemon);
    delayed.iter().for_each(|(_, file)| put(format!("{file}.C.xml"), "outbox"));
    await_findings(&sandbox.daemon(&["--config", "weir.toml"]), expected("resolved"));
}

/// Riga's clocks go forward on 29 March 2026, from two hours ahead of UTC to three.
#[test]
fn seven_cycles_a_day_keep_to_the_clock_when_it_goes_forward() {
    const DEADLINES: [[&str; 3]; 7] = [
        ["08:00", "08:15", "08:45"],
        ["09:30", "09:45", "10:15"],
        ["11:30", "11:45", "12:15"],
        ["13:00", "13:15", "13:45"],
        ["15:00", "15:15", "15:45"],
        ["17:30", "17:45", "18:15"],
        ["18:30", "18:45", "19:30"],
    ];
    let (sandbox, database) = clearing_house();
    for (day, offset) in [(28, 2), (29, 3), (30, 3)] {
        for (cycle, deadlines) in (1..).zip(DEADLINES) {
            for (state, deadline) in ["files-processed", "settled", "results-delivered"].into_iter().zip(deadlines) {
                let seconds_late = match (day, cycle, state) {
                    (29, 4, _) => continue,
                    (29, 1, "results-delivered") => 1,
                    (30, 6, "settled") => -60,
                    (.., "settled") => -300,
                    _ => 0,
                };
                let due: Timestamp = format!("2026-03-{day}T{deadline}+0{offset}:00").parse().unwrap();
                let row = params![cycle, state, (due + jiff::SignedDuration::from_secs(seconds_late)).to_string()];
                database.execute("insert into cycle_states (cycle, state, reached_at) values (?, ?, ?)", row).unwrap();
            }
        }
    }
    sandbox.weir(&["run", "--once", "--config", "weir.toml"]).exits(0);

    let findings: Vec<Finding> = sandbox.table("weir-data/snapshots/latest/findings.parquet");
    let seen: BTreeSet<String> =
        findings.iter().map(|f| format!("{} {} {} {} {}", f.time, f.rule, f.step, f.kind, f.status)).collect();
    let expected = [
        "2026-03-29T05:45:00Z settlement-cycle-1 results-delivered deadline resolved",
        "2026-03-29T10:00:00Z settlement-cycle-4 files-processed deadline open",
        "2026-03-29T10:10:00Z settlement-cycle-4 settled warning open",
        "2026-03-29T10:15:00Z settlement-cycle-4 settled deadline open",
        "2026-03-29T10:45:00Z settlement-cycle-4 results-delivered deadline open",
        "2026-03-30T14:40:00Z settlement-cycle-6 settled warning resolved",
    ];
    assert_eq!(Vec::from_iter(seen), expected);
}
