//! The commands, `run --once` and a live daemon give one matrix and one set of findings, and the matrix is that of the
//! definition, under random filters, ties, lost and repeated rows and orders of arrival.
//!
//! `ROUNDS=500 cargo test --workspace same_answer::` is a long run. `SEED=N ROUNDS=1` repeats the round that failed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fmt::{Debug, Write};
use std::time::Duration;

use rand::prelude::*;
use serde_json::{Map, Value, json};
use weir_schemas::{Finding, FindingKind, FindingStatus, Status, Time};
use weir_tests::workload::{Counts, counts_in, counts_of};
use weir_tests::{Outcome, Sandbox, eventually};

const ROUNDS: u64 = 40;
/// A round mostly waits for its daemon, so several run at once.
const THREADS: usize = 4;
const SECOND: i64 = 1_000_000;
/// The second from which a log's times count.
const EPOCH: i64 = 1_600_000_000;
const CASES: i64 = 12;
/// The daemon is restarted after each piece of the log.
const PIECES: usize = 3;

/// Each round has some of these, so that in some the instances are all cases, or no step is a start.
const RULES: [&str; 4] = [
    r#"name = "shipping"
    steps.order = {}
    steps.pay = { after = ["order"], within = { order = "5s" }, warn = "2s", checks = { quick = "duration <= duration('2s')" } }
    steps.pack = { after = ["order"] }
    steps.ship = { after = ["pay", "pack"], within = { pack = "6s" }, final = true }"#,
    r#"name = "packing"
    steps.begun = { activity = "pack", lifecycle = "start" }
    steps.packed = { activity = "pack", after = ["begun"], within = { begun = "2s" }, final = true }"#,
    r#"name = "batch"
    correlate = "batch"
    steps.opened = { activity = "order" }
    steps.closed = { activity = "ship", after = ["opened"], within = { opened = "9s" }, final = true }"#,
    r#"name = "slow-payment"
    correlate = "batch"
    steps.slow = { activity = "pay", when = "duration > duration('1s')" }
    steps.shipped = { activity = "ship", after = ["slow"], within = { slow = "4s" }, final = true }"#,
];

/// After the order, a parcel is packed while any number of payments run, at most two at once.
const MODEL: &str = "\
.type pn
.transitions
order order
pay pay
retry pay-2
pack pack
ship ship
heartbeat heartbeat
.places
new 1
paying 0
packing 0
packed 0
shipped 0
.arcs
new order
order paying 2
order packing
paying pay
pay paying
paying retry
retry paying
packing pack
pack packed
paying ship 2
packed ship
ship shipped
";

/// A row of the log. A start or an end has no `start`, and an execution has one. Times are seconds.
#[derive(Clone, Debug, Default)]
struct Row {
    case: String,
    activity: &'static str,
    instance: Option<String>,
    id: Option<usize>,
    is_start: bool,
    start: Option<i64>,
    time: i64,
    status: Status,
    resources: BTreeSet<&'static str>,
    attributes: Map<String, Value>,
}

