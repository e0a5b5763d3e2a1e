//! The store on a real file, and pushes to a receiver on loopback.

mod push;
mod store;

use weir_findings::FindingsUpdate;
use weir_order::{Instance, Outcome};
use weir_schemas::{Finding, FindingKind, FindingStatus, Severity, Time};

/// A finding whose id is its case followed by its time.
fn finding(case: &str, time: i64, status: FindingStatus) -> Finding {
    Finding {
        id: format!("{case}{time}"),
        time: Time(time),
        rule: "payment".into(),
        case: case.into(),
        step: "delivered".into(),
        kind: FindingKind::Deadline,
        severity: Severity::Error,
        status,
        message: "late".into(),
        process: None,
    }
}

fn update(position: u64, findings: &[Finding], replayed: &[&str]) -> FindingsUpdate {
    let replayed = replayed.iter().map(|&case| Instance { process: None, case: case.into() }).collect();
    FindingsUpdate {
        position,
        history_from: 0,
        outcome: Outcome { findings: findings.into(), replayed },
        news_from: Some(Time::MIN),
    }
}
