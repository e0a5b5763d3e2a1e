//! SARIF 2.1.0, which code review tools read.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use crate::report::{Location, Problem, Report};

/// Each rule's id, level and description.
const RULES: [(&str, &str, &str); 5] = [
    ("conflict", "error", "Tasks that run in parallel use the same state, and one of them writes it"),
    ("never-joined", "warning", "A forked task is not joined on some path"),
    ("join-right-after-fork", "warning", "A task is joined before anything else is done"),
    ("serial-stream", "warning", "A lazy stream joins each task before it forks the next"),
    ("missing-complete", "error", "A CountedCompleter never completes on some path"),
];

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');

/// The report as a SARIF log. A finding that subclasses inherit is given once.
pub fn sarif(report: &Report) -> Value {
    let mut results = std::collections::BTreeMap::new();
    for task in &report.tasks {
        for conflict in &task.conflicts {
            let [first, second] = &conflict.accesses;
            let text = format!("{}. Witness {}", conflict.message, conflict.witness_text());
            let mut found = result("conflict", &text, first);
            found["relatedLocations"] = json!([location(second)]);
            results.entry((first, second, conflict.variable.as_str())).or_insert(found);
        }
        for lint in &task.lints {
            results
                .insert((&lint.at, &lint.at, lint.kind.as_str()), result(lint.kind.as_str(), &lint.message, &lint.at));
        }
    }
    let notifications: Vec<Value> = report.all_problems().into_iter().map(notification).collect();
    json!({
        "$schema": "https://json.schemastore.org/sarif-2.1.0.json",
        "version": "2.1.0",
        "runs": [{
            "tool": {"driver": {"name": "weir forkjoin", "version": env!("CARGO_PKG_VERSION"), "rules": RULES.map(rule)}},
            "invocations": [{"executionSuccessful": true, "toolExecutionNotifications": notifications}],
            "results": results.into_values().collect::<Vec<_>>(),
        }],
    })
}

fn rule((id, level, text): (&str, &str, &str)) -> Value {
    json!({"id": id, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}})
}

fn notification(problem: &Problem) -> Value {
    json!({"level": "warning", "message": message(&problem.message), "locations": [location(&problem.at)]})
}

fn result(rule: &str, text: &str, at: &Location) -> Value {
    let level = RULES.iter().find(|known| known.0 == rule).map_or("warning", |known| known.1);
    json!({"ruleId": rule, "level": level, "message": message(text), "locations": [location(at)]})
}

/// Brackets would start a link, and braces a placeholder.
fn message(text: &str) -> Value {
    json!({"text": text.replace('[', "\\[").replace(']', "\\]").replace('{', "{{").replace('}', "}}")})
}

fn location(at: &Location) -> Value {
    let path = utf8_percent_encode(at.file.trim_start_matches("./"), ESCAPED);
    let scheme = if at.file.starts_with('/') { "file://" } else { "" };
    json!({"physicalLocation": {"artifactLocation": {"uri": format!("{scheme}{path}")}, "region": {"startLine": at.line}}})
}
