//! Sequence, choice, parallel branches and loops.

use weir_schemas::Severity;

use crate::support::*;

#[test]
fn a_deadline_is_missed_only_after_its_instant() {
    assert_eq!(verify(PAYMENT, "0 a received; 1 a registered; 300 a delivered"), NONE);
    assert_eq!(
        verify(PAYMENT, "0 a received; 1 a registered; 300.000001 a delivered"),
        ["300 a delivered deadline resolved"]
    );
    let mut watch = Watch::new(PAYMENT);
    assert_eq!(watch.feed("0 a received").until("300").seen(), NONE);
    assert_eq!(watch.until("300.000001").seen(), ["300 a delivered deadline open"]);
}

#[test]
fn a_finding_tells_what_happened_and_what_was_expected() {
    let mut watch =
        Watch::new(&PAYMENT.replace(r#"["received"] }"#, r#"["received"], when = "status != 'cancelled'" }"#));
    watch.feed("0 a received; 60 a registered!").until("400");
    assert_eq!(
        watch.sorted()[0].message,
        "delivered did not happen by 1970-01-01T00:05:00Z (5m after received). Happened: received at \
         1970-01-01T00:00:00Z, registered at 1970-01-01T00:01:00Z (failed). Expected next: delivered."
    );
    watch.feed("420 a delivered");
    assert!(watch.sorted()[0].message.starts_with("delivered was due by 1970-01-01T00:05:00Z and came 2m late."));
}

#[test]
fn steps_at_one_instant_are_in_order() {
    assert_eq!(verify(PAYMENT, "5 a delivered; 5 a received; 5 a registered; 5 a received"), NONE);
}

#[test]
fn a_step_before_its_predecessor_is_reported_once() {
    assert_eq!(verify(PAYMENT, "0 a received; 1 a delivered; 2 a registered"), ["1 a delivered order open"]);
    assert_eq!(verify(PAYMENT, "0 a registered; 1 a received; 2 a delivered"), ["0 a registered order open"]);
    let next_run_is_sound = "0 a delivered; 1 a received; 2 a registered; 7 a received; 8 a registered; 9 a delivered";
    assert_eq!(verify(PAYMENT, next_run_is_sound), ["0 a delivered order open"]);
}

#[test]
fn a_case_that_never_starts_is_reported_only_on_request() {
    assert_eq!(verify(PAYMENT, "1 a registered"), NONE);
    let strict = format!("require_start = true\n{PAYMENT}");
    assert_eq!(verify(&strict, "1 a registered"), ["1 a registered order open"]);
    assert_eq!(verify(&strict, "1 a registered; 2 a received; 3 a delivered"), ["1 a registered order open"]);
}

#[test]
fn a_repeated_step_changes_nothing_and_a_finished_case_may_run_again() {
    let log = "0 a received; 9 a received; 10 a registered; 11 a registered; 500 a received; 500 a delivered";
    assert_eq!(verify(PAYMENT, log), ["300 a delivered deadline resolved", "800 a delivered deadline open"]);
}

#[test]
fn one_case_in_two_processes_is_two_instances() {
    let log = "0 x:a received; 0 y:a received; 1 x:a registered; 2 x:a delivered";
    let mut watch = Watch::new(PAYMENT);
    assert_eq!(watch.feed(log).until("999").seen(), ["300 a delivered deadline open"]);
    assert_eq!(watch.sorted()[0].process.as_deref(), Some("y"));
    assert_eq!(verify(&format!("process = 'x'\n{PAYMENT}"), log), NONE);
    assert_eq!(verify(&PAYMENT.replace("received = {}", "received = { activity = 'x/received' }"), log), NONE);
}

#[test]
fn a_process_may_be_written_into_the_activity() {
    let log = "0 a x/received; 0 b y/received";
    assert_eq!(verify(PAYMENT, log).len(), 2);
    assert_eq!(verify(&format!("process = 'x'\n{PAYMENT}"), log), ["300 a delivered deadline open"]);
}

const BRANCHES: &str = r#"
name = "order"
steps.placed = {}
steps.paid = { after = ["placed"], within = { placed = "10s" } }
steps.packed = { after = ["placed"], within = { placed = "20s" } }
steps.sent = { JOIN = ["paid", "packed"], final = true }
"#;

#[test]
fn parallel_branches_are_all_awaited() {
    let rule = BRANCHES.replace("JOIN", "after");
    assert_eq!(verify(&rule, "0 a placed; 1 a packed; 2 a paid; 3 a sent"), NONE);
    assert_eq!(verify(&rule, "0 a placed; 1 a paid"), ["20 a packed deadline open"]);
    let log = "0 a placed; 1 a paid; 30 a sent; 40 a packed";
    assert_eq!(verify(&rule, log), ["20 a packed deadline resolved", "30 a sent order open"]);
}

#[test]
fn the_branch_not_taken_is_not_awaited() {
    let rule = BRANCHES.replace("JOIN", "after_any");
    assert_eq!(verify(&rule, "0 a placed; 1 a paid; 99 a sent"), NONE);
    assert_eq!(verify(&rule, "0 a placed; 15 a packed"), ["10 a paid deadline resolved"]);
}

#[test]
fn any_final_step_ends_the_instance() {
    let rule = format!("{PAYMENT}steps.refused = {{ after_any = ['received', 'registered'], final = true }}");
    assert_eq!(verify(&rule, "0 a received; 0 b received; 1 a refused; 2 b registered; 3 b refused"), NONE);
    assert_eq!(verify(&rule, "0 a received; 2 a registered; 400 a refused"), ["300 a delivered deadline resolved"]);
}

const REVIEW: &str = r#"
name = "review"
steps.submitted = {}
steps.reviewed = { after_any = ["submitted", "reworked"], within = { submitted = "10s", reworked = "5s" } }
steps.reworked = { after = ["reviewed"] }
steps.approved = { after = ["reviewed"], within = { reviewed = "20s", submitted = "100s" }, final = true }
"#;

#[test]
fn each_round_of_a_loop_has_its_own_limits() {
    let log = "0 a submitted; 11 a reviewed; 12 a reworked; 50 a reviewed; 51 a reworked; 52 a reviewed; 53 a approved";
    assert_eq!(verify(REVIEW, log), ["10 a reviewed deadline resolved", "17 a reviewed deadline resolved"]);
}

#[test]
fn a_limit_from_outside_a_loop_outlasts_its_rounds() {
    let log = "0 a submitted; 1 a reviewed; 2 a reworked";
    assert_eq!(verify(REVIEW, log), ["7 a reviewed deadline open", "100 a approved deadline open"]);
}

#[test]
fn a_loop_cannot_be_left_halfway() {
    assert_eq!(verify(REVIEW, "0 a submitted; 1 a reviewed; 2 a reworked; 3 a approved"), ["3 a approved order open"]);
}

#[test]
fn a_step_may_follow_itself() {
    let rule = r#"
        name = "heartbeat"
        steps.up = {}
        steps.beat = { after_any = ["up", "beat"], within = { beat = "10s" }, not_before = { beat = "2s" } }
        steps.draining = { after = ["beat"] }
        steps.down = { after = ["draining"], final = true }"#;
    let log = "0 a up; 1 a beat; 11 a beat; 12 a beat; 30 a beat; 31 a draining; 99 a down";
    assert_eq!(verify(rule, log), ["12 a beat too-early open", "22 a beat deadline resolved"]);
}

#[test]
fn one_event_makes_one_step_of_a_rule_happen() {
    let rule = r#"
        name = "two-signatures"
        steps.drafted = {}
        steps.first = { activity = "signed", after = ["drafted"] }
        steps.second = { activity = "signed", after = ["first"], within = { first = "9s" }, final = true }"#;
    assert_eq!(verify(rule, "0 a drafted; 1 a signed"), ["10 a second deadline open"]);
    assert_eq!(verify(rule, "0 a drafted; 1 a signed; 1 a signed"), NONE);
}

#[test]
fn the_earliest_of_several_limits_counts_and_is_warned_of() {
    let rule = PAYMENT.replace(r#"{ received = "5m" }"#, r#"{ received = "5m", registered = "1m" }, warn = "10s""#);
    let mut watch = Watch::new(&rule);
    watch.feed("0 a received; 0 b received; 10 a registered; 280 b registered; 295 b delivered").until("999");
    let expected = ["60 a delivered warning open", "70 a delivered deadline open", "290 b delivered warning resolved"];
    assert_eq!(watch.seen(), expected);
    assert_eq!((watch.sorted()[0].severity, watch.sorted()[1].severity), (Severity::Warning, Severity::Error));
}

#[test]
fn latencies_are_counted_by_link() {
    let mut watch = Watch::new(REVIEW);
    watch.feed("0 a submitted; 1 a reviewed; 3 a reworked; 7 a reviewed; 15 a approved");
    let statistics = &watch.engine.statistics()[0];
    let links: Vec<_> = statistics
        .latencies
        .iter()
        .map(|l| (&*l.from, &*l.to, l.seconds, l.counts.iter().position(|&n| n == 1)))
        .collect();
    let expected = [
        ("submitted", "reviewed", 1.0, Some(3)),
        ("reworked", "reviewed", 4.0, Some(5)),
        ("reviewed", "reworked", 2.0, Some(4)),
        ("reviewed", "approved", 8.0, Some(6)),
    ];
    assert_eq!(links, expected);
    assert_eq!((statistics.started, statistics.finished, statistics.open), (1, 1, 0));
}
