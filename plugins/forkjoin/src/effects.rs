//! What a subtask and its own subtasks may read and write, found by running it with what it was handed.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use crate::java::Class;
use crate::run::{Access, Explorer, Form, Goal, Run, Term, World};

/// How many runs are spent on taking every branch of one subtask.
const RUNS: usize = 300;
/// How many levels of subtasks are followed.
const LEVELS: usize = 4;
/// How many variants of one subtask, made on different paths, are run.
const VARIANTS: usize = 4;

#[derive(Default)]
pub struct Effects<'a> {
    pub writes: Vec<Access<'a>>,
    pub reads: Vec<Access<'a>>,
    /// The tasks that it joins without having started them.
    pub awaited: Vec<Term>,
}

/// The effects of the children of a [`World`].
#[derive(Default)]
pub struct Subtasks<'a> {
    by_child: HashMap<usize, Rc<Effects<'a>>>,
    /// The variants of each task that have been run.
    by_task: HashMap<Term, Vec<Rc<Effects<'a>>>>,
}

impl<'a> Subtasks<'a> {
    pub fn effects(&mut self, world: &mut World<'a>, child: usize) -> Rc<Effects<'a>> {
        let find = || {
            let variants = self.by_task.entry(world.children[child].task).or_default();
            if variants.len() == VARIANTS {
                // Further variants mostly differ in their bounds, so all but the slots carries over.
                let kept =
                    |all: &[Access<'a>]| all.iter().filter(|access| access.place.slots().is_none()).cloned().collect();
                let Effects { writes, reads, awaited } = &*variants[0];
                return Rc::new(Effects { writes: kept(writes), reads: kept(reads), awaited: awaited.clone() });
            }
            let mut search = Search::default();
            search.visit(world, child);
            let effects = Rc::new(search.effects);
            variants.push(effects.clone());
            effects
        };
        self.by_child.entry(child).or_insert_with(find).clone()
    }
}

/// Runs every branch of a child.
pub fn runs<'a>(world: &mut World<'a>, child: usize, goal: Goal) -> Vec<Run<'a>> {
    let start = world.children[child].clone();
    let entries = world.entries(&start).into_iter();
    entries.flat_map(|entry| world.explore(&start, entry, &mut Explorer::new(goal), RUNS)).collect()
}

#[derive(Default)]
struct Search<'a> {
    effects: Effects<'a>,
    seen: HashSet<Access<'a>>,
    /// The task and class at each level down to the one being visited.
    chain: Vec<(Term, Option<Class<'a>>)>,
}

impl<'a> Search<'a> {
    fn visit(&mut self, world: &mut World<'a>, child: usize) {
        let task = world.children[child].task;
        let class = world.class_of(task);
        // A second level of a recursion can meet the first, as `n - 1 - 1` meets `n - 2`.
        let repeats = self.chain.iter().filter(|level| level.1 == class).count();
        let may_differ = world.children[child].is_generalised || self.writes_single_slots();
        if self.chain.len() == LEVELS || repeats > usize::from(may_differ) {
            return;
        }
        self.chain.push((task, class));
        let mut below: Vec<(Term, usize)> = Vec::new();
        for run in runs(world, child, Goal::Branches) {
            for spawn in &run.spawns {
                let variants = below.iter().filter(|known| known.0 == spawn.task).count();
                if variants < VARIANTS && !below.contains(&(spawn.task, spawn.child)) {
                    below.push((spawn.task, spawn.child));
                }
            }
            self.effects.awaited.extend(run.awaited);
            run.steps.into_iter().flat_map(|step| step.accesses).for_each(|access| self.add(world, access));
        }
        below.into_iter().for_each(|(_, grandchild)| self.visit(world, grandchild));
        self.chain.pop();
    }

    fn writes_single_slots(&self) -> bool {
        let mut slots = self.effects.writes.iter().filter_map(|write| write.place.slots()).peekable();
        slots.peek().is_some() && slots.all(|(first, last)| first.is_some() && first == last)
    }

    fn add(&mut self, world: &World<'a>, access: Access<'a>) {
        let maker = match world.terms.form(access.place.root) {
            Form::New(origin) | Form::Unknown(origin) => Some(origin.task),
            Form::Call(_, operands, _) => operands.last().copied(),
            _ => None,
        };
        let is_private = self.chain.iter().any(|&(task, _)| Some(task) == maker);
        if !is_private && self.seen.insert(access.clone()) {
            if access.write { &mut self.effects.writes } else { &mut self.effects.reads }.push(access);
        }
    }
}