/// A `--where` or `--max-duration`, and the executions that it keeps.
type Condition = ([&'static str; 2], fn(&Row) -> bool);

const CONDITIONS: [Condition; 8] = [
    (["--where", "region=eu"], |row| row.has("region", "eu")),
    (["--where", "amount > 100"], |row| row.has("amount", 500)),
    (["--where", "region == 'eu' && amount > 100"], |row| row.has("region", "eu") && row.has("amount", 500)),
    (["--where", "channel=web"], |row| row.has("channel", "web")),
    (["--where", "status=ok"], |row| row.status == Status::Ok),
    (["--where", "duration > duration('1s')"], |row| row.duration() > 1),
    (["--max-duration", "2s"], |row| row.duration() <= 2),
    (["--max-duration", "4s"], |row| row.duration() <= 4),
];

/// An `--include`, `--exclude` or `--rename`, and the name under which it keeps an activity.
type Selection = ([&'static str; 2], fn(&'static str) -> Option<&'static str>);

const SELECTIONS: [Selection; 4] = [
    (["--exclude", "heartbeat"], |name| (name != "heartbeat").then_some(name)),
    (["--exclude", "^(ship|heartbeat)$"], |name| (name != "ship" && name != "heartbeat").then_some(name)),
    (["--include", "^(order|pa)"], |name| (name == "order" || name.starts_with("pa")).then_some(name)),
    (["--rename", r"\W\d+="], |name| Some(name.trim_end_matches("-2"))),
];

/// What one seed decides.
struct Round {
    seed: u64,
    rng: StdRng,
    has_lost_and_repeated_rows: bool,
    rows: Vec<Row>,
    selection: Option<Selection>,
    conditions: Vec<Condition>,
    scope: &'static str,
    rules: String,
}

/// What a daemon has worked out.
struct Answer {
    matrix: Counts,
    findings: Vec<Finding>,
}

#[test]
fn commands_and_daemons_give_the_matrix_of_the_definition_and_the_same_findings() {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().expect("a number"));
    let first = setting("SEED", 1);
    let seeds = first..first + setting("ROUNDS", ROUNDS);
    let failures: Vec<String> = std::thread::scope(|scope| {
        let spawn = |thread| {
            let seeds = seeds.clone().skip(thread).step_by(THREADS);
            scope.spawn(|| Vec::from_iter(seeds.filter_map(|seed| Round::new(seed).failure())))
        };
        let threads = Vec::from_iter((0..THREADS).map(spawn));
        threads.into_iter().flat_map(|thread| thread.join().expect("no round panics")).collect()
    });
    assert!(failures.is_empty(), "{} of {} rounds failed:\n{}", failures.len(), seeds.count(), failures.concat());
}

impl Round {
    fn new(seed: u64) -> Self {
        let mut rng = StdRng::seed_from_u64(seed);
        let has_lost_and_repeated_rows = rng.random_bool(0.7);
        let rows = random_log(&mut rng, has_lost_and_repeated_rows);
        let selection = SELECTIONS.get(rng.random_range(0..2 * SELECTIONS.len())).copied();
        let condition_count = pick(&mut rng, &[0, 0, 1, 1, 1, 2]);
        let mut conditions = Vec::from_iter(CONDITIONS.sample(&mut rng, condition_count).copied());
        // `--max-duration` may be given only once.
        conditions.dedup_by(|a, b| a.0[0] == "--max-duration" && b.0[0] == "--max-duration");
        let scope = pick(&mut rng, &["cross-case", "all", "same-resource"]);
        let rule_count = rng.random_range(1..=RULES.len());
        let rules =
            Vec::from_iter(RULES.sample(&mut rng, rule_count).map(|rule| format!("[[rules]]\n{rule}\n"))).concat();
        Self { seed, rng, has_lost_and_repeated_rows, rows, selection, conditions, scope, rules }
    }

    /// Runs everything, and describes the answers that differ, if any do.
    fn failure(mut self) -> Option<String> {
        let mut report = String::new();
        let matrix = count_overlaps(&self.executions(), self.scope);
        for _ in 0..2 {
            let sandbox = self.sandbox_with_shuffled_log();
            let outcome = self.weir(&sandbox, &["risk", "log.jsonl", "--format", "json"]);
            // A log with no execution left is refused.
            let is_refused = outcome.status == Some(2) && matrix.is_empty();
            let found = if is_refused { Counts::new() } else { counts_in(outcome.exits(0).json()) };
            compare(&mut report, "the matrix of weir risk", found, matrix.clone());
        }

        let sandbox = self.sandbox_with_shuffled_log();
        let verified = self.weir(&sandbox, &["verify", "rules.toml", "log.jsonl", "--format", "json"]).json();
        let verified: Vec<Finding> = serde_json::from_value(verified).expect("an array of findings");

        // A model takes the instants of one time in input order, so `weir conform` gets the order that the daemons get.
        let arrivals = self.arrivals();
        let sandbox = self.sandbox();
        sandbox.write("log.jsonl", lines(&arrivals));
        let conform = ["conform", "model.pn", "log.jsonl", "--format", "json"];
        let violating = violating_cases(&self.weir(&sandbox, &conform).json());

        let once = self.run_once(&sandbox);
        let sandbox = self.sandbox();
        let live_matrix = self.run_live(&sandbox, &arrivals);
        compare(&mut report, "the matrix that the live daemon serves", live_matrix, matrix.clone());
        // A single run on the same data directory ends time at the last event.
        let live = self.run_once(&sandbox);

        for (name, answer) in [("run --once", once), ("the live daemon", live)] {
            match answer {
                Ok(answer) => {
                    compare(&mut report, &format!("the matrix of {name}"), answer.matrix, matrix.clone());
                    let findings = rule_findings(&answer.findings);
                    compare(&mut report, &format!("the findings of {name}"), findings, rule_findings(&verified));
                    let cases = cases_with_model_findings(&answer.findings);
                    compare(&mut report, &format!("the violating cases of {name}"), cases, violating.clone());
                }
                Err(log) => _ = writeln!(report, "  {name} failed: {}", log.lines().last().unwrap_or_default()),
            }
        }
        let faults = if self.has_lost_and_repeated_rows { "lost and repeated rows" } else { "no lost or repeated row" };
        (!report.is_empty()).then(|| format!("SEED={}, {faults}, {:?}:\n{report}", self.seed, self.filter_flags()))
    }

    fn filter_flags(&self) -> Vec<&'static str> {
        let selection = self.selection.iter().flat_map(|(flags, _)| *flags);
        selection.chain(self.conditions.iter().flat_map(|(flags, _)| *flags)).collect()
    }

    fn weir(&self, sandbox: &Sandbox, args: &[&str]) -> Outcome {
        sandbox.weir(&[args, &["--config", "weir.toml"], &self.filter_flags()].concat())
    }

    /// A folder with everything but the log.
    fn sandbox(&self) -> Sandbox {
        let sandbox = Sandbox::default();
        let settings = format!(
            "clock = 'event'
             risk.scopes = ['{}']
             rules.paths = ['rules.toml']
             plugins.lpo-verify.model = 'model.pn'
             sources.log = {{ type = 'file', paths = ['log.jsonl'], lateness = '1s' }}",
            self.scope
        );
        sandbox.write("weir.toml", settings);
        sandbox.write("rules.toml", &self.rules);
        sandbox.write("model.pn", MODEL);
        sandbox
    }

    fn sandbox_with_shuffled_log(&mut self) -> Sandbox {
        let mut rows = self.rows.clone();
        rows.shuffle(&mut self.rng);
        let sandbox = self.sandbox();
        sandbox.write("log.jsonl", lines(&rows));
        sandbox
    }

    /// The rows shuffled, grouped by case, or nearly sorted. Some of the earliest always come last.
    fn arrivals(&mut self) -> Vec<Row> {
        let mut rows = self.rows.clone();
        rows.shuffle(&mut self.rng);
        rows.sort_by_key(|row| row.time);
        let stragglers = Vec::from_iter((0..4).map(|place| rows.remove(place)));
        match self.rng.random_range(0..3) {
            0 => rows.shuffle(&mut self.rng),
            1 => rows.sort_by_key(|row| row.case.clone()),
            _ => rows.sort_by_cached_key(|row| row.time + self.rng.random_range(0..6)),
        }
        rows.extend(stragglers);
        rows
    }

    /// Its answer, or its log if it failed.
    fn run_once(&self, sandbox: &Sandbox) -> Result<Answer, String> {
        let outcome = self.weir(sandbox, &["run", "--once"]);
        if outcome.status != Some(0) {
            return Err(outcome.stderr);
        }
        Ok(Answer {
            matrix: counts_of(sandbox.table("weir-data/snapshots/latest/risk.parquet")),
            findings: sandbox.table("weir-data/snapshots/latest/findings.parquet"),
        })
    }

    /// Feeds a daemon that is stopped or killed after each piece, and returns the matrix that it serves in the end.
    fn run_live(&mut self, sandbox: &Sandbox, arrivals: &[Row]) -> Counts {
        let args = [&["--config", "weir.toml"][..], &self.filter_flags()].concat();
        let mut matrix = Counts::new();
        let mut written = 0;
        for piece in arrivals.chunks(arrivals.len().div_ceil(PIECES)) {
            let (before, during) = piece.split_at(piece.len() * 2 / 3);
            sandbox.append("log.jsonl", lines(before));
            let daemon = sandbox.daemon(&args);
            if written == 0 {
                let watermark = watermark_after(before);
                eventually("the watermark to move", || daemon.watermark().filter(|&time| time >= watermark));
                let late = arrivals[piece.len()..].iter().filter(|row| time(row.time) <= watermark);
                assert!(late.count() > 0, "no row is late with SEED={}", self.seed);
            }
            sandbox.append("log.jsonl", lines(during));
            written += piece.len();
            if written == arrivals.len() {
                daemon.settled(written);
                matrix = counts_in(daemon.json("/api/v1/risk"));
            }
            // The end comes at any stage of the work on the piece. Dropping the daemon kills it.
            std::thread::sleep(Duration::from_millis(self.rng.random_range(0..400)));
            if self.rng.random() {
                daemon.stop();
            }
        }
        matrix
    }

    /// The executions that count, by the letter of the definition.
    fn executions(&self) -> Vec<Row> {
        let mut ids = BTreeSet::new();
        let mut executions = Vec::new();
        let mut by_key: BTreeMap<_, Vec<Row>> = BTreeMap::new();
        for row in self.rows.iter().filter(|row| row.id.is_none_or(|id| ids.insert((id, row.time)))) {
            let name = self.selection.map_or(Some(row.activity), |(_, select)| select(row.activity));
            let Some(activity) = name else { continue };
            let row = Row { activity, ..row.clone() };
            match row.start {
                Some(_) => executions.push(row),
                None => by_key.entry((row.case.clone(), activity, row.instance.clone())).or_default().push(row),
            }
        }
        for ((_, _, instance), mut rows) in by_key {
            rows.sort_by_key(|row| (row.time, !row.is_start, row.status, row.resources.clone(), row.attribute_text()));
            executions.extend(if instance.is_some() { pair_instance(&rows) } else { pair_by_time(&rows) });
        }
        executions.retain(|execution| self.conditions.iter().all(|(_, holds)| holds(execution)));
        executions
    }
}

impl Row {
    fn has(&self, attribute: &str, value: impl Into<Value>) -> bool {
        self.attributes.get(attribute) == Some(&value.into())
    }

    fn duration(&self) -> i64 {
        self.time - self.start.expect("an execution")
    }

    fn attribute_text(&self) -> Option<String> {
        (!self.attributes.is_empty()).then(|| json!(self.attributes).to_string())
    }

    /// The execution of this start and `end`.
    fn until(&self, end: &Self) -> Self {
        let mut execution = Self { start: Some(self.time), attributes: self.attributes.clone(), ..end.clone() };
        execution.attributes.extend(end.attributes.clone());
        execution.resources.extend(&self.resources);
        execution
    }

    fn line(&self) -> String {
        let mut fields = self.attributes.clone();
        let mut set = |name: &str, value: Value| fields.insert(name.into(), value);
        set("case", json!(self.case));
        set("activity", json!(self.activity));
        set("instance", json!(self.instance));
        set("id", json!(self.id));
        set("lifecycle", json!(if self.is_start { "start" } else { "complete" }));
        set("start", json!(self.start.map(time)));
        set("time", json!(time(self.time)));
        set("status", json!(self.status));
        set("resource", json!(self.resources));
        format!("{}\n", json!(fields))
    }
}

fn time(seconds: i64) -> Time {
    Time((EPOCH + seconds) * SECOND)
}

fn lines(rows: &[Row]) -> String {
    rows.iter().map(Row::line).collect()
}

fn pick<T: Copy>(rng: &mut StdRng, choices: &[T]) -> T {
    choices[rng.random_range(0..choices.len())]
}

/// Cases that more or less follow [`MODEL`], in whole seconds so that ties abound, and a heartbeat long after them.
fn random_log(rng: &mut StdRng, has_lost_and_repeated_rows: bool) -> Vec<Row> {
    let mut rows = Vec::new();
    for case in 0..CASES {
        let usual_form = pick(rng, &Form::ALL);
        for (number, (activity, start, end)) in random_case(rng).into_iter().enumerate() {
            let form = if rng.random_bool(0.8) { usual_form } else { pick(rng, &Form::ALL) };
            let instance = (form == Form::ByInstance).then(|| number.to_string());
            let row = Row { case: format!("c{case}"), activity, instance, ..Row::default() };
            let start = random_start(rng, Row { time: start, ..row.clone() });
            let end = random_end(rng, Row { time: end, ..row });
            let own_rows = if form == Form::Whole { vec![start.until(&end)] } else { vec![start, end] };
            for mut row in own_rows {
                row.id = rng.random_bool(0.3).then_some(rows.len());
                match rng.random_range(0..16) {
                    0 if has_lost_and_repeated_rows => {}
                    1 if has_lost_and_repeated_rows => rows.extend([row.clone(), row]),
                    // A writer that tries again stamps its row anew.
                    2 if has_lost_and_repeated_rows => rows.extend([Row { time: row.time + 1, ..row.clone() }, row]),
                    _ => rows.push(row),
                }
            }
        }
    }
    // Most filters drop it, and deadlines fall due between the other rows and it.
    let start = rng.random_bool(0.5).then_some(90);
    rows.push(Row { case: "clock".into(), activity: "heartbeat", start, time: 100, ..Row::default() });
    rows
}

/// How an execution is logged.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    Whole,
    ByInstance,
    ByTime,
}

