//! The live checker's findings and the life of a case.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use weir_lpo_verify::live::{CaseReport, Conformance, Failures, Options, Ties, Touching};
use weir_schemas::{Finding, FindingKind, FindingStatus, NewEvent, Row, Severity, Time};
use weir_sdk::{Inputs, Output, Stream};

use crate::logs::{SECOND, assert_verdicts, checker, end, feed, instant, report, start, steps};
use crate::{COMPANY, pn};

fn sequence() -> String {
    pn("a,b", "i 1,p,o", "i a,a p,p b,b o")
}

fn inputs(models: &[(&str, &str)]) -> Inputs {
    let mut inputs = Inputs::default();
    models.iter().zip(1..).for_each(|((path, text), i)| _ = inputs.add_file(&format!("model-{i}"), path, *text));
    inputs
}

/// Through the plugin's function table, as the daemon opens it.
fn stream(settings: Value, models: &[(&str, &str)]) -> Box<dyn Stream> {
    weir_lpo_verify::plugin().open_stream(&settings, &inputs(models)).expect("valid settings")
}

fn advance(stream: &mut dyn Stream, second: i64) -> Vec<Finding> {
    let mut out = Output::default();
    stream.advance(Time(second * SECOND), &mut out).expect("time passes");
    out.findings
}

/// The cases that `events` cast doubt on, each with the second by which it may have been seen.
fn doubted(stream: &mut dyn Stream, events: Vec<NewEvent<'_>>) -> Vec<(String, i64)> {
    let mut out = Output::default();
    stream.events(&events.into_iter().collect(), &mut out).expect("events are taken");
    let doubts = BTreeSet::from_iter(out.doubts.into_iter().map(|doubt| (doubt.case, doubt.forgotten.0 / SECOND)));
    doubts.into_iter().collect()
}

fn open_cases(stream: &dyn Stream) -> Vec<String> {
    let rows = CaseReport::from_batch(&stream.tables().expect("tables")[0].1).expect("reports");
    rows.into_iter().map(|row| row.case).collect()
}

fn message(model: &str, case: &str) -> String {
    report(model, Options::default(), case).message.unwrap_or_default()
}

#[test]
fn steps_that_overlap_on_one_resource_violate_though_either_order_fits() {
    assert_verdicts(
        COMPANY,
        &[
            ("fits", "query check suggestion agreement:10-20 approve:20-30 deal"),
            ("fits", "query check suggestion approve:10-20 agreement:20-30 deal"),
            ("fits", "query check:3-8 approve:4-6 suggestion:8-9 agreement deal"),
            ("violates", "query check suggestion agreement:10-20 approve:12-14 deal:30-31"),
        ],
    );
    assert_eq!(
        message(COMPANY, "query check suggestion agreement:10-20 approve:12-14"),
        "`approve` overlapped `agreement`, and both need `Res II`; nothing could have started"
    );
}

#[test]
fn a_finding_is_raised_at_the_start_and_says_what_could_have_happened() {
    let mut stream = stream(json!({ "model": "company.pnml" }), &[("company.pnml", COMPANY)]);
    assert_eq!(feed(&mut *stream, steps("query")), []);
    let [finding] = &feed(&mut *stream, vec![start("deal", 5)])[..] else { panic!("one finding") };
    assert_eq!((finding.kind, finding.severity, finding.time), (FindingKind::Model, Severity::Error, Time(5 * SECOND)));
    assert_eq!([&finding.rule, &finding.case, &finding.step], ["company", "c", "deal"]);
    assert_eq!(
        finding.message,
        "`deal` cannot happen after `query`; `approve`, `check` or `discard` could have started"
    );
    assert_eq!(feed(&mut *stream, vec![end("deal", 5, 6), instant("query", 7)]), []);
}

#[test]
fn each_kind_of_deviation_has_its_message() {
    assert_eq!(message(&sequence(), "b"), "`b` cannot happen first; `a` could have started");
    assert_eq!(message(&sequence(), "a x"), "`x` is not in the model; `b` could have started");
    assert_eq!(
        message(&sequence(), "a:1- b:2-3"),
        "`b` cannot start while `a` is still running; nothing could have started"
    );
    assert_eq!(message(&sequence(), "a b b"), "`b` happened after the case was complete; nothing could have started");
    assert_eq!(message(&sequence(), "a"), "the case is waiting for `b`");
    assert_eq!(message(&sequence(), "a b:5-"), "`b` is still running");
    assert!(message(&sequence(), "a:1- a:2-").starts_with("`a` cannot start while `a` is still running"));
}

