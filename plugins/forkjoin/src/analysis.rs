//! From source files to a report.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::HashSet;
use indexmap::IndexMap;
use rayon::prelude::*;

use crate::conflicts::{Race, Races, conflicts};
use crate::dependence::dependences;
use crate::flow::Flow;
use crate::java::{Class, Lookup, Method, Node, Program, Site, Source, TaskKind};
use crate::lints::{self, Lints};
use crate::orders::Path;
use crate::report::{Lint, Location, Problem, Report, Task};
use crate::run::{Classes, Ending, Entry, Explorer, Goal, Run, World};
use crate::sequences::{Visiting, sequences};

/// Enough for the deepest code that is followed, in an unoptimised build too.
const STACK_BYTES: usize = 64 << 20;
/// The fewest runs that a method gets, however few sequences are asked for.
const RUNS: usize = 400;

/// How many statements and expressions are evaluated for a task at most, and for the methods that launch tasks.
const TASK_FUEL: usize = 1_000_000;
const LAUNCH_FUEL: usize = 200_000;
/// Each is first tried with this part of that.
const TRIAL_PART: usize = 12;
/// Those that need more share the fuel of this many. In a large program most tasks reach its logging, storage and
/// network, and no amount would be enough for any.
const FULL_SHARES: usize = 4;

/// What to list.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// The most sequences for one task.
    pub max_sequences: usize,
    /// Whether to list orders that differ on no dependence too.
    pub all_orders: bool,
}

impl Default for Options {
    fn default() -> Self {
        Self { max_sequences: 100, all_orders: false }
    }
}

/// Analyses the tasks in `sources`, on as many threads as there are cores.
pub fn analyse(sources: &[Source], options: Options) -> Result<Report, rayon::ThreadPoolBuildError> {
    let threads = rayon::ThreadPoolBuilder::new().stack_size(STACK_BYTES).build()?;
    Ok(threads.install(|| {
        let program = Program::new(sources);
        let (classes, files) = program.find_tasks();
        let mut analysis =
            Analysis { program: &program, files: &files, options, classes: Arc::default(), launched: Vec::new() };
        let lookup = || Rc::new(Lookup::new(&program));
        let launchers: Vec<Method<'_>> =
            files.par_iter().map_init(lookup, |lookup, &file| lookup.launchers(file)).flatten().collect();
        let launches =
            share_fuel(&program, &launchers, LAUNCH_FUEL, |lookup, method, fuel| analysis.launch(lookup, method, fuel));
        let (mut learned, mut problems) = (Classes::default(), Vec::new());
        for (classes, races, met) in launches {
            problems.extend(met);
            learned.absorb(classes);
            analysis.launched.extend(races);
        }
        analysis.classes = Arc::new(learned);
        let tasks = share_fuel(&program, &classes, TASK_FUEL, |lookup, class, fuel| {
            analysis.task(lookup, class, fuel).map_or((None, false), |(task, is_spent)| (Some(task), is_spent))
        });
        let tasks = Vec::from_iter(tasks.into_iter().flatten());
        let known: BTreeSet<&Problem> = tasks.iter().flat_map(|task| &task.problems).collect();
        let errors = files.iter().flat_map(|&file| analysis.syntax_errors(file));
        problems.extend(errors.filter(|problem| !known.contains(problem)));
        let parsed = program.parsed().map(|file| program.path(file).into()).collect();
        Report { tasks, problems, files: sources.len(), parsed }
    }))
}

/// What a method that launches tasks shows: the classes in their fields, their races, and whether it was cut short.
type Launch<'a> = (Classes<'a>, Vec<Race<'a>>, Option<Problem>);

struct Analysis<'a> {
    program: &'a Program<'a>,
    /// Those that may declare or create a task.
    files: &'a [u32],
    options: Options,
    classes: Arc<Classes<'a>>,
    /// The races that show in the methods that launch tasks.
    launched: Vec<Race<'a>>,
}

