//! Whatever an engine ran by itself follows its model, and no damage to it does.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use weir_schemas::{Cell, Finding, FindingKind};
use weir_tests::engines::{Camunda8Mock, Engine, Fate, script};
use weir_tests::postgresql::PASSWORD;
use weir_tests::{Daemon, Sandbox, eventually};

/// The engines' tables hold local times.
const ZONE: &str = "Asia/Tokyo";
/// Rules on a task that is running, on a business key and variables, on a called instance, and on a job that fails.
const RULES: &str = r#"
[[rules]]
name = "picked-up"
process = "sub_process"
steps.created = { activity = "first", lifecycle = "start" }
steps.done = { activity = "last", after = ["created"], within = { created = "365d" }, warn = "365d", final = true }

[[rules]]
name = "small"
process = "loop"
correlate = "business_key"
steps.first = { lifecycle = "start", checks = { small = "amount < 500 && !has(attributes.card)" }, final = true }

[[rules]]
name = "raised"
process = "raised"
steps.first = { lifecycle = "start", checks = { not_yet = "amount < 9000" } }
steps.last = { after = ["first"], checks = { raised = "amount == 9000" }, final = true }

[[rules]]
name = "called"
process = "a_callee"
correlate = "root_case"
steps.first = { lifecycle = "start", when = "business_key.startsWith('call-')", forbidden = true }

[[rules]]
name = "failure"
process = "failing"
steps.charge = { when = "status == 'failed' && error.matches('bank|failOnce')", forbidden = true }
"#;

fn source(sandbox: &Sandbox, engine: &Engine, more: &str) {
    sandbox.write("password", PASSWORD);
    let (name, server) = (engine.name, &engine.postgres.server);
    let settings = format!(
        "[sources.engine]\ntype = '{name}'\npostgres = '{server}'\npassword = {{ file = 'password' }}\n\
         mapping = {{ timezone = '{ZONE}' }}\n{more}"
    );
    sandbox.write("weir.toml", settings);
}

/// The verdict and the message of each case of `files`.
fn conform(sandbox: &Sandbox, engine: &Engine, files: &[&str]) -> BTreeMap<String, (String, Value)> {
    let outcome = sandbox.weir(&[&["conform", "models", "--preset", engine.name, "--format", "json"], files].concat());
    let text = |row: &Value, name: &str| row[name].as_str().expect("text").to_owned();
    let rows = outcome.json();
    let verdict = |row: &Value| (text(row, "case"), (text(row, "verdict"), json!([row["process"], row["message"]])));
    rows.as_array().expect("rows").iter().map(verdict).collect()
}

/// Checks an export of the history against what the engine said of each instance.
fn assert_no_false_alarm(sandbox: &Sandbox, engine: &Engine, fates: &BTreeMap<String, Fate>, unknown_share: f64) {
    sandbox.write("activities.csv", engine.export("act_hi_actinst"));
    sandbox.write("instances.csv", engine.export("act_hi_procinst"));
    let verdicts = conform(sandbox, engine, &["activities.csv", "instances.csv"]);
    assert!(fates.keys().all(|case| verdicts.contains_key(case)));
    let (unknown, verdicts): (Vec<_>, Vec<_>) = verdicts.iter().partition(|(_, (verdict, _))| verdict == "unknown");
    assert!(unknown.len() as f64 <= unknown_share * verdicts.len() as f64, "{unknown:?}");
    let is_wrong = |(case, (verdict, _)): &(&String, &(String, Value))| match fates.get(*case).map(|fate| &*fate.state)
    {
        Some("ended") => verdict != "fits",
        Some("cancelled") => verdict != "cancelled",
        // An engine may keep an instance that has nothing left to do, and those that were called have no fate.
        _ => verdict == "violates",
    };
    assert_eq!(Vec::from_iter(verdicts.into_iter().filter(is_wrong)), []);
}

