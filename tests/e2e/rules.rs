//! `weir verify`, and rules in `weir check`, `weir run` and `weir demo`.

use rustix::process::Signal;
use serde_json::{Value, json};
use weir_tests::{Daemon, Sandbox, eventually};

const RULE: &str = r#"name = "payment"
[steps.received]
[steps.registered]
after = ["received"]
[steps.delivered]
after = ["registered"]
within = { received = "5m" }
final = true
"#;

/// Grouped by case, so not in order of time.
const LOG: &str = "case,activity,time
late,received,2026-01-05 09:00:00
late,registered,2026-01-05 09:00:01
late,delivered,2026-01-05 09:07:00
stuck,received,2026-01-05 09:03:00
prompt,received,2026-01-05 09:01:00
prompt,registered,2026-01-05 09:01:00
prompt,delivered,2026-01-05 09:06:00
";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("rules.toml", RULE);
    sandbox.write("log.csv", LOG);
    sandbox
}

fn lines(findings: &Value) -> Vec<String> {
    let line = |finding: &Value| {
        ["time", "case", "kind", "status"].map(|field| finding[field].as_str().expect("text")).join(" ")
    };
    let mut lines: Vec<String> = findings.as_array().expect("an array").iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn verify_stops_time_at_the_last_event_or_where_it_is_told() {
    let sandbox = sandbox();
    let verify =
        |more: &[&str]| sandbox.weir(&[&["verify", "rules.toml", "log.csv", "--format", "json"], more].concat());
    let late = "2026-01-05T09:05:00Z late deadline resolved";
    assert_eq!(lines(&verify(&[]).exits(1).json()), [late]);
    assert_eq!(
        lines(&verify(&["--until", "2026-01-06"]).exits(1).json()),
        [late, "2026-01-05T09:08:00Z stuck deadline open"]
    );
    assert_eq!(verify(&["--until", "2026-01-05T09:05:00Z"]).exits(0).json(), json!([]));
    let local = verify(&["--timezone", "Europe/Riga", "--until", "2026-01-05 09:06"]).exits(1).json();
    assert_eq!(lines(&local), ["2026-01-05T07:05:00Z late deadline open"]);
    verify(&["--until", "noon"]).exits(2).says(&["--until \"noon\" is not a time"]);
}

#[test]
fn verify_and_the_daemon_agree() {
    let sandbox = sandbox();
    sandbox.weir(&["verify", "rules.toml", "log.csv", "-o", "findings.parquet"]).exits(1);
    sandbox.weir(&["run", "--once", "--rules", "rules.toml", "log.csv"]).exits(0);
    let [one_shot, daemon] = ["findings.parquet", "weir-data/snapshots/latest/findings.parquet"]
        .map(|file| sandbox.table::<weir_schemas::Finding>(file));
    assert_eq!((one_shot.len(), &one_shot), (1, &daemon));
}

#[test]
fn verify_says_when_a_rule_sees_nothing_and_spares_its_inputs() {
    let sandbox = sandbox();
    sandbox.write("rules.toml", RULE.replace("[steps.received]", "[steps.received]\nwhen = 'case > 1'"));
    let phrases = ["rule payment could not use 3 of its events", "no event matched received"];
    sandbox.weir(&["verify", "rules.toml", "log.csv"]).exits(0).says(&phrases);
    sandbox
        .weir(&["verify", ".", "log.csv", "--format", "csv", "-o", "rules.toml"])
        .exits(2)
        .says(&["is also an input"]);
}

#[test]
fn rules_saved_as_utf_16_with_crlf_are_read() {
    let sandbox = sandbox();
    let text = format!("\u{feff}{}", RULE.replace('\n', "\r\n"));
    sandbox.write("rules.toml", text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    assert_eq!(lines(&sandbox.weir(&["verify", "rules.toml", "log.csv", "--format", "json"]).exits(1).json()).len(), 1);
}

#[test]
fn check_draws_sound_rules_and_places_faults() {
    let sandbox = sandbox();
    sandbox.write("settings/weir.toml", "rules.paths = ['../rules.toml']");
    sandbox.write("rules.toml", RULE.replace("payment", "../payment"));
    let report = sandbox.weir(&["check", "--config", "settings/weir.toml", "--svg", "pictures"]).exits(0).stdout;
    assert!(report.contains("rules.toml:1): received, registered, delivered"), "{report}");
    assert!(sandbox.read("pictures/___payment.svg").contains("by 5m after received"));

    sandbox.write("rules.toml", format!("{RULE}[steps.audited]\nafter = ['registered']"));
    for command in [&["check"][..], &["run", "--once", "log.csv"]] {
        let outcome = sandbox.weir(&[command, &["--rules", "rules.toml"]].concat());
        outcome.exits(2).says(&["rules.toml:9: step `audited` leads to no final step"]);
    }
}

#[test]
fn a_reload_leaves_running_instances_their_version() {
    let sandbox = sandbox();
    sandbox.write("weir.toml", "[sources.log]\ntype = 'file'\npaths = ['live.csv']\nlateness = '0s'");
    sandbox.write("live.csv", "case,activity,time\nold,received,2026-01-05 09:00:00\nx,other,2026-01-05 09:00:01\n");
    let daemon = sandbox.daemon(&["--config", "weir.toml", "--rules", "rules.toml"]);
    let open = |count: f64| {
        eventually("open instances", || {
            (daemon.metric(r#"weir_rule_open_instances{rule="payment"}"#) == Some(count)).then_some(())
        })
    };
    open(1.0);

    sandbox.write("rules.toml", RULE.replace("5m", "soon"));
    daemon.signal(Signal::HUP);
    eventually("the refusal", || daemon.log().contains("rules.toml:7: \"soon\"").then_some(()));
    sandbox.write("rules.toml", RULE.replace("5m", "1m"));
    daemon.signal(Signal::HUP);
    eventually("the reload", || (daemon.log().matches("rules in force").count() == 2).then_some(()));

    let later = "new,received,2026-01-05 09:00:10\nold,registered,2026-01-05 09:00:20\nx,other,2026-01-05 09:10:00\n";
    sandbox.append("live.csv", format!("{later}x,other,2026-01-05 09:10:01\n"));
    let findings =
        eventually("both deadlines", || Some(lines(&daemon.json("/api/v1/findings"))).filter(|lines| lines.len() == 2));
    assert_eq!(findings, ["2026-01-05T09:01:10Z new deadline open", "2026-01-05T09:05:00Z old deadline open"]);
    open(2.0);
    let bucket = |le: u32| {
        daemon.metric(&format!(
            r#"weir_rule_step_latency_seconds_bucket{{rule="payment",from="received",to="registered",le="{le}"}}"#
        ))
    };
    assert_eq!([15, 30, 60].map(bucket), [Some(0.0), Some(1.0), Some(1.0)]);
}

#[test]
fn the_demo_has_a_missed_deadline_to_show() {
    let sandbox = Sandbox::default();
    let mut command = sandbox.command(&["demo"]);
    command.env("TMPDIR", sandbox.path(""));
    let demo = Daemon::start(command);
    let finding = eventually("a deadline", || demo.json("/api/v1/findings?kind=deadline").get(0).cloned());
    assert_eq!((&finding["rule"], &finding["step"]), (&json!("order"), &json!("shipped")));
}

#[test]
fn late_events_reach_instances_named_by_an_expression_or_a_slot() {
    let sandbox = Sandbox::default();
    let by_lot = "steps.packed = {}\nsteps.sent = { after = ['packed'], within = { packed = '1m' }, final = true }";
    let hourly = "steps.hour = { schedule = '0 * * * *' }\nsteps.counted = { after = ['hour'], within = { hour = '5m' }, final = true }";
    sandbox.write("rules/lot.toml", format!("name = 'lot'\ncorrelate = 'lot'\n{by_lot}"));
    sandbox.write("rules/hourly.toml", format!("name = 'hourly'\n{hourly}"));
    let run = |rows: &str| {
        sandbox.append("log.csv", rows);
        sandbox.weir(&["run", "--once", "--rules", "rules", "log.csv"]).exits(0);
        lines(&json!(sandbox.table::<weir_schemas::Finding>("weir-data/snapshots/latest/findings.parquet")))
    };
    let expected = |status: &str| {
        [
            format!("2026-01-05T08:51:00Z 7 deadline {status}"),
            "2026-01-05T08:52:00Z 8 deadline open".into(),
            format!("2026-01-05T09:05:00Z 2026-01-05T09:00:00+00:00 deadline {status}"),
        ]
    };
    let first = "case,activity,lot,time\na,packed,7,2026-01-05 08:50:00\na,packed,8,2026-01-05 08:51:00\nz,other,,2026-01-05 09:30:00\n";
    assert_eq!(run(first), expected("open"));
    assert_eq!(run("b,sent,7,2026-01-05 08:50:30\nc,counted,,2026-01-05 09:01:00\n"), expected("withdrawn"));
}

#[test]
fn each_of_500_rules_that_share_their_steps_finds_its_own_cases() {
    let sandbox = Sandbox::default();
    let banks = String::from_iter((0..500).map(|bank| format!("{{ bank = 'b{bank}' }},")));
    let steps = "steps.sent = { when = 'bank == params.bank' }
                 steps.booked = { after = ['sent'], within = { sent = '1m' }, final = true }";
    sandbox.write("rules.toml", format!("name = 'at-${{bank}}'\nfor_each = [{banks}]\n{steps}"));
    let row =
        |case: i64, activity, delay| format!("c{case},{activity},{},b{}\n", 1_767_225_600 + case + delay, case % 500);
    let cases = (0..3000).map(|case| row(case, "sent", 0) + &row(case, "booked", if case % 7 == 0 { 61 } else { 60 }));
    sandbox.write("log.csv", format!("case,activity,time,bank\n{}", String::from_iter(cases)));

    let findings = sandbox.weir(&["verify", "rules.toml", "log.csv", "--format", "json"]).exits(1).json();
    let deadlines = findings.as_array().unwrap().iter().filter(|finding| finding["kind"] == "deadline");
    let found = Vec::from_iter(deadlines.map(|finding| format!("{} {}", finding["rule"], finding["case"])));
    assert_eq!(found, Vec::from_iter((0..3000).step_by(7).map(|case| format!("\"at-b{}\" \"c{case}\"", case % 500))));
}
