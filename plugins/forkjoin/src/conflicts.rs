//! Which steps that may run in parallel touch the same place, and which of those race.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::effects::{Effects, Subtasks};
use crate::java::{Class, Site};
use crate::orders::{Item, Path};
use crate::report::{Conflict, ConflictKind, Location};
use crate::run::{Access, Lock, Manner, Run, Safety, Spawn, Terms, World};

/// Two accesses that race, the first a write.
pub struct Race<'a> {
    accesses: [Access<'a>; 2],
    /// The class of a subtask that makes one of them.
    pub class: Option<Class<'a>>,
    method: String,
    method_site: Site,
    witness: Vec<(String, Site)>,
}

/// Gathers the races of many runs.
#[derive(Default)]
pub struct Races<'a> {
    pub subtasks: Subtasks<'a>,
    pub found: Vec<Race<'a>>,
    /// Whether two children depend on each other.
    compared: HashMap<(usize, usize), bool>,
}

impl<'a> Races<'a> {
    /// Notes the races of a run, and gives the pairs of parallel items whose order can make a difference.
    pub fn examine(&mut self, world: &mut World<'a>, run: &Run<'a>) -> Vec<[Item; 2]> {
        let item = |index: usize| match &run.spawns[index] {
            spawn if spawn.manner == Manner::Called => Item::Step(spawn.start),
            _ => Item::Child(index),
        };
        let mut dependent = Vec::new();
        let is_alone =
            |spawn: &Spawn<'a>| spawn.manner == Manner::Called && !run.spawns.iter().any(|other| other.overlaps(spawn));
        for (index, spawn) in run.spawns.iter().enumerate().filter(|(_, spawn)| !is_alone(spawn)) {
            let (effects, class) = (self.subtasks.effects(world, spawn.child), world.class_of(spawn.task));
            for (position, step) in run.steps.iter().enumerate().filter(|(position, _)| spawn.runs_during(*position)) {
                let items = [item(index), Item::Step(position)];
                if self.compare(&world.terms, &effects, &step.accesses, class, run, items) {
                    dependent.push(items);
                }
            }
            for (position, other) in run.spawns[..index].iter().enumerate().filter(|(_, other)| other.overlaps(spawn)) {
                let (theirs, items) = (self.subtasks.effects(world, other.child), [item(position), item(index)]);
                let ordered = effects.awaited.contains(&other.task) || theirs.awaited.contains(&spawn.task);
                let known = self.compared.get(&(other.child, spawn.child)).copied().or(ordered.then_some(false));
                let depends = known.unwrap_or_else(|| {
                    self.compare(&world.terms, &effects, theirs.writes.iter().chain(&theirs.reads), class, run, items)
                });
                self.compared.insert((other.child, spawn.child), depends);
                dependent.extend(depends.then_some(items));
            }
        }
        dependent
    }

    /// Whether any of `accesses` meets one of `effects`, one of the two being a write.
    fn compare<'x>(
        &mut self,
        terms: &Terms<'a>,
        effects: &Effects<'a>,
        accesses: impl IntoIterator<Item = &'x Access<'a>>,
        class: Option<Class<'a>>,
        run: &Run<'a>,
        items: [Item; 2],
    ) -> bool
    where
        'a: 'x,
    {
        let mut depends = false;
        for access in accesses {
            let reads = if access.write { &effects.reads[..] } else { &[] };
            for other in effects.writes.iter().chain(reads).filter(|other| other.place.meets(&access.place, terms)) {
                depends = true;
                let other_first = other.write && !matches!(access.safety, Safety::Compound(_));
                let (write, second) = if other_first { (other, access) } else { (access, other) };
                let is_known =
                    |race: &Race<'a>| is_same(&race.accesses[0], write) && is_same(&race.accesses[1], second);
                if can_race(write, second) && !self.found.iter().any(is_known) {
                    let method = run.steps[0].node.child("name").map_or("lambda", |name| name.text()).into();
                    let accesses = [write.clone(), second.clone()];
                    let steps = Path::new(run).witness(items).into_iter();
                    let witness = steps.map(|(name, step)| (name, run.steps[step].site)).collect();
                    self.found.push(Race { accesses, class, method, method_site: run.steps[0].site, witness });
                }
            }
        }
        depends
    }
}