impl Form {
    const ALL: [Self; 4] = [Self::Whole, Self::ByInstance, Self::ByTime, Self::ByTime];
}

/// The activity, start and end of each execution. Payments overlap each other, and some cases never ship.
fn random_case(rng: &mut StdRng) -> Vec<(&'static str, i64, i64)> {
    let began = rng.random_range(0..15);
    let ordered = began + rng.random_range(0..3);
    let mut executions = vec![("order", began, ordered)];
    let mut activities = vec!["pack"];
    activities.extend((0..rng.random_range(0..5)).map(|_| pick(rng, &["pay", "pay", "pay", "pay-2"])));
    for activity in activities {
        let start = ordered + rng.random_range(0..5);
        executions.push((activity, start, start + pick(rng, &[0, 1, 1, 2, 2, 3, 4, 6])));
    }
    if rng.random_bool(0.75) {
        let ready = executions.iter().map(|&(_, _, end)| end).max().unwrap_or(ordered);
        let start = ready + pick(rng, &[-3, 0, 0, 1, 1, 2]);
        executions.push(("ship", start, start + rng.random_range(0..4)));
    }
    executions
}

/// Only a start has a region.
fn random_start(rng: &mut StdRng, row: Row) -> Row {
    let mut start = Row { is_start: true, ..row };
    start.resources.extend(pick(rng, &[None, Some("db"), Some("queue")]));
    add_attribute(rng, &mut start, "region", [json!("eu"), json!("us")]);
    add_attribute(rng, &mut start, "channel", [json!("web"), json!("app")]);
    start
}

