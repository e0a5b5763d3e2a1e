//! `POST /api/v1/events`, and `weir agent` forwarding through it.

use std::process::{Child, Stdio};
use std::time::Duration;

use rand::prelude::*;
use serde_json::{Value, json};
use weir_tests::workload::{self, Execution, counts_in, cross_case, gzip};
use weir_tests::{Daemon, Outcome, Reply, Sandbox, eventually, free_ports};

const EVENTS: &str = "/api/v1/events";
const AGENT_SOURCE: &str = "[sources.branch]\ntype = 'agent'";
const AGENT_SETTINGS: &str = "[sources.log]\ntype = 'file'\npaths = ['app.log']";

fn body(reply: &Reply) -> Value {
    serde_json::from_str(&reply.body).expect("a reply in JSON")
}

/// Dropping it is a `kill -9`.
struct Agent(Child);

impl Agent {
    fn start(host: &Sandbox, url: &str) -> Self {
        let mut command = host.command(&["agent", "--config", "agent.toml", "--name", "branch", "--to", url]);
        Self(command.stderr(Stdio::null()).spawn().expect("weir starts"))
    }
}

impl Drop for Agent {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).ok();
    }
}

#[test]
fn what_was_acknowledged_survives_a_kill_at_once() {
    let (sandbox, executions) = (Sandbox::default(), workload::executions(300, 1));
    let array = format!("[{}]", Vec::from_iter(executions[100..200].iter().map(Execution::line)).join(","));
    let requests = [
        (vec![], workload::lines(&executions[..100]).into_bytes()),
        (vec![("content-type", "application/json")], array.into_bytes()),
        (vec![("content-encoding", "gzip")], gzip(workload::lines(&executions[200..]))),
    ];
    for (headers, request) in requests {
        let reply = sandbox.daemon(&[]).request("POST", EVENTS, &headers, &request);
        assert_eq!((reply.status, &body(&reply)["events"]), (200, &json!(100)));
    }
    let daemon = sandbox.daemon(&[]);
    daemon.settled(300);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
}

#[test]
fn a_named_source_has_its_own_mapping_and_takes_csv() {
    let sandbox = Sandbox::default();
    sandbox.write("weir.toml", "[sources.till]\ntype = 'http'\nmapping = { activity = 'what', time = 'when' }");
    let daemon = sandbox.daemon(&["--config", "weir.toml"]);
    let post = |source: &str| {
        let rows = b"case;what;when\r\n1;pay;2026-01-05 09:00\r\n2;pay;soon";
        daemon.request("POST", &format!("{EVENTS}?source={source}"), &[("content-type", "text/csv")], rows)
    };
    let receipt = body(&post("till"));
    assert_eq!(
        [&receipt["events"], &receipt["rejected"], &receipt["rejects"][0]["reason"]],
        [&json!(1), &json!(1), &json!("bad-time")]
    );
    let unknown = post("tll");
    assert!(unknown.status == 404 && unknown.body.contains("[sources.tll]"), "{unknown:?}");
    assert_eq!(daemon.settled(2)["applied"], 1);
}