#[test]
fn a_greedy_choice_among_duplicates_would_reject_a_good_case() {
    let fork = pn("a1 a,a2 a,b b,c c", "i 1,p,q,o", "i a1,i a2,a1 p,a2 q,p b,q c,b o,c o");
    assert_verdicts(&fork, &[("fits", "a b"), ("fits", "a c"), ("violates", "a b c"), ("incomplete", "a")]);
}

#[test]
fn settings_decide_about_touching_steps_ties_and_failures() {
    let verdict = |options, case| report(&sequence(), options, case).verdict;
    let concurrent = Options { touching: Touching::Concurrent, ..Options::default() };
    assert_eq!(verdict(Options::default(), "a:1-2 b:2-3"), Conformance::Fits);
    assert_eq!(verdict(concurrent, "a:1-2 b:2-3"), Conformance::Violates);
    let in_any_order = Options { ties: Ties::Any, ..Options::default() };
    assert_eq!(verdict(Options::default(), "b:1-1 a:1-1"), Conformance::Violates);
    assert_eq!(verdict(in_any_order, "b:1-1 a:1-1"), Conformance::Fits);
    assert_eq!(verdict(in_any_order, "b:1-1 a:2-2"), Conformance::Violates);
    for (failures, retried, carried_on) in
        [(Failures::Either, true, true), (Failures::Happened, false, true), (Failures::Undone, true, false)]
    {
        let fits = |case| verdict(Options { failures, ..Options::default() }, case) == Conformance::Fits;
        assert_eq!((fits("a! a b"), fits("a! b")), (retried, carried_on), "{failures:?}");
    }
}

#[test]
fn an_activity_that_the_model_lacks_may_be_ignored() {
    let mut stream = stream(json!({ "model": "m.pn", "ignore": ["log*", "[x"] }), &[("m.pn", &sequence())]);
    let mut rows = steps("a logged [x");
    rows.push(NewEvent { verify_only: true, ..end("whole run", 0, 9) });
    assert_eq!(feed(&mut *stream, rows), []);
    assert_eq!(feed(&mut *stream, steps("other:10-11"))[0].step, "other");
}

#[test]
fn unbounded_silent_loops_and_overflows_end_in_unknown() {
    let pump = pn("pump tau,a a", "p 1,q,o", "p pump,pump p,pump q,p a,a o");
    let unknown = report(&pump, Options::default(), "a");
    assert_eq!(unknown.verdict, Conformance::Unknown);
    assert_eq!(unknown.message.unwrap(), "at `a`, the model has more possible markings than the budget of 20000");
    let mint = pn("mint", "purse", "mint purse 600000000000000000");
    assert!(message(&mint, "mint mint").starts_with("at `mint`, place `purse` overflows"));
}

#[test]
fn forty_optional_branches_need_no_budget() {
    let each = |text: &str| (0..40).map(|i| text.replace('#', &i.to_string())).collect::<String>();
    let arcs = each("fork in#,in# t#,in# s#,t# out#,s# out#,out# join,") + "i fork,join o";
    let model = pn(&(each("t# t#,s# tau,") + "fork fork,join join"), &(each("in#,out#,") + "i 1,o"), &arcs);
    assert_verdicts(&model, &[("fits", "fork t7 t3 join"), ("violates", "fork t7 t7")]);
}

