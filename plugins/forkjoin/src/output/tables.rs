//! Conflicts, lints and problems as the rows of one table.

use crate::report::{Location, Report};

weir_schemas::table! {
    /// A conflict, a lint or a problem.
    #[derive(Clone, Debug, PartialEq)]
    pub struct FindingRow {
        /// The file.
        pub file: String,
        /// The line.
        pub line: u64,
        /// The task's class, unless it is a problem of the file.
        pub class: Option<String>,
        /// `conflict`, a lint's kind, or `problem`.
        pub kind: String,
        /// For a conflict, the variable.
        pub variable: Option<String>,
        /// What is wrong.
        pub message: String,
    }
}

/// A row for each conflict, lint and problem.
pub fn findings(report: &Report) -> Vec<FindingRow> {
    let row = |at: &Location, class: Option<&String>, kind: &str, message: &str| FindingRow {
        file: at.file.clone(),
        line: at.line.into(),
        class: class.cloned(),
        kind: kind.into(),
        variable: None,
        message: message.into(),
    };
    let mut rows = Vec::new();
    for task in &report.tasks {
        let class = Some(&task.class);
        rows.extend(task.conflicts.iter().map(|conflict| FindingRow {
            variable: Some(conflict.variable.clone()),
            ..row(&conflict.accesses[0], class, "conflict", &conflict.message)
        }));
        rows.extend(task.lints.iter().map(|lint| row(&lint.at, class, lint.kind.as_str(), &lint.message)));
        rows.extend(task.problems.iter().map(|problem| row(&problem.at, class, "problem", &problem.message)));
    }
    rows.extend(report.problems.iter().map(|problem| row(&problem.at, None, "problem", &problem.message)));
    rows
}