fn having<'a>(fates: &'a BTreeMap<String, Fate>, process: &str, state: &str) -> BTreeSet<&'a str> {
    let is_wanted =
        |fate: &Fate| (process.is_empty() || fate.process == process) && (state.is_empty() || fate.state == state);
    fates.iter().filter(|(_, fate)| is_wanted(fate)).map(|(case, _)| case.as_str()).collect()
}

fn open_cases(daemon: &Daemon) -> Option<BTreeSet<String>> {
    let rows: Value = serde_json::from_str(&daemon.get("/api/v1/streams/lpo-verify/cases?limit=10000").body).ok()?;
    rows.as_array()?
        .iter()
        .map(|row| row["case"].as_str().filter(|_| row["verdict"] == "incomplete").map(String::from))
        .collect()
}

fn follows_every_element(name: &'static str) {
    let Some(engine) = Engine::new(name) else { return };
    let sandbox = Sandbox::default();
    script(&sandbox, "models.py", &[name, "models"]);
    sandbox.write("rules.toml", RULES);
    source(&sandbox, &engine, "variables = ['amount']\nlateness = '3s'\nevery = '250ms'\nsettle = '3s'");
    let daemon = || sandbox.daemon(&["--config", "weir.toml", "--rules", "rules.toml"]);

    // Live, from before the engine has made its tables.
    let live = daemon();
    let fates = engine.play(&sandbox.path("models"), 6, ZONE);
    let running = having(&fates, "", "running");
    assert!(running.len() > 20 && having(&fates, "", "cancelled").len() > 20);
    let has_caught_up = |daemon: &Daemon| {
        let open = open_cases(daemon)?;
        running.iter().eq(open.iter().filter(|&case| fates.contains_key(case))).then_some(())
    };
    eventually("the open cases to be the running instances", || has_caught_up(&live));
    drop(live);
    let live = daemon();
    eventually("the same after a kill", || has_caught_up(&live));
    live.stop();
    let once = |folder| {
        sandbox.weir(&["run", "--once", "--config", "weir.toml", "--rules", "rules.toml", "--data-dir", folder])
    };
    once("weir-data").exits(0);
    once("afterwards").exits(0);

    for folder in ["weir-data", "afterwards"] {
        let findings = sandbox.table::<Finding>(&format!("{folder}/snapshots/latest/findings.parquet"));
        let open = |rule: &'static str| findings.iter().filter(move |f| f.rule == rule && f.status.as_str() == "open");
        let cases = |rule| BTreeSet::from_iter(open(rule).map(|finding| finding.case.as_str()));
        assert_eq!(
            Vec::from_iter(findings.iter().filter(|f| f.kind == FindingKind::Model && f.status.as_str() == "open")),
            [] as [&Finding; 0]
        );
        assert_eq!(cases("picked-up"), having(&fates, "sub_process", "running"));
        assert_eq!(cases("small"), ["loop-5"].into());
        assert!(!cases("called").is_empty() && cases("called").is_subset(&having(&fates, "call", "")));
        // Flowable is at the history level `audit`, which keeps only a variable's last value.
        if name == "camunda7" {
            assert_eq!(cases("raised"), [].into());
        }
        // Flowable keeps no history of a job that has since succeeded.
        if (name, folder) != ("flowable", "afterwards") {
            assert!(cases("failure").is_superset(&having(&fates, "failing", "ended")), "{:?}", cases("failure"));
        }
    }
    assert_eq!(sandbox.read("afterwards/models/engine/versioned.2.bpmn"), sandbox.read("models/versioned.2.bpmn"));
    let executions = |folder: &str| {
        let cells = sandbox.table::<Cell>(&format!("{folder}/snapshots/latest/risk.parquet"));
        BTreeSet::from_iter(
            cells
                .into_iter()
                .filter(|cell| !cell.activity.starts_with("failing"))
                .map(|cell| (cell.activity, cell.executions)),
        )
    };
    assert!(executions("afterwards").is_subset(&executions("weir-data")));

    assert_no_false_alarm(&sandbox, &engine, &fates, 0.0);
    let ended = Vec::from_iter(having(&fates, "", "ended"));
    sandbox.write("damaged.csv", script(&sandbox, "damage.py", &[&["models", "activities.csv"], &ended[..]].concat()));
    let verdicts = conform(&sandbox, &engine, &["damaged.csv"]);
    assert!(verdicts.len() > 1500, "{}", verdicts.len());
    assert_eq!(Vec::from_iter(verdicts.iter().filter(|(_, (verdict, _))| verdict != "violates")), []);
}

