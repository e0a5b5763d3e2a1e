//! `--where` on logs with two rows an execution.

use serde_json::{Value, json};
use weir_tests::Sandbox;

/// Case 1 fails at first and then succeeds. Only its first try meets case 2, and only its second meets case 3.
const LOG: &str = "case,activity,lifecycle,time,status,region,channel,amount
1,pay,start,1767603600,,eu,web,
1,pay,complete,1767603610,failed,eu,,5
1,pay,start,1767603620,,eu,app,
1,pay,complete,1767603650,ok,eu,,500
2,pack,start,1767603602,,eu,web,
2,pack,complete,1767603604,ok,eu,,500
3,ship,start,1767603622,,us,app,
3,ship,complete,1767603642,ok,us,,5
";

fn pairs(cells: &Value) -> Vec<String> {
    let pair = |cell: &Value| {
        format!("{} {}", cell["activity"].as_str().unwrap_or("?"), cell["other"].as_str().unwrap_or("?"))
    };
    cells.as_array().into_iter().flatten().map(pair).filter(|pair| pair.starts_with("pay")).collect()
}

#[test]
fn a_condition_keeps_or_drops_both_rows_of_an_execution() {
    let sandbox = Sandbox::default();
    let (header, rows) = LOG.split_once('\n').unwrap();
    sandbox.write("log.csv", LOG);
    sandbox.write("newest-first.csv", [header].into_iter().chain(rows.lines().rev()).collect::<Vec<_>>().join("\n"));
    for (condition, expected) in [
        ("status=ok", &["pay ship"][..]),
        ("channel=web", &["pay pack"]),
        ("channel == 'app' && amount > 1", &["pay ship"]),
        ("duration > duration('15s')", &["pay ship"]),
        ("region=eu", &["pay pack"]),
        ("amount > 100", &[]),
    ] {
        for log in ["log.csv", "newest-first.csv"] {
            let risk = sandbox.weir(&["risk", log, "--where", condition, "--format", "json"]).exits(0);
            assert_eq!(pairs(&risk.json()), expected, "{condition} on {log}");
        }
    }
}

#[test]
fn the_daemon_judges_an_execution_whose_end_comes_after_a_restart() {
    let sandbox = Sandbox::default();
    let is_end = |row: &&str| row.contains("complete");
    let (ends, starts): (Vec<&str>, Vec<&str>) = LOG.lines().partition(is_end);
    let flags = ["log.csv", "--where", "channel == 'app' && amount > 1"];
    sandbox.write("log.csv", starts.join("\n") + "\n");
    let daemon = sandbox.daemon(&flags);
    assert_eq!(daemon.settled(4)["skipped"], 4);
    daemon.stop();

    let daemon = sandbox.daemon(&flags);
    let skipped = || daemon.metric(r#"weir_records_total{outcome="skipped"}"#);
    assert_eq!(skipped(), Some(4.0));
    sandbox.append("log.csv", format!("{}\n{}\n", ends[1], ends[3]));
    // The one end of case 1 closes its newest start.
    let accounts = daemon.settled(6);
    assert_eq!((&accounts["applied"], &accounts["skipped"]), (&json!(4), &json!(2)));
    assert_eq!(skipped(), Some(4.0), "a counter never falls");
    assert_eq!(pairs(&daemon.json("/api/v1/risk")), ["pay ship"]);
    assert_eq!(daemon.json("/api/v1/status")["problems"], json!({}));
    assert!(!daemon.log().contains("WARN"), "{}", daemon.log());
}
