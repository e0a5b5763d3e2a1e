//! The steps that each way of starting and joining tasks gives.

use std::collections::BTreeSet;

use crate::{report, report_of, task};

/// The distinct series of forks, calls, joins and completions of a task, a character a step.
fn shapes(task: &weir_forkjoin::report::Task) -> String {
    let letter = |step: &String| match step.split([':', '#']).nth(1)? {
        "fork" => Some('f'),
        "child" => Some('*'),
        "call" => Some('c'),
        "join" => Some('j'),
        "complete" => Some('!'),
        _ => None,
    };
    let all: BTreeSet<String> =
        task.sequences.iter().map(|sequence| sequence.steps.iter().filter_map(letter).collect()).collect();
    all.iter().map(|shape| if shape.is_empty() { "-" } else { shape }).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_idiom_forks_and_joins_as_java_does() {
    let report = report(&["Idioms.java"]);
    for (class, expected) in [
        ("InvokeBoth", "- f**j"),
        ("InvokeList", "f**jjj f*jj fj"),
        ("ForkBoth", "- f*f*jj"),
        ("ForkInLoop", "- f*f*jj f*j"),
        ("HandlesInArray", "- f*f*jj f*j"),
        ("HandlesOnStack", "- f*f*jj f*j"),
        ("HandlesInMap", "- f*f*jj f*j"),
        ("ForkNewAndGet", "- f*c f*cj"),
        ("Helpers", "- f*f*jj"),
        ("Streams", "- f*f*jj f*j"),
        ("CollectedStream", "- f*f*jj f*j"),
        ("SameCondition", "- cc f*cj"),
        ("Switches", "- c f*cj"),
        ("Adapted", "f*j"),
        ("Completer", "! f*c"),
        ("Local", "- f*cj"),
        ("Idioms$1", "c"),
    ] {
        assert_eq!(shapes(task(&report, class)), expected, "{class}");
    }
}

#[test]
fn steps_follow_the_order_of_evaluation() {
    let shape = |sum: &str| {
        let report = report_of(format!(
            "class T extends RecursiveTask<Long> {{ Long compute() {{ T a = new T(), b = new T(); a.fork(); return {sum}; }} }}"
        ));
        shapes(&report.tasks[0])
    };
    assert_eq!([shape("b.compute() + a.join()"), shape("Math.max(a.join(), b.compute())")], ["f*cj", "f*jc"]);
}

#[test]
fn recent_syntax_is_read() {
    let report = report_of(
        r#"import module java.base;
        class T extends RecursiveTask<Integer> {
            sealed interface Shape {}
            record Leaf(int value) implements Shape {}
            record Pair(Shape left, Shape right) implements Shape {}
            final Shape shape;
            T(Shape shape) { this.shape = shape; }
            protected Integer compute() {
                var note = """
                    text""";
                switch ((Object) note) { case Integer _, Long _ -> {} case null, default -> {} }
                return switch (shape) {
                    case Leaf leaf when leaf.value() > 0 -> leaf.value();
                    case Leaf _ -> 0;
                    case T.Pair(var left, Shape right) -> {
                        var forked = new T(left).fork();
                        yield new T(right).compute() + forked.join();
                    }
                };
            }
        }"#,
    );
    assert!(report.all_problems().is_empty() && !report.has_findings(), "{report:?}");
    assert_eq!(shapes(&report.tasks[0]), "- f*cj");
}