impl<'a> Analysis<'a> {
    /// Runs a method that creates tasks from outside, to see what they share. Says too whether the fuel ran out.
    fn launch(&self, lookup: &Rc<Lookup<'a>>, method: Method<'a>, fuel: usize) -> (Launch<'a>, bool) {
        let mut world = World::new(lookup.clone(), Arc::default(), fuel);
        let mut races = Races::default();
        let start = world.any(method.class);
        let runs = world.explore(&start, Entry::Method(method), &mut Explorer::new(Goal::Situations), RUNS);
        let classes = std::mem::take(&mut world.learned);
        let mut seen = HashSet::default();
        let spawns = runs.iter().flat_map(|run| &run.spawns);
        let launched: Vec<_> = spawns
            .filter(|spawn| world.children[spawn.child].is_special(&world.terms) && seen.insert(spawn.node))
            .collect();
        let inner: Vec<Run<'a>> = launched
            .into_iter()
            .flat_map(|spawn| crate::effects::runs(&mut world, spawn.child, Goal::Situations))
            .collect();
        runs.iter().chain(&inner).for_each(|run| drop(races.examine(&mut world, run)));
        let problem = world.is_spent().then(|| Problem {
            at: self.locate(Entry::Method(method).site()),
            message: "this method launches tasks, and has too many branches to take them all".into(),
        });
        ((classes, races.found, problem), world.is_spent())
    }

    /// Says too whether the fuel ran out.
    fn task(&self, lookup: &Rc<Lookup<'a>>, class: Class<'a>, fuel: usize) -> Option<(Task, bool)> {
        let compute =
            lookup.task_body(class).filter(|compute| compute.class == class || !class.0.has_modifier("abstract"))?;
        let (file, body) = (class.0.file(), compute.body()?);
        let most = RUNS.max(self.options.max_sequences.saturating_mul(2));
        let mut world = World::new(lookup.clone(), self.classes.clone(), fuel);
        let mut races = Races::default();
        let mut explorer = Explorer::new(Goal::Paths);
        let start = world.any(class);
        let runs = world.explore(&start, Entry::Method(compute), &mut explorer, most);
        let mut flow = Flow::default();
        let paths = self.paths(&mut world, &runs, &mut races, &mut flow);
        let (sequences, complete) = sequences(&paths, self.options.max_sequences);
        let lints = self.lints(&mut world, &mut races, class, compute, &runs);
        let is_spent = world.is_spent();
        let problems = self.problems(world, class, compute);
        let launched = self.launched.iter().filter(|race| race.class == Some(class));
        let task = Task {
            file: self.program.path(file).into(),
            class: class.name(),
            qualified: class.qualified_name(),
            line: class.0.child("name").unwrap_or(class.0).line(),
            compute_file: (body.file() != file).then(|| self.program.path(body.file()).into()),
            dependences: dependences(body),
            capped_at: (!complete || explorer.has_paths_left()).then_some(self.options.max_sequences),
            sequences,
            conflicts: conflicts(races.found.iter().chain(launched), file, |site| self.locate(site)),
            lints,
            partial: !problems.is_empty(),
            problems,
            graph: flow.finish(),
            paths: paths.into_iter().map(|(path, _)| path).collect(),
        };
        Some((task, is_spent))
    }

