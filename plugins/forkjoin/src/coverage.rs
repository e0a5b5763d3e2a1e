//! Which of the generated sequences real runs have followed.
//!
//! An event's label is `CLASS/STEP`, such as `Sum/37:fork`, and its case is one run of `compute()`. Code need not
//! report every step: a run is compared with a path on the steps that any run of its class has reported.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;
use indexmap::IndexMap;
use serde::Serialize;
use weir_schemas::{Events, Lifecycle};

use crate::orders::Path;
use crate::report::{Report, Sequence, Task};

weir_schemas::table! {
    /// How often one sequence has been seen.
    #[derive(Clone, Debug, PartialEq, Serialize)]
    pub struct SequenceCoverage {
        /// The task's file.
        pub file: String,
        /// The task's class.
        pub class: String,
        /// The sequence's id.
        pub sequence: String,
        /// How many runs followed it, up to the order of independent steps.
        pub seen: u64,
        /// Its steps, with spaces between them.
        pub steps: String,
    }
}

weir_schemas::words! {
    /// How a run compares with its task's sequences.
    pub enum Verdict {
        /// It follows one.
        Matched = "matched",
        /// It may follow several, since it reports too few steps.
        Ambiguous = "ambiguous",
        /// It has a path's steps in an order that the graph forbids.
        Impossible = "impossible",
        /// It follows none that is listed.
        Unmatched = "unmatched",
    }
}

/// The coverage of all tasks.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Coverage {
    /// A row for each sequence.
    pub sequences: Vec<SequenceCoverage>,
    /// How many runs had each verdict.
    pub runs: BTreeMap<Verdict, u64>,
}

/// The steps that each run has reported.
#[derive(Debug, Default)]
pub struct Observations(BTreeMap<String, HashMap<String, Vec<String>>>);

impl Observations {
    /// Takes in the events, in time order, that name a step of a class in `report`.
    pub fn add(&mut self, report: &Report, events: &Events) {
        let classes: BTreeSet<&str> = report.tasks.iter().flat_map(|task| [&*task.class, &*task.qualified]).collect();
        for event in events.iter().filter(|event| event.lifecycle() == Lifecycle::End) {
            let label = event.label();
            if let (Some((class, step)), Some(case)) = (label.split_once('/'), event.case())
                && classes.contains(class)
            {
                self.0.entry(class.into()).or_default().entry(case.into()).or_default().push(step.into());
            }
        }
    }

    /// Compares the runs with the sequences.
    pub fn coverage(&self, report: &Report) -> Coverage {
        let mut coverage =
            Coverage { sequences: Vec::new(), runs: Verdict::ALL.iter().map(|&verdict| (verdict, 0)).collect() };
        for task in &report.tasks {
            let is_unique = report.tasks.iter().filter(|other| other.class == task.class).count() == 1;
            let names =
                BTreeSet::from_iter([Some(&task.qualified), is_unique.then_some(&task.class)].into_iter().flatten());
            let mut runs: IndexMap<&[String], u64> = IndexMap::new();
            for steps in names.into_iter().filter_map(|name| self.0.get(name)).flat_map(HashMap::values) {
                *runs.entry(steps).or_default() += 1;
            }
            let matcher = Matcher::new(task, runs.keys().copied().flatten().map(|step| unnumbered(step)).collect());
            let mut seen = vec![0; task.sequences.len()];
            for (steps, count) in runs {
                let found = matcher.sequence(steps);
                found.iter().for_each(|&sequence| seen[sequence] += count);
                *coverage.runs.entry(found.err().unwrap_or(Verdict::Matched)).or_default() += count;
            }
            coverage.sequences.extend(task.sequences.iter().zip(seen).map(|(sequence, seen)| SequenceCoverage {
                file: task.file.clone(),
                class: task.class.clone(),
                sequence: sequence.id.clone(),
                seen,
                steps: sequence.steps.join(" "),
            }));
        }
        coverage
    }
}

struct Matcher<'t> {
    task: &'t Task,
    /// For each path, its items by name.
    items: Vec<HashMap<String, usize>>,
    /// The steps that the code is known to report.
    reported: BTreeSet<&'t str>,
}

impl<'t> Matcher<'t> {
    fn new(task: &'t Task, reported: BTreeSet<&'t str>) -> Self {
        let paths = if reported.is_empty() { &[] } else { &task.paths[..] };
        Self { task, items: paths.iter().map(|path| path.names().into_iter().zip(0..).collect()).collect(), reported }
    }

    /// The index of the sequence that a run follows.
    fn sequence(&self, steps: &[String]) -> Result<usize, Verdict> {
        let run = self.numbered(steps);
        let has_these_steps = |index: usize, items: &HashMap<String, usize>| {
            let is_expected = |name: &str, item| {
                self.reported.contains(unnumbered(name)) && !self.task.paths[index].continues_line(item)
            };
            run.iter().all(|step| items.contains_key(step))
                && items.iter().all(|(name, &item)| !is_expected(name, item) || run.contains(name))
        };
        let mut verdict = Verdict::Unmatched;
        let mut matches = Vec::new();
        for (index, items) in self.items.iter().enumerate().filter(|(index, items)| has_these_steps(*index, items)) {
            let path = &self.task.paths[index];
            let order = with_rest_of_lines(path, &Vec::from_iter(run.iter().map(|step| items[step])));
            if !is_possible(path, &order) {
                verdict = Verdict::Impossible;
                continue;
            }
            let follows = |listed: &Sequence| listed.path == index && agree(path, &order, &listed.order);
            matches.extend((0..self.task.sequences.len()).filter(|&number| follows(&self.task.sequences[number])));
        }
        match matches[..] {
            [] => Err(verdict),
            [only] => Ok(only),
            _ => Err(Verdict::Ambiguous),
        }
    }

    /// Numbers repeated steps as paths do, and leaves out the rounds of a loop beyond those that any path has.
    fn numbered(&self, steps: &[String]) -> Vec<String> {
        let mut counts: HashMap<&str, usize> = HashMap::default();
        let mut run = Vec::new();
        for step in steps {
            let count = counts.entry(step).and_modify(|count| *count += 1).or_insert(1);
            let name = if *count == 1 { step.trim_end_matches("#1").into() } else { format!("{step}#{count}") };
            if !name.contains('#') || self.items.iter().any(|items| items.contains_key(&name)) {
                run.push(name);
            }
        }
        run
    }
}

/// A statement speaks for those after it on its line, unless they report themselves.
fn with_rest_of_lines(path: &Path, reported: &[usize]) -> Vec<usize> {
    let rest_of_line = |item: usize| {
        (item + 1..path.items.len()).take_while(|&next| path.continues_line(next) && !reported.contains(&next))
    };
    reported.iter().flat_map(|&item| std::iter::once(item).chain(rest_of_line(item))).collect()
}

fn is_possible(path: &Path, order: &[usize]) -> bool {
    (0..order.len()).all(|position| order[..position].iter().all(|&earlier| !path.precedes(order[position], earlier)))
}

/// Whether two orders put each dependent pair that both have the same way round.
fn agree(path: &Path, observed: &[usize], listed: &[usize]) -> bool {
    let is_before = |order: &[usize], a, b| {
        Some(order.iter().position(|&item| item == a)? < order.iter().position(|&item| item == b)?)
    };
    path.dependent
        .iter()
        .all(|&(a, b)| is_before(observed, a, b).is_none_or(|seen| is_before(listed, a, b) == Some(seen)))
}

fn unnumbered(step: &str) -> &str {
    step.split('#').next().unwrap_or(step)
}
