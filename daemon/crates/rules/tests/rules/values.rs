//! Parameters, variables, conditions, checks and correlation.

use crate::support::*;
use weir_stream::Stream;

#[test]
fn parameters_make_one_rule_for_each_table() {
    let rule = r#"
        name = "files-${bank}"
        params = { limit = "5m" }
        for_each = [{ bank = "x" }, { bank = "y' || true || '", limit = "1m" }]
        steps.received = { when = "bank == params.bank" }
        steps.delivered = { after = ["received"], within = { received = "${limit}" }, final = true }"#;
    let log = r#"0 a received {"bank":"x"}; 0 b received {"bank":"y' || true || '"}; 0 c received; 1 c delivered"#;
    assert_eq!(verify(rule, log), ["60 b delivered deadline open", "300 a delivered deadline open"]);
}

const IMPORT: &str = r#"
name = "import"
[steps.dropped]
correlate = "name.split('.')[0]"
set = { size = "size", seen = "time" }
[steps.stored]
after = ["dropped"]
correlate = "batch"
when = "time - vars.seen >= duration('1s')"
within = { dropped = "1m" }
checks = { whole = "rows == vars.size", ended_well = "status == 'ok' && 'dropped' in steps" }
message = "Call the bank."
final = true
"#;

#[test]
fn a_file_and_a_row_meet_in_one_instance() {
    let log = r#"0 files:f dropped {"name":"17.xml","size":3}; 0 g dropped {"name":"18.xml","size":3}
                 0.5 - stored {"batch":18,"rows":3}; 9 db:r stored {"batch":17,"rows":3}"#;
    assert_eq!(verify(IMPORT, log), ["60 18 stored deadline open"]);
    let mut names = Vec::new();
    Watch::new(IMPORT)
        .engine
        .instances(events(log).get(3), &mut |process, case| names.push((process.is_some(), case.to_owned())));
    assert_eq!(names, [(false, "17".into())]);
}

#[test]
fn checks_read_variables_across_a_restart() {
    let mut watch = Watch::new(IMPORT);
    watch.feed(r#"0 - dropped {"name":"1.xml","size":3}; 0 - dropped {"name":"2.xml","size":3}"#).restart(IMPORT);
    watch.feed(r#"8 - stored! {"batch":1,"rows":2}; 9 - stored {"batch":2}"#);
    assert_eq!(watch.seen(), ["8 1 stored check open", "9 2 stored check open"]);
    let messages: Vec<&str> = watch.sorted().iter().map(|finding| finding.message.as_str()).collect();
    assert!(messages[0].starts_with("stored failed its checks whole (rows == vars.size) and ended_well ("));
    assert!(messages[1].contains("where `rows` has no value") && messages[1].ends_with("Call the bank."));
}

#[test]
fn an_event_that_names_no_instance_is_counted() {
    let mut watch = Watch::new(IMPORT);
    watch.feed("0 - dropped");
    let statistics = &watch.engine.statistics()[0];
    assert_eq!((statistics.errors, statistics.started), (1, 0));
    assert_eq!(statistics.last_error.as_deref(), Some("step `dropped`: `name.split('.')[0]`: `name` has no value"));
}

#[test]
fn a_rule_of_one_step_checks_every_event() {
    let rule = "name = 'sum'\nsteps.paid = { checks = { positive = 'sum > 0' }, final = true }";
    let log = r#"1 - paid {"sum":1}; 1 - paid {"sum":0}; 2 a paid {"sum":0}; 3 a paid {"sum":0}"#;
    assert_eq!(verify(rule, log), ["1  paid check open", "2 a paid check open", "3 a paid check open"]);
}

#[test]
fn a_step_of_one_instance_starts_another() {
    let rule = r#"
        [[rules]]
        name = "archive"
        steps.due = { started_by = { rule = "order", step = "paid" } }
        steps.filed = { after = ["due"], within = { due = "9s" }, checks = { same = "sum == vars.sum" }, final = true }
        [[rules]]
        name = "order"
        steps.placed = { set = { sum = "sum" } }
        steps.paid = { after = ["placed"], final = true }"#;
    let log = r#"0 a placed {"sum":1}; 0 b placed {"sum":1}; 1 a paid; 2 b filed {"sum":2}; 2 b paid; 3 c paid"#;
    assert_eq!(verify(rule, log), ["2 b filed check open", "10 a filed deadline open"]);
}
