//! The result of an analysis, as `weir forkjoin --format json` prints it.

use std::collections::BTreeSet;
use std::fmt;

use serde::Serialize;

/// What was found in a set of files.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Report {
    /// The task classes, by file and then in source order.
    pub tasks: Vec<Task>,
    /// What could not be read, in files that may hold tasks, and belongs to no one task.
    pub problems: Vec<Problem>,
    /// How many files were searched.
    pub files: usize,
    /// The files that had to be parsed.
    #[serde(skip)]
    pub parsed: Vec<String>,
}

/// One task class.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Task {
    /// The file that declares it.
    pub file: String,
    /// Its simple name; `Outer$1` for an anonymous class.
    pub class: String,
    /// Its name with package and outer classes.
    pub qualified: String,
    /// The line of its declaration.
    pub line: u32,
    /// The file of the `compute()` that it inherits, if that is another. Dependences and steps are lines of that file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub compute_file: Option<String>,
    /// The lines of each definition in `compute()` and of a use that it reaches.
    pub dependences: Vec<[u32; 2]>,
    /// The test sequences.
    pub sequences: Vec<Sequence>,
    /// The cap on the number of sequences, if it was reached.
    pub capped_at: Option<usize>,
    /// Accesses that may race.
    pub conflicts: Vec<Conflict>,
    /// Misuses of the framework.
    pub lints: Vec<Lint>,
    /// Whether some of its code was not analysed.
    pub partial: bool,
    /// Why.
    pub problems: Vec<Problem>,
    /// The fork/join flow graph.
    pub graph: FlowGraph,
    /// The paths that the sequences follow.
    #[serde(skip)]
    pub paths: Vec<crate::orders::Path>,
}

/// One order in which the steps of one path may happen.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Sequence {
    /// The path's number, and the order's within it: `2.3`.
    pub id: String,
    /// Whether it is among the few that together visit every node.
    pub all_nodes: bool,
    /// What must hold for this path to be taken.
    pub conditions: Vec<Condition>,
    /// The names of the steps, such as `37:fork`.
    pub steps: Vec<String>,
    /// The same in the paper's notation: line numbers, a fork's standing for its child's run.
    pub lines: Vec<u32>,
    /// The index of its path.
    #[serde(skip)]
    pub path: usize,
    /// Its steps, as indices into that path.
    #[serde(skip)]
    pub order: Vec<usize>,
}

/// A branch condition on a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Condition {
    /// Where it is tested.
    pub line: u32,
    /// Its text.
    pub condition: String,
    /// Whether it is true on this path.
    pub holds: bool,
    /// For a loop, how often its body runs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rounds: Option<u32>,
    /// For a comparison of integers, the value to test with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub boundary: Option<Boundary>,
}

impl Condition {
    pub(crate) fn new(line: u32, condition: String, holds: bool) -> Self {
        Self { line, condition, holds, rounds: None, boundary: None }
    }
}

/// The last value at which a comparison still comes out as it does on a path.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Boundary {
    /// What is compared.
    pub expression: String,
    /// Its value.
    pub value: BoundaryValue,
}

/// A boundary, as a number where the limit is a constant.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(untagged)]
pub enum BoundaryValue {
    /// Such as 5001.
    Number(i64),
    /// Such as `threshold + 1`.
    Expression(String),
}

/// Two accesses to shared state that may happen in parallel, at least one of them a write.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Conflict {
    /// The variable, after the name of its object if it is another's field.
    pub variable: String,
    /// The two lines in the task's file, in ascending order. For an access in another file, the line of the call.
    pub lines: [u32; 2],
    /// How they conflict.
    pub kind: ConflictKind,
    /// The same in words.
    pub message: String,
    /// Where the accesses themselves are.
    pub accesses: [Location; 2],
    /// The method whose steps the witness names.
    pub method: String,
    /// The file of that method.
    pub method_file: String,
    /// Steps in a possible order, the last two of which make the accesses with nothing to order them.
    pub witness: Vec<String>,
}

