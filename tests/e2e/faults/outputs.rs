//! What a data directory has published, and how two are compared.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use weir_schemas::{Cell, Finding, FindingStatus, Time};
use weir_tests::Sandbox;
use weir_tests::workload::{Execution, counts_of, cross_case};

const SNAPSHOT: &str = "weir-data/snapshots/latest";
const RANKING: &str = "weir-data/jobs/ranking/latest/ranking.json";

weir_schemas::table! {
    /// A row under `executions/`.
    #[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
    pub struct Published {
        /// When it ended.
        pub end: Time,
        /// When it began.
        pub start: Time,
        /// Its case.
        pub case: String,
        /// Its activity.
        pub activity: String,
    }
}

pub struct Outputs {
    /// By file: one for each scope and window.
    matrices: BTreeMap<String, Vec<Cell>>,
    findings: Vec<Finding>,
    ranking: Value,
    executions: Vec<Published>,
}

impl Outputs {
    pub fn of(sandbox: &Sandbox) -> Self {
        let names =
            files(sandbox, SNAPSHOT).into_iter().filter_map(|file| Some(file.file_name()?.to_str()?.to_owned()));
        let matrix = |name: String| (name.clone(), sandbox.table(&format!("{SNAPSHOT}/{name}")));
        Self {
            matrices: names.filter(|name| name.starts_with("risk")).map(matrix).collect(),
            findings: sandbox.table(&format!("{SNAPSHOT}/findings.parquet")),
            ranking: serde_json::from_str::<Value>(&sandbox.read(RANKING)).expect("JSON")["groups"].take(),
            executions: executions(sandbox),
        }
    }

    /// Makes sure that the comparison is with something right, and not with nothing.
    pub fn check_against_definition(&self, executions: &[Execution]) {
        assert_eq!(counts_of(self.matrices["risk.parquet"].clone()), cross_case(executions));
        assert_eq!(self.executions.len(), executions.len());
        let kinds = BTreeSet::from_iter(self.findings.iter().map(|finding| finding.kind.as_str()));
        assert!(kinds.is_superset(&["check", "deadline", "model"].into()), "{kinds:?}");
        assert!(self.ranking[0]["tests"].is_array(), "{}", self.ranking);
    }

    /// Executions before the `horizon`, if history has one, may have gone, and with them parts of the windows.
    pub fn check_same_as(&self, expected: &Self, horizon: Option<i64>) {
        assert!(self.matrices.keys().eq(expected.matrices.keys()));
        for (name, cells) in &self.matrices {
            match horizon {
                None => assert_eq!(*cells, expected.matrices[name], "{name}"),
                Some(_) if name.ends_with("d.parquet") => {}
                Some(_) => assert_eq!(counts_of(cells.clone()), counts_of(expected.matrices[name].clone()), "{name}"),
            }
        }
        check_same("findings", self.standing(), expected.standing());
        assert_eq!(self.ranking, expected.ranking);
        let is_kept = |row: &&Published| Some(row.end.0) > horizon;
        check_same("executions", self.executions.iter().filter(is_kept), expected.executions.iter().filter(is_kept));
    }

    /// The webhook must have heard of every finding under its stored id, and last of all of its final status.
    pub fn check_pushed(&self, pushed: &[Finding]) {
        let key = |finding: &Finding| (finding.id.clone(), finding.rule.clone(), finding.case.clone());
        let last = |findings: &[Finding]| {
            findings.iter().map(|finding| (key(finding), finding.status)).collect::<BTreeMap<_, _>>()
        };
        check_same("pushes", last(pushed), last(&self.findings));
    }

    /// What was pushed of a case whose events all came within the lateness must be among these findings, and never
    /// have been withdrawn.
    pub fn check_no_false_alarm(&self, pushed: &[Finding], late_cases: &BTreeSet<String>) {
        let true_ids = BTreeSet::from_iter(self.standing().map(|finding| &finding.id));
        let on_time = Vec::from_iter(pushed.iter().filter(|finding| !late_cases.contains(&finding.case)));
        assert!(on_time.len() > pushed.len() / 10, "too few cases are on time to tell");
        let is_false =
            |finding: &&Finding| finding.status == FindingStatus::Withdrawn || !true_ids.contains(&finding.id);
        check_same("false alarms", on_time.into_iter().filter(is_false), []);
    }

    fn standing(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.status != FindingStatus::Withdrawn)
    }
}

/// Whatever has befallen the daemon, and whatever it is doing now, nothing that it shows is half written.
pub fn check_whole(sandbox: &Sandbox) {
    for file in [files(sandbox, SNAPSHOT), files(sandbox, "weir-data/executions")].concat() {
        // A running daemon may remove one meanwhile.
        let Ok(bytes) = fs::read(&file) else { continue };
        assert!(bytes.len() > 8 && bytes.ends_with(b"PAR1"), "{} is cut short", file.display());
    }
    if let Ok(ranking) = fs::read(sandbox.path(RANKING)) {
        serde_json::from_slice::<Value>(&ranking).expect("a whole ranking");
    }
}

pub fn dead_letters(sandbox: &Sandbox) -> usize {
    let letters = files(sandbox, "weir-data/dead-letters").into_iter().map(fs::read_to_string);
    letters.map(|text| text.expect("text").lines().count()).sum()
}

/// Every file under a folder, which need not exist.
pub fn files(sandbox: &Sandbox, folder: &str) -> Vec<PathBuf> {
    let (mut files, mut folders) = (Vec::new(), vec![sandbox.path(folder)]);
    while let Some(folder) = folders.pop() {
        for path in fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()) {
            if path.is_dir() { folders.push(path) } else { files.push(path) }
        }
    }
    files.sort();
    files
}

fn executions(sandbox: &Sandbox) -> Vec<Published> {
    files(sandbox, "weir-data/executions").iter().flat_map(|file| sandbox.table(&file.to_string_lossy())).collect()
}

/// Compares in any order, and shows only the first few differences.
#[track_caller]
fn check_same<T: Debug>(what: &str, found: impl IntoIterator<Item = T>, expected: impl IntoIterator<Item = T>) {
    let mut surplus = BTreeMap::<String, i64>::new();
    found.into_iter().for_each(|row| *surplus.entry(format!("{row:?}")).or_default() += 1);
    expected.into_iter().for_each(|row| *surplus.entry(format!("{row:?}")).or_default() -= 1);
    surplus.retain(|_, count| *count != 0);
    let first = Vec::from_iter(surplus.iter().take(10));
    assert!(surplus.is_empty(), "{} {what} are in excess (+) or missing (-): {first:#?}", surplus.len());
}