/// Only an end has a status, an amount and a batch, which it shares with other cases.
fn random_end(rng: &mut StdRng, mut end: Row) -> Row {
    end.status = if rng.random_bool(0.2) { Status::Failed } else { Status::Ok };
    end.resources.extend(pick(rng, &[None, None, Some("db"), Some("disk")]));
    add_attribute(rng, &mut end, "amount", [json!(500), json!(50)]);
    if rng.random() {
        add_attribute(rng, &mut end, "channel", [json!("web"), json!("app")]);
    }
    end.attributes.insert("batch".into(), json!(format!("b{}", rng.random_range(0..5))));
    end
}

fn add_attribute(rng: &mut StdRng, row: &mut Row, name: &str, [usual, unusual]: [Value; 2]) {
    match rng.random_range(0..10) {
        0 => {}
        1 | 2 => _ = row.attributes.insert(name.into(), unusual),
        _ => _ = row.attributes.insert(name.into(), usual),
    }
}

/// The least that the watermark must reach once a new file has been read. Its very newest time may be a lone jump.
fn watermark_after(rows: &[Row]) -> Time {
    let times = BTreeSet::from_iter(rows.iter().map(|row| row.time));
    let second_newest = times.into_iter().nth_back(1).expect("rows of several times");
    time(second_newest - 1).plus(-1)
}

