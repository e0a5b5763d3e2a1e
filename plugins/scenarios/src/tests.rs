use std::path::Path;

use serde_json::json;
use weir_schemas::{Events, Finding, NewEvent, Time};
use weir_sdk::{Inputs, Output, Stream};

use crate::drive::protocol::Order;
use crate::drive::stage::Stage;
use crate::instance::Instance;
use crate::judge::{Crowd, Objection, Verdict, judge};
use crate::live::Watcher;
use crate::roadmap::{self, Standing, Trial};
use crate::suite::Suite;

const MODEL: &str = r#"<definitions xmlns="urn:BPMN"><task id="pay"/><task id="pack"/><task id="ship" name="Ship it"/>
    <task id="refund"/><sequenceFlow id="flow"/></definitions>"#;

fn load(text: &str) -> Result<Suite, String> {
    let read = |path: &Path| Ok(if path.ends_with("model.bpmn") { MODEL } else { text }.into());
    Suite::load(Path::new("suite.toml"), read).map_err(|error| error.to_string())
}

fn one_test(rest: &str) -> Result<Suite, String> {
    load(&format!("[[tests]]\nname = 't'\nmodels = ['model.bpmn']\nvariables = ['amount', 'owner']\n{rest}"))
}

/// `pay` fails and is retried; `pack` overlaps the retry; `ship` starts as both have ended, and never ends.
fn order(name: &str, offset: i64, owner: &str) -> Instance {
    let at = |seconds: i64| Time((offset + seconds) * 1_000_000);
    let mut instance = Instance { name: name.into(), ..Instance::default() };
    for record in [
        json!({ "activity": "pay", "lifecycle": "start", "time": at(0), "amount": 5, "owner": owner }),
        json!({ "activity": "pay", "start": at(0), "end": at(1), "status": "failed" }),
        json!({ "activity": "pay", "start": at(2), "end": at(5), "inputs": { "amount": 6 }, "outputs": { "amount": 7 } }),
        json!({ "activity": "pack", "start": at(4), "end": at(6) }),
        json!({ "activity": "ship", "lifecycle": "start", "time": at(6) }),
    ] {
        instance.observe(record);
    }
    instance
}

fn objections(rest: &str, instances: Vec<Instance>) -> Vec<Objection> {
    let suite = one_test(rest).expect("a valid suite");
    judge(suite.tests[0].get_ref(), &Crowd::new(instances))
}

fn verdict(assertion: &str) -> Verdict {
    objections(&format!("assert = [\"{assertion}\"]"), vec![order("o", 0, "a")])
        .first()
        .map_or(Verdict::Pass, |found| found.verdict)
}

#[test]
fn analyzers_answer_from_the_trace() {
    for assertion in [
        "activated('pay') == 2 && activated('p*') == 3 && activated(['pack', 'ship']) == 2",
        "absent('refund') && !absent('pay')",
        "state('pay') == 'completed' && state('ship') == 'active' && states('pay') == ['failed', 'completed']",
        "sequence('*') == ['pay', 'pay', 'pack', 'ship']",
        "input('pay', 1, 'amount') == 5 && output('pay', 2) == {'amount': 7} && inputs('pay', 'amount') == [5, 6]",
        "before('p*', 'ship') && !before('pay', 'pack') && !before('ship', 'ship')",
        "overlap('pay', 'pack') && !overlap('pack', 'ship') && !overlap('pay', 'pay')",
        "took('pay', 2) == duration('3s') && data.amount == 5",
    ] {
        assert_eq!(verdict(assertion), Verdict::Pass, "{assertion}");
        assert_eq!(verdict(&format!("!({assertion})")), Verdict::Fail, "{assertion}");
    }
}

#[test]
fn nothing_passes_on_a_selector_that_matched_nothing() {
    for assertion in [
        "activated('refund') == 0",
        "!before('ship', 'refund')",
        "before(['pay', 'refund'], 'ship')",
        "!overlap('pay', 'refund')",
        "states('refund').all(state, state == 'completed')",
        "state('refund') != 'failed'",
        "input('pay', 3, 'amount') != 1",
        "input('pack', 1, 'amount') != 1",
        "isolated('owner')",
        "outcome != 'failed'",
        "absent('ref' + 'nud')",
    ] {
        assert_eq!(verdict(assertion), Verdict::Inconclusive, "{assertion}");
    }
    assert_eq!([verdict("activated('refund') == 1"), verdict("took('ship', 1) < duration('1s')")], [Verdict::Fail; 2]);
    assert_eq!(
        objections("assert = [\"absent('refund')\"]", vec![Instance::default()])[0].verdict,
        Verdict::Inconclusive
    );
}

