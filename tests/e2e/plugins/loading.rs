//! Finding, refusing and listing libraries.

use std::fs;

use serde_json::{Value, json};
use weir_tests::{Outcome, Sandbox, artifact};

use super::*;

fn origin(listing: &Value, plugin: &str) -> Option<String> {
    let found = listing.as_array()?.iter().find(|row| row["name"] == plugin)?;
    found["origin"].as_str().map(String::from)
}

#[test]
fn the_list_has_name_version_origin_and_settings() {
    let sandbox = with_probe("[plugins.probe]\ntag = 'mine'\npassword = 'sesame'");
    let library = sandbox.path("plugins/libweir_probe.so").display().to_string();
    let text = sandbox.weir(&["plugins", "--config", "weir.toml"]).exits(0).stdout;
    for phrase in [&format!("probe 1.2.3 ({library})"), "commands: tally", "\"mine\"", "Starts the stream", "(linked)"]
    {
        assert!(text.contains(phrase), "{phrase} is not in:\n{text}");
    }
    assert!(!text.contains("sesame"));
    let listing = sandbox.weir(&["plugins", "probe", "-c", "weir.toml", "--format", "json"]).exits(0).json();
    assert_eq!(
        (listing.as_array().unwrap().len(), &listing[0]["settings"]),
        (1, &json!({ "tag": "mine", "password": "(hidden)" }))
    );
    assert_eq!(listing[0]["schema"]["additionalProperties"], false);
}

#[test]
fn libraries_come_only_from_the_plugin_path_and_the_package() {
    let sandbox = with_probe("");
    let library = fs::read(artifact("libweir_probe.so")).unwrap();
    sandbox.write("libweir_probe.so", &library);
    let list = |path| Outcome::of(sandbox.command(&["plugins", "--format", "json"]).env("WEIR_PLUGIN_PATH", path));
    assert_eq!(origin(&list(":").exits(0).json(), "probe"), None);
    assert_eq!(origin(&list("plugins:.").exits(0).json(), "probe").unwrap(), "plugins/libweir_probe.so");
    list("absent").exits(2).says(&["plugin_path: cannot read absent"]);

    sandbox.write("package/lib/weir/libweir_probe.so", &library);
    fs::create_dir(sandbox.path("package/bin")).unwrap();
    // Copied by another process: a file that this one had open for writing could be busy when it is run.
    let binary = sandbox.path("package/bin/weir");
    Outcome::of(std::process::Command::new("cp").arg(artifact("weir")).arg(&binary)).exits(0);
    let listing = Outcome::of(std::process::Command::new(binary).args(["plugins", "--format", "json"])).exits(0).json();
    assert!(origin(&listing, "probe").unwrap().ends_with("package/lib/weir/libweir_probe.so"));
}

#[test]
fn each_unusable_library_is_named_and_the_daemon_goes_on() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'\n[plugins.future]\nanything = 1");
    let refusals = [
        ("future", "built for plugin ABI 2.0, but this weir has 1.1"),
        ("newer", "built for plugin ABI 1.2"),
        ("stunted", "its function table has 16 bytes"),
        ("empty", "the function table has no `describe`"),
        ("babbling", "malformed output `manifest`"),
        ("renamed", "it calls itself `faulty`"),
        ("other", "not a weir plugin, or renamed: it does not export `weir_plugin_other`"),
        ("text", "not a library that can be loaded"),
        ("half", "the file is cut short"),
    ];
    refusals[..7].iter().for_each(|(name, _)| sandbox.install_c(FAULTY, name));
    sandbox.write("plugins/libweir_text.so", "words ".repeat(100));
    sandbox.write("plugins/libweir_half.so", &fs::read(artifact("libweir_probe.so")).unwrap()[..100_000]);
    sandbox.write("plugins/README.txt", "no library, and no fault");
    sandbox.write("events.jsonl", steps(0..3));

    let daemon = sandbox.daemon(&RUN);
    for (name, why) in refusals {
        daemon.expect_unhealthy(&[&format!("plugin {name}: "), &format!("libweir_{name}.so: {why}")]);
        assert_eq!(daemon.metric(&format!("weir_plugin_healthy{{plugin=\"{name}\"}}")), Some(0.0));
    }
    assert!(!daemon.get("/healthz").body.contains("README"));
    assert_eq!(daemon.metric("weir_plugin_healthy{plugin=\"probe\"}"), Some(1.0));
    expect_numbering(&daemon, "t", 2);
    sandbox.weir(&["plugins", "-c", "weir.toml"]).exits(1).says(&["plugin future: ", "ABI 2.0"]);
    sandbox.weir(&["check", "-c", "weir.toml"]).exits(2).says(&["plugin future: ", "plugin text: "]);
}

