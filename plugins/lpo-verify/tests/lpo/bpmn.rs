//! What each BPMN construct allows, and what is refused.

use std::path::Path;

use weir_lpo_verify::live::{Conformance, Options};
use weir_lpo_verify::read;
use weir_lpo_verify::scenario::verify;
use weir_schemas::NewEvent;

use crate::logs::{assert_verdicts, checker, feed, instant};
use crate::scenarios::{run, scenario};
use crate::{net, refusal};

/// Content with `paths` such as `s a e, a b`. An id that `elements` lacks is a task if it is one letter from a to d or
/// h, a start event if it begins with s, an end event with e, an exclusive gateway with x, a parallel one with p,
/// and an inclusive one with o.
pub fn content(paths: &str, elements: &str) -> String {
    let mut xml = elements.to_owned();
    for path in paths.split(',').map(|path| path.split_whitespace().collect::<Vec<_>>()) {
        for id in &path {
            let tag = match &id[..1] {
                "s" => "startEvent",
                "e" => "endEvent",
                "x" => "exclusiveGateway",
                "p" => "parallelGateway",
                "o" => "inclusiveGateway",
                _ => "serviceTask",
            };
            if !xml.contains(&format!(" id='{id}'")) {
                xml += &format!("<{tag} id='{id}'/>");
            }
        }
        path.windows(2)
            .for_each(|pair| xml += &format!("<sequenceFlow sourceRef='{}' targetRef='{}'/>", pair[0], pair[1]));
    }
    xml
}

pub fn file(content: &str) -> String {
    format!("<definitions xmlns='http://www.omg.org/spec/BPMN/20100524/MODEL'>{content}</definitions>")
}

pub fn process(paths: &str, elements: &str) -> String {
    file(&format!("<process id='order' isExecutable='true'>{}</process>", content(paths, elements)))
}

pub fn sub(id: &str, paths: &str, elements: &str) -> String {
    format!("<subProcess id='{id}'>{}</subProcess>", content(paths, elements))
}

pub fn boundary(host: &str, interrupts: bool, definition: &str) -> String {
    format!("<boundaryEvent id='on' attachedToRef='{host}' cancelActivity='{interrupts}'>{definition}</boundaryEvent>")
}

#[test]
fn gateways_choose_split_join_and_loop() {
    assert_verdicts(
        &process("s x1 a x2 p1 b p2 d e, x2 x1, p1 c p2", ""),
        &[
            ("fits", "a a a b:10-20 c:12-14 d:21-22"),
            ("fits", "a c b d"),
            ("incomplete", "a b c"),
            ("violates", "a b d"),
            ("violates", "a b a"),
            ("violates", "a:1-3 a:2-4"),
        ],
    );
}

#[test]
fn a_task_with_several_flows_splits_and_several_into_one_merge() {
    let model = process("s a b d e, a c d", "");
    assert_verdicts(&model, &[("fits", "a b d c d"), ("incomplete", "a b c d"), ("violates", "a b d d")]);
    let either = "<task id='a' default='f'/><sequenceFlow id='f' sourceRef='a' targetRef='b'/>\
        <sequenceFlow sourceRef='a' targetRef='c'><conditionExpression>big</conditionExpression></sequenceFlow>";
    assert_verdicts(&process("s a, b e, c e", either), &[("fits", "a b"), ("fits", "a c"), ("violates", "a b c")]);
}

#[test]
fn an_event_based_gateway_takes_one_event_which_the_log_may_omit() {
    let events = "<eventBasedGateway id='g'/><intermediateCatchEvent id='paid'/><intermediateCatchEvent id='late'/>";
    assert_verdicts(
        &process("s g paid a e, g late b e", events),
        &[("fits", "paid a"), ("fits", "b"), ("violates", "paid b"), ("violates", "a b")],
    );
}

#[test]
fn a_sub_process_ends_with_its_last_token() {
    let inner = sub("inner", "s1 p a e1, p b e2", "");
    assert_verdicts(
        &process("s x inner c x2 e, x2 x", &inner),
        &[("fits", "a b c b a c"), ("violates", "a c"), ("violates", "a b:3-9 c:5-6"), ("violates", "a b c a c")],
    );
}

#[test]
fn an_interrupted_task_may_be_logged_in_any_way() {
    assert_verdicts(
        &process("s a b e, on h e", &boundary("a", true, "")),
        &[
            ("fits", "a b"),
            ("fits", "a h"),
            ("fits", "h"),
            ("fits", "a!:1-9 h:5-6"),
            ("incomplete", "a:1- h"),
            ("violates", "a:1-9 h:5-6"),
            ("violates", "a b h"),
            ("violates", "a:1- b"),
        ],
    );
}