    /// The distinct paths of the runs, in the order of the code. Runs that differ only inside helpers share one.
    fn paths(
        &self,
        world: &mut World<'a>,
        runs: &[Run<'a>],
        races: &mut Races<'a>,
        flow: &mut Flow<'a>,
    ) -> Vec<Visiting> {
        let mut paths = IndexMap::new();
        for run in runs {
            let (dependent, nodes) = (races.examine(world, run), flow.add(run));
            if run.ending != Ending::Unfinished {
                let path = Path::new(run);
                let (path, _) = paths.entry(path.key()).or_insert_with(|| (path, nodes.into_iter().collect()));
                if self.options.all_orders { path.depend_on_all() } else { path.depend(dependent) }
            }
        }
        let mut paths: Vec<Visiting> = paths.into_values().collect();
        let order =
            |path: &Path| path.conditions.iter().map(|met| (met.line, met.rounds, !met.holds)).collect::<Vec<_>>();
        paths.sort_by_cached_key(|(path, _)| order(path));
        paths
    }

    fn lints(
        &self,
        world: &mut World<'a>,
        races: &mut Races<'a>,
        class: Class<'a>,
        compute: Method<'a>,
        runs: &[Run<'a>],
    ) -> Vec<Lint> {
        let mut found = Lints::new();
        // What seems to be missing may be in the code that could not be read.
        if self.errors_in(compute.node).all(|problem| problem.at.line == compute.node.root().last_line()) {
            let locate = |site| self.locate(site);
            lints::serial_joins(runs, locate, &mut found);
            match world.lookup.task_kind(class) {
                Some(TaskKind::Recursive) => lints::never_joined(world, &mut races.subtasks, runs, locate, &mut found),
                // What an abstract class leaves out, its subclasses may do.
                Some(TaskKind::Completer) if !class.0.has_modifier("abstract") => {
                    let mut missing = Lints::new();
                    lints::missing_complete(world, compute, runs, locate, &mut missing);
                    if !missing.is_empty() && !world.lookup.may_be_signalled(class, self.files) {
                        found.append(&mut missing);
                    }
                }
                _ => {}
            }
        }
        found.into_iter().map(|((site, kind), message)| Lint { at: self.locate(site), kind, message }).collect()
    }

    fn problems(&self, world: World<'a>, class: Class<'a>, compute: Method<'a>) -> Vec<Problem> {
        let met =
            world.problems.iter().map(|(site, message)| Problem { at: self.locate(*site), message: message.clone() });
        let mut problems: BTreeSet<Problem> =
            met.chain(self.errors_in(class.0)).chain(self.errors_in(compute.node)).collect();
        if let (Some(TaskKind::Presumed), Some(base)) = (world.lookup.task_kind(class), world.lookup.base(class)) {
            let message = format!("the superclass `{}` is not among the files", base.name);
            problems.insert(Problem { at: self.locate(class.0.site()), message });
        }
        problems.into_iter().collect()
    }

    fn errors_in(&self, code: Node<'a>) -> impl Iterator<Item = Problem> {
        let lines = code.line()..=code.last_line();
        self.syntax_errors(code.file()).filter(move |problem| lines.contains(&problem.at.line))
    }

    fn syntax_errors(&self, file: u32) -> impl Iterator<Item = Problem> {
        let errors = self.program.errors(file).iter();
        errors.map(move |(line, message)| Problem {
            at: self.locate(Site { file, line: *line }),
            message: message.clone(),
        })
    }

    fn locate(&self, site: Site) -> Location {
        Location { file: self.program.path(site.file).into(), line: site.line }
    }
}

/// Has `analyse` do each of `items` with up to `most` fuel. It gives its result, and whether the fuel ran out.
fn share_fuel<'a, I: Copy + Sync, T: Send>(
    program: &'a Program<'a>,
    items: &[I],
    most: usize,
    analyse: impl Fn(&Rc<Lookup<'a>>, I, usize) -> (T, bool) + Sync,
) -> Vec<T> {
    let lookup = || Rc::new(Lookup::new(program));
    let trial = most / TRIAL_PART;
    let tried: Vec<_> = items.par_iter().map_init(lookup, |lookup, &item| analyse(lookup, item, trial)).collect();
    let unfinished = tried.iter().filter(|(_, is_spent)| *is_spent).count();
    let share = most * FULL_SHARES / unfinished.max(FULL_SHARES);
    let again = tried.into_par_iter().zip(items).map_init(lookup, |lookup, ((result, is_spent), &item)| {
        if is_spent && share > trial { analyse(lookup, item, share).0 } else { result }
    });
    again.collect()
}
