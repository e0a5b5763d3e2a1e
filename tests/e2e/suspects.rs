//! Suspects from a log, in the daemon, and from a real service.

use rand::prelude::*;
use serde_json::{Value, json};
use weir_schemas::Time;
use weir_tests::{Sandbox, eventually};

use crate::shop::{ORDER, RESTOCK, SIGN_UP, Shop};

const SECOND: i64 = 1_000_000;
const EPOCH: i64 = 1_767_225_600 * SECOND;
const SENTENCE: &str =
    "order and restock collided on the same sku 12 times. After 12 of those the next audit of that sku failed;";

/// Each minute a product is restocked, ordered and audited, as start and end rows. Only the starts name the product.
///
/// In twelve of the first 360 minutes the order comes during the restocking, and the audit then fails. Viewing overlaps
/// everything, on other products.
fn shop(minutes: std::ops::Range<i64>) -> String {
    let mut log = String::new();
    for minute in minutes {
        let rng = &mut StdRng::seed_from_u64(minute as u64);
        let sku = format!("p{}", rng.random_range(0..30));
        let races = minute < 360 && minute % 30 == 7;
        let steps = [("restock", 0, &sku), ("order", if races { 2 } else { 10 }, &sku), ("audit", 20, &sku)];
        let other = format!("q{minute}");
        for (activity, second, sku) in steps.into_iter().chain([0, 10, 20].map(|second| ("view", second, &other))) {
            let start = EPOCH + (60 * minute + second) * SECOND;
            let case = format!("{activity}-{minute}-{second}");
            let status = if races && activity == "audit" { "failed" } else { "ok" };
            let begun =
                json!({"case": case, "activity": activity, "lifecycle": "start", "time": Time(start), "sku": sku});
            let ended = json!({"case": case, "activity": activity, "time": Time(start + 4 * SECOND), "status": status});
            log += &format!("{begun}\n{ended}\n");
        }
    }
    log
}

/// The activity, other, key, victim and verdict of each suspect that is proven.
fn proven(suspects: &Value) -> Vec<[&str; 5]> {
    let rows = suspects.as_array().expect("an array").iter().filter(|row| row["verdict"] != "unproven");
    let mut rows =
        Vec::from_iter(rows.map(|row| {
            ["activity", "other", "key", "victim", "verdict"].map(|name| row[name].as_str().expect("text"))
        }));
    rows.sort_unstable();
    rows
}

#[test]
fn the_command_names_the_race_in_each_format_and_only_in_its_stretch_of_time() {
    let sandbox = Sandbox::default();
    sandbox.write("log.jsonl", shop(0..720));
    let text = sandbox.weir(&["suspects", "log.jsonl"]).exits(1).stdout;
    assert!(
        text.contains(SENTENCE) && text.contains("started 2.0 s after restock") && text.contains("Keys tried: sku."),
        "{text}"
    );

    let rows = sandbox.weir(&["suspects", "log.jsonl", "--format", "json"]).exits(1).json();
    assert_eq!(proven(&rows), [["order", "restock", "sku", "audit", "fails-later"]]);
    assert_eq!([&rows[0]["first_seen"], &rows[0]["last_seen"]], ["2026-01-01T00:07:24Z", "2026-01-01T05:37:24Z"]);
    assert_eq!(rows[0]["examples"][0]["failure"]["case"], "audit-337-20");
    let csv = sandbox.weir(&["suspects", "log.jsonl", "--format", "csv"]).exits(1).stdout;
    let header = "activity,other,key,victim,verdict,collisions,failures,expected,lift,lift_low,first_seen,last_seen";
    assert_eq!(csv.lines().next(), Some(header));

    let after_the_fix = sandbox.weir(&["suspects", "log.jsonl", "--since", "2026-01-01T06:00:00Z"]).exits(0).stdout;
    assert!(after_the_fix.starts_with("No collision goes with failure in 2160 executions"), "{after_the_fix}");
    let too_early = sandbox.weir(&["suspects", "log.jsonl", "--until", "2026-01-01T01:00:00Z"]).exits(0).stdout;
    assert!(too_early.contains("Unproven") && too_early.contains("on the same sku 2 times."), "{too_early}");
    sandbox.weir(&["suspects", "log.jsonl", "--key", "product"]).exits(2).says(&["\"product\"", "\"sku\""]);
    sandbox.weir(&["suspects", "log.jsonl", "--since", "2027-01-01"]).exits(2).says(&["--since"]);
}

