//! Scenarios with known verdicts, and ones that have none.

use std::path::Path;

use weir_lpo_verify::read;
use weir_lpo_verify::scenario::{Scenario, verify};

use crate::{COMPANY, net, pn, shapes};

/// A `.run` file from lists with commas between their items.
pub fn run(events: &str, arcs: &str) -> String {
    format!(".type run\n.events\n{events}\n.arcs\n{arcs}\n").replace(',', "\n")
}

pub fn scenario(text: &str) -> Scenario {
    read::scenario(Path::new("scenario"), text.as_bytes()).expect("a valid scenario")
}

/// The company is asked to agree while it discards the same query.
pub fn clash() -> String {
    run("query,check,suggestion,agreement,discard", "query check,check suggestion,suggestion agreement,query discard")
}

fn ids<'a>(scenario: &'a Scenario, events: &[usize]) -> Vec<&'a str> {
    events.iter().map(|&event| scenario.events[event].id.as_str()).collect()
}

fn error(model: &str, text: &str) -> String {
    match read::scenario(Path::new("scenario"), text.as_bytes()) {
        Ok(scenario) => verify(&net(model), &scenario).expect_err("no verdict").to_string(),
        Err(error) => error.to_string(),
    }
}

#[test]
fn the_case_study_has_agreement_and_discard_blocked_on_res_ii() {
    let (net, mut clash) = (net(COMPANY), scenario(&clash()));
    // However its events are listed.
    for _ in 0..5 {
        clash.events.rotate_right(1);
        clash.order.iter_mut().for_each(|(a, b)| (*a, *b) = ((*a + 1) % 5, (*b + 1) % 5));
        let verdict = verify(&net, &clash).unwrap();
        let blockage = verdict.blockage.unwrap();
        let mut blocked = ids(&clash, &blockage.blocked);
        blocked.sort_unstable();
        assert_eq!(ids(&clash, &verdict.prefix), ["query", "check", "suggestion"]);
        assert_eq!(blocked, ["agreement", "discard"]);
        assert_eq!((net.place_names()[blockage.place], blockage.tokens, blockage.needed), ("Res II", 1, 2));
    }
}

#[test]
fn the_case_study_closes_a_deal_with_minimal_order() {
    let order = "query check,check suggestion,suggestion agreement,query approve,approve agreement,agreement deal";
    let deal = scenario(&run("query,check,suggestion,approve,agreement,deal", order));
    assert!(verify(&net(COMPANY), &deal).unwrap().is_minimal());
}

#[test]
fn an_arc_is_redundant_if_only_its_pair_can_go() {
    // c needs a's token, which deleting the arc from b would cut off too.
    let chain = scenario(&run("a,b,c", "a b,b c,a c"));
    let verdict = verify(&net(&pn("a,b,c", "p,q", "a p,p b,a q,q c")), &chain).unwrap();
    assert_eq!(verdict.redundant, [(1, 2)]);
}

#[test]
fn large_scenarios_of_every_shape_get_their_verdict() {
    for (name, shape) in shapes::SHAPES {
        let instance = shape(3_000);
        let verdict = verify(&net(&instance.net), &scenario(&instance.scenario)).unwrap();
        assert_eq!(verdict.is_executable(), instance.is_executable, "{name}");
        assert!(verdict.max_flows > 0 || !instance.needs_max_flow, "{name}");
        assert!(verdict.blockage.is_none_or(|blockage| blockage.is_maximal), "{name}");
    }
}

#[test]
fn silent_transitions_may_be_left_out_or_listed() {
    let net = net(&pn("a a,split tau,b b,c c", "i 1,p,q,r", "i a,a p,p split,split q,split r,q b,r c"));
    let verdict = verify(&net, &scenario(&run("a,b,c", "a b,a c"))).unwrap();
    assert!(verdict.is_minimal());
    assert_eq!(verdict.process.firings.iter().filter(|firing| firing.event.is_none()).count(), 1);
    assert!(verify(&net, &scenario(&run("a,split,b", "a split,split b"))).unwrap().is_minimal());
    assert!(!verify(&net, &scenario(&run("a,split,b", "a split,a b"))).unwrap().is_executable());
}

#[test]
fn the_three_formats_give_one_scenario() {
    let json = r#"{"events": [{"id": 1, "label": "pay now"}, {"id": "2", "label": "b"}], "order": [["1", 2]]}"#;
    let viptool = r#"<pnml><lpo id="l"><name><value>l</value></name>
        <event id="1"><name><value>pay now</value></name></event><event id="2"><name><value>b</value></name></event>
        <lpoArc id="x" source="1" target="2"/><lpoArc id="x" source="1" target="2"/></lpo></pnml>"#;
    for text in [json, viptool, "\u{feff}.type log\r\n.events\r\n1 pay now \r\n\r\n2\tb\r\n.arcs\r\n1 2"] {
        let scenario = scenario(text);
        let events: Vec<_> = scenario.events.iter().map(|event| (event.id.as_str(), event.label.as_str())).collect();
        assert_eq!((events, scenario.order[0]), (vec![("1", "pay now"), ("2", "b")], (0, 1)));
    }
}

#[test]
fn faults_are_named() {
    let events = "w query,x check,y check,z check";
    assert_eq!(error(COMPANY, &run(events, "w x,x y,y z,z x")), "the order has a cycle: `x` -> `y` -> `z` -> `x`");
    assert_eq!(error(COMPANY, &run(events, "y y")), "the order has a cycle: `y` -> `y`");
    assert_eq!(
        error(COMPANY, &run("e1 Chek", "")),
        "event `e1` has an unknown label: there is no transition `Chek`; did you mean `check`?"
    );
    assert_eq!(
        error(COMPANY, &run(events, "w v")),
        "scenario:8: the arc from `w` to `v` dangles: there is no event `v`"
    );
    assert_eq!(error(COMPANY, &run("x query,x check", "")), "scenario: two events have the id `x`");
    assert!(error(COMPANY, r#"{"events": [], "oder": []}"#).contains("unknown field `oder`"));
    let mint = pn("mint", "purse", "mint purse 600000000000000000");
    assert!(error(&mint, &run("1 mint,2 mint", "")).starts_with("place `purse` overflows"));
}

#[test]
fn an_unbounded_silent_loop_leaves_a_scenario_unknown() {
    let pump = pn("pump tau,a a", "p 1,q", "p pump,pump p,pump q,p a");
    assert!(error(&pump, &run("a", "")).starts_with("the verdict is unknown"));
}