/// The rows of an instance are one execution, from its first start to its first end.
fn pair_instance(sorted: &[Row]) -> Vec<Row> {
    let start = sorted.iter().find(|row| row.is_start);
    let end = sorted.iter().find(|row| !row.is_start);
    Vec::from_iter(start.zip(end).map(|(start, end)| start.until(end)))
}

/// Each end closes the newest open start. The starts that this closes pair with the ends first in, first out.
fn pair_by_time(sorted: &[Row]) -> Vec<Row> {
    let mut never_closed = Vec::new();
    for (place, row) in sorted.iter().enumerate() {
        if row.is_start {
            never_closed.push(place);
        } else {
            never_closed.pop();
        }
    }
    let mut waiting = VecDeque::new();
    let mut executions = Vec::new();
    for (_, row) in sorted.iter().enumerate().filter(|(place, _)| !never_closed.contains(place)) {
        if row.is_start {
            waiting.push_back(row);
        } else if let Some(start) = waiting.pop_front() {
            executions.push(start.until(row));
        }
    }
    executions
}

/// The matrix, pair by pair.
fn count_overlaps(executions: &[Row], scope: &str) -> Counts {
    let mut counts = Counts::new();
    for (place, one) in executions.iter().enumerate() {
        let total = executions.iter().filter(|other| other.activity == one.activity).count() as i64;
        for other in executions[..place].iter().chain(&executions[place + 1..]) {
            let weight = match scope {
                "all" => 1,
                _ if one.case == other.case => 0,
                "cross-case" => 1,
                _ => one.resources.intersection(&other.resources).count() as i64,
            };
            if let Some(flavour) = flavour(one, other).filter(|_| weight > 0) {
                let cell = counts.entry((one.activity.into(), other.activity.into())).or_insert([0, 0, 0, total]);
                cell[flavour] += weight;
            }
        }
    }
    counts
}

