//! Settings from the file, the environment and flags, and `weir check`.

use serde_json::Value;
use weir_tests::{Outcome, Sandbox, repository, workload};

#[test]
fn flags_beat_the_environment_which_beats_the_file() {
    let sandbox = Sandbox::default();
    sandbox.write("etc/weir.toml", "data_dir = 'from-file'");
    let data_dir = |variable: Option<&str>, flags: &[&str]| {
        let mut command = sandbox.command(&[&["check", "--config", "etc/weir.toml"], flags].concat());
        Outcome::of(command.envs(variable.map(|value| ("WEIR_DATA_DIR", value)))).exits(0).stdout
    };
    assert!(data_dir(None, &[]).contains("etc/from-file,"));
    assert!(data_dir(Some("from-variable"), &[]).contains(" from-variable,"));
    assert!(data_dir(Some("from-variable"), &["--data-dir", "from-flag"]).contains(" from-flag,"));
}

#[test]
fn a_bad_setting_is_named_with_its_line_and_never_quoted() {
    let sandbox = Sandbox::default();
    let check = |text: &str| {
        sandbox.write("weir.toml", text);
        sandbox.weir(&["check", "--config", "weir.toml"]).exits(2)
    };
    check("[risk]\nfactor = 0.1\nfactr = 0.2").says(&["weir.toml:3", "factr"]);
    check("[sources.app]\ntype = 'file'\npaths = []\nlatenes = '5s'").says(&["latenes"]);
    check("risk.factor = 2.0").says(&["risk.factor is 2"]);
    check("mapping.timezone = 'Mars/Olympus'").says(&["Mars/Olympus"]);
    for secret in ["api_token = 'hunter2'", "api_token = hunter2"] {
        assert!(!check(secret).says(&["weir.toml:1"]).stderr.contains("hunter2"));
    }
}

#[test]
fn paths_in_the_file_are_relative_to_it() {
    let sandbox = Sandbox::default();
    sandbox.write("site [1]/weir.toml", "[sources.app]\ntype = 'file'\npaths = ['logs/*.jsonl']");
    sandbox.write("site [1]/logs/a.jsonl", workload::lines(&workload::executions(20, 1)));
    sandbox.weir(&["run", "--once", "--config", "site [1]/weir.toml"]).exits(0).says(&["20 new records"]);
    assert!(sandbox.path("site [1]/weir-data/snapshots/latest/risk.parquet").exists());
}

#[test]
fn the_log_can_be_json() {
    let outcome = Sandbox::default().weir(&["risk", "missing.csv", "--log-format", "json"]).exits(2);
    let line: Value = serde_json::from_str(&outcome.stderr).unwrap();
    assert!(line["level"] == "ERROR" && line["message"].as_str().unwrap().contains("missing.csv"), "{line}");
}

#[test]
fn the_example_configuration_is_valid() {
    let example = repository().join("config/weir.toml");
    assert!(
        Sandbox::default().weir(&["check", "--config", example.to_str().unwrap()]).exits(0).stdout.contains("valid")
    );
}