#[test]
fn overwriting_a_loaded_library_does_no_harm() {
    let sandbox = with_probe("[plugins.probe]\ntag = 't'");
    let daemon = sandbox.daemon(&RUN);
    sandbox.write("plugins/libweir_probe.so", "no longer a library");
    daemon.reload();
    sandbox.append("events.jsonl", steps(0..4));
    expect_numbering(&daemon, "t", 3);
    daemon.expect_ok("/healthz");
}

#[test]
fn mistakes_in_a_section_are_named_by_check_and_stop_the_start() {
    let sandbox = with_probe("");
    for (section, message) in [
        ("[plugins.prboe]", "plugins.prboe: no such plugin"),
        ("[plugins.probe]\nteg = 't'", "unknown field `teg`"),
        ("[plugins.probe]\ntag = 3", "plugins.probe: tag: invalid type"),
        ("[plugins.probe]\nschedule = '0 2 * * *'", "ask for no job"),
        ("[plugins.probe]\ninputs = {}\nschedule = '0 2 * *'", "plugins.probe: schedule: \"0 2 * *\" is not"),
        ("[plugins.probe]\ninputs = {}\ntimezone = 'Mars/Base'", "\"Mars/Base\" is not a time zone"),
        ("[plugins.probe]\ninputs = {}\nkeep = 0", "plugins.probe: keep: "),
        (
            "[plugins.probe.inputs]\nm = { type = 'matrix', scope = 'same-resource' }",
            "\"same-resource\" is not among risk.scopes",
        ),
        ("[plugins.probe.inputs]\nf = { type = 'file', path = 'absent.txt' }", "absent.txt: No such file"),
    ] {
        configure(&sandbox, section);
        sandbox.weir(&["check", "-c", "weir.toml"]).exits(2).says(&[message]);
        sandbox.weir(&["run", "events.jsonl", "--once", "-c", "weir.toml"]).exits(2).says(&[message]);
    }
}

#[test]
fn a_variable_can_set_a_key_of_a_plugin_whose_name_has_a_hyphen() {
    let sandbox = Sandbox::default();
    let mut check = sandbox.command(&["check"]);
    Outcome::of(check.env("WEIR_PLUGINS__LPO_VERIFY__MODEL", "absent.pnml"))
        .exits(2)
        .says(&["cannot read absent.pnml"]);
}

#[test]
fn first_party_plugins_give_the_same_results_linked_and_loaded() {
    let results = ["linked", "libweir_"].map(|expected| {
        let sandbox = Sandbox::default();
        sandbox.write("plugins/README.txt", "");
        if expected != "linked" {
            sandbox.install("prioritise");
            sandbox.install("lpo_verify");
        }
        configure(&sandbox, "[plugins.prioritise]");
        sandbox.write("net.pn", ".type pn\n.transitions\nt order\n.places\np 1\nq 0\n.arcs\np t\nt q\n");
        sandbox.write("events.jsonl", weir_tests::workload::lines(&weir_tests::workload::executions(100, 1)));
        let json = |args: &[&str]| sandbox.weir(&[args, &["-c", "weir.toml", "--format", "json"]].concat()).json();
        for plugin in ["prioritise", "lpo-verify"] {
            assert!(origin(&json(&["plugins"]), plugin).unwrap().contains(expected));
        }

        sandbox.weir(&["run", "events.jsonl", "--once", "-c", "weir.toml", "--net", "net.pn"]).exits(0);
        let nightly: Value = serde_json::from_str(&sandbox.read("weir-data/jobs/ranking/latest/ranking.json")).unwrap();
        let ranked = json(&["rank", "events.jsonl"])["groups"].take();
        assert!(ranked[0]["tests"].is_array());
        assert_eq!(nightly["groups"], ranked);
        let findings = sandbox.table::<weir_schemas::Finding>("weir-data/snapshots/latest/findings.parquet");
        assert_eq!(findings.len(), 20, "each case has steps that the net lacks");
        (ranked, findings, json(&["conform", "net.pn", "events.jsonl"]))
    });
    assert_eq!(results[0], results[1]);
}
