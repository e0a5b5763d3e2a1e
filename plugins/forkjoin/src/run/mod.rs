//! Runs a method on symbolic values, one path at a time.
//!
//! A [`Machine`] interprets the syntax in evaluation order, follows calls into the source that it has, and models the
//! fork/join framework and the parts of the library that matter to it. Subtasks are not run but recorded, each with
//! what it was handed, so that it can be run later in the same way.

mod accesses;
mod calls;
mod children;
mod collections;
mod completers;
mod conditions;
mod counters;
mod exceptions;
mod explore;
mod expressions;
mod facts;
mod fields;
mod heap;
mod library;
mod loops;
mod members;
mod objects;
mod place;
mod statements;
mod streams;
mod tasks;
mod term;
mod trace;
mod variables;
mod world;

use std::rc::Rc;

use foldhash::HashMap;

pub use self::explore::{Explorer, Goal};
pub use self::term::{Form, Term, Terms};
pub use self::trace::{Access, Ending, Lock, Manner, Run, Safety, Spawn, Step};
pub use self::world::{Classes, Entry, Start, World};

use self::accesses::{Check, Held};
use self::facts::Facts;
use self::heap::Heap;
use self::term::Origin;
use crate::java::{Class, Node, NodeId, Site, Type};
use crate::report::StepKind;

/// How deep statements, expressions and calls may nest.
const DEEPEST: usize = 400;
/// How many steps one run may have.
const LONGEST_RUN: usize = 2000;

const TOO_MANY_BRANCHES: &str = "there are too many branches here to take them all";

/// Why control leaves an expression or statement early.
enum Exit<'a> {
    Return(Term, Node<'a>),
    Break(Option<&'a str>),
    Continue(Option<&'a str>),
    Yield(Term),
    /// With the class of the exception, unless it comes from a call and may be any.
    Throw(Option<Type<'a>>),
    /// The run is given up.
    Stop,
}

type Eval<'a, T = Term> = Result<T, Exit<'a>>;

/// The variables of one method or lambda.
#[derive(Clone)]
pub struct Frame<'a> {
    this: Term,
    /// The class in whose text the code stands.
    class: Class<'a>,
    locals: Vec<Local<'a>>,
    /// Whether its statements are steps. Those of a helper that handles no task count as part of the call.
    shown: bool,
}

/// A local variable or parameter.
#[derive(Clone, Copy)]
struct Local<'a> {
    name: &'a str,
    value: Term,
}

/// A call that is under way.
#[derive(Hash)]
struct Activation<'a> {
    /// Where it is made.
    at: Node<'a>,
    /// The method, constructor or lambda that it runs.
    code: Node<'a>,
}

/// The state of one run.
struct Machine<'w, 'a> {
    world: &'w mut World<'a>,
    explorer: &'w mut Explorer,
    start: Rc<Start<'a>>,
    run: Run<'a>,
    heap: Heap<'a>,
    facts: Facts,
    frame: Frame<'a>,
    /// Outermost first.
    calls: Vec<Activation<'a>>,
    occurrences: HashMap<NodeId, u32>,
    /// The accesses that belong to the next step.
    pending: Vec<Access<'a>>,
    locks: Vec<Held<'a>>,
    checks: Vec<Check<'a>>,
    /// The counters that a condition keeps to an unknown part of their range.
    narrowed: Vec<Term>,
    constructing: Vec<Term>,
    /// How many loops around this point are run once in place of all their rounds.
    summarising: usize,
    /// How many `try` statements with a `catch` lie around this point.
    handlers: usize,
    /// How many points that might have thrown were passed.
    throw_points: usize,
    /// Names the current element's passage through a sequential stream.
    passage: Option<Term>,
    /// Counts the calls, branches and writes made so far.
    work: usize,
    /// The tasks that it has made with the running one as their completer.
    completing: Vec<Term>,
    /// Each object that a running task was passed to, with that task.
    keepers: Vec<(Term, Term)>,
    /// How many tasks it has created.
    created: usize,
    /// While a loop's condition is tested, the rounds so far.
    lap: u32,
    depth: usize,
}

