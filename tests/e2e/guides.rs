//! Runs the blocks of docs/guides.md, with the addresses of the tests' own servers.

use std::process::Command;
use std::sync::mpsc;

use serde_json::Value;
use weir_tests::engines::Engine;
use weir_tests::{Alertmanager, Daemon, Outcome, PATIENCE, Sandbox, eventually, free_ports, stub};

use crate::findings::{SECOND, deadline_rule, event, now};
use crate::manual::{blocks, page, shell};
use crate::shop::{self, ORDER, SIGN_UP, Shop};

const DAEMON: &str = "http://127.0.0.1:9347";

/// The blocks of a guide. Each text that is `replaced` must be in one of them.
fn guide<const N: usize>(title: &str, replaced: &[(&str, &str)]) -> [String; N] {
    let page = page("guides.md");
    let mut section = page.split("\n## ").find(|section| section.starts_with(title)).expect("a guide").to_owned();
    for (shown, own) in replaced {
        assert!(section.contains(shown), "{shown}");
        section = section.replace(shown, own);
    }
    Vec::from_iter(blocks(&section).into_iter().map(|(_, code)| code.to_owned())).try_into().expect("so many blocks")
}

#[test]
fn from_opentelemetry_to_a_reproduced_race() {
    let Some(shop) = Shop::new() else { return };
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    let [trace, ..] = guide::<4>("From OpenTelemetry", &[(DAEMON, &daemon.url), ("app.py", &shop.arguments())]);
    Outcome::of(&mut shell(&sandbox, &trace)).exits(0);
    shop::named_by(&daemon);

    let server = shop.serve(None, &[]);
    let proxy = format!("127.0.0.1:{}", free_ports::<1>()[0]);
    let addresses = [(DAEMON, &*daemon.url), ("http://127.0.0.1:8000", &server.url), ("127.0.0.1:9348", &proxy)];
    let [_, record, reproduce, again] = guide("From OpenTelemetry", &addresses);
    sandbox.write("test_shop.py", shop::suite("test_own_data.py").replace("SHOP_URL", "BASE_URL"));
    Outcome::of(&mut shell(&sandbox, &record)).exits(0);
    let report = Outcome::of(&mut shell(&sandbox, &reproduce)).exits(1).stdout;
    assert!(report.contains(ORDER) && report.contains(SIGN_UP), "{report}");
    Outcome::of(&mut shell(&sandbox, &again)).exits(1);
    assert!(sandbox.read("races.xml").contains(r#"tests="2" failures="2""#));
}

#[test]
fn watching_a_bpmn_engine() {
    let Some(engine) = Engine::new("flowable") else { return };
    let sandbox = Sandbox::default();
    let model = r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL" targetNamespace="shop">
        <process id="order" isExecutable="true"><startEvent id="start"/><userTask id="approve"/><endEvent id="end"/>
        <sequenceFlow id="in" sourceRef="start" targetRef="approve"/>
        <sequenceFlow id="out" sourceRef="approve" targetRef="end"/></process></definitions>"#;
    sandbox.write("models/order.1.bpmn", model);
    let fates = engine.play(&sandbox.path("models"), 3, "Europe/Riga");

    let server = engine.postgres.server.replace("user=weir", "user=watcher");
    let own = [
        ("host=db user=watcher dbname=flowable", &*server),
        ("\"4h\"", "\"1ms\""),
        ("[sources.engine]", "[sources.engine]\nlateness = '1s'\nsettle = '1s'"),
    ];
    let [role, settings, rule, ask] = guide("Watching", &own);
    engine.postgres.connect().batch_execute(&role).unwrap();
    sandbox.write("weir.toml", settings);
    sandbox.write("approval.toml", rule);
    let mut command = sandbox.command(&["run", "--config", "weir.toml"]);
    command.env("ENGINE_DB_PASSWORD", "SECRET");
    let daemon = Daemon::start(command);

    let ask = ask.replace(DAEMON, &daemon.url);
    let late = || Outcome::of(&mut shell(&sandbox, &ask)).exits(0).json().as_array().map(Vec::len);
    eventually("every approval to be late", || (late() == Some(fates.len())).then_some(()));
    assert_eq!(sandbox.read("weir-data/models/engine/order.1.bpmn"), model);
}

#[test]
fn the_nightly_ranking_in_ci() {
    let sandbox = Sandbox::default();
    let [settings, workflow] = guide("The nightly ranking", &[("pytest {id}", "echo {id} >> ran")]);
    sandbox.write("weir.toml", settings);
    let test = |id, activity| format!("[[tests]]\nid = '{id}'\nactivities = ['{activity}']\nseconds = 1\n");
    sandbox.write("tests.toml", test("checkout", "charge") + &test("returns", "refund"));
    let during = "2026-01-05T09:00:00Z,2026-01-05T09:00:09Z";
    sandbox.write("log.csv", format!("case,activity,start,end\n1,charge,{during}\n2,refund,{during}\n"));
    let token = "0123456789abcdef0123456789abcdef";
    let mut command = sandbox.command(&["run", "log.csv", "--config", "weir.toml"]);
    command.env("WEIR_API_TOKEN", token);
    let daemon = Daemon::start(command);
    daemon.expect_ok("/readyz");

    let step = workflow.lines().find_map(|line| line.trim().strip_prefix("- run: ")).expect("a step");
    let step = step.replace("https://weir.example.com", &daemon.url);
    Outcome::of(&mut shell(&sandbox, &step)).exits(2).says(&["WEIR_API_TOKEN"]);
    Outcome::of(shell(&sandbox, &step).env("WEIR_API_TOKEN", token)).exits(0);
    let ran = sandbox.read("ran");
    assert_eq!(["checkout", "returns"].map(|id| ran.matches(id).count()), [3, 3]);
}

#[test]
fn alerts_to_chat_and_silences() {
    let sandbox = Sandbox::default();
    let (to_chat, chat) = mpsc::channel();
    let hook = stub::serve(move |request| (to_chat.send(request.body).map_or(500, |()| 200), r#"{"ok":true}"#.into()));
    sandbox.write("chat-url", hook);
    let hook_file = sandbox.path("chat-url").display().to_string();
    let [_, routes, _] = guide("Alerts to chat", &[("/etc/alertmanager/chat-url", &hook_file), ("30s", "1s")]);
    let Some(alertmanager) = Alertmanager::with(&routes) else { return };
    let [push, _, silence] = guide("Alerts to chat", &[("http://127.0.0.1:9093", &alertmanager.url)]);

    sandbox.write("rule.toml", deadline_rule("1s"));
    sandbox.write("log.jsonl", event("history", "received", now().plus(-3600 * SECOND)));
    sandbox.write(
        "weir.toml",
        format!("sources.app = {{ type = 'file', paths = ['log.jsonl'], lateness = '1s' }}\n{push}"),
    );
    let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
    let backfilled = eventually("the backfill's finding", || daemon.json("/api/v1/findings").get(0).cloned());
    let silence = silence.replace("approval", backfilled["rule"].as_str().unwrap());
    Outcome::of(Command::new("sh").args(["-c", &silence]).env("no_proxy", "127.0.0.1")).exits(0);

    sandbox.append("log.jsonl", ["order-17", "<!channel>"].map(|case| event(case, "received", now())).concat());
    let message: Value = serde_json::from_slice(&chat.recv_timeout(PATIENCE).expect("a message")).unwrap();
    let text = message["attachments"][0]["text"].as_str().unwrap();
    assert!(text.starts_with("&lt;!channel> delivered") && !text.contains("order-17"), "{message}");
    let is_silenced = |alert: &Value| alert["labels"]["case"] == "order-17" && alert["status"]["state"] == "suppressed";
    eventually("the silenced alert", || alertmanager.alerts().iter().any(is_silenced).then_some(()));
}
