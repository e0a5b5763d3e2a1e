//! Conflicts and lints. A fixture names each one that it expects in a comment, and may have no others.

use std::collections::BTreeSet;

use weir_forkjoin::report::{ConflictKind, LintKind};
use weir_forkjoin::{Options, Source, analyse};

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

fn report_of_files(files: &[(&str, &str)]) -> weir_forkjoin::Report {
    let sources = Vec::from_iter(files.iter().map(|(path, code)| Source::new(*path, code.as_bytes())));
    analyse(&sources, Options::default()).expect("threads can be started")
}

#[test]
fn a_class_that_is_named_like_the_frameworks_is_the_users_own() {
    let own =
        "package app; class RecursiveTask extends java.util.concurrent.RecursiveAction { protected void compute() {} }";
    let sub =
        "package app; import java.util.concurrent.*; class Sub extends RecursiveTask { protected void compute() {} }";
    let plain = "package other; class RecursiveAction {} class NoTask extends RecursiveAction { void compute() {} }";
    let imports = "package other; import java.util.concurrent.RecursiveAction; class Real extends RecursiveAction { protected void compute() {} }";
    let report = report_of_files(&[
        ("app/RecursiveTask.java", own),
        ("app/Sub.java", sub),
        ("other/A.java", plain),
        ("other/B.java", imports),
    ]);
    assert_eq!(Vec::from_iter(report.tasks.iter().map(|task| &*task.class)), ["RecursiveTask", "Sub", "Real"]);
}

#[test]
fn a_completer_that_something_else_may_signal_gets_no_lint() {
    let lints = |code: &str| report_of(code).tasks.iter().map(|task| task.lints.len()).sum::<usize>();
    let with_step = |step: &str| {
        lints(&format!(
            "class Top extends CountedCompleter<Void> {{ Step step = new Step(); public void compute() {{ step.fork(); }} {step} }}"
        ))
    };
    assert_eq!(with_step("class Step extends RecursiveAction { void compute() { } }"), 1);
    assert_eq!(with_step("class Step extends RecursiveAction { void compute() { tryComplete(); } }"), 0);
    assert_eq!(with_step("class Step extends RecursiveAction { void compute() { Top.this.tryComplete(); } }"), 0);
    assert_eq!(
        with_step("static class Step extends RecursiveAction { Top top; void compute() { top.tryComplete(); } }"),
        0
    );
    let with_job = |work: &str| {
        let base = "abstract class Base extends CountedCompleter<Void> { public void compute() { work(); } abstract void work(); }";
        lints(&format!("{base} class Job extends Base {{ void work() {{ {work} }} }}"))
    };
    assert_eq!([with_job("tryComplete();"), with_job("")], [0, 1]);
}

#[test]
fn a_helper_that_awaits_its_futures_orders_what_follows() {
    let conflicts = |statements: &str| {
        let code = format!(
            "class Pending {{
                 Future<?>[] all = new Future<?>[4]; int count;
                 void add(Future<?> one) {{ all[count++] = one; }}
                 void block() throws Exception {{ for (int i = 0; i < count; i++) all[i].get(); }}
             }}
             class Fill extends RecursiveAction {{
                 int[] out; Fill(int[] out) {{ this.out = out; }}
                 void compute() {{ out[0] = 1; }}
                 static void run(int[] out) {{ Pending pending = new Pending(); pending.add(new Fill(out).fork()); {statements} }}
             }}"
        );
        report_of(code).tasks[0].conflicts.len()
    };
    assert_eq!([conflicts("pending.block(); int x = out[0];"), conflicts("int x = out[0]; pending.block();")], [0, 1]);
    assert_eq!(
        conflicts("pending.block(); Pending next = new Pending(); next.add(new Fill(out).fork()); next.block();"),
        0
    );
}

#[test]
fn a_line_of_another_file_comes_with_that_files_name() {
    let grid = "class Grid { int total;\n void add() { total++; }\n static void both(Adder a, Adder b) { ForkJoinTask.invokeAll(a, b); } }";
    let adder = "class Adder extends RecursiveAction { Grid grid; Adder(Grid grid) { this.grid = grid; }\n\n\n void compute() { grid.add(); }
        static void run(Grid grid) { Grid.both(new Adder(grid), new Adder(grid)); } }";
    let report = report_of_files(&[("Grid.java", grid), ("Adder.java", adder)]);
    let conflict = &report.tasks[0].conflicts[0];
    assert_eq!(conflict.accesses[0].to_string(), "Grid.java:2");
    assert!(conflict.message.contains("written at Adder.java:4"), "{}", conflict.message);
    assert_eq!(
        (&*conflict.method_file, conflict.witness.last().map(|step| &**step)),
        ("Adder.java", Some("Grid.java:3:child#2"))
    );
}
