use weir_schemas::{Events, EventsBuilder, NewEvent, Time};
use weir_sdk::File;

use super::*;
use crate::catalogue::{Invocation, TestRun, Times, Variants};

const REPORT: &str = r#"<?xml version="1.0"?><testsuites><testsuite name="all">
    <testcase classname="tests.test_cart" name="test_add" time="1"/>
    <testcase classname="tests.test_cart" name="test_add" time="3"><failure/></testcase>
    <testcase classname="shop.PayTest" name="pays()" time="1,234.5"/>
    <testcase classname="A" name="same" time="1"/><testcase classname="B" name="same" time="2"/>
    <testcase classname="A" name="off" time="0"><skipped/></testcase>
</testsuite></testsuites>"#;

fn file(name: &str, bytes: impl Into<Vec<u8>>) -> File {
    File { path: name.into(), bytes: bytes.into() }
}

fn read(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Catalogue> {
    Catalogue::read(&file(name, bytes), &Times::default())
}

/// Executions by case, activity, start and end in seconds, and attributes.
pub(super) fn events(rows: &[(&str, &str, i64, i64, Option<&str>)]) -> Events {
    let mut events = EventsBuilder::default();
    for &(case, activity, start, end, attributes) in rows {
        let (start, time) = (Some(Time(start * 1_000_000)), Time(end * 1_000_000));
        let case = Some(case).filter(|case| !case.is_empty());
        events.push(NewEvent { case, activity, start, time, attributes, ..NewEvent::default() });
    }
    events.finish()
}

#[test]
fn every_format_gives_the_same_tests() {
    let mut expected = catalogue(&[("7", "café pay", 1.5)]).tests;
    expected[0].backends = vec!["db".into()];
    expected[0].command = Some(Invocation::Script("make 7".into()));
    let csv = "id,activities,seconds,backends,command\n7,café;pay,1.5,db,make 7\n";
    let json = r#"[{"id":7,"activities":["café","pay","café"],"seconds":1.5,"backends":["db"],"command":"make 7"}]"#;
    let toml =
        "[[tests]]\nid = '7'\nactivities = ['café', 'pay']\nseconds = '1500ms'\nbackends = 'db'\ncommand = 'make 7'";
    let sheet =
        "My tests;;\r\n\r\nID; Activities;Seconds;Backends;Command;\r\n;;\r\n7;\"café; pay\";1,5;db;make 7;\r\n";
    let files: [(&str, Vec<u8>); 7] = [
        ("a.csv", csv.into()),
        ("a.json", json.into()),
        ("a", format!("\u{feff}{{\"tests\":{json}}}").into()),
        ("a.TOML", toml.into()),
        ("a.csv", sheet.into()),
        ("a.csv", csv.replace("café;pay", r#""[""café"",""pay""]""#).into()),
        ("a.tsv", format!("\u{feff}{}", csv.replace(',', "\t")).encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ];
    for (name, bytes) in files {
        let catalogue = read(name, bytes).unwrap();
        assert_eq!((&catalogue.tests, catalogue.notes.len()), (&expected, 0), "{name}");
    }
}

#[test]
fn faults_are_named_with_their_place() {
    let faults = [
        ("t,a,1\nu,a,1\nt,b,2", r#"t.csv: line 4: duplicate id "t", first used at line 2"#),
        ("t,a,-1", r#"line 2: test "t": `seconds`: "-1" is not a time"#),
        ("t,a,NaN", "is not a time"),
        ("t,a,\"1,500\"", "may mark thousands or decimals"),
        ("t,a,1,5", "a cell is past the last column"),
        ("t,a,", "`seconds`: missing"),
        ("t,,1", "`activities`: missing"),
        (",a,1", "has no `id`"),
        ("", "has no tests"),
    ];
    for (rows, message) in faults {
        assert_has(read("t.csv", format!("id,activities,seconds\n{rows}")).unwrap_err(), message);
    }
    assert_has(read("t.csv", "name,steps\n").unwrap_err(), "a header with the columns `id` and `activities`");
    assert_has(read("t.json", "[1]").unwrap_err(), "entry 1");
    assert_has(read("t.json", "[".repeat(100_000)).unwrap_err(), "recursion limit");
    assert_has(read("t.csv", b"id\xff").unwrap_err(), "save it as UTF-8");
    assert_has(&read("t.csv", "id,activities,seconds,comand\nt,a,1,x").unwrap().notes[0], "comand");
}

#[test]
fn junit_times_are_found_by_any_spelling_of_the_id() {
    let times = Times::read([&file("r.xml", REPORT)]).unwrap();
    let ids = ["tests/test_cart.py::test_add", "test_add", "shop.PayTest#pays", "B.same", "same", "off"];
    assert_eq!(ids.map(|id| times.of(id)), [Some(2.0), Some(2.0), Some(1234.5), Some(2.0), None, None]);

    let catalogue = Catalogue::read(&file("t.csv", "id,activities,seconds\npays,a,1\nnew,a,5"), &times).unwrap();
    assert_eq!([catalogue.tests[0].seconds, catalogue.tests[1].seconds], [1234.5, 5.0]);
    assert_eq!(catalogue.notes, [r#"tests with no time in the JUnit reports: "new""#]);
    assert_has(Times::read([&file("pom.xml", "<project/>")]).unwrap_err(), "pom.xml: this is not JUnit XML");
    assert_has(Times::read([&file("r.xml", "<testsuite>".repeat(50_000))]).unwrap_err(), "cut short");
}

#[test]
fn a_test_run_shows_what_each_test_runs() {
    let log = events(&[
        ("1", "open", 0, 1, None),
        ("1", "add", 1, 2, Some(r#"{"test.id":"test_add"}"#)),
        ("2", "pay", 2, 9, Some(r#"{"test":{"id":"checkout"}}"#)),
        ("3", "ship", 10, 11, Some(r#"{"test.id":"checkout"}"#)),
        ("4", "sweep", 0, 50, None),
    ]);
    let learn = |attribute| {
        let mut run = TestRun::new(attribute);
        run.add(&log);
        run.finish(&Times::read([&file("r.xml", REPORT.replace("\"3\"", "\"5\""))]).unwrap())
    };
    let expected = catalogue(&[("checkout", "pay ship", 8.0), ("test_add", "add open", 3.0)]);
    let tests = learn("test.id").unwrap().tests;
    let untimed = |test: &Test| Test { steps: Vec::new(), traced_seconds: None, ..test.clone() };
    assert_eq!(Vec::from_iter(tests.iter().map(untimed)), expected.tests);
    let times = Vec::from_iter(tests[0].steps.iter().map(|step| (step.start, step.seconds)));
    assert_eq!((times, tests[0].traced_seconds), (vec![(0.0, 7.0), (8.0, 1.0)], Some(9.0)));
    assert_has(learn("suite").unwrap_err(), "has the attribute `suite`");
}

#[test]
fn a_test_may_be_named_in_baggage_and_covers_no_request_that_was_refused() {
    let mut run = TestRun::new("test.id");
    run.add(&events(&[
        ("1", "pay", 0, 1, Some(r#"{"http.request.header.baggage":["a=1, test.id=pay%5Beur%5D;x"]}"#)),
        ("1", "refund", 1, 2, Some(r#"{"http.status_code":409}"#)),
        ("2", "refund", 2, 3, Some(r#"{"baggage.test.id":"retry","http.response.status_code":409}"#)),
        ("2", "refund", 5, 6, Some(r#"{"http.response.status_code":200}"#)),
    ]));
    let learned = run.finish(&Times::optional()).unwrap();
    let tests = Vec::from_iter(learned.tests.iter().map(|test| (&*test.id, test.activities.join(" "))));
    assert_eq!(tests, [("pay[eur]", "pay".into()), ("retry", "refund".into())]);
    assert_eq!(learned.tests[1].steps[0].start, 3.0);
    assert_has(&learned.notes[0], r#"cover no pair: "refund" in "pay[eur]""#);
}

#[test]
fn each_variant_is_one_test_with_a_lasting_id() {
    let learn = |rows: &[_]| {
        let mut variants = Variants::default();
        variants.add(&events(rows));
        let mut tests = variants.finish().unwrap().tests;
        tests.sort_by_key(|test| test.activities.clone());
        tests
    };
    let rows = [
        ("1", "b", 2, 3, None),
        ("1", "a", 0, 4, None),
        ("2", "a", 5, 7, None),
        ("2", "b", 7, 8, None),
        ("3", "b", 0, 1, None),
        ("3", "b", 1, 2, None),
        ("", "c", 0, 5, None),
        ("", "c", 0, 7, None),
    ];
    let tests = learn(&rows);
    let found: Vec<_> = tests.iter().map(|test| (test.activities.join(" "), test.seconds)).collect();
    assert_eq!(found, [("a b".into(), 4.0), ("b".into(), 2.0), ("c".into(), 6.0)]);
    assert_eq!(learn(&rows[2..4])[0].id, tests[0].id);
}