#[test]
fn a_message_shows_the_actual_values() {
    let assertion =
        "assert = [{ name = 'once', that = \"activated('pay') == 1\", message = \"paid {inputs('pay', 'amount')}\" }]";
    assert_eq!(
        objections(assertion, vec![order("o", 0, "a")])[0].to_string(),
        "o: once: paid [5,6]; activated(\"pay\") = 2"
    );
}

#[test]
fn a_trace_holds_only_what_its_sensors_see() {
    let test = "traces.ends = ['p*:end']\nassert = [{ trace = 'ends', that = \"sequence('*') == ['pay', 'pay', 'pack'] && input('pay', 1) == {}\" }]";
    assert_eq!(objections(test, vec![order("o", 0, "a")]), []);
}

#[test]
fn isolation_is_between_instances_that_run_at_once() {
    let crowd = vec![order("1", 0, "a"), order("2", 3, "b"), order("3", 100, "a"), order("4", 103, "a")];
    let found = objections("assert = [\"isolated('owner') && concurrent() == 1\"]", crowd);
    assert_eq!(Vec::from_iter(found.iter().filter_map(|objection| objection.instance.as_deref())), ["3", "4"]);
    assert!(found[0].message.contains("owner was also \"a\" in 4"), "{found:?}");
}

#[test]
fn a_misspelt_name_is_an_error_at_load_with_its_line() {
    for (text, fault) in [
        ("assert = [\"absent('refnud')\"]", ":5: there is no activity `refnud`; did you mean `refund`?"),
        ("assert = [\"absent(['pay', 'flow'])\"]", "no activity `flow`"),
        ("assert = [\"activatd('pay') == 1\"]", ":5: there is no function `activatd`"),
        ("assert = [\"reslt.amount == 1\"]", "did you mean `result`?"),
        ("assert = [\"input('pay', 1, 'amuont') == 1\"]", "did you mean `amount`?"),
        ("assert = [\"input('pay') == 1\"]", "input(activity, run, variable)"),
        ("assert = [{ that = 'true', message = \"{state('pya')}\" }]", "no activity `pya`"),
        ("assert = [{ that = 'true', trace = 'x' }]", "no trace `x`"),
        ("assert = [{ that = 'true', mesage = 'x' }]", "unknown field `mesage`"),
        (
            "traces.t = ['pay']\nassert = [{ that = \"absent('ship')\", trace = 't' }]",
            ":6: the trace `t` has no sensor on `ship`",
        ),
        ("traces.t = ['pay:strat']\nassert = ['true']", "no activity `pay:strat`"),
        ("assert = ['true']\nanimate = [{ activity = 'Ship' }]", ":6: there is no activity `Ship`"),
        (
            "assert = ['true']\nanimate = [{ activity = 'Ship it', outputs.x = '=input.onwer' }]",
            "did you mean `owner`?",
        ),
        ("assert = ['true']\nfeature = 'F1'", "no feature `F1`"),
        ("assert = []", "asserts nothing"),
    ] {
        let error = one_test(text).err().unwrap_or_default();
        assert!(error.starts_with("suite.toml:") && error.contains(fault), "{text}: {error}");
    }
}

#[test]
fn features_run_after_their_needs_and_a_failure_blocks_through_untested_ones() {
    let tests: String = ["last", "root", "apart"]
        .map(|f| format!("[[tests]]\nname = '{f}'\nfeature = '{f}'\nassert = ['true']\n"))
        .concat();
    let suite = load(&format!(
        "features = {{ last.needs = ['gap'], gap.needs = ['root'], root = {{}}, apart = {{}} }}\n{tests}"
    ))
    .unwrap();
    let results = roadmap::follow(&suite, |test| {
        let objections = Vec::from_iter((test.name == "root").then(|| Objection::new(Verdict::Fail, None, "no")));
        (Trial { objections, ..Trial::inconclusive("") }, 0.0)
    });
    let seen = Vec::from_iter(
        results
            .iter()
            .map(|feature| (feature.name.unwrap(), feature.standing, Vec::from_iter(feature.blocked_by.clone()))),
    );
    let root = || vec!["root"];
    let expected = [
        ("root", Standing::Fail, vec![]),
        ("gap", Standing::Untested, root()),
        ("last", Standing::Blocked, root()),
        ("apart", Standing::Pass, vec![]),
    ];
    assert_eq!(seen, expected);

    let cyclic = load(&format!(
        "features = {{ apart.needs = ['last'], last.needs = ['root'], root.needs = ['last'] }}\n{tests}"
    ));
    assert!(cyclic.err().unwrap().ends_with("cycle: last needs root needs last"));
}

