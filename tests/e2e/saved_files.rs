//! Files as people really save them give the clean file's result or, where they are ambiguous, the cause.

use serde_json::{Value, json};
use weir_schemas::Cell;
use weir_tests::Sandbox;

const LOG: &str = "case,activity,start,end,amount
zoë,réserver,2026-01-25 13:00:00,2026-01-25 13:00:10,12.5
o-2,réserver,2026-01-25 13:00:05,2026-01-25 13:00:20,1200.75
zoë,pay,2026-01-25 13:01:00,2026-01-25 13:01:08,12.5
o-2,pay,2026-01-25 13:07:00,2026-01-25 13:07:30,1200.75
";
const CATALOGUE: &str = "id,activities,seconds\nbook,réserver,1.5\npay,pay,3\n";
const RULE: &str = r#"name = "booking"
steps.booked = { activity = "réserver", when = "amount > 100 || activity != 'réserver'" }
steps.paid = { activity = "pay", after = ["booked"], within = { booked = "5m" }, severity = "warning", final = true }
"#;
const NET: &str = ".type pn\n.transitions\nt1 réserver\nt2 pay\n.places\na 1\nb\nc\n.arcs\na t1\nt1 b\nb t2\nt2 c\n";
const BPMN: &str = r#"<?xml version="1.0" encoding="UTF-8"?>
<definitions xmlns="http://www.omg.org/spec/BPMN/20100524/MODEL"><process id="p">
<startEvent id="s"/><task id="t1" name="réserver"/><task id="t2" name="pay"/><endEvent id="e"/>
<sequenceFlow id="1" sourceRef="s" targetRef="t1"/><sequenceFlow id="2" sourceRef="t1" targetRef="t2"/>
<sequenceFlow id="3" sourceRef="t2" targetRef="e"/>
</process></definitions>
"#;