/// Whether a report could not tell two accesses apart.
fn is_same<'a>(a: &Access<'a>, b: &Access<'a>) -> bool {
    (a.site, a.via, a.write, a.name) == (b.site, b.via, b.write, b.name)
}

/// Whether nothing keeps a write and another access to the same place from interfering.
fn can_race<'a>(write: &Access<'a>, other: &Access<'a>) -> bool {
    let excludes = |a: &Lock<'a>| other.locks.iter().any(|b| !(a.shared && b.shared) && a.place.may_be(&b.place));
    match (write.safety, other.safety) {
        _ if write.locks.iter().any(excludes) => false,
        (Safety::Atomic, Safety::Atomic) => false,
        // A synchronized collection takes the same lock itself.
        (Safety::Compound(_), Safety::Atomic) => other.write && write.locks.is_empty(),
        _ => true,
    }
}

/// The conflicts to report for a task in `file`: one for each variable and pair of places in the code.
pub fn conflicts<'r, 'a: 'r>(
    races: impl Iterator<Item = &'r Race<'a>>,
    file: u32,
    locate: impl Fn(Site) -> Location,
) -> Vec<Conflict> {
    let mut all: Vec<Conflict> = races.map(|race| race.conflict(file, &locate)).collect();
    all.sort_by_key(|conflict| conflict.kind);
    let mut distinct = BTreeMap::new();
    for conflict in all {
        let field = conflict.variable.rsplit('.').next().map(String::from);
        distinct.entry((conflict.lines, conflict.accesses.clone(), field)).or_insert(conflict);
    }
    distinct.into_values().collect()
}

impl Race<'_> {
    fn conflict(&self, file: u32, locate: impl Fn(Site) -> Location) -> Conflict {
        let [write, other] = &self.accesses;
        let variable = write.name.0.map_or(write.name.1.into(), |object| format!("{object}.{}", write.name.1));
        let (kind, second) = match write.safety {
            Safety::Compound(check) => (ConflictKind::CheckThenAct, (check, write.via)),
            _ if other.write => (ConflictKind::WriteWrite, (other.site, other.via)),
            _ => (ConflictKind::ReadWrite, (other.site, other.via)),
        };
        let mut accesses = [locate(write.site), locate(second.0)];
        accesses.sort();
        let shown = |(site, via): (Site, Site)| if site.file != file && via.file == file { via } else { site };
        let (written, seen) = (shown((write.site, write.via)), shown(second));
        let name = |site| locate(site).seen_from(&accesses[0].file);
        let mut message = describe(kind, &variable, &name(written), &name(seen));
        if write.safety == Safety::Undeclared {
            message += ", and nothing in these files makes it a thread-safe collection";
        }
        let lines = [written.line.min(seen.line), written.line.max(seen.line)];
        let step_name = |(name, site): &(String, Site)| {
            if site.file == self.method_site.file { name.clone() } else { format!("{}:{name}", locate(*site).file) }
        };
        Conflict {
            variable,
            lines,
            kind,
            message,
            accesses,
            method: self.method.clone(),
            method_file: locate(self.method_site).file,
            witness: self.witness.iter().map(step_name).collect(),
        }
    }
}

fn describe(kind: ConflictKind, variable: &str, written: &str, seen: &str) -> String {
    let what = match kind {
        ConflictKind::CheckThenAct => {
            format!("read at {seen} and changed at {written}, and another task can change it in between")
        }
        _ if written == seen => format!("written at {written} by tasks that run in parallel"),
        ConflictKind::WriteWrite => format!("written at {written} while another task writes it at {seen}"),
        ConflictKind::ReadWrite => format!("written at {written} while another task reads it at {seen}"),
    };
    format!("`{variable}` is {what}")
}