#[test]
fn a_boundary_event_that_does_not_interrupt_fires_as_often_as_its_timer_allows() {
    let model = |definition: &str| process("s c a b e, on h e2", &boundary("a", false, definition));
    assert_verdicts(
        &model(""),
        &[
            ("fits", "c a b"),
            ("fits", "c a:3-20 h:4-5 h:6-8 h:7-9 b:21-22"),
            ("incomplete", "c h h"),
            ("violates", "h"),
        ],
    );
    let twice = model("<timerEventDefinition><timeCycle>R2/P1D</timeCycle></timerEventDefinition>");
    assert_verdicts(&twice, &[("fits", "c a:3-20 h:4-5 h:6-7 b:21-22"), ("violates", "c a:3-20 h:4-5 h:6-7 h:8-9")]);
}

#[test]
fn a_sub_process_waits_for_the_branches_of_its_boundary_events() {
    for paths in ["s1 a e1, on h e2", "s1 a e1, on x h e2, x e3"] {
        let model = process("s inner b e", &sub("inner", paths, &boundary("a", false, "")));
        assert_verdicts(&model, &[("fits", "a:1-9 h:2-3 h:4-5 b:10-11"), ("incomplete", "a h"), ("violates", "a b h")]);
    }
}

#[test]
fn interrupting_a_sub_process_removes_all_its_tokens() {
    let inner = sub("inner", "s1 p a b p2 e1, p c p2", "") + &boundary("inner", true, "");
    assert_verdicts(
        &process("s inner d e, on h e", &inner),
        &[
            ("fits", "a b c d"),
            ("fits", "a h"),
            ("fits", "a:1-2 c!:1-9 h:5-6"),
            ("violates", "a h b"),
            ("violates", "a b d"),
            ("violates", "a b c!:5-9 d:7-8"),
        ],
    );
}

#[test]
fn an_error_goes_to_the_boundary_event_that_catches_it() {
    let throw = "<endEvent id='error'><errorEventDefinition errorRef='bad'/></endEvent>";
    let inner = sub("inner", "s2 p a x c e2, x b error, p e3", throw);
    let outer = sub("outer", "s1 inner e1", &inner) + &boundary("outer", true, "<errorEventDefinition/>");
    assert_verdicts(
        &process("s outer d e, on h e", &outer),
        &[("fits", "a c d"), ("fits", "a b h"), ("fits", "a! h"), ("violates", "a b d"), ("violates", "a b h d")],
    );
}

#[test]
fn a_terminate_event_ends_the_other_branches() {
    let model = process("s p a end, p b c e", "<endEvent id='end'><terminateEventDefinition/></endEvent>");
    assert_verdicts(&model, &[("fits", "a"), ("fits", "b a"), ("fits", "a:1-2 b!:1-3"), ("incomplete", "b c")]);
}

#[test]
fn loops_and_multiple_instances_repeat_a_task() {
    let model = |marker: &str| process("s a b e", &format!("<task id='a'><{marker}/></task>"));
    let standard = model("standardLoopCharacteristics");
    assert_verdicts(&standard, &[("fits", "a a b"), ("violates", "b"), ("violates", "a:1-3 a:2-4")]);
    let sequential = model("multiInstanceLoopCharacteristics isSequential='true'");
    assert_verdicts(&sequential, &[("fits", "a a b"), ("fits", "b"), ("violates", "a:1-3 a:2-4")]);
    let parallel = model("multiInstanceLoopCharacteristics");
    assert_verdicts(&parallel, &[("fits", "a:1-3 a:2-4 b"), ("violates", "a:1-9 a:2-4 b"), ("violates", "a b a")]);
}

#[test]
fn a_link_continues_at_its_catch() {
    let links = "<intermediateThrowEvent id='go'><linkEventDefinition name='L'/></intermediateThrowEvent>\
        <intermediateCatchEvent id='come'><linkEventDefinition name='L'/></intermediateCatchEvent>";
    assert_verdicts(&process("s a go, come b e", links), &[("fits", "a b"), ("incomplete", "a"), ("violates", "b")]);
}

#[test]
fn activities_match_by_id_or_name_and_what_else_an_engine_logs_is_no_step() {
    let model = process("s a x b e", "<task id='a' name='Take&#10;order'/>");
    for activities in [
        ["s", "Take order", "x", "b"],
        ["order/s", "order/a", "called/b", "order/b"],
        ["order", "Take  order", "b", "e"],
    ] {
        let mut checker = checker(&model, Options::default());
        feed(&mut checker, activities.iter().zip(1..).map(|(activity, second)| instant(activity, second)).collect());
        assert_eq!(checker.reports()[0].verdict, Conformance::Fits, "{activities:?}");
    }
}

