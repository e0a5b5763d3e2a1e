use serde_json::json;
use weir_schemas::{Events, NewEvent, Time};

use crate::*;

fn time(text: &str) -> Time {
    text.parse::<jiff::Timestamp>().unwrap().into()
}

fn expr(source: &str) -> Expr {
    source.parse().unwrap()
}

#[test]
fn an_event_offers_its_fields_and_attributes() {
    let attributes = Some(r#"{"amount":120,"org:role":"clerk","case":"shadowed"}"#);
    let event = NewEvent { case: Some("o-1"), start: Some(Time(0)), time: Time(2_000_000), ..NewEvent::default() };
    let events: Events = [NewEvent { attributes, ..event }].into_iter().collect();
    let scope = EventScope::new(events.get(0));
    for source in [
        "case == 'o-1' && process == null && status == 'ok' && lifecycle == 'complete'",
        "amount + 1 == 121 && amount > 99.5",
        "attributes['org:role'].upperAscii() == 'CLERK' && !has(attributes.note)",
        "duration == duration('2s') && time - start == duration && start == timestamp('1970-01-01T00:00:00Z')",
    ] {
        assert_eq!(expr(source).test(&scope), Ok(true), "{source}");
    }
    assert!(EventScope::FIELDS.iter().all(|name| scope.lookup(name).is_some()));
    assert_eq!(expr("note == 'x'").test(&scope), Err(EvalError::Missing("note".into())));
    assert!(matches!(expr("amount").test(&scope), Err(EvalError::Failed(_))));
}

#[test]
fn names_and_keys_are_listed() {
    let found = expr("items.all(i, i > vars.least) && type(vars['most']) == int");
    assert_eq!(found.unknown_name(|name| name == "items"), Some("vars"));
    assert_eq!(found.unknown_name(|name| ["items", "vars"].contains(&name)), None);
    assert_eq!(found.keys_of("vars"), ["most", "least"]);
}

#[test]
fn callers_add_functions() {
    assert_eq!("count(1)".parse::<Expr>(), Err(CompileError::UnknownFunction("count".into())));
    let count = Function::new("count", |arguments| Ok(Value::Int(arguments.len() as i64)));
    assert_eq!(Expr::compile("count(a, 2) == 2", &["count"]).unwrap().test_with(&json!({"a": 1}), &[count]), Ok(true));
}

#[test]
fn a_syntax_error_says_where() {
    let error = "amount >".parse::<Expr>().unwrap_err().to_string();
    assert_eq!(error, "`amount >` is not a CEL expression: unexpected end at column 9");
}

#[test]
fn no_nesting_overflows_the_stack() {
    let shapes = [("(", ")"), ("[", "]"), ("", "+1"), ("", ".a"), ("", "[0]"), ("int(", ")"), ("[1].map(x,", ")")];
    for (open, close) in shapes {
        let nest = |levels: usize| format!("{}a{}", open.repeat(levels), close.repeat(levels)).parse::<Expr>();
        assert_eq!(nest(8000 / (open.len() + close.len())), Err(CompileError::TooDeep), "{open}{close}");
        let deepest = (1..=32).rev().find_map(|levels| nest(levels).ok()).unwrap();
        let _ = deepest.eval(&json!({"a": 1}));
    }
    assert_eq!(" ".repeat(9000).parse::<Expr>(), Err(CompileError::TooLong(9000)));
}

#[test]
fn a_time_of_day_has_one_slot_when_the_clocks_change() {
    let schedule = "30 2,14 * * *".parse::<Schedule>().unwrap().in_zone("Europe/Berlin".parse().unwrap());
    for expected in [
        ["2026-03-28T13:30:00Z", "2026-03-29T01:00:00Z", "2026-03-29T12:30:00Z"],
        ["2026-10-24T12:30:00Z", "2026-10-25T00:30:00Z", "2026-10-25T13:30:00Z"],
    ] {
        let slots = expected.map(time);
        for pair in slots.windows(2) {
            for now in (pair[0].0..pair[1].0).step_by(600_000_000).chain([pair[1].0 - 1]).map(Time) {
                assert_eq!((schedule.previous(now), schedule.next(now)), (Some(pair[0]), Some(pair[1])), "at {now}");
            }
        }
    }
}

#[test]
fn an_interval_keeps_its_pace_when_the_clocks_change() {
    let schedule = "*/30 * * * *".parse::<Schedule>().unwrap().in_zone("Europe/Berlin".parse().unwrap());
    let slots: Vec<Time> = schedule.after(time("2026-10-24T23:00:00Z")).take(8).collect();
    assert!(slots.windows(2).all(|pair| pair[1].0 - pair[0].0 == 1_800_000_000));
}

#[test]
fn bad_schedules_and_zones_are_refused() {
    assert!(matches!("0 0 2 * * *".parse::<Schedule>(), Err(ScheduleError::Syntax(..))));
    assert!(matches!("0 0 30 2 *".parse::<Schedule>(), Err(ScheduleError::Never(_))));
    assert_eq!("Riga".parse::<Zone>(), Err(ScheduleError::Zone("Riga".into())));
    assert_eq!("* * * * *".parse::<Schedule>().unwrap().next(Time::MAX), None);
}

#[test]
fn a_period_that_could_not_be_shown_is_refused() {
    assert!("1311231332301s".parse::<Period>().is_err());
    assert_eq!("315576000000s".parse::<Period>().unwrap().to_string(), "3652500d");
}

#[test]
fn an_attribute_that_has_no_value_costs_only_itself() {
    let attributes = Some(r#"{"huge":[1e999],"half":["\ud800"],"Amount":5}"#);
    let events = weir_schemas::Events::from_iter([weir_schemas::NewEvent { attributes, ..Default::default() }]);
    assert_eq!("amount == 5".parse::<Expr>().unwrap().test(&EventScope::new(events.get(0))), Ok(true));
}