#[test]
fn suspects_come_first_in_the_table_of_risk_and_in_the_ranking() {
    let sandbox = Sandbox::default();
    sandbox.write("log.jsonl", shop(0..720));
    let table = sandbox.weir(&["risk", "log.jsonl"]).exits(0).stdout;
    assert!(table.lines().nth(3).is_some_and(|line| line.contains(SENTENCE)), "{table}");

    sandbox.write("tests.csv", "id,activities,seconds\nbuy,order,30\nfill,restock,30\nlook,view,1\ncheck,audit,1\n");
    let ranking = sandbox.weir(&["rank", "log.jsonl", "--tests", "tests.csv", "--group-size", "2"]).exits(0).stdout;
    let first = ranking.split("  2. ").next().unwrap();
    assert!(first.contains("order ∥ restock (a suspect on one sku)"), "{ranking}");
}

#[test]
fn the_daemon_keeps_suspects_fresh_and_lets_go_of_those_that_leave_the_window() {
    let sandbox = Sandbox::default();
    sandbox.write("weir.toml", "plugins.suspects.window = '12h'");
    sandbox.write("log.jsonl", shop(0..720));
    let expected = sandbox.weir(&["suspects", "log.jsonl", "--format", "json"]).json();
    let daemon = sandbox.daemon(&["log.jsonl", "--config", "weir.toml"]);
    eventually("the command's suspects", || (daemon.json("/api/v1/suspects") == expected).then_some(()));
    daemon.expect_log(SENTENCE);
    let series =
        r#"weir_suspects_failures{activity="order",key="sku",other="restock",verdict="fails-later",victim="audit"}"#;
    assert_eq!(daemon.metric(series), Some(12.0));
    assert_eq!(
        weir_store::parquet::read(&sandbox.path("weir-data/jobs/suspects/latest/suspects.parquet")).unwrap().num_rows(),
        1
    );

    let query = "since=2026-01-01T00:30:00Z&until=2026-01-01T01:30:00Z";
    let flags = ["--since", "2026-01-01T00:30:00Z", "--until", "2026-01-01T01:30:00Z"];
    let cells = sandbox.weir(&[&["risk", "log.jsonl", "--format", "json"][..], &flags].concat()).json();
    assert_eq!(daemon.json(&format!("/api/v1/risk?{query}")), cells);
    let examples = daemon.json(&format!("/api/v1/risk/pair?activity=order&other=restock&{query}"))["examples"].take();
    let cases = Vec::from_iter(examples.as_array().unwrap().iter().map(|two| &two[0]["case"]));
    assert_eq!(cases, ["order-67-2", "order-37-2"]);

    sandbox.append("log.jsonl", shop(720..1100));
    eventually("the race to leave the window", || (daemon.json("/api/v1/suspects") == json!([])).then_some(()));
    assert_eq!(daemon.metric(series), None);
}

#[test]
fn a_real_service_under_stock_instrumentation_shows_its_two_races_and_once_fixed_none() {
    let Some(shop) = Shop::new() else { return };
    let suspects_of = |flags: &[&str]| {
        let sandbox = Sandbox::default();
        let daemon = sandbox.daemon(&[]);
        let suspects = shop.suspects(&daemon, flags);
        daemon.stop();
        assert_eq!(sandbox.weir(&["suspects", "weir-data/executions/*.parquet", "--format", "json"]).json(), suspects);
        suspects
    };

    let suspects = suspects_of(&[]);
    let expected = [
        [ORDER, RESTOCK, "sku", "shop/GET /products/<sku>/audit", "fails-later"],
        [SIGN_UP, SIGN_UP, "username", SIGN_UP, "fails-during"],
    ];
    assert_eq!(proven(&suspects), expected, "{suspects}");
    let lost_update = suspects.as_array().unwrap().iter().find(|row| row["verdict"] == "fails-later").unwrap();
    let gap = &lost_update["read_then_write"][0];
    assert_eq!([&gap["activity"], &gap["table"]], [RESTOCK, "stock"]);

    let suspects = suspects_of(&["--fixed"]);
    assert_eq!(proven(&suspects), [[""; 5]; 0]);
    let still_collide = |row: &Value| row["activity"] == ORDER && row["other"] == RESTOCK;
    assert!(suspects.as_array().unwrap().iter().any(still_collide), "{suspects}");
}
