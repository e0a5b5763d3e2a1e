//! What commands do with terminals, pipes and the files of their results.

use weir_tests::{Sandbox, repository, workload};

const UNPAID: &str = "\
case,activity,time
1,ship,2026-01-05T09:00:00Z
";

#[test]
fn a_reader_that_has_gone_leaves_the_exit_status_as_it_is() {
    let sandbox = Sandbox::default();
    sandbox.write("log.csv", UNPAID);
    sandbox.write(
        "rule.toml",
        "name = 'r'\nrequire_start = true\n[steps.pay]\n[steps.ship]\nafter = ['pay']\nfinal = true",
    );
    let model = repository().join("daemon/src/demo/shop.bpmn");
    for (args, status) in [
        (&["verify", "rule.toml", "log.csv"][..], 1),
        (&["conform", model.to_str().unwrap(), "log.csv"], 1),
        (&["init", "log.csv"], 0),
        (&["schema"], 0),
        (&["check", "--config", "missing.toml"], 2),
    ] {
        let (_, closed) = std::io::pipe().unwrap();
        let ended = sandbox.command(args).stdout(closed.try_clone().unwrap()).stderr(closed).status().unwrap();
        assert_eq!(ended.code(), Some(status), "{args:?}");
    }
}

#[test]
fn a_result_may_go_to_a_folder_that_is_not_there_yet() {
    let sandbox = Sandbox::default();
    sandbox.write("log.jsonl", workload::lines(&workload::executions(50, 1)));
    sandbox.weir(&["risk", "log.jsonl", "-o", "reports/today/risk.csv"]).exits(0);
    assert!(sandbox.read("reports/today/risk.csv").starts_with("activity,other,"));
}
