//! `weir init` on files, and commands that read nothing which they can use.

use serde_json::json;
use weir_schemas::Cell;
use weir_tests::Sandbox;

const NET: &str = ".type pn\n.transitions\npack pack\nship ship\n.places\nnew 1\npacked\nsent\n.arcs\nnew pack\npack packed\npacked ship\nship sent\n";

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::default();
    sandbox.write("net.pn", NET);
    sandbox.write("rule.toml", "name = 'shipping'\nsteps.ship = { final = true }");
    sandbox
}

#[test]
fn its_proposal_is_shown_and_runs() {
    let node = |kind: &str, name: &str, start: u8| {
        let time = |seconds: u8| format!("2026-01-05T09:00:{seconds:02}Z");
        json!({ "displayName": name, "type": kind, "phase": "Succeeded", "startedAt": time(start), "finishedAt": time(start + 10) })
    };
    let workflow = |name: &str, step: &str, start| json!({ "metadata": { "name": name }, "status": { "nodes": { "n-0": node("DAG", name, start), "n-1": node("Pod", step, start) } } });
    let sandbox = sandbox();
    sandbox.write(
        "argo.json",
        json!({ "items": [workflow("a", "pack(0:big)", 0), workflow("b", "ship", 5)] }).to_string(),
    );
    let outcome = sandbox
        .weir(&["init", "argo.json", "-o", "weir.toml"])
        .exits(0)
        .says(&["2 executions", "2026-01-05T09:00:15Z"]);
    assert!(!outcome.stderr.contains("WARN"), "{}", outcome.stderr);
    sandbox.weir(&["run", "--config", "weir.toml", "--once"]).exits(0);
    let cells = sandbox.table::<Cell>("weir-data/snapshots/latest/risk.parquet");
    assert_eq!(Vec::from_iter(cells.iter().map(|cell| (&*cell.activity, cell.partial))), [("pack", 1), ("ship", 1)]);
}

#[test]
fn it_says_when_it_doubts_and_fails_when_nothing_reads() {
    let sandbox = sandbox();
    let rows = (0..9).map(|row| format!("{},2026-01-05 09:00:0{row}\n", ["x", "y"][row % 2]));
    sandbox.write("vague.csv", format!("colour,seen\n{}", String::from_iter(rows)));
    let outcome =
        sandbox.weir(&["init", "vague.csv"]).exits(0).says(&["suggests the activity", "both a start and an end"]);
    assert!(outcome.stdout.contains("# Check this: no field names the case"));
    sandbox.write("numbers.csv", "a,b\n1,2\n");
    sandbox.weir(&["init", "numbers.csv"]).exits(2).says(&["no field holds the activity"]);
}

#[test]
fn a_command_that_read_no_usable_event_fails() {
    let sandbox = sandbox();
    let row = |kind: &str| format!("o1,ship,2026-01-05T09:00:00Z,{kind}\n");
    sandbox.write("empty.jsonl", "");
    sandbox.write("empty.xes", "<log></log>");
    sandbox.write("words.csv", format!("case,activity,time,lifecycle\n{}{}", row("start"), row("wrapped-up")));
    for command in [
        &["conform", "net.pn"][..],
        &["verify", "rule.toml"],
        &["risk"],
        &["suspects"],
        &["run", "--once", "--data-dir"],
    ] {
        for (log, cause) in
            [("empty.jsonl", "no event"), ("empty.xes", "no event"), ("words.csv", "\"wrapped-up\"; give one with")]
        {
            let data_dir = format!("data-{log}");
            let rest = if command[0] == "run" { vec![&*data_dir, log] } else { vec![log] };
            // The daemon's sources may well be empty so far.
            let status = if command[0] == "run" && log.starts_with("empty") { 0 } else { 2 };
            sandbox.weir(&[command, &rest].concat()).exits(status).says(&[cause]);
        }
    }
    sandbox.weir(&["conform", "net.pn", "words.csv", "--end-words", "wrapped-up"]).exits(1);
    sandbox.weir(&["conform", "net.pn", "words.csv", "--end-words", "wrapped-up", "--exclude", "*"]).exits(2);
    sandbox.write("asks.toml", "name = 'notes'\nsteps.ship = { lifecycle = 'wrapped-up', final = true }");
    sandbox.weir(&["verify", "asks.toml", "words.csv"]).exits(0);
}

#[test]
fn conform_takes_a_log_with_no_times_in_its_own_order() {
    let trace = |case: &str, steps: [&str; 2]| {
        let events =
            steps.map(|step| format!(r#"<event><string key="concept:name" value="{step}"/></event>"#)).concat();
        format!(r#"<trace><string key="concept:name" value="{case}"/>{events}</trace>"#)
    };
    let sandbox = sandbox();
    sandbox.write("log.xes", format!("<log>{}{}</log>", trace("a", ["pack", "ship"]), trace("b", ["ship", "pack"])));
    let rows = sandbox
        .weir(&["conform", "net.pn", "log.xes", "--format", "json"])
        .exits(1)
        .says(&["the order in the file"])
        .json();
    assert_eq!(
        [&rows[0]["verdict"], &rows[1]["verdict"], &rows[0]["time"]],
        [&json!("fits"), &json!("violates"), &json!(null)]
    );
    sandbox.weir(&["verify", "rule.toml", "log.xes"]).exits(2).says(&["no field holds the time"]);
}
