//! Settings from the file, the environment and flags, and `weir check`.

use std::process::Command;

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
    check("[risk]\nfactor = 0.1\nfactr = 0.2").says(&["weir.toml:3", "factr", "did you mean `factor`?"]);
    check("[sources.app]\ntype = 'file'\npaths = []\nlatenes = '5s'").says(&["latenes"]);
    check("risk.factor = 2.0").says(&["risk.factor is 2"]);
    check("mapping.timezone = 'Mars/Olympus'").says(&["Mars/Olympus"]);
    for secret in ["api_token = 'hunter2'", "api_token = hunter2"] {
        assert!(!check(secret).says(&["weir.toml:1"]).stderr.contains("hunter2"));
    }
}

#[test]
fn a_yaml_file_is_overridden_and_anchored_as_a_toml_file_is() {
    let sandbox = Sandbox::default();
    let settings = "log_level: error\nsources:\n  My.App:\n    type: file\n    paths: [logs/*.jsonl]\n";
    sandbox.write("etc/logs/a.jsonl", workload::lines(&workload::executions(20, 1)));
    for name in ["etc/weir.yaml", "etc/weir.YML"] {
        sandbox.write(name, settings);
        let mut check = sandbox.command(&["check"]);
        let report = Outcome::of(check.env("WEIR_CONFIG", name).env("WEIR_RISK__WINDOWS", "['2h']")).exits(0).stdout;
        assert!(["etc/weir-data,", "My.App", "windows   2h\n"].iter().all(|part| report.contains(part)), "{report}");
    }
    let mut run = sandbox.command(&["run", "--once", "--config", "etc/weir.yaml", "--log-level", "info"]);
    Outcome::of(run.env("WEIR_LOG_LEVEL", "warn")).exits(0).says(&["20 new records"]);
}

#[test]
fn a_bad_setting_in_yaml_is_named_with_its_line_and_never_quoted() {
    let sandbox = Sandbox::default();
    let check = |text: &str| {
        sandbox.write("weir.yaml", text);
        sandbox.weir(&["check", "--config", "weir.yaml"])
    };
    for empty in ["", "# Nothing yet.\n", "---\n", "risk:\n  # factor: 0.2\n"] {
        check(empty).exits(0);
    }
    let doubling = |level| format!("  - &a{} [*a{level}, *a{level}]\n", level + 1);
    let deepening = |level| format!("  - &a{} [*a{level}]\n", level + 1);
    for (text, line, message) in [
        ("risk:\n  factor: 0.1\n  factr: 0.2", 3, "did you mean `factor`?"),
        ("sources:\n  app:\n    type: file\n    paths: []\n    pahts: []", 5, "did you mean `paths`?"),
        ("clock: event\nsources:\n  app:\n    paths: []", 3, "missing field `type`"),
        ("risk:\n  windows:\n    - 1h\n    - soon", 4, "soon"),
        ("snapshots:\n  keep: 2.5", 2, "invalid type: floating point"),
        ("clock: event\nclock: wall", 2, "duplicate key `clock`"),
        ("clock: event\n---\nclock: wall", 3, "second document"),
        ("clock: event\nrisk.factor: 0.2", 2, "unknown field `risk.factor`"),
        ("sources[99999999999]: 1", 1, "unknown field"),
        ("clock: event\napi_token: hunter2", 2, "a secret is given as"),
        ("clock: event\napi_token: {{ hunter2 }}", 2, "a key must be plain text"),
        ("clock: event\napi_token: 'hunter2", 2, "quoted scalar"),
        ("clock: event\nsources: hunter2", 2, "invalid type: string"),
        ("api_token = 'hunter2'", 1, "key: value"),
        (&format!("a:\n  {}x", "- ".repeat(100_000)), 2, "nested over 64 deep"),
        (&format!("a:\n  - &a0 x\n{}", String::from_iter((0..99).map(deepening))), 65, "nested over 64 deep"),
        (&format!("a:\n  - &a0 x\n{}", String::from_iter((0..40).map(doubling))), 19, "over the limit of 4 MiB"),
    ] {
        let outcome = check(text).exits(2).says(&[&format!("weir.yaml:{line}: "), message]);
        assert!(!outcome.stderr.contains("hunter2"), "{}", outcome.stderr);
    }
}

#[test]
fn a_url_is_no_data_directory() {
    let sandbox = Sandbox::default();
    sandbox.write("log.jsonl", workload::lines(&workload::executions(20, 1)));
    sandbox.write("weir.toml", "\ndata_dir = 's3://key:hunter2@bucket/weir'");
    sandbox.write("weir.yaml", "\ndata_dir: s3://bucket/weir");
    let run = |flags: &[&str]| sandbox.command(&[&["run", "--once", "log.jsonl"], flags].concat());
    let refused = |command: &mut Command, place| Outcome::of(command).exits(2).says(&[place, "is a URL (s3:)"]);
    assert!(!refused(&mut run(&["--config", "weir.toml"]), "weir.toml:2").stderr.contains("hunter2"));
    refused(&mut run(&["--config", "weir.yaml"]), "weir.yaml:2");
    refused(run(&[]).env("WEIR_DATA_DIR", "s3://bucket/weir"), "WEIR_DATA_DIR");
    refused(&mut run(&["--data-dir", "s3://bucket/weir"]), "--data-dir");
    refused(&mut sandbox.command(&["agent", "--data-dir", "s3://bucket/weir"]), "--data-dir");
    assert!(!sandbox.path("s3:").exists());

    Outcome::of(&mut run(&["--data-dir", "./s3:/bucket"])).exits(0);
    assert!(sandbox.path("s3:/bucket/snapshots").exists());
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