#[test]
fn each_pool_is_a_model() {
    let pool = |id, task| format!("<process id='{id}'>{}</process>", content(&format!("s {task} e"), ""));
    let pools = file(&(pool("shop", "a") + &pool("bank", "b") + "<process id='collapsed'/>"));
    let mut checker = checker(&pools, Options::default());
    feed(&mut checker, ["shop", "bank"].map(|process| NewEvent { process: Some(process), ..instant("a", 1) }).into());
    let verdicts: Vec<_> = checker.reports().into_iter().map(|report| (report.model, report.verdict)).collect();
    assert_eq!(verdicts, [("model/shop".into(), Conformance::Fits), ("model/bank".into(), Conformance::Violates)]);
    let error = read::net(Path::new("model"), pools.as_bytes(), None).unwrap_err().to_string();
    assert_eq!(error, "model: it holds several processes; set `process` to one of `shop`, `bank`");
}

#[test]
fn scenarios_are_verified_against_a_diagram() {
    let net =
        net(&process("s a inner d e, on h e", &(sub("inner", "s1 p b e1, p c e2", "") + &boundary("inner", true, ""))));
    let verdict = |events, arcs| verify(&net, &scenario(&run(events, arcs))).unwrap();
    assert!(verdict("a,b,c,d", "a b,a c,b d,c d").is_minimal());
    assert_eq!(verdict("a,b,c,d", "a b,b c,c d").redundant, [(1, 2)]);
    assert_eq!(verdict("a,b,c,d", "a b,a c,b d").blockage.unwrap().blocked, [3]);
    assert!(verdict("a,b,h", "a b,b h").is_minimal());
}

#[test]
fn an_inclusive_join_waits_for_the_branches_that_were_taken() {
    assert_verdicts(
        &process("s o1 a b o2 d e, o1 c o2, o1 h o2", ""),
        &[
            ("fits", "c d"),
            ("fits", "a c h b d"),
            ("violates", "d"),
            ("violates", "a c d"),
            ("violates", "c d h"),
            ("violates", "c h d d"),
            ("violates", "c:1-9 h:2-3 d:4-5"),
        ],
    );
    let nested = process("s x o1 a p b o2 d x2 e, p c o2, o1 h o2, x2 x", "");
    assert_verdicts(&nested, &[("fits", "h d a c b d"), ("violates", "h a d"), ("violates", "h a b d")]);
}

#[test]
fn conditional_flows_are_taken_in_any_number_or_else_the_default() {
    let flow = |to| format!("<sequenceFlow sourceRef='a' targetRef='{to}'><conditionExpression/></sequenceFlow>");
    let flows = format!(
        "<task id='a' default='f'/><sequenceFlow id='f' sourceRef='a' targetRef='d'/>{}{}",
        flow("b"),
        flow("c")
    );
    assert_verdicts(
        &process("s a, b e, c e, d e", &flows),
        &[("fits", "a c b"), ("fits", "a c"), ("fits", "a d"), ("incomplete", "a"), ("violates", "a b d")],
    );
}

fn handler(start: &str) -> String {
    format!("<subProcess id='handler' triggeredByEvent='true'>{}</subProcess>", content("s9 h e9", start))
}

#[test]
fn event_sub_processes_interrupt_their_scope_or_run_beside_it() {
    let model = |start| process("s inner d e", &sub("inner", "s1 a b e1", &handler(start)));
    assert_verdicts(&model("<startEvent id='s9'/>"), &[("fits", "a h d"), ("violates", "a h b"), ("violates", "h h")]);
    assert_verdicts(
        &model("<startEvent id='s9' isInterrupting='false'/>"),
        &[("fits", "a h h b h d"), ("violates", "a h d"), ("violates", "a b d h"), ("violates", "a b h:5-9 d:6-7")],
    );
}

#[test]
fn the_instances_of_a_sub_process_must_all_get_through() {
    let model = |count| {
        let marker = format!("<multiInstanceLoopCharacteristics>{count}</multiInstanceLoopCharacteristics>");
        process("s inner d e", &sub("inner", "s1 a b e1", &marker))
    };
    assert_verdicts(
        &model(""),
        &[("fits", "d"), ("fits", "a a b a b b d"), ("violates", "a a b d"), ("violates", "a b b")],
    );
    assert_verdicts(&model("<loopCardinality>2</loopCardinality>"), &[("fits", "a a b b d"), ("violates", "a b d")]);
}