#[test]
fn the_stage_sequences_instances_and_holds_orders_back_during_a_suspension() {
    let suite = one_test(
        "assert = ['true']\ninstances = [{ count = 2, order = 'sequence', delay = '5us', interval = '7us', data.amount = '=number' }]
         animate = [{ activity = 'pay', suspend = '20us', outputs.amount = '=input.amount * 10' }, { activity = 'pack', delay = '3us' }]",
    );
    let suite = suite.unwrap();
    let mut stage = Stage::new(suite.tests[0].get_ref(), "i", Time(0));
    let mut at = |time, reports: &[serde_json::Value]| {
        reports
            .iter()
            .for_each(|report| stage.hear(serde_json::from_value(report.clone()).unwrap(), Time(time)).unwrap());
        stage.advance(Time(time));
        Vec::from_iter(stage.orders.drain(..).map(|order: Order| json!(order)))
    };
    let started = |task| json!({ "type": "started", "instance": "i1", "task": task, "activity": task, "inputs": { "amount": 1 }, "waits": true });
    let complete = |task, outputs| json!({ "type": "complete", "instance": "i1", "task": task, "outputs": outputs });

    assert!(at(4, &[]).is_empty());
    assert_eq!(at(5, &[]), [json!({ "type": "start", "instance": "i1", "process": null, "data": { "amount": 1 } })]);
    assert_eq!(at(10, &[started("pay"), started("pack")]), [json!({ "type": "suspend", "instance": "i1" })]);
    assert!(at(29, &[]).is_empty());
    let resume = json!({ "type": "resume", "instance": "i1" });
    assert_eq!(at(30, &[]), [resume, complete("pay", json!({ "amount": 10 })), complete("pack", json!({}))]);
    assert!(at(40, &[json!({ "type": "finished", "instance": "i1" })]).is_empty());
    assert_eq!(at(47, &[])[0]["data"], json!({ "amount": 2 }));
    assert_eq!(stage.close().1[0].to_string(), "i2: it should be completed, and is active (under way: [])");
}

fn watcher(settings: serde_json::Value) -> Watcher {
    let suite = "[[tests]]\nname = 'paid'\nmodels = ['model.bpmn']\nends = 'ship'\nassert = [\"before('pay', 'ship')\"]
                 [[tests]]\nname = 'kept'\nactivities = ['refund']\nassert = [\"absent('refund')\"]";
    let mut inputs = Inputs::default();
    inputs.add_file("suite", "etc/suite.toml", suite).add_file("models", "etc/model.bpmn", MODEL);
    Watcher::open(&serde_json::from_value(settings).expect("settings"), &inputs).expect("a valid suite")
}

fn instants(events: &[(&'static str, &'static str, i64)]) -> Events {
    events
        .iter()
        .map(|&(case, activity, time)| NewEvent { case: Some(case), activity, time: Time(time), ..NewEvent::default() })
        .collect()
}

#[test]
fn live_cases_are_judged_once_when_they_finish_whenever_the_stream_is_restored() {
    let events =
        [("a", "ship", 1), ("a", "pay", 1), ("b", "ship", 2), ("b", "ship", 3), ("c", "refund", 4), ("b", "pay", 9)];
    let settings = || json!({ "idle": "100us" });
    for cut in 2..=events.len() {
        let (mut first, mut second, mut out) = (watcher(settings()), watcher(settings()), Output::default());
        first.events(&instants(&events[..cut]), &mut out).unwrap();
        second.restore(&first.save().unwrap()).unwrap();
        second.events(&instants(&events[cut..]), &mut out).unwrap();
        second.advance(Time(500), &mut out).unwrap();
        let brief = |finding: &Finding| format!("{} {} {}", finding.rule, finding.case, finding.time.0);
        assert_eq!(Vec::from_iter(out.findings.iter().map(brief)), ["paid b 2", "kept c 104"], "cut at {cut}");
    }
}

#[test]
fn a_replayed_case_starts_afresh_and_one_over_the_limit_is_reported() {
    let (mut stream, mut out) = (watcher(json!({ "max_cases": 1 })), Output::default());
    stream.events(&instants(&[("a", "ship", 5)]), &mut out).and_then(|()| stream.advance(Time(6), &mut out)).unwrap();
    assert_eq!(out.findings.drain(..).count(), 1);
    stream
        .reset(None, "a")
        .and_then(|()| stream.events(&instants(&[("a", "pay", 1), ("a", "ship", 5)]), &mut out))
        .unwrap();
    stream.advance(Time(6), &mut out).unwrap();
    assert_eq!(out.findings, []);
    stream.events(&instants(&[("b", "pay", 7)]), &mut out).unwrap();
    assert_eq!(
        (&*out.findings[0].case, &*out.findings[0].message),
        ("a", "inconclusive: it was not judged: over 1 cases are open")
    );
}
