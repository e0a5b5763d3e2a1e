//! Conflicts and lints. A fixture names each one that it expects in a comment, and may have no others.

use std::collections::BTreeSet;

use weir_forkjoin::report::{ConflictKind, LintKind};

use crate::{report, report_of, sources, task};

fn assert_findings_are_as_marked(paths: &[&str], tasks: usize) {
    let mut marked = BTreeSet::new();
    for source in sources(paths) {
        let comments =
            source.text().lines().zip(1..).filter_map(|(text, line)| Some((line, text.split_once("// ")?.1)));
        let marks = comments.filter(|(_, mark)| mark.starts_with("conflict ") || LintKind::from_word(mark).is_some());
        marked.extend(marks.map(|(line, mark)| (source.path().to_owned(), line, mark.to_owned())));
    }
    let (report, mut found) = (report(paths), BTreeSet::new());
    for task in &report.tasks {
        for conflict in &task.conflicts {
            found.extend(
                conflict.lines.map(|line| (task.file.clone(), line, format!("conflict {}", conflict.variable))),
            );
        }
        found.extend(task.lints.iter().map(|lint| (lint.at.file.clone(), lint.at.line, lint.kind.to_string())));
    }
    assert_eq!(found, marked);
    assert_eq!((report.tasks.len(), report.all_problems()), (tasks, BTreeSet::new()));
}

#[test]
fn each_kind_of_conflict_is_found() {
    assert_findings_are_as_marked(&["Conflicts.java", "Halves.java"], 34);
}

#[test]
fn safe_sharing_is_no_conflict() {
    assert_findings_are_as_marked(&["Safe.java", "Halves.java"], 32);
}

/// Not among the fixtures, which are also compiled, as this needs Java 21.
#[test]
fn a_reversed_view_only_reads() {
    let conflicts = |statement: &str| {
        let body = format!("if (leaf) {{ {statement} }} else invokeAll(new T(), new T());");
        let fields = "static ArrayList<Integer> all = new ArrayList<>(); boolean leaf;";
        report_of(format!("class T extends RecursiveAction {{ {fields} void compute() {{ {body} }} }}")).tasks[0]
            .conflicts
            .len()
    };
    assert_eq!([conflicts("all.reversed();"), conflicts("all.clear();")], [0, 1]);
}

#[test]
fn each_lint_is_found_and_its_near_misses_are_not() {
    assert_findings_are_as_marked(&["Lints.java"], 17);
}

#[test]
fn no_idiom_is_a_finding() {
    assert_findings_are_as_marked(&["Idioms.java"], 19);
}

#[test]
fn subclasses_and_helpers_are_followed_across_packages() {
    assert_findings_are_as_marked(&["tree"], 1);
    let report = report(&["tree"]);
    let access = &task(&report, "Walk").conflicts[0].accesses[0];
    assert!(access.file.ends_with("base/Statistics.java") && access.line == 7, "{access:?}");
}

#[test]
fn a_witness_ends_with_the_two_steps_that_race() {
    let report = report(&["live/LostUpdates.java"]);
    let conflict = &report.tasks[0].conflicts[0];
    assert_eq!(conflict.kind, ConflictKind::WriteWrite);
    assert_eq!(conflict.witness, ["11:start", "12", "13:fork", "13:child", "13:child#2"]);
}
