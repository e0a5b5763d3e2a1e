//! `weir lpo` and `weir conform`, through the plugin's function table.

use serde_json::{Value, json};
use tempfile::TempDir;
use weir_lpo_verify::live::{CaseReport, Conformance, count_deviations};
use weir_schemas::{NewEvent, Row};
use weir_sdk::{Exit, Format, MemoryConsole, Result};

use crate::logs::{in_time_order, steps};
use crate::scenarios::{clash, run};
use crate::{COMPANY, pn};

fn folder(files: &[(&str, &str)]) -> TempDir {
    let folder = TempDir::new().expect("a folder");
    for (name, text) in files {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().expect("a parent"))
            .and_then(|()| std::fs::write(path, text))
            .expect("a file");
    }
    folder
}

/// `@` in the command line stands for the folder.
fn weir(folder: &TempDir, line: &str, console: &MemoryConsole) -> Result<Exit> {
    let words: Vec<_> = line.split(' ').map(|word| word.replace('@', &folder.path().to_string_lossy())).collect();
    weir_lpo_verify::plugin().run_command(&words[0], &words[1..], console)
}

fn console(format: Format) -> MemoryConsole {
    MemoryConsole { format, ..MemoryConsole::default() }
}

fn read(folder: &TempDir, name: &str) -> String {
    std::fs::read_to_string(folder.path().join(name)).expect("an output")
}

/// The labels of a DOT file's nodes that have a fill.
fn filled(dot: &str, fill: &str) -> Vec<String> {
    let label =
        |line: &str| line.split('"').skip(1).step_by(2).find(|text| !["", "●"].contains(text)).map(String::from);
    dot.lines().filter(|line| line.contains(fill)).filter_map(label).collect()
}

#[test]
fn a_blocked_scenario_is_explained_in_json_and_in_words() {
    let folder = folder(&[("net.pnml", COMPANY), ("clash.run", &clash())]);
    let (json, text) = (console(Format::Json), console(Format::Table));
    assert_eq!(weir(&folder, "lpo @/net.pnml @/clash.run", &json).unwrap(), Exit::Findings);
    let mut answer: Value = serde_json::from_slice(&json.document.borrow()).unwrap();
    let process = answer.as_object_mut().unwrap().remove("process").unwrap();
    let expected = json!({
        "executable": false, "minimal": false, "redundant": [], "prefix": ["query", "check", "suggestion"],
        "blocked": ["agreement", "discard"], "place": "Res II", "place_id": "res2", "tokens": 1, "needed": 2,
        "missing": 1, "following": [], "short_places": ["Res II"], "maximal": true,
    });
    assert_eq!(answer, expected);
    let handed_on = json!({ "place": "Res I", "from": "check", "to": "suggestion", "tokens": 1 });
    assert!(process["conditions"].as_array().unwrap().contains(&handed_on));

    weir(&folder, "lpo @/net.pnml @/clash.run", &text).unwrap();
    assert_eq!(
        String::from_utf8_lossy(&text.document.borrow()),
        "not executable: the blocked events need 2 from place `Res II`, which holds 1\n  \
         prefix     query, check, suggestion\n  blocked    agreement, discard\n"
    );
}

#[test]
fn pictures_have_the_colours_of_the_paper() {
    let net = pn("a,b,c,d", "p,q", "a p,p b,p c,d p,a q");
    let folder = folder(&[("net.pn", &net), ("s.run", &run("a,b,c,d,later a", "a b,a c,a d,b later"))]);
    weir(&folder, "lpo @/net.pn @/s.run --pictures @/out", &console(Format::Table)).unwrap();
    let (green, red, yellow) = ("#c9efd0", "#ffc9c9", "#fff0a8");
    let lpo = read(&folder, "out/lpo.dot");
    assert_eq!([green, red, yellow].map(|fill| filled(&lpo, fill).join(" ")), ["a", "b c", "d"]);
    assert_eq!(filled(&read(&folder, "out/net.dot"), red), ["p"]);
    assert_eq!(filled(&read(&folder, "out/process.dot"), green), ["a"]);
    for name in ["net", "lpo", "process"] {
        let picture = read(&folder, &format!("out/{name}.svg"));
        assert!(roxmltree::Document::parse(&picture).unwrap().descendants().any(|n| n.attribute("fill") == Some(red)));
    }
}

#[test]
fn a_folder_is_a_suite_of_required_and_forbidden_scenarios() {
    let (good, bad) = (run("query", ""), clash());
    let marked = r#"{"expect": "forbidden", "events": [{"id": "1", "label": "deal"}]}"#;
    let folder = folder(&[
        ("net.pnml", COMPANY),
        ("suite/forbidden/clash.run", &bad),
        ("suite/forbidden/required-after-all.run", &good),
        ("suite/clash.forbidden.run", &bad),
        ("suite/marked.json", marked),
        ("suite/unmarked.run", &good),
        ("suite/notes.txt", "no scenario"),
    ]);
    let test = || weir(&folder, "lpo @/net.pnml @/suite --junit @/suite/report.xml", &console(Format::Table));
    let totals = || {
        let report = read(&folder, "suite/report.xml");
        let report = roxmltree::Document::parse(&report).unwrap();
        ["tests", "failures", "errors"].map(|name| report.root_element().attribute(name).unwrap().to_owned())
    };
    assert_eq!((test().unwrap(), totals()), (Exit::Fine, ["5", "0", "0"].map(String::from)));

    std::fs::write(folder.path().join("suite/forbidden/allowed.run"), &good).unwrap();
    std::fs::write(folder.path().join("suite/wanted.run"), &bad).unwrap();
    assert_eq!((test().unwrap(), totals()), (Exit::Findings, ["7", "2", "0"].map(String::from)));
    assert!(read(&folder, "suite/report.xml").contains("required, but not executable: the blocked events need 2"));

    std::fs::write(folder.path().join("suite/forbidden/typo.run"), run("qeury", "")).unwrap();
    assert!(test().unwrap_err().to_string().contains("typo.run: event `qeury` has an unknown label"));
    assert_eq!(totals(), ["8", "2", "1"]);
}

#[test]
fn conform_gives_a_row_a_case_and_counts_deviations() {
    let folder = folder(&[("net.pn", &pn("a,b", "i 1,p,o", "i a,a p,p b,b o"))]);
    let cases = [("1", "a b"), ("2", "a"), ("3", "a x"), ("4", "b"), ("5", "b a")];
    let rows = cases
        .iter()
        .flat_map(|&(case, text)| steps(text).into_iter().map(move |row| NewEvent { case: Some(case), ..row }));
    let console = MemoryConsole { events: vec![in_time_order(rows.collect())], ..console(Format::Csv) };
    assert_eq!(weir(&folder, "conform @/net.pn log --pictures @", &console).unwrap(), Exit::Findings);
    let reports = CaseReport::from_batch(&console.tables.borrow()[0]).unwrap();
    let verdicts: Vec<_> = reports.iter().map(|report| report.verdict.as_str()).collect();
    assert_eq!(verdicts, ["fits", "incomplete", "violates", "violates", "violates"]);
    let counts: Vec<_> = count_deviations(&reports).into_iter().map(|count| (count.step, count.cases)).collect();
    assert_eq!(counts, [("b".into(), 2), ("x".into(), 1)]);
    assert!(read(&folder, "net.svg").contains(">2 cases<"));

    weir(&folder, "conform @/net.pn log --ignore x", &console).unwrap();
    assert_eq!(CaseReport::from_batch(&console.tables.borrow()[1]).unwrap()[2].verdict, Conformance::Incomplete);
}