#[test]
fn an_idle_case_expires_as_incomplete_and_may_resume() {
    let mut stream = stream(json!({ "model": "m.pn", "expire_after": "1m" }), &[("m.pn", &sequence())]);
    let finished = ["a", "b"].map(|activity| NewEvent { case: Some("done"), ..instant(activity, 1) });
    feed(&mut *stream, [&finished[..], &[instant("a", 2)]].concat());
    assert_eq!((advance(&mut *stream, 62), open_cases(&*stream)), (vec![], vec!["c".to_owned()]));
    let [overdue] = &advance(&mut *stream, 63)[..] else { panic!("one finding") };
    assert_eq!((overdue.time, overdue.severity), (Time(62 * SECOND), Severity::Warning));
    assert_eq!(overdue.message, "idle for 1m: the case is waiting for `b`");
    assert!(open_cases(&*stream).is_empty());
    let message = "the case was idle, and went on at 1970-01-01T00:01:40Z".into();
    let resolved = Finding { status: FindingStatus::Resolved, message, ..overdue.clone() };
    assert_eq!(doubted(&mut *stream, vec![instant("b", 100)]), [("c".to_owned(), 100)]);

    stream.reset(None, "c").unwrap();
    assert_eq!(feed(&mut *stream, vec![instant("a", 2), instant("b", 100)]), [overdue.clone(), resolved]);
}

#[test]
fn a_replay_with_a_late_event_disproves_the_violation() {
    let mut stream = stream(json!({ "model": "m.pn" }), &[("m.pn", &sequence())]);
    assert_eq!(feed(&mut *stream, vec![instant("b", 2)]).len(), 1);
    stream.reset(None, "c").unwrap();
    assert_eq!(feed(&mut *stream, vec![instant("a", 1), instant("b", 2)]), []);
}

#[test]
fn a_case_that_comes_back_has_no_verdict_until_it_is_replayed_whole() {
    let mut stream = stream(json!({ "model": "m.pn", "expire_after": "1m" }), &[("m.pn", &sequence())]);
    feed(&mut *stream, vec![instant("a", 1)]);
    advance(&mut *stream, 90);
    let mut out = Output::default();
    stream.events(&[instant("b", 100)].into_iter().collect(), &mut out).unwrap();
    assert_eq!((out.doubts.len(), out.findings), (1, vec![]));
    assert!(!format!("{:?}", out.metrics).contains("violates"), "{:?}", out.metrics);

    assert_eq!(stream.earliest_event(None, "c").unwrap(), Some(Time(100 * SECOND - 1)));
    assert_eq!(advance(&mut *stream, 100), []);
    assert_eq!(CaseReport::from_batch(&stream.tables().unwrap()[0].1).unwrap()[0].verdict, Conformance::Unknown);
}

#[test]
fn a_case_whose_first_step_a_filter_takes_back_is_judged_on_the_rest() {
    let mut stream = stream(json!({ "model": "m.pn" }), &[("m.pn", &sequence())]);
    feed(&mut *stream, vec![instant("a", 1)]);
    advance(&mut *stream, 200);
    assert_eq!(stream.earliest_event(None, "c").unwrap(), Some(Time(SECOND)));
    assert_eq!(stream.earliest_event(None, "other").unwrap(), None);
    stream.reset(None, "c").unwrap();
    assert_eq!(feed(&mut *stream, vec![instant("b", 100)]).len(), 1);
}

#[test]
fn the_number_of_cases_kept_is_bounded() {
    let mut stream = stream(json!({ "model": "m.pn", "max_open": 2, "max_closed": 1 }), &[("m.pn", &sequence())]);
    let row = |case, activity, second| NewEvent { case: Some(case), ..instant(activity, second) };
    feed(&mut *stream, vec![row("1", "a", 1), row("2", "a", 2), row("3", "a", 3), row("4", "a", 4)]);
    assert_eq!(BTreeSet::from_iter(open_cases(&*stream)), ["3", "4"].map(String::from).into());
    // Only 2 is known by name. Of the others, one that fits as a new case is taken for one.
    let doubts = doubted(&mut *stream, vec![row("1", "b", 5), row("2", "a", 5), row("3", "b", 5), row("5", "a", 5)]);
    assert_eq!(doubts, [("1".to_owned(), 1), ("2".to_owned(), 5)]);
}

#[test]
fn cases_keep_their_state_when_the_automaton_is_collected() {
    // Every step is a new state, with a marking that is large enough to fill the cache soon.
    let each = |text: &str| (0..4_000).map(|i| text.replace('#', &i.to_string())).collect::<String>();
    let mut checker = checker(&pn("up,down", &(each("ballast# 1,") + "n"), "up n,n down"), Options::default());
    let rows = (0..800).map(|second| instant(if second < 400 { "up" } else { "down" }, second));
    assert_eq!(feed(&mut checker, rows.collect()), []);
    assert_eq!(feed(&mut checker, vec![end("down", 799, 801)])[0].time, Time(799 * SECOND));
}