/// A line of a file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Location {
    /// The file.
    pub file: String,
    /// The line, from 1.
    pub line: u32,
}

/// A misuse of the framework.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Lint {
    /// Where it is.
    #[serde(flatten)]
    pub at: Location,
    /// What it is.
    pub kind: LintKind,
    /// What happens, and what to do.
    pub message: String,
}

/// Code that could not be read or followed.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Problem {
    /// Where it is.
    #[serde(flatten)]
    pub at: Location,
    /// What is wrong.
    pub message: String,
}

/// The steps of all paths, and which may follow which.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FlowGraph {
    /// The steps.
    pub nodes: Vec<FlowNode>,
    /// The edges.
    pub edges: Vec<FlowEdge>,
}

/// A step in the flow graph.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FlowNode {
    /// Its name in sequences, less any `#2`. Steps of one kind on one line have the same name.
    pub step: String,
    /// Its line.
    pub line: u32,
    /// What it does.
    pub kind: StepKind,
    /// The start of its code.
    pub code: String,
}

/// An edge of the flow graph.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct FlowEdge {
    /// The index of the earlier node.
    pub from: usize,
    /// The index of the later node.
    pub to: usize,
    /// After a branch, the outcome that leads this way.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub when: Option<bool>,
}

weir_schemas::words! {
    /// What a step does.
    pub enum StepKind {
        /// The method begins.
        Start = "start",
        /// A simple statement.
        Statement = "statement",
        /// The head of an `if`, loop, `switch`, `catch` or `synchronized`.
        Branch = "branch",
        /// A subtask is handed to the pool.
        Fork = "fork",
        /// A forked subtask runs, at some time between its fork and its join.
        Child = "child",
        /// A subtask is run on the spot.
        Call = "call",
        /// The task waits for a subtask.
        Join = "join",
        /// A `CountedCompleter` signals completion.
        Complete = "complete",
        /// The method ends.
        End = "end",
    }
}

weir_schemas::words! {
    /// How two accesses conflict.
    pub enum ConflictKind {
        /// Both write.
        WriteWrite = "write-write",
        /// One reads what the other writes.
        ReadWrite = "read-write",
        /// Each access is atomic, but another task can come between a read and the write that relies on it.
        CheckThenAct = "check-then-act",
    }
}

weir_schemas::words! {
    /// A way to misuse the framework.
    pub enum LintKind {
        /// A forked task is not joined on some path.
        NeverJoined = "never-joined",
        /// A task is joined before anything else is done.
        JoinRightAfterFork = "join-right-after-fork",
        /// A lazy stream joins each task before it forks the next.
        SerialStream = "serial-stream",
        /// A `CountedCompleter` never completes on some path.
        MissingComplete = "missing-complete",
    }
}

impl Report {
    /// Whether any task has a conflict or a lint.
    pub fn has_findings(&self) -> bool {
        self.tasks.iter().any(|task| !task.conflicts.is_empty() || !task.lints.is_empty())
    }

    /// The problems of the files and of all tasks, each once.
    pub fn all_problems(&self) -> BTreeSet<&Problem> {
        self.problems.iter().chain(self.tasks.iter().flat_map(|task| &task.problems)).collect()
    }
}

impl Location {
    /// How a message that is headed by a line of `file` names it.
    pub(crate) fn seen_from(&self, file: &str) -> String {
        if self.file == file { format!("line {}", self.line) } else { self.to_string() }
    }
}

impl Conflict {
    /// The witness, with its method and, unless the first access is there too, that method's file.
    pub(crate) fn witness_text(&self) -> String {
        let file =
            if self.method_file == self.accesses[0].file { String::new() } else { format!(" of {}", self.method_file) };
        format!("in {}(){file}: {}", self.method, self.witness.join(" "))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.file, self.line)
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.at, self.message)
    }
}
