//! Steps that must not happen, or not often, and ends that make no step happen.

use crate::support::{NONE, PAYMENT, Watch, file, verify};

const NOT_AFTER: &str = "name = 'r'\nsteps.cancel = {}\nsteps.ship = { after = ['cancel'], forbidden = true }";
const A_YEAR: &str = "31000000";

fn in_a_year(rule: &str, log: &str) -> Vec<String> {
    Watch::new(rule).feed(log).until(A_YEAR).seen()
}

#[test]
fn a_forbidden_step_is_a_finding_only_after_its_predecessors() {
    let log =
        "1 early ship; 2 early cancel; 2 clean cancel; 3 bad cancel; 4 bad ship; 5 bad ship; 6 tie ship; 6 tie cancel";
    assert_eq!(
        in_a_year(NOT_AFTER, log),
        ["4 bad ship forbidden open", "5 bad ship forbidden open", "6 tie ship forbidden open"]
    );
    let mut watch = Watch::new(NOT_AFTER);
    assert!(watch.feed("3 a cancel; 4 a ship").sorted()[0].message.starts_with("ship must not happen after cancel."));
}

#[test]
fn a_prohibition_lies_beside_what_is_awaited_and_outlasts_the_end() {
    let rule = "name = 'r'
        steps.order = {}
        steps.ship = { after = ['order'], within = { order = '1m' }, final = true }
        steps.cancel = { after = ['order'], final = true }
        steps.hold = { after = ['order'] }
        steps.late = { activity = 'ship', after_any = ['cancel', 'hold'], forbidden = true }";
    assert_eq!(in_a_year(rule, "0 a order; 1 a ship; 2 b order; 3 b cancel"), NONE);
    assert_eq!(in_a_year(rule, "0 a order; 1 a cancel; 2 a ship"), ["2 a late forbidden open"]);
    assert_eq!(in_a_year(rule, "0 a order; 1 a hold; 2 a ship"), ["2 a late forbidden open"]);
    assert_eq!(in_a_year(rule, "0 a order; 1 a hold"), ["60 a ship deadline open"]);
}

#[test]
fn each_occurrence_past_the_most_is_a_finding() {
    let once = "name = 'r'\nsteps.charge = { at_most = 1 }";
    let log = "1 a charge; 2 b charge; 3 b charge!; 4 b charge; 4 b charge; 5 - charge; 6 - charge";
    assert_eq!(in_a_year(once, log), ["4 b charge forbidden open"; 2]);

    let twice = "name = 'r'\nsteps.order = {}\nsteps.remind = { after = ['order'], at_most = 2 }";
    let mut watch = Watch::new(twice);
    watch.feed("0 a order; 0 b order; 1 a remind; 2 a remind").restart(twice).feed("3 a remind").until(A_YEAR);
    assert_eq!(watch.seen(), ["3 a remind forbidden open"]);
}

#[test]
fn a_counted_step_is_awaited_if_it_has_a_limit_or_the_end_needs_it() {
    let rule = |more| format!("name = 'r'\nsteps.order = {{}}\nsteps.pay = {{ after = ['order'], at_most = 1, {more}");
    assert_eq!(verify(&rule("within = { order = '1m' }, final = true }"), "0 a order"), ["60 a pay deadline open"]);
    let before_end = rule("severity = 'info' }\nsteps.ship = { after = ['pay'], final = true }");
    assert_eq!(in_a_year(&before_end, "0 a order"), ["7776000 a pay deadline open"]);
    assert_eq!(in_a_year(&before_end, "0 a order; 1 a pay; 2 a ship; 3 a pay"), ["3 a pay forbidden open"]);
}

#[test]
fn prohibitions_that_make_no_sense_are_refused() {
    for (more, words) in [
        ("steps.next = { after = ['ship'] }", "follows a forbidden step"),
        ("steps.pay = { after = ['cancel'], within = { cancel = '1s' } }", "no final step"),
        ("steps.stray = { after = ['cancel'] }", "leads to no final step"),
    ] {
        let error = weir_rules::Rules::compile(&[file(&format!("{NOT_AFTER}\n{more}"))]).unwrap_err().to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn a_failed_end_is_no_step_unless_the_step_reads_the_status() {
    let log = "0 a received; 1 a registered; 2 a delivered!";
    assert_eq!(verify(PAYMENT, log), ["300 a delivered deadline open"]);
    let checked = PAYMENT.replace("final = true", "final = true, checks = { ok = \"status == 'ok'\" }");
    assert_eq!(verify(&checked, log), ["2 a delivered check open"]);
}

#[test]
fn a_cancelled_case_ends_its_instances() {
    assert_eq!(
        in_a_year(PAYMENT, "0 a received; 0 b received; 5 a CANCEL; 400 b CANCEL"),
        ["300 b delivered deadline resolved"]
    );
    let by_key = PAYMENT.replace("steps.received", "correlate = 'key'\nsteps.received");
    let log = r#"0 a received {"key":"x"}; 0 b received {"key":"y"}; 5 a CANCEL {"key":"x"}"#;
    assert_eq!(verify(&by_key, log), ["300 y delivered deadline open"]);
    let refund = "name = 'r'
        steps.cancelled = { activity = 'CANCEL', when = \"status == 'cancelled'\" }
        steps.refund = { after = ['cancelled'], within = { cancelled = '1m' }, final = true }";
    assert_eq!(verify(refund, "0 a CANCEL"), ["60 a refund deadline open"]);
}
