//! Reloads, replays, expiry and the table of open instances.

use weir_rules::OpenInstance;
use weir_schemas::Row;
use weir_stream::Stream;

use crate::support::*;

#[test]
fn a_running_instance_finishes_under_the_version_it_began_with() {
    let stricter =
        PAYMENT.replace("5m", "1m").replace("steps.registered = {", "steps.registered = { activity = 'booked',");
    let mut watch = Watch::new(PAYMENT);
    watch.feed("0 a received; 0 b received").until("5").engine.reload(rules(&stricter));
    watch.restart(&stricter).feed("10 a received; 10 c received; 20 b registered; 100 b delivered").until("999");
    let expected = ["70 c delivered deadline open", "300 a delivered deadline open"];
    assert_eq!(watch.seen(), expected);

    watch.reset("b").reset("c").feed("0 b received; 10 c received; 20 b registered; 100 b delivered").until("999");
    assert_eq!(watch.seen(), expected, "a replay uses the same versions");
}

#[test]
fn a_removed_rule_opens_nothing_more() {
    let mut watch = Watch::new(PAYMENT);
    watch.feed("0 a received; 0 b registered").restart_with(weir_rules::Rules::default());
    assert_eq!(watch.feed("1 b received; 1 c received").until("999").seen(), ["300 a delivered deadline open"]);
}

#[test]
fn a_replay_touches_only_the_instances_that_were_reset() {
    let rule = r#"
        [[rules]]
        name = "by-case"
        steps.in = {}
        steps.out = { after = ["in"], within = { in = "9s" }, final = true }
        [[rules]]
        name = "by-lot"
        correlate = "lot"
        steps.in = {}
        steps.sealed = { after = ["in"], within = { in = "9s" }, final = true }"#;
    let mut watch = Watch::new(rule);
    assert_eq!(watch.feed(r#"0 a in {"lot":"x"}; 1 a out"#).until("50").seen(), ["9 x sealed deadline open"]);
    assert_eq!(watch.reset("x").feed(r#"0 a in {"lot":"x"}; 2 - sealed {"lot":"x"}"#).until("50").seen(), NONE);
    assert!(watch.engine.statistics().iter().all(|rule| rule.started == 1 && rule.open == 0));
}

#[test]
fn an_instance_that_expires_is_reported_once() {
    let rule = r#"
        name = "r"
        expire = "1m"
        steps.a = {}
        steps.b = { after = ["a"], within = { a = "10m" } }
        steps.c = { after = ["b"], final = true }"#;
    let mut watch = Watch::new(rule);
    watch.feed("0 idle a; 0 late a; 0 stray b; 100 idle b").until("9999");
    assert_eq!(watch.seen(), ["160 idle c deadline open", "600 late b deadline open"]);
    assert!(watch.sorted()[0].message.starts_with("The instance expired unfinished, as it was idle for 1m."));
    assert_eq!((watch.engine.statistics()[0].expired, watch.engine.statistics()[0].open), (2, 0));
}

#[test]
fn past_the_limit_the_longest_idle_instance_is_reported() {
    let mut watch = Watch::limited(PAYMENT, 2);
    watch.feed("0 a received; 1 b received; 2 a registered; 3 stray registered; 4 c received");
    assert_eq!(watch.seen(), ["4 b registered deadline open"]);
    assert!(watch.sorted()[0].message.contains("more than 2 instances were open"));
}

#[test]
fn timers_outlive_the_sweep_of_finished_ones() {
    let finished: String =
        (1..3000).map(|n| format!("{0}e-3 c{n} received;{0}1e-4 c{n} registered;{0}2e-4 c{n} delivered;", n)).collect();
    assert_eq!(verify(PAYMENT, &format!("0 a received;{finished}")), ["300 a delivered deadline open"]);
}

#[test]
fn open_instances_are_a_table() {
    let mut watch = Watch::new(&PAYMENT.replace("received = {}", "received = { set = { who = 'case' } }"));
    watch.feed("0 shop:a received; 1 stray registered; 2 shop:a registered; 200 b received").until("400");
    let rows = OpenInstance::from_batch(&watch.engine.tables().unwrap()[0].1).unwrap();
    let late = OpenInstance {
        rule: "payment".into(),
        process: Some("shop".into()),
        case: "a".into(),
        opened: time("0"),
        step: "registered".into(),
        updated: time("2"),
        expected: vec!["delivered".into()],
        due: None,
        overdue: true,
        variables: Some(r#"{"who":"a"}"#.into()),
    };
    assert_eq!((rows.len(), &rows[0], rows[1].due), (2, &late, Some(time("500"))));
}

#[test]
fn a_cut_off_state_is_refused() {
    let mut watch = Watch::new(PAYMENT);
    let mut state = watch.feed("0 a received").engine.save().unwrap();
    state.bytes.pop();
    assert!(Watch::new(PAYMENT).engine.restore(&state).is_err());
}
