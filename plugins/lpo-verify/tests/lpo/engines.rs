//! What engines log beside tasks: ends, cancellations, versions, and their own order.

use std::path::Path;

use weir_lpo_verify::live::{Checker, Model, Options};
use weir_schemas::{Element, Lifecycle, NewEvent, Status};

use crate::bpmn::{boundary, process};
use crate::logs::{assert_verdicts, checker, feed, instant, report, start, steps};

fn verdicts(mut checker: Checker, rows: Vec<NewEvent<'_>>) -> Vec<&'static str> {
    feed(&mut checker, rows);
    checker.reports().iter().map(|report| report.verdict.as_str()).collect()
}

fn verdict(model: &str, rows: Vec<NewEvent<'_>>) -> &'static str {
    verdicts(checker(model, Options::default()), rows)[0]
}

fn of(element: Element, event: NewEvent<'_>) -> NewEvent<'_> {
    NewEvent { element: Some(element), verify_only: true, ..event }
}

#[test]
fn a_cancelled_step_is_not_done_and_messages_use_the_diagrams_names() {
    let model = process("s a b e", "<task id='a' name='Approve'/><task id='b' name='Pay'/>");
    assert_verdicts(&model, &[("fits", "a~ a b"), ("incomplete", "a b~")]);
    let message = report(&model, Options::default(), "a~ b").message.unwrap();
    assert_eq!(message, "`Pay` cannot happen after `Approve`, which was cancelled; `Approve` could have started");
}

#[test]
fn an_unknown_task_violates_even_if_it_only_waits() {
    let with = |element| verdict(&process("s a e", ""), vec![instant("a", 1), of(element, instant("rogue", 2))]);
    assert_eq!([Element::Task, Element::Control, Element::Attempt].map(with), ["violates", "fits", "fits"]);
}

#[test]
fn the_losers_of_a_race_never_happened() {
    let events = "<eventBasedGateway id='g'/><intermediateCatchEvent id='paid'/><receiveTask id='late'/>";
    let model = process("s g paid a e, g late b e", events);
    assert_verdicts(&model, &[("fits", "late~:1-5 paid:1-5 a"), ("violates", "paid~:1-5 late:1-5 a")]);
}

#[test]
fn a_wait_whose_start_is_logged_cannot_be_passed_unseen() {
    let events =
        "<eventBasedGateway id='g'/><intermediateCatchEvent id='accepted'/><intermediateCatchEvent id='lapsed'/>";
    let model = process("s a g accepted b e, g lapsed c e", events);
    let after = |waiting: &str, rest| {
        let armed = waiting.split_whitespace().map(|id| of(Element::Control, start(id, 3)));
        verdict(&model, [steps("a"), armed.collect(), steps(rest)].concat())
    };
    assert_eq!(after("", "b:6-7"), "fits");
    for waiting in ["g", "accepted lapsed"] {
        assert_eq!(after(waiting, "accepted:3-5 b"), "fits");
        assert_eq!(after(waiting, "accepted~:3-5 b"), "violates");
        assert_eq!(after(waiting, "c:6-7"), "violates");
    }
}

#[test]
fn the_instances_of_a_task_are_cancelled_only_by_a_completion_condition() {
    let model = |attributes: &str, content: &str| {
        let marker =
            format!("<multiInstanceLoopCharacteristics {attributes}>{content}</multiInstanceLoopCharacteristics>");
        process("s a b e", &format!("<userTask id='a'>{marker}</userTask>"))
    };
    let [none, one, both] = ["a~:1-3 a~:1-3 b", "a:1-2 a~:1-3 b", "a:1-2 a:1-3 b"];
    assert_verdicts(&model("", ""), &[("fits", "b"), ("violates", none), ("violates", one), ("fits", both)]);
    let quorum = model("", "<completionCondition>done</completionCondition>");
    assert_verdicts(&quorum, &[("fits", "b"), ("violates", none), ("fits", one), ("fits", both)]);
    let in_turn = model("isSequential='true'", "");
    assert_verdicts(&in_turn, &[("fits", "b"), ("violates", "a a~ b"), ("fits", "a~ a a b")]);
}

#[test]
fn end_events_decide_where_the_log_has_them() {
    let model = process("s a b e, on h e2", &boundary("a", false, ""));
    assert_verdicts(&model, &[("fits", "a b h"), ("fits", "a h e2 b e"), ("violates", "a e"), ("violates", "a b e h")]);
    let other = |event| NewEvent { case: Some("other"), ..event };
    let rows = steps("a b").into_iter().chain(steps("a:5-6 b e").into_iter().map(other)).collect();
    assert_eq!(verdicts(checker(&model, Options::default()), rows), ["incomplete", "fits"]);

    // A branch whose event is logged may start as late as it likes, but only once.
    let fired = |more| [vec![of(Element::Control, instant("on", 2))], steps(more)].concat();
    assert_eq!(verdict(&model, fired("a:1-3 b e h e2")), "fits");
    assert_eq!(verdict(&model, fired("a:1-3 h e2 b e h")), "violates");
}

#[test]
fn a_case_that_its_engine_cancels_has_no_finding() {
    let cancelled = |case| {
        let end = NewEvent { status: Status::Cancelled, ..of(Element::Case, instant("order", 9)) };
        verdict(&process("s a b e", ""), [steps(case), vec![end]].concat())
    };
    assert_eq!(["a b~", "a", "b"].map(cancelled), ["cancelled", "cancelled", "violates"]);
}

#[test]
fn steps_of_one_instant_go_by_the_engines_count_or_in_any_order() {
    let at_once = |counts: [Option<i64>; 3]| {
        let rows =
            ["c", "b", "a"].into_iter().zip(counts).map(|(name, sequence)| NewEvent { sequence, ..instant(name, 1) });
        verdict(&process("s a b c e", ""), rows.collect())
    };
    assert_eq!(at_once([None; 3]), "fits");
    assert_eq!(at_once([9, 7, 2].map(Some)), "fits");
    assert_eq!(at_once([7, 9, 2].map(Some)), "violates");
    assert_eq!(at_once([7, 1 << 32 | 9, 2].map(Some)), "fits");

    let branches = Vec::from_iter((0..30).map(|i| format!("t{i}")));
    let wide = process(
        &branches.iter().map(|task| format!("p {task} p2,")).chain(["s a p, p2 b e".into()]).collect::<String>(),
        "",
    );
    let rows = ["b", "a"].into_iter().chain(branches.iter().map(String::as_str)).map(|name| instant(name, 1));
    assert_eq!(verdict(&wide, rows.collect()), "fits");
}

#[test]
fn each_case_is_held_to_its_own_version() {
    let texts = [process("s a b e", ""), process("s b a e", "")];
    let judge = |names: [&str; 2], versions: &[&str]| {
        let files = names.iter().zip(&texts).map(|(name, text)| (Path::new(name), text.as_bytes()));
        let models = Model::tell_apart(Model::read_folder(files, &[]).unwrap()).unwrap();
        let rows = steps("a b").into_iter().zip(versions);
        let rows = rows.map(|(row, version)| NewEvent { process: Some("order"), version: Some(version), ..row });
        verdicts(Checker::new(models, Options::default()), rows.collect())
    };
    let numbered = ["order.1.bpmn", "order.2.bpmn"];
    assert_eq!(judge(numbered, &["1", "1"]), ["fits"]);
    assert_eq!(judge(numbered, &["2", "2"]), ["violates"]);
    assert_eq!(judge(numbered, &["3", "3"]), [""; 0]);
    assert_eq!(judge(numbered, &["1", "2"]), ["unknown"]);
    assert_eq!(judge(["old.bpmn", "new.bpmn"], &["2", "2"]), ["fits"]);
}

#[test]
fn a_process_that_is_called_twice_within_a_case_runs_twice() {
    let call = |second| of(Element::Call, NewEvent { lifecycle: Lifecycle::Start, ..start("order/order", second) });
    let rows = |calls: &[i64]| {
        let tasks = ["order/a", "order/e", "order/a", "order/e"].into_iter().zip([1, 2, 4, 5]);
        tasks.map(|(name, second)| instant(name, second)).chain(calls.iter().map(|&second| call(second))).collect()
    };
    assert_eq!(
        [&[0, 3][..], &[0, 1], &[0]].map(|calls| verdict(&process("s a e", ""), rows(calls))),
        ["fits", "fits", "violates"]
    );
}