#[test]
fn flowable_is_followed_through_every_element() {
    follows_every_element("flowable");
}

#[test]
fn camunda_7_is_followed_through_every_element() {
    follows_every_element("camunda7");
}

/// `MODELS=500` is the long run.
#[test]
fn random_nested_models_raise_no_false_alarm() {
    let count = std::env::var("MODELS").unwrap_or("8".into());
    for name in ["flowable", "camunda7"] {
        let Some(engine) = Engine::new(name) else { return };
        let sandbox = Sandbox::default();
        script(&sandbox, "generate.py", &["0", &count, "models"]);
        let fates = engine.play(&sandbox.path("models"), 3, ZONE);
        assert!(2 * having(&fates, "", "ended").len() > fates.len());
        assert_no_false_alarm(&sandbox, &engine, &fates, 0.01);
    }
}

#[test]
fn an_engine_in_another_zone_is_refused_before_it_raises_a_false_deadline() {
    let Some(engine) = Engine::new("flowable") else { return };
    let sandbox = Sandbox::default();
    source(&sandbox, &engine, "every = '100ms'");
    let settings = sandbox.read("weir.toml");
    sandbox.write("no-zone.toml", settings.replace(&format!("timezone = '{ZONE}'"), ""));
    sandbox.weir(&["run", "--once", "--config", "no-zone.toml"]).exits(2).says(&["name the zone of its JVM"]);

    script(&sandbox, "generate.py", &["0", "1", "models"]);
    engine.play(&sandbox.path("models"), 0, ZONE);
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    daemon.expect_ok("/readyz");
    engine.play(&sandbox.path("models"), 1, "America/New_York");
    daemon.expect_unhealthy(&["the engine's clock shows", "in Asia/Tokyo; set mapping.timezone"]);
    assert_eq!(daemon.json("/api/v1/status")["records"]["decoded"], 0);
}

const ORDER: &str = r#"<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="order" isExecutable="true">
    <startEvent id="start"/><userTask id="approve"/><serviceTask id="pay"/><endEvent id="end"/>
    <sequenceFlow sourceRef="start" targetRef="approve"/><sequenceFlow sourceRef="approve" targetRef="pay"/>
    <sequenceFlow sourceRef="pay" targetRef="end"/></process></definitions>"#;

#[test]
fn an_export_that_leaves_something_out_gets_a_warning() {
    let sandbox = Sandbox::default();
    let warnings = |name: &str, content: &str| {
        sandbox.write(name, content);
        sandbox.weir(&["risk", name, "--preset", "flowable"]).exits(0).stderr
    };
    let (header, row) =
        ("id_,proc_inst_id_,act_id_,start_time_,end_time_", "1,a,pay,2026-01-05 09:00,2026-01-05 09:01");
    let item = json!({"id": "1", "processInstanceId": "a", "activityId": "pay", "activityType": "serviceTask",
        "startTime": "2026-01-05T09:00:00Z", "endTime": "2026-01-05T09:01:00Z"});

    let lost = "a cancelled task counts as done";
    assert!(!warnings("whole.csv", &format!("{header},delete_reason_\n{row},\n")).contains(lost));
    assert!(warnings("cut.csv", &format!("{header}\n{row}\n")).contains(lost));
    let of_reply = warnings("reply.json", &json!({"data": [item], "total": 3}).to_string());
    assert!(of_reply.contains(lost) && of_reply.contains("one page, with 1 of 3 records"), "{of_reply}");
}

