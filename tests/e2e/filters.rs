//! `--where` on logs with two rows an execution.

use serde_json::{Value, json};
use weir_tests::{Sandbox, eventually};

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
fn the_daemon_refuses_a_condition_that_parts_a_start_from_its_end() {
    let once = |condition| {
        let sandbox = Sandbox::default();
        sandbox.write("log.csv", LOG);
        sandbox.weir(&["run", "--once", "log.csv", "--where", condition])
    };
    once("status=ok").exits(2).says(&["both the start and the end", "\"pay\" in the case \"1\"", "weir rebuild"]);
    once("channel=web").exits(2).says(&["both the start and the end"]);
    once("duration > duration('15s')").exits(2).says(&["it reads `duration`"]);

    let sandbox = Sandbox::default();
    sandbox.write("log.csv", LOG);
    let daemon = sandbox.daemon(&["log.csv", "--where", "status=ok"]);
    let health = eventually("its health to fail", || Some(daemon.get("/healthz")).filter(|reply| reply.status == 503));
    assert!(health.body.contains("both the start and the end"), "{health:?}");
    daemon.stop();

    sandbox.weir(&["rebuild", "--where", "region=eu"]).exits(0);
    let daemon = sandbox.daemon(&["log.csv", "--where", "region=eu"]);
    daemon.settled(8);
    assert_eq!(pairs(&daemon.json("/api/v1/risk")), ["pay pack"]);
    assert_eq!(daemon.json("/api/v1/status")["problems"], json!({}));
}