#[test]
fn a_hundred_instances_may_run_in_a_scope_that_can_be_interrupted() {
    let inner =
        sub("inner", "s1 p a p2 e1, p b p2", "<multiInstanceLoopCharacteristics/>") + &handler("<startEvent id='s9'/>");
    let steps = |name: &str| (0..100).map(|i| format!("{name}:{}-{} ", 1 + i, 500 + i)).collect::<String>();
    let (a, b, cancelled) = (steps("a"), steps("b"), steps("b~"));
    let cases = [
        ("fits", format!("{a}{b}d:900-901")),
        ("fits", format!("{a}{cancelled}h:900-901")),
        ("violates", format!("{a}d:900-901")),
    ];
    assert_verdicts(
        &process("s inner d e", &inner),
        &cases.each_ref().map(|(verdict, case)| (*verdict, case.as_str())),
    );
}

#[test]
fn runs_of_one_sub_process_that_overlap_end_one_by_one() {
    let model = process("s p inner d e, p c inner", &sub("inner", "s1 p1 a e1, p1 b e2", ""));
    assert_verdicts(&model, &[("fits", "c a b a d b d"), ("violates", "c a b a d d")]);
}

#[test]
fn loose_regions_are_named_and_the_rest_stays_exact() {
    let ad_hoc = process(
        "s c inner d e",
        "<adHocSubProcess id='inner' name='Inquire'><task id='a'/><task id='b'/></adHocSubProcess>",
    );
    assert_verdicts(&ad_hoc, &[("fits", "c b a b d"), ("violates", "a"), ("violates", "c d a")]);
    assert_eq!(net(&ad_hoc).diagram.unwrap().notes, ["`Inquire` is ad hoc: its tasks may run in any order and number"]);

    let undo = boundary("a", true, "<compensateEventDefinition/>")
        + "<task id='h' isForCompensation='true'/><association sourceRef='on' targetRef='h'/>\
           <intermediateThrowEvent id='undo'><compensateEventDefinition/></intermediateThrowEvent>";
    assert_verdicts(
        &process("s a b undo d e", &undo),
        &[("fits", "a b h d"), ("violates", "a h"), ("violates", "a b h h")],
    );
}

#[test]
fn a_wait_among_tasks_in_any_order_is_not_taken_for_an_interruption() {
    let wait = "<multiInstanceLoopCharacteristics/><intermediateCatchEvent id='w'/>";
    let inner = sub("inner", "s1 o1 a o2 w e1, o1 b o2", wait);
    let on_error = handler("<startEvent id='s9'><errorEventDefinition/></startEvent>");
    assert_verdicts(&process("s inner d e", &(inner + &on_error)), &[("fits", "a w b w d"), ("violates", "a w h d")]);
}

#[test]
fn a_loop_that_may_have_no_step_arms_its_boundary_event_once() {
    let inner = sub("inner", "s1 x3 a e1, x3 e1", "") + &boundary("inner", false, "<signalEventDefinition/>");
    let model = process("s x1 inner x2 d e, x2 x1, on h e2", &inner);
    assert_verdicts(&model, &[("fits", "a h a h h d"), ("fits", "d"), ("violates", "a d a")]);
}

#[test]
fn what_tools_export_is_read() {
    let end = "<endEvent id='end'><eventDefinitionRef>tns:stop</eventDefinitionRef></endEvent>";
    let referred =
        format!("<terminateEventDefinition id='stop'/><process id='p'>{}</process>", content("s p a end, p b e", end));
    assert_verdicts(&file(&referred), &[("fits", "a")]);
    let odd = "<intermediateCatchEvent id='w'><cancelEventDefinition/><terminateEventDefinition/></intermediateCatchEvent>\
        <task id='a' startQuantity='2'/><sequenceFlow id='stray'/><boundaryEvent id='loose'/>";
    assert_verdicts(&process("s a w b e", odd), &[("fits", "a b"), ("incomplete", "a")]);
}

#[test]
fn a_refusal_lists_every_obstacle() {
    let broken = "<sequenceFlow id='f' sourceRef='a' targetRef='gone'/>\n<sequenceFlow id='g' sourceRef='a'/>\n<task id='a'/><task id='a'/>";
    let expected = [
        "model:1: sequenceFlow `f` from `a` dangles: `order` has no element `gone`",
        "model:2: sequenceFlow `g` from `a` has no target",
        "model:3: task `a` repeats an id",
    ];
    assert_eq!(refusal(&process("s a e", broken)), expected.join("\n"));
    let deep = "<subProcess id='x'>".repeat(5_000) + &"</subProcess>".repeat(5_000);
    assert!(refusal(&process("s e", &deep)).contains("nested over 32 deep"));
}