/// Each instance is its state, and the state of each element that it has reached.
fn cluster(instances: &[(&str, &[(&str, &str)])]) -> String {
    let item = |instance: usize, first: usize, last: usize, state: &str| {
        let time = |second| format!("2026-01-05T09:00:{second:02}.000Z");
        let mut item = json!({"processInstanceKey": (100 * instance).to_string(), "processDefinitionKey": "7",
            "processDefinitionId": "order", "state": state, "startDate": time(first), "hasIncident": false, "tenantId": "<default>"});
        if state != "ACTIVE" {
            item["endDate"] = time(last).into();
        }
        item
    };
    let (mut whole, mut elements) = (Vec::new(), Vec::new());
    for (number, &(state, reached)) in (1..).zip(instances) {
        let mut instance = item(number, 0, 9, state);
        instance["processDefinitionName"] = "Order".into();
        instance["processDefinitionVersion"] = 3.into();
        whole.push(instance);
        for (position, &(id, state)) in reached.iter().enumerate() {
            let mut element = item(number, position, position + 1, state);
            let kinds =
                json!({"start": "START_EVENT", "approve": "USER_TASK", "pay": "SERVICE_TASK", "end": "END_EVENT"});
            element["elementId"] = id.into();
            element["elementName"] = id.into();
            element["type"] = kinds[id].clone();
            element["elementInstanceKey"] = (100 * number + position + 1).to_string().into();
            elements.push(element);
        }
    }
    let definition =
        json!({"processDefinitionId": "order", "processDefinitionKey": "7", "version": 3, "tenantId": "<default>"});
    json!({"process-instances": whole, "element-instances": elements, "process-definitions": {"7": definition}, "models": {"7": ORDER}})
        .to_string()
}

#[test]
fn camunda_8_is_polled_as_its_api_description_says() {
    let sandbox = Sandbox::default();
    let done = |id| (id, "COMPLETED");
    let whole = ["start", "approve", "pay", "end"].map(done);
    let waiting = [done("start"), ("approve", "ACTIVE")];
    let cancelled = [done("start"), ("approve", "TERMINATED")];
    let bypassed = [cancelled[0], cancelled[1], done("pay"), done("end")];
    sandbox.write("cluster.json", cluster(&[("COMPLETED", &whole), ("ACTIVE", &waiting), ("ACTIVE", &waiting)]));
    let Some(mock) = Camunda8Mock::start(&sandbox.path("cluster.json")) else { return };
    let url = &mock.url;
    let login =
        format!("username = 'weir'\npassword = {{ file = 'secret' }}\ntoken_url = '{url}/token'\naudience = 'zeebe'");
    sandbox.write("weir.toml", format!("[sources.c8]\ntype = 'camunda8'\nurl = '{url}'\nevery = '100ms'\nlateness = '0s'\n{login}\n[plugins.lpo-verify]\nexpire_after = '36500d'"));
    sandbox.write("secret", "wrong");
    sandbox.weir(&["run", "--once", "--config", "weir.toml"]).exits(2).says(&["there is no token"]);
    sandbox.write("secret", "sesame");

    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    eventually("two open cases", || open_cases(&daemon).filter(|open| open.iter().eq(["200", "300"])));
    assert_eq!(daemon.settled(10 + 4 + 4)["duplicate"], 0);
    daemon.stop();

    sandbox
        .write("cluster.json", cluster(&[("COMPLETED", &whole), ("TERMINATED", &cancelled), ("COMPLETED", &bypassed)]));
    sandbox.weir(&["run", "--once", "--config", "weir.toml"]).exits(0).says(&["2 executions"]);
    let findings = sandbox.table::<Finding>("weir-data/snapshots/latest/findings.parquet");
    assert_eq!(Vec::from_iter(findings.iter().map(|f| [&f.rule, &f.case, &f.step])), [["order.3", "300", "pay"]]);
}
