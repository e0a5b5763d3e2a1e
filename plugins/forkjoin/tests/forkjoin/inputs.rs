//! Files that are broken, oddly saved or extreme.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::{report_of, sources, task};

fn sum() -> String {
    sources(&["Sum.java"])[0].text().into()
}

#[test]
fn the_way_a_file_is_saved_makes_no_difference() {
    let utf16: Vec<u8> = format!("\u{feff}{}", sum()).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let latin1 = [b"/* caf\xe9 */ ", sum().as_bytes()].concat();
    let texts = [format!("\u{feff}{}", sum()), sum().replace('\n', "\r\n"), sum().replace('\n', "\r")];
    for saved in texts.map(String::into_bytes).into_iter().chain([utf16, latin1]) {
        assert_eq!(report_of(saved), report_of(sum()));
    }
}

#[test]
fn a_missing_last_brace_is_reported_and_changes_nothing_else() {
    let (whole, cut) = (report_of(sum()), report_of(sum().trim_end().trim_end_matches('}')));
    let (whole, cut) = (&whole.tasks[0], &cut.tasks[0]);
    assert_eq!((&cut.dependences, &cut.sequences), (&whole.dependences, &whole.sequences));
    assert!(cut.partial && cut.problems[0].message.contains("missing `}`"), "{:?}", cut.problems);
}

#[test]
fn a_syntax_error_marks_only_its_own_task() {
    let report = report_of(
        "class Broken extends RecursiveAction { void compute() {
            Broken part = new Broken(); part.fork();
            int x = = part.join(;
         } }
         class Whole extends RecursiveAction { void compute() { new Whole().fork(); } }",
    );
    let (broken, whole) = (task(&report, "Broken"), task(&report, "Whole"));
    assert_eq!((broken.partial, &*broken.problems[0].at.file, broken.problems[0].at.line), (true, "T.java", 3));
    assert_eq!((broken.lints.len(), whole.partial, whole.lints.len()), (0, false, 1));
}

#[test]
fn what_cannot_be_followed_is_a_problem_and_not_a_lint() {
    for (code, line, cause) in [
        (
            "class T extends RecursiveAction { void compute() {\n Waiter.watch(new T().fork(), 1); } }",
            2,
            "handed to `watch`",
        ),
        (
            "class T extends RecursiveAction { void compute() { H.help(); } }\nclass H { static void help() { int x = ; } }",
            2,
            "syntax error",
        ),
        ("class T extends Elsewhere { void compute() {\n new T().fork(); } }", 1, "`Elsewhere` is not among the files"),
    ] {
        let report = report_of(code);
        let found = &report.tasks[0];
        assert!(found.partial && found.lints.is_empty(), "{found:?}");
        assert!(found.problems[0].at.line == line && found.problems[0].message.contains(cause), "{found:?}");
    }
}

#[test]
fn extreme_code_ends_with_a_problem_or_a_cap() {
    let with = |body: String| {
        report_of(format!("class T extends RecursiveAction {{ int n; void compute() {{ {body} }} }}")).tasks.remove(0)
    };
    assert!(with(format!("int x = {}1;", "n + ".repeat(20_000))).partial);
    assert!(with(format!("{}{}", "{".repeat(5000), "}".repeat(5000))).partial);
    assert!(!with(format!("int x = n; {}", "x = x * x;".repeat(300))).partial);
    let branching = with((0..30).map(|bit| format!("if (is({bit})) go();\n")).collect());
    assert_eq!((branching.capped_at, branching.partial), (Some(100), false));
}

#[test]
fn cycles_in_broken_code_end() {
    let report = report_of(
        "class A extends B {} class B extends A {}
         class T<K extends K> extends RecursiveAction { static final int X = Y, Y = X; K k;
             T() { this(); }
             void compute() { if (X > 0) new A().go(k.go()); invokeAll(new T(), new T()); } }",
    );
    assert_eq!(report.tasks.len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 12, rng_seed: RngSeed::Fixed(7), ..ProptestConfig::default() })]

    #[test]
    fn damaged_files_give_reports_within_their_lines(
        name in prop::sample::select(&["Idioms.java", "Lints.java", "Conflicts.java", "Safe.java"][..]),
        cuts in prop::collection::vec((any::<prop::sample::Index>(), 1..40usize), 1..12),
    ) {
        let mut bytes = sources(&[name])[0].text().as_bytes().to_vec();
        for (at, length) in cuts {
            let start = at.index(bytes.len());
            bytes.drain(start..bytes.len().min(start + length));
        }
        let lines = bytes.split(|&byte| byte == b'\n').count() as u32;
        let report = report_of(bytes);
        prop_assert!(!report.tasks.is_empty() || !report.problems.is_empty());
        prop_assert!(report.all_problems().iter().all(|problem| (1..=lines).contains(&problem.at.line)));
    }
}