/// The first that holds of complete, partial and almost.
fn flavour(one: &Row, other: &Row) -> Option<usize> {
    let contains = |outer: &Row, inner: &Row| outer.start <= inner.start && inner.time <= outer.time;
    let gap = (other.start? - one.time).max(one.start? - other.time);
    let complete = contains(one, other) || contains(other, one);
    let almost = 10 * gap < one.duration() + other.duration();
    [complete, gap <= 0, almost].into_iter().position(|holds| holds)
}

/// A line for each finding of a rule that is not withdrawn.
fn rule_findings(findings: &[Finding]) -> Vec<String> {
    let counts = |finding: &&Finding| finding.kind != FindingKind::Model && finding.status != FindingStatus::Withdrawn;
    let line = |Finding { rule, case, step, kind, time, status, id, .. }: &Finding| {
        format!("{rule} {case} {step} {kind} at {} {status} {id}", time.0 / SECOND - EPOCH)
    };
    findings.iter().filter(counts).map(line).collect()
}

fn cases_with_model_findings(findings: &[Finding]) -> Vec<String> {
    let counts = |finding: &&Finding| finding.kind == FindingKind::Model && finding.status != FindingStatus::Withdrawn;
    findings.iter().filter(counts).map(|finding| finding.case.clone()).collect()
}

fn violating_cases(verdicts: &Value) -> Vec<String> {
    let verdicts = verdicts.as_array().expect("an array of verdicts");
    let violating = verdicts.iter().filter(|row| row["verdict"] == "violates");
    violating.map(|row| row["case"].as_str().expect("a case").to_owned()).collect()
}

/// Adds a line to `report` unless the two have the same items, in any order.
fn compare<C: IntoIterator<Item: Ord + Debug>>(report: &mut String, what: &str, found: C, expected: C) {
    const SHOWN: usize = 3;
    let mut surplus: BTreeMap<C::Item, i32> = BTreeMap::new();
    found.into_iter().for_each(|item| *surplus.entry(item).or_default() += 1);
    expected.into_iter().for_each(|item| *surplus.entry(item).or_default() -= 1);
    let with_sign = |sign| surplus.iter().filter(move |(_, count)| count.signum() == sign).map(|(item, _)| item);
    let extra = Vec::from_iter(with_sign(1).take(SHOWN));
    let missing = Vec::from_iter(with_sign(-1).take(SHOWN));
    if !extra.is_empty() || !missing.is_empty() {
        _ = writeln!(report, "  {what}: has {extra:?}, lacks {missing:?}");
    }
}
