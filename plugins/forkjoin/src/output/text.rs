//! A report for people.

use weir_report::escape;
use weir_report::wording::counted;

use crate::report::{BoundaryValue, Condition, Problem, Report, Task};

/// Each task with its findings, and with `details` its dependences and sequences too.
pub fn text(report: &Report, details: bool) -> String {
    let mut lines = Vec::new();
    for task in &report.tasks {
        lines.push(heading(task));
        if details {
            lines.extend(test_plan(task));
        }
        for conflict in &task.conflicts {
            lines.push(format!("  {}: conflict: {}", conflict.accesses[0], conflict.message));
            lines.push(format!("    witness {}", conflict.witness_text()));
        }
        lines.extend(task.lints.iter().map(|lint| format!("  {}: {}: {}", lint.at, lint.kind, lint.message)));
        lines.extend(task.problems.iter().map(|found| format!("  {}", problem(found))));
    }
    lines.extend(report.problems.iter().map(problem));
    let total = |count: fn(&Task) -> usize, noun| counted(report.tasks.iter().map(count).sum::<usize>(), noun);
    let (conflicts, lints) = (total(|task| task.conflicts.len(), "conflict"), total(|task| task.lints.len(), "lint"));
    lines.push(format!("{} in {}: {conflicts}, {lints}", total(|_| 1, "task"), counted(report.files, "file")));
    escape::lines(lines)
}

fn heading(task: &Task) -> String {
    let capped = task.capped_at.map_or(String::new(), |cap| format!(" (capped at {cap}; --max-sequences raises it)"));
    let partial = if task.partial { ", partly analysed" } else { "" };
    format!(
        "{} ({}:{}): {}{capped}{partial}",
        task.class,
        task.file,
        task.line,
        counted(task.sequences.len(), "sequence")
    )
}

fn test_plan(task: &Task) -> Vec<String> {
    let pairs: Vec<String> = task.dependences.iter().map(|[definition, used]| format!("{definition}-{used}")).collect();
    let mut lines = vec![format!("  dependences: {}", if pairs.is_empty() { "none".into() } else { pairs.join(" ") })];
    for orders in task.sequences.chunk_by(|a, b| a.path == b.path) {
        let conditions: Vec<String> = orders[0].conditions.iter().map(condition).collect();
        lines.push(if conditions.is_empty() { "  always".into() } else { format!("  when {}", conditions.join("; ")) });
        let mark = |all_nodes| if all_nodes { "*" } else { " " };
        lines.extend(
            orders.iter().map(|order| format!("    {}{} {}", order.id, mark(order.all_nodes), order.steps.join(" "))),
        );
    }
    lines
}

fn condition(met: &Condition) -> String {
    let outcome = met.rounds.map_or(format!("is {}", met.holds), |rounds| format!("for {}", counted(rounds, "round")));
    let boundary = met.boundary.as_ref().map_or(String::new(), |boundary| match &boundary.value {
        BoundaryValue::Number(value) => format!(" (try {} = {value})", boundary.expression),
        BoundaryValue::Expression(value) => format!(" (try {} = {value})", boundary.expression),
    });
    format!("`{}` {outcome}{boundary}", met.condition)
}

fn problem(problem: &Problem) -> String {
    format!("{}: problem: {}", problem.at, problem.message)
}
