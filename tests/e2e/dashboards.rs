//! The Grafana dashboards and alert rules, against a real Prometheus that scrapes `weir demo`.

use std::fs::{self, File};
use std::process::Command;

use serde_json::Value;
use weir_tests::prometheus::{self, Prometheus};
use weir_tests::{Daemon, Outcome, Sandbox, Webhook, eventually, repository};

const DASHBOARDS: [&str; 4] = ["concurrency.json", "ranking.json", "verification.json", "health.json"];

fn shipped(path: &str) -> String {
    fs::read_to_string(repository().join("dashboards").join(path)).expect("a shipped file")
}

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Fills in the dashboard's variables as Grafana would: by its default, or else the first value that its query finds.
fn resolve(dashboard: &Value, prometheus: &Prometheus) -> impl Fn(&str) -> String + use<> {
    let fill = |text: &str, chosen: &[(String, String)]| {
        chosen.iter().fold(text.to_owned(), |text, (name, value)| text.replace(&format!("${name}"), value))
    };
    let mut chosen = Vec::from(["__rate_interval", "__range"].map(|name| (name.to_owned(), "1m".to_owned())));
    for variable in each(&dashboard["templating"]["list"]).filter(|variable| variable["type"] == "query") {
        let query = fill(variable["query"].as_str().expect("a query"), &chosen);
        let (series, label) = query["label_values(".len()..query.len() - 1].rsplit_once(", ").expect("label_values");
        let default = &variable["current"]["value"];
        let value = eventually(&query, || {
            let mut values = prometheus.query(series).into_iter().map(|(labels, _)| labels[label].clone());
            values.find(|value| default.is_null() || value == default)?.as_str().map(str::to_owned)
        });
        chosen.push((variable["name"].as_str().expect("a name").into(), value));
    }
    move |query| fill(query, &chosen)
}

#[test]
fn every_panel_and_alert_finds_its_data_in_the_demo() {
    if !prometheus::is_installed() {
        return;
    }
    let (sandbox, webhook) = (Sandbox::default(), Webhook::start());
    sandbox.write("weir.toml", format!("findings.push.on-call = {{ type = 'webhook', url = '{}' }}", webhook.url));
    let demo = Daemon::start(sandbox.command(&["demo", "--config", "weir.toml"]));
    let prometheus = Prometheus::scraping(demo.url.trim_start_matches("http://"));

    for name in DASHBOARDS {
        let dashboard: Value = serde_json::from_str(&shipped(&format!("grafana/{name}"))).unwrap();
        let fill = resolve(&dashboard, &prometheus);
        assert!(each(&dashboard["panels"]).count() >= 8, "{name}");
        for panel in each(&dashboard["panels"]) {
            assert!(
                panel["description"].is_string() && panel["fieldConfig"]["defaults"]["unit"].is_string(),
                "{panel}"
            );
            for query in each(&panel["targets"]).map(|target| fill(target["expr"].as_str().unwrap())) {
                let has_data = || prometheus.query(&query).iter().any(|(_, value)| value.is_finite()).then_some(());
                eventually(&format!("{name}, {}: {query}", panel["title"]), has_data);
            }
        }
    }

    let alerts = shipped("prometheus/alerts.yml");
    for metric in alerts.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|word| word.starts_with("weir_")) {
        assert!(!prometheus.query(metric).is_empty(), "an alert reads {metric}, which weir does not export");
    }

    sandbox.write("metrics.txt", demo.get("/metrics").body);
    let metrics = File::open(sandbox.path("metrics.txt")).unwrap();
    Outcome::of(Command::new("promtool").args(["check", "metrics"]).stdin(metrics)).exits(0);
}

#[test]
fn a_daemon_with_no_finding_has_a_zero_for_each_rule_and_model() {
    let sandbox = Sandbox::default();
    sandbox.write("rule.toml", crate::findings::deadline_rule("1h"));
    sandbox.write("net.pn", ".type pn\n.transitions\nt received\n.places\np 1\nq 0\n.arcs\np t\nt q\n");
    sandbox.write("log.jsonl", crate::findings::event("fine", "received", crate::findings::now()));
    let daemon = sandbox.daemon(&["log.jsonl", "--rules", "rule.toml", "--net", "net.pn"]);
    let zeros = |kind: &str| {
        let metrics = daemon.get("/metrics").body;
        let of_kind = |line: &&str| line.starts_with("weir_findings") && line.contains(&format!("kind=\"{kind}\""));
        (metrics.lines().filter(of_kind).filter(|line| line.ends_with(" 0")).count() == 4).then_some(())
    };
    for kind in ["deadline", "order", "model"] {
        eventually("three statuses and a count of those raised", || zeros(kind));
    }
}

#[test]
fn the_alerts_pass_their_cases() {
    if prometheus::is_installed() {
        for args in [["check", "config", "prometheus.yml"], ["test", "rules", "alerts.test.yml"]] {
            Outcome::of(Command::new("promtool").args(args).current_dir(repository().join("dashboards/prometheus")))
                .exits(0);
        }
    }
}

#[test]
fn the_shipped_dashboards_are_what_the_generator_writes() {
    if Outcome::of(Command::new("python3").args(["-c", "import grafana_foundation_sdk"])).status != Some(0) {
        return weir_tests::skip("the Python package grafana-foundation-sdk");
    }
    let sandbox = Sandbox::default();
    let generator = repository().join("dashboards/generator/generate.py");
    Outcome::of(Command::new("python3").arg("-B").arg(generator).arg(sandbox.path(""))).exits(0);
    for name in DASHBOARDS {
        assert!(sandbox.read(name) == shipped(&format!("grafana/{name}")), "{name} is out of date");
    }
}