impl<'w, 'a> Machine<'w, 'a> {
    fn new(world: &'w mut World<'a>, explorer: &'w mut Explorer, start: Rc<Start<'a>>, class: Class<'a>) -> Self {
        Self {
            world,
            explorer,
            run: Run::default(),
            heap: start.heap.clone(),
            facts: Facts::default(),
            frame: Frame { this: start.task, class, locals: Vec::new(), shown: true },
            start,
            calls: Vec::new(),
            occurrences: HashMap::default(),
            pending: Vec::new(),
            locks: Vec::new(),
            checks: Vec::new(),
            narrowed: Vec::new(),
            constructing: Vec::new(),
            summarising: 0,
            handlers: 0,
            throw_points: 0,
            passage: None,
            work: 0,
            completing: Vec::new(),
            keepers: Vec::new(),
            created: 0,
            lap: 0,
            depth: 0,
        }
    }

    fn run(mut self, entry: Entry<'a>) -> Run<'a> {
        let node = entry.node();
        let header = entry.site();
        self.step_at(StepKind::Start, node, header);
        self.assume_parts_are_proper();
        match self.enter(entry) {
            Err(Exit::Return(value, statement)) => {
                self.escape(value);
                self.run.returned_at = Some(statement.site());
            }
            Err(Exit::Throw(_)) => self.run.ending = Ending::Threw,
            Err(Exit::Stop) => self.run.ending = Ending::Unfinished,
            _ => {}
        }
        self.count_signals();
        self.step_at(StepKind::End, node, Site { line: node.last_line(), ..header });
        self.run
    }

    fn enter(&mut self, entry: Entry<'a>) -> Eval<'a, ()> {
        match entry {
            Entry::Lambda(closure, node) => self.apply(closure, &[], node).map(drop),
            Entry::Method(method) => {
                for (parameter, name) in method.parameters().zip(method.parameter_names()) {
                    let value = self.unknown(parameter);
                    self.declare(name, value, Type::declared(parameter));
                }
                if method.node.kind() == "constructor_declaration" {
                    let arguments: Vec<Term> = self.frame.locals.iter().map(|local| local.value).collect();
                    return self.construct(method.class, self.start.task, &arguments, method.node);
                }
                let lock = self.lock_for(method, self.start.task);
                self.holding(lock, |machine| method.body().map_or(Ok(()), |body| machine.execute(body)))
            }
        }
    }

    /// Does `work` one level further down, unless the code is too deep or the analysis too long.
    fn nested<T>(&mut self, node: Node<'a>, work: impl FnOnce(&mut Self) -> Eval<'a, T>) -> Eval<'a, T> {
        if !self.world.spend() {
            self.world.problem(self.run.steps[0].site, TOO_MANY_BRANCHES);
            return Err(Exit::Stop);
        }
        if self.depth == DEEPEST || self.run.steps.len() > LONGEST_RUN {
            self.world.problem(node.site(), "the code is too deeply nested or too long to follow");
            return Err(Exit::Stop);
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    fn step(&mut self, kind: StepKind, node: Node<'a>) -> usize {
        self.step_at(kind, node, node.site())
    }

    fn step_at(&mut self, kind: StepKind, node: Node<'a>, site: Site) -> usize {
        let accesses = std::mem::take(&mut self.pending);
        self.run.steps.push(Step { kind, node, site, accesses, outcome: None });
        self.run.steps.len() - 1
    }

    fn origin(&mut self, node: Node<'a>) -> Origin {
        let count = self.occurrences.entry(node.id()).or_default();
        *count += 1;
        Origin { task: self.start.task, node: node.id(), occurrence: *count }
    }

    fn unknown(&mut self, node: Node<'a>) -> Term {
        let origin = self.origin(node);
        self.world.terms.make(Form::Unknown(origin))
    }

    fn allocate(&mut self, node: Node<'a>) -> Term {
        let origin = self.origin(node);
        self.world.terms.make(Form::New(origin))
    }

    fn type_of(&self, value: Term) -> Option<Type<'a>> {
        self.world.type_of(value)
    }
}