type Variant = (&'static str, Vec<u8>);

fn decomposed(text: &str) -> String {
    text.replace('é', "e\u{301}").replace('ë', "e\u{308}")
}

/// What an editor may do to any text.
fn as_text(clean: &str) -> Vec<Variant> {
    let utf16 = |order: fn(u16) -> [u8; 2]| format!("\u{feff}{clean}").encode_utf16().flat_map(order).collect();
    vec![
        ("clean", clean.into()),
        ("byte-order mark", format!("\u{feff}{clean}").into()),
        ("UTF-16", utf16(u16::to_le_bytes)),
        ("UTF-16, big-endian", utf16(u16::to_be_bytes)),
        ("CRLF", clean.replace('\n', "\r\n").into()),
        ("empty lines", format!("\n{}", clean.replace('\n', "\n\n")).into()),
        ("decomposed accents", decomposed(clean).into()),
    ]
}

/// And what a spreadsheet may do to a table.
fn as_table(clean: &str) -> Vec<Variant> {
    let (header, rows) = clean.split_once('\n').expect("a header");
    let more = [
        ("semicolons and decimal commas", clean.replace(',', ";").replace('.', ",")),
        ("tabs", clean.replace(',', "\t")),
        ("capitals", format!("{}\n{rows}", header.to_uppercase())),
        ("empty rows", clean.replace('\n', "\n,,\n")),
        ("a title in brackets", format!("[Draft] \"January\n{clean}")),
        ("two files joined", format!("{header}\n{clean}")),
        ("a title", format!("Export, January,\n,,\n{clean}")),
    ];
    as_text(clean).into_iter().chain(more.map(|(name, text)| (name, text.into()))).collect()
}

fn logs() -> Vec<Variant> {
    let dated = |date: &str| LOG.replace("2026-01-25 13", date);
    let record = |row: &str| {
        let cells: Vec<&str> = row.split(',').collect();
        let amount: f64 = cells[4].parse().expect("a number");
        json!({ "Case": cells[0], "Activity": cells[1], "Start": cells[2], "End": cells[3], "Amount": amount })
    };
    let json: String = LOG.lines().skip(1).map(|row| format!("{}\n", record(row))).collect();
    let more = [
        ("day first", dated("25/01/2026 13")),
        ("month first", dated("1/25/2026 13")),
        ("dots", dated("25.01.2026 13")),
        ("the month's name", dated("25 Jan 2026 13")),
        ("a web server's", dated("25/Jan/2026:13")),
        ("dots in the time", dated("25.01.2026 13").replace(':', ".")),
        ("a no-break space", dated("25.01.2026\u{202f}13")),
        ("thousands", LOG.replace("1200.75", "\"1,200.75\"")),
        ("exponents", LOG.replace("1200.75", "1.20075E+03")),
        ("both kinds of accent", LOG.replacen("zoë,réserver", &decomposed("zoë,réserver"), 1)),
        ("escaped accents", json.replacen('é', "e\\u0301", 1).replacen('ë', "e\\u0308", 1)),
    ];
    as_table(LOG).into_iter().chain(more.map(|(name, text)| (name, text.into()))).collect()
}

/// Runs `weir` among the clean files, of which `file` is saved otherwise.
fn with(file: &str, (name, bytes): &Variant, args: &[&str], status: i32) -> Value {
    let sandbox = Sandbox::default();
    for (file, clean) in [("log.csv", LOG), ("tests.csv", CATALOGUE), ("rule.toml", RULE), ("model", NET)] {
        sandbox.write(file, clean);
    }
    sandbox.write(file, bytes);
    let outcome = sandbox.weir(&[args, &["--format", "json"]].concat());
    assert_eq!(outcome.status, Some(status), "{name}: {outcome:?}");
    outcome.json()
}

fn columns(rows: &Value, names: &[&str]) -> Value {
    let pick = |row: &Value| names.iter().map(|&name| row[name].clone()).collect::<Value>();
    rows.as_array().into_iter().flatten().map(pick).collect()
}

fn assert_one_late_payment(file: &str, variant: &Variant) {
    let findings = with(file, variant, &["verify", "rule.toml", "log.csv"], 1);
    let expected = json!([["o-2", "deadline", "2026-01-25T13:05:20Z", "warning"]]);
    assert_eq!(columns(&findings, &["case", "kind", "time", "severity"]), expected, "{}", variant.0);
}

fn assert_both_cases_fit(file: &str, variant: &Variant) {
    let verdicts = with(file, variant, &["conform", "model", "log.csv"], 0);
    let expected = json!([["o-2", "fits"], ["zoë", "fits"]]);
    let mut found = columns(&verdicts, &["case", "verdict"]);
    found.as_array_mut().expect("rows").sort_by_key(Value::to_string);
    assert_eq!(found, expected, "{}", variant.0);
}

#[test]
fn a_log() {
    for variant in logs() {
        let cells = with("log.csv", &variant, &["risk", "log.csv"], 0);
        let expected = json!([["réserver", "réserver", 2, 2]]);
        assert_eq!(columns(&cells, &["activity", "other", "partial", "executions"]), expected, "{}", variant.0);
        assert_one_late_payment("log.csv", &variant);
        assert_both_cases_fit("log.csv", &variant);
    }
}

#[test]
fn a_log_that_the_daemon_tails() {
    for (name, bytes) in logs() {
        let sandbox = Sandbox::default();
        sandbox.write("log.csv", bytes);
        sandbox.weir(&["run", "--once", "log.csv"]).exits(0).says(&["4 new records"]);
        let cells: Vec<Cell> = sandbox.table("weir-data/snapshots/latest/risk.parquet");
        let found: Vec<_> = cells.iter().map(|cell| (&*cell.activity, &*cell.other, cell.partial)).collect();
        assert_eq!(found, [("réserver", "réserver", 2)], "{name}");
    }
}

#[test]
fn a_table_that_is_posted() {
    let sandbox = Sandbox::default();
    let daemon = sandbox.daemon(&[]);
    for (name, bytes) in as_table(LOG) {
        let reply = daemon.request("POST", "/api/v1/events", &[("content-type", "text/csv")], &bytes);
        assert!(reply.body.starts_with(r#"{"events":4,"skipped":0,"rejected":0"#), "{name}: {reply:?}");
    }
}

#[test]
fn a_catalogue() {
    let escaped = br#"[{"ID":"book","Activities":["re\u0301server"],"Seconds":1.5}]"#;
    for variant in as_table(CATALOGUE).into_iter().chain([("escaped accents", escaped.into())]) {
        let ranking = with("tests.csv", &variant, &["rank", "log.csv", "--tests", "tests.csv"], 0);
        assert_eq!(
            columns(&ranking["groups"], &["tests", "seconds"]),
            json!([[["book", "book"], 3.0]]),
            "{}",
            variant.0
        );
    }
}

#[test]
fn a_rule() {
    let capitals = ("capitals", RULE.replace("warning", "Warning").replace("amount", "Amount").into());
    as_text(RULE).into_iter().chain([capitals]).for_each(|variant| assert_one_late_payment("rule.toml", &variant));
}

#[test]
fn a_model() {
    let latin = BPMN.replace("UTF-8", "ISO-8859-1").chars().map(|letter| letter as u8).collect();
    let more = [
        ("capitals", NET.replace(".type pn", ".TYPE PN").replace(".arcs", ".Arcs").into()),
        ("Latin-1", latin),
        ("escaped accents", BPMN.replace('é', "e&#x301;").into()),
    ];
    for variant in as_text(NET).into_iter().chain(as_text(BPMN)).chain(more) {
        assert_both_cases_fit("model", &variant);
    }
}

#[test]
fn settings_and_a_suite() {
    for variant in as_text("filter.exclude = ['réserver']\nrisk.scopes = ['Cross-Case']\n") {
        assert_eq!(with("weir.toml", &variant, &["risk", "log.csv", "-c", "weir.toml"], 0), json!([]), "{}", variant.0);
    }
    let suite = "features.F = {}\n[[tests]]\nname = 't'\nfeature = 'F'\nassert = [\"activated('réserver') == 1\"]\n";
    for variant in as_text(suite) {
        let verdicts = with("suite.toml", &variant, &["test", "suite.toml", "--log", "log.csv"], 0);
        assert_eq!(columns(&verdicts, &["verdict"]), json!([["pass"]]), "{}", variant.0);
    }
}

#[test]
fn what_is_ambiguous_is_named() {
    let sandbox = Sandbox::default();
    let risk = |log: String, flags: &[&str]| {
        sandbox.write("log.csv", log);
        sandbox.weir(&[&["risk", "log.csv"], flags].concat())
    };
    risk(LOG.replace("2026-01-25", "01/02/2026"), &[]).exits(2).says(&["log.csv:2", "01/02/2026", "day-first"]);
    risk(LOG.replacen("pay", "Pay", 1), &[]).says(&["\"Pay\" and \"pay\" count as two activities"]);
    risk(LOG.replacen("pay", "ｐａｙ", 1), &[]).says(&["count as two activities"]);
    risk(LOG.replace("o-2", "1.23457E+17"), &[]).exits(2).says(&["1.23457E+17", "rounded by a spreadsheet"]);
    risk(LOG.replace("o-2", "1.2345678901234568e+17"), &[]).exits(2).says(&["or as a float"]);
    let thousands = LOG.replace(',', ";").replace("1200.75", "1,200");
    risk(thousands, &["--where", "amount > 1"]).says(&["amount is the text \"1,200\""]);

    sandbox.write("rule.toml", RULE.replace("\"booking\"", "“booking”"));
    sandbox.weir(&["verify", "rule.toml", "log.csv"]).exits(2).says(&["rule.toml:1", "curly quotes"]);
    sandbox.write("latin.csv", b"case,activity,time,qualit\xe9\n1,a,1767603600,x\n");
    sandbox.weir(&["risk", "latin.csv"]).exits(2).says(&["latin.csv:1", "save the file as UTF-8"]);
    sandbox.write("tests.csv", "Test ID;activities;seconds\r\nbook;pay;2,5\r\npay;pay;1.200\r\n");
    sandbox.weir(&["rank", "log.csv", "--tests", "tests.csv"]).exits(2).says(&["line 3", "may mark thousands"]);
    sandbox.write("tests.csv", b"id,activities,seconds\nbook,r\xe9server,1\n");
    sandbox.weir(&["rank", "log.csv", "--tests", "tests.csv"]).exits(2).says(&["tests.csv", "save it as UTF-8"]);
}
