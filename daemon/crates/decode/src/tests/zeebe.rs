use super::*;

/// An order with a retried job, a multi-instance task and calls two deep; a second order; and three redeliveries.
pub const RECORDS: &str = include_str!("fixtures/zeebe.jsonl");

fn short(events: &Events) -> Vec<String> {
    let rename = |line: String| line.replace("9007199254740993", "first").replace("9007199254741043", "second");
    describe(events).into_iter().map(rename).collect()
}

#[test]
fn retries_calls_and_multi_instance_tasks_become_executions_of_the_root_case() {
    let decoded = read(RECORDS, "preset=zeebe");
    assert_eq!(
        short(&decoded.events)[..18],
        [
            "first order/order 0 start verify-only",
            "first order/reserve 1 start",
            "first order/reserve 1 job-created verify-only @stock",
            "first order/reserve 2 job-failed failed verify-only @stock",
            "first order/reserve 3 failed @stock",
            "first order/pack 4 start",
            "first order/pack 5 start",
            "first order/pack 6",
            "first order/pack 7",
            "first order/pay 8 start verify-only",
            "first payment/charge 8 start",
            "first payment/check 8 start verify-only",
            "first fraud/score 9 start",
            "first fraud/score 10 incident failed verify-only",
            "second order/reserve 10 start",
            "first fraud/score 11 failed",
            "first payment/charge 12 cancelled",
            "second order/reserve 13",
        ]
    );
    assert_eq!((decoded.events.len(), decoded.skipped, decoded.rejects.len()), (21, 6, 0));
    let instance = |row| decoded.events.get(row).instance();
    assert!(instance(5) == instance(8) && instance(6) == instance(7) && instance(5) != instance(6));
}

#[test]
fn a_redelivered_record_has_the_identity_of_the_first() {
    let events = messages(RECORDS.lines(), "preset=zeebe").events;
    let identity = |row| {
        let event = events.get(row);
        (event.id().unwrap(), event.case(), event.activity(), event.lifecycle(), event.time())
    };
    assert_eq!([18, 19, 20].map(identity), [4, 12, 15].map(identity));
    assert_eq!((0..18).map(|row| identity(row).0).collect::<std::collections::HashSet<_>>().len(), 18);
}

#[test]
fn after_a_restart_at_any_record_recall_gives_the_same_events() {
    let records: Vec<&str> = RECORDS.lines().collect();
    let whole = messages(&records, "preset=zeebe").events;
    for stop in 0..records.len() {
        let before = messages(&records[..stop], "preset=zeebe").events;
        let restarted = decoder("preset=zeebe");
        restarted.recall(&before);
        let mut batch = restarted.messages();
        records[stop..].iter().for_each(|record| batch.push(Some(record.as_bytes()), String::new));
        assert_eq!(Events::concat([&before, &batch.finish().events]).unwrap().batch(), whole.batch(), "{stop}");
    }
}

#[test]
fn newer_brokers_name_the_root_themselves() {
    let deep = RECORDS.lines().find(|record| record.contains("SCRIPT_TASK")).unwrap();
    for field in [r#""rootProcessInstanceKey":7,"#, r#""rootProcessInstanceKey":-1,"elementInstancePath":[[7,8],[9]],"#]
    {
        let record = deep.replace(r#""elementId""#, &format!(r#"{field}"elementId""#));
        assert_eq!(messages([record], "preset=zeebe").events.get(0).case(), Some("7"));
    }
}