#[test]
fn a_body_that_is_all_bad_or_unpacks_past_the_limit_is_refused() {
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    let bad = daemon.request("POST", EVENTS, &[], br#"{"case":"1"}"#);
    assert!(bad.status == 400 && body(&bad)["error"].as_str().unwrap().contains("activity"), "{bad:?}");
    let large = daemon.request("POST", EVENTS, &[("content-encoding", "gzip")], &gzip(vec![b' '; 1 << 20]).repeat(17));
    assert!(large.status == 413 && large.body.contains("16 MiB"), "{large:?}");
    assert_eq!(daemon.settled(1)["rejected"], 1);
}

#[test]
fn an_agent_forwards_each_event_once_though_either_side_is_killed() {
    let (centre, host, executions) = (Sandbox::default(), Sandbox::default(), workload::executions(1500, 9));
    centre.write("weir.toml", AGENT_SOURCE);
    host.write("agent.toml", AGENT_SETTINGS);
    let (lines, mut rng) = (Vec::from_iter(executions.iter().flat_map(Execution::halves)), StdRng::seed_from_u64(9));
    for part in lines.chunks(500) {
        let daemon = centre.daemon(&["--config", "weir.toml"]);
        let _agent = Agent::start(&host, &daemon.url);
        for few in part.chunks(50) {
            host.append("app.log", few.concat());
            std::thread::sleep(Duration::from_millis(rng.random_range(0..100)));
        }
        drop(daemon);
    }
    host.append("app.log", "{not json\n");
    let daemon = centre.daemon(&["--config", "weir.toml"]);
    let _agent = Agent::start(&host, &daemon.url);
    assert_eq!(daemon.settled(lines.len() + 1)["rejected"], 1);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
}

#[test]
fn an_agent_buffers_over_an_outage_and_what_it_sends_again_is_not_counted_again() {
    let (centre, host) = (Sandbox::default(), Sandbox::default());
    centre.write("weir.toml", AGENT_SOURCE);
    host.write("agent.toml", AGENT_SETTINGS);
    host.write("app.log", workload::executions(20, 1).iter().flat_map(Execution::halves).collect::<String>());
    let once = |url: &str, token: &str| {
        let mut command = host.command(&["agent", "--once", "--config", "agent.toml", "--name", "branch", "--to", url]);
        Outcome::of(command.env("WEIR_API_TOKEN", token))
    };
    let start = || {
        let mut command = centre.command(&["run", "--config", "weir.toml"]);
        command.env("WEIR_API_TOKEN", "sesame");
        Daemon::start(command)
    };
    let [closed] = free_ports();
    once(&format!("http://127.0.0.1:{closed}"), "sesame").exits(2).says(&["wait in the buffer"]);
    host.write("app.log", "");
    let daemon = start();
    assert!(!once(&daemon.url, "barley").exits(2).says(&["401"]).stderr.contains("barley"));

    // Putting the buffer back is the same as losing the acknowledgement.
    let copy = |from, to| {
        Outcome::of(std::process::Command::new("cp").arg("-rT").arg(host.path(from)).arg(host.path(to))).exits(0)
    };
    copy("weir-data", "saved");
    once(&daemon.url, "sesame").exits(0);
    drop(daemon);
    std::fs::remove_dir_all(host.path("weir-data")).unwrap();
    copy("saved", "weir-data");
    let daemon = start();
    once(&daemon.url, "sesame").exits(0);
    drop(daemon);
    assert_eq!(centre.daemon(&["--config", "weir.toml"]).settled(40)["applied"], 40);
}

#[test]
fn a_deadline_waits_for_an_agent_that_is_down_and_fires_when_it_is_merely_quiet() {
    let (centre, host) = (Sandbox::default(), Sandbox::default());
    centre.write("weir.toml", AGENT_SOURCE);
    let rule = "name = 'reply'\n[steps.asked]\nactivity = 'asked'\n\
                [steps.answered]\nactivity = 'answered'\nafter = ['asked']\nwithin = { asked = '1s' }\nfinal = true";
    centre.write("rule.toml", rule);
    host.write("agent.toml", AGENT_SETTINGS);
    let daemon = centre.daemon(&["--config", "weir.toml", "--rules", "rule.toml"]);
    let now = jiff::Timestamp::now();
    let line = |case: &str, activity: &str| format!("{}\n", json!({ "case": case, "activity": activity, "time": now }));
    host.write("app.log", line("prompt", "asked") + &line("forgotten", "asked"));
    let agent = Agent::start(&host, &daemon.url);
    daemon.settled(2);
    drop(agent);
    host.append("app.log", line("prompt", "answered"));

    daemon.expect_unhealthy(&["no heartbeat"]);
    assert_eq!(daemon.json("/api/v1/findings"), json!([]));
    let _agent = Agent::start(&host, &daemon.url);
    let findings =
        eventually("a finding", || Some(daemon.json("/api/v1/findings")).filter(|findings| *findings != json!([])));
    assert_eq!(Vec::from_iter(findings.as_array().unwrap().iter().map(|finding| &finding["case"])), ["forgotten"]);
    assert_eq!(daemon.get("/healthz").status, 200);
}

#[test]
fn a_file_that_is_rewritten_on_an_agents_host_counts_each_row_once() {
    let (centre, host, executions) = (Sandbox::default(), Sandbox::default(), workload::executions(300, 2));
    centre.write("weir.toml", AGENT_SOURCE);
    host.write("agent.toml", "[sources.log]\ntype = 'file'\npaths = ['export.csv']");
    let daemon = centre.daemon(&["--config", "weir.toml"]);
    for rows in [0..200, 100..300] {
        host.write("export.csv", crate::tail::export(&executions[rows]));
        host.weir(&["agent", "--once", "--config", "agent.toml", "--name", "branch", "--to", &daemon.url]).exits(0);
    }
    assert_eq!(daemon.settled(400)["duplicate"], 100);
    assert_eq!(counts_in(daemon.json("/api/v1/risk")), cross_case(&executions));
}
