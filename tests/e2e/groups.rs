//! `weir run-groups` with real pytest suites, whose catalogue is learned as the manual says.

use serde_json::{Value, json};
use weir_tests::{Daemon, Outcome, Sandbox, repository};

use crate::shop::{self, ORDER, RESTOCK, Server, Shop};

/// A suite that has run once under instrumentation, and its ranking.
struct Night {
    server: Server,
    daemon: Daemon,
    sandbox: Sandbox,
    _shop: Shop,
}

impl Night {
    fn new(suite: &str) -> Option<Self> {
        let shop = Shop::new()?;
        let sandbox = Sandbox::default();
        let manual = std::fs::read_to_string(repository().join("docs/ranking.md")).expect("the manual");
        let recipe = manual.split("```python\n").nth(1).and_then(|rest| rest.split("```").next());
        sandbox.write("conftest.py", recipe.expect("a recipe"));
        sandbox.write("test_shop.py", shop::suite(suite));
        let daemon = sandbox.daemon(&["--data-dir", "test-run"]);
        let server = shop.serve(Some(&daemon), &["--steady"]);
        let mut pytest = shop::traced("pytest", "tests", &daemon);
        Outcome::of(pytest.env("SHOP_URL", &server.url).current_dir(sandbox.path(""))).exits(0);
        drop(server);
        daemon.stop();

        let overlap = |name| format!("{name},{name},2026-01-01T09:00:00Z,2026-01-01T09:00:01Z\n");
        sandbox.write("production.csv", format!("case,activity,start,end\n{}{}", overlap(ORDER), overlap(RESTOCK)));
        let test_log = "test-run/executions/*.parquet";
        sandbox.weir(&["rank", "production.csv", "--test-log", test_log, "-o", "ranking.json"]).exits(0);
        let daemon = sandbox.daemon(&[]);
        let server = shop.serve(Some(&daemon), &["--steady"]);
        Some(Self { server, daemon, sandbox, _shop: shop })
    }

    fn run(&self, flags: &[&str]) -> Outcome {
        let mut command = self.sandbox.command(&["run-groups", "ranking.json", "--command-template", "pytest -q {id}"]);
        command.args(flags).args(["--events", &self.daemon.url]);
        Outcome::of(command.envs([("SHOP_URL", self.server.url.as_str()), ("no_proxy", "127.0.0.1")]))
    }
}

#[test]
fn tests_with_their_own_data_are_not_said_to_cover_a_pair() {
    let Some(night) = Night::new("test_own_data.py") else { return };
    let report = night.run(&["--repeat", "3", "--junit", "groups.xml"]).exits(0).stdout;
    assert!(report.contains("but on different entities") && report.contains("0 of 1 pair met"), "{report}");
    assert!(night.sandbox.read("groups.xml").contains(r#"skipped="1""#));
}

#[test]
fn tests_that_share_a_fixture_disturb_each_other_and_show_no_race() {
    let Some(night) = Night::new("test_shared_fixture.py") else { return };
    let rows = night.run(&["--repeat-alone", "1", "--format", "json"]).exits(1).json();
    let verdicts = Vec::from_iter(rows.as_array().unwrap().iter().map(|row| row["verdict"].as_str().unwrap()));
    assert!(verdicts.contains(&"disturbed") && !verdicts.contains(&"fails-only-with-others"), "{rows:#}");
}

#[test]
fn tests_that_share_an_entity_hit_the_window_far_more_often_than_if_started_together() {
    let repeats = std::env::var("RUNS").unwrap_or("5".into());
    let restock = |night: &Night| {
        let rows = night.run(&["--repeat", &repeats, "--repeat-alone", "1", "--format", "json"]).json();
        rows.as_array().unwrap().iter().find(|row| row["test"] == "test_shop.py::test_restock").unwrap().clone()
    };
    // On a busy machine one run may teach the wrong times, so there are further nights.
    let mut nights = std::iter::from_fn(|| Night::new("test_one_entity.py")).take(4).peekable();
    if nights.peek().is_none() {
        return;
    }
    let is_race =
        |(row, _): &(Value, Night)| row["verdict"] == "fails-only-with-others" && row["failures"].as_u64() > Some(1);
    let (aligned, night) = nights.map(|night| (restock(&night), night)).find(is_race).expect("a night with the race");
    assert_eq!(aligned["pairs_met"], json!([format!("{ORDER} ∥ {RESTOCK}")]));

    let mut ranking: Value = serde_json::from_str(&night.sandbox.read("ranking.json")).unwrap();
    ranking["catalogue"] = json!([]);
    night.sandbox.write("ranking.json", ranking.to_string());
    let hits = [aligned, restock(&night)].map(|row| row["failures"].as_u64().unwrap());
    println!("hits when aligned, and when started together: {hits:?}");
    assert!(hits[0] >= 3 * hits[1], "{hits:?}");
}

#[test]
fn a_log_tells_whether_a_pair_met_and_on_what() {
    let sandbox = Sandbox::default();
    // Each waits for the other, so they overlap however busy the machine is.
    let script = r#"start=$(date -u +%FT%T.%NZ); touch $WEIR_ENTITY.$WEIR_TEST
        until [ -e $WEIR_ENTITY.a ] && [ -e $WEIR_ENTITY.b ]; do sleep 0.01; done
        echo "$$,$WEIR_TEST,$start,$(date -u +%FT%T.%NZ),$1" >> log.csv"#;
    sandbox.write("step.sh", script);
    sandbox.write("log.csv", "case,activity,start,end,sku\n");
    let group = json!({"tests": ["a", "b"], "adds": [{"activity": "a", "other": "b"}]});
    sandbox.write("ranking.json", json!({"groups": [group]}).to_string());
    for (command, flags, meeting) in [
        ("sh step.sh {entity}", &[][..], "met on one entity in 1 of 1 run"),
        ("sh step.sh {id}", &["--key", "sku"], "but on different entities"),
        ("sh step.sh {id}", &[], "the events show no entity of both"),
        ("true", &["--events-wait", "0s"], "are not both in the events"),
    ] {
        let arguments = ["run-groups", "ranking.json", "--events", "log.csv", "--command-template", command];
        let report = sandbox.weir(&[&arguments, flags].concat()).exits(0).stdout;
        assert!(report.contains(meeting), "{report}");
    }
}