#[test]
fn each_process_is_checked_against_its_own_model() {
    let settings = json!({ "models": [{ "path": "m.pn", "process": "x" }, { "path": "c.pnml", "process": "y" }] });
    let mut stream = stream(settings, &[("m.pn", &sequence()), ("c.pnml", COMPANY)]);
    let rows = ["x", "y", "z"].map(|process| NewEvent { process: Some(process), ..instant("a", 1) });
    let [finding] = &feed(&mut *stream, rows.into())[..] else { panic!("one finding") };
    assert_eq!((finding.rule.as_str(), finding.process.as_deref()), ("c", Some("y")));
}

#[test]
fn a_case_is_not_taken_for_one_of_a_like_name_that_another_model_has_closed() {
    let settings = json!({ "models": [{ "path": "m.pn", "process": "x" }, { "path": "n.pn", "process": "y" }] });
    let mut stream = stream(settings, &[("m.pn", &sequence()), ("n.pn", &sequence())]);
    let names = Vec::from_iter((0..100).map(|case| format!("c{case}")));
    let rows = |activity, second| {
        Vec::from_iter(names.iter().map(|name| NewEvent { case: Some(name), ..instant(activity, second) }))
    };
    feed(&mut *stream, [rows("x/a", 1), rows("x/b", 2)].concat());
    assert_eq!(doubted(&mut *stream, rows("y/a", 3)), []);
}

#[test]
fn an_execution_without_a_case_is_one_of_its_own() {
    let mut checker = checker(&sequence(), Options::default());
    feed(
        &mut checker,
        [start("a", 1), end("a", 1, 2), instant("b", 3)].map(|row| NewEvent { case: None, ..row }).into(),
    );
    let verdicts: Vec<_> = checker.reports().iter().map(|report| report.verdict).collect();
    assert_eq!(verdicts, [Conformance::Incomplete, Conformance::Violates]);
}

#[test]
fn unusable_settings_are_refused() {
    let model = sequence();
    let error = |settings: Value| {
        let opened = weir_lpo_verify::plugin().open_stream(&settings, &inputs(&[("a.pn", &model), ("b.pn", &model)]));
        opened.err().expect("an error").to_string()
    };
    assert!(error(json!({ "modle": "a.pn" })).contains("modle"));
    assert!(error(json!({ "model": "a.pn", "budget": 0 })).contains("`budget` must be more than zero"));
    assert!(error(json!({ "model": "a.pn", "models": [{ "path": "b.pn" }] })).contains("`a` needs a `process`"));
    let twice = json!({ "models": [{ "path": "a.pn", "process": "p" }, { "path": "b.pn", "process": "p" }] });
    assert!(error(twice).contains("both for the process `p`"));
}

#[test]
fn the_job_draws_each_model_with_its_deviations() {
    let (settings, model) = (json!({ "model": "m.pn" }), sequence());
    let mut stream = stream(settings.clone(), &[("m.pn", &model)]);
    feed(&mut *stream, steps("b"));
    let mut inputs = inputs(&[("m.pn", &model)]);
    stream.tables().unwrap().into_iter().for_each(|(name, table)| _ = inputs.add_table(&name, table));
    let files = weir_lpo_verify::plugin().run_job(&settings, "models", Time(0), &inputs).unwrap().files;
    let list: Value = serde_json::from_slice(&files[1].1).unwrap();
    assert_eq!(list, json!([{ "name": "m", "id": "", "picture": files[0].0, "bpmn": [], "violations": 1 }]));
    assert!(String::from_utf8_lossy(&files[0].1).contains(">1 case<"));
}

#[test]
fn two_ends_that_name_the_newest_start_close_both_executions() {
    let twice = pn("a", "i 2,o", "i a,a o");
    for first_end in [2, 3] {
        let mut checker = checker(&twice, Options::default());
        let findings = feed(&mut checker, vec![start("a", 1), start("a", 2), end("a", 2, first_end), end("a", 2, 4)]);
        assert_eq!(findings, []);
        assert_eq!(feed(&mut checker, vec![start("a", 5)]).len(), 1, "a third start has no token");
    }
}
