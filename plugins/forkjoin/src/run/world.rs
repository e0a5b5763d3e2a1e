//! What all runs of one analysis share: terms, types, the subtasks met so far, and a bound on the work.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use super::heap::{BODY, Heap};
use super::library::Family;
use super::{Explorer, Form, Machine, Run, Term, Terms};
use crate::java::{Class, Lookup, Method, Node, Site, Type};

/// The class of the objects that each field is seen to be given, by the field's declarator.
#[derive(Default)]
pub struct Classes<'a>(HashMap<Node<'a>, Type<'a>>);

/// A task about to run.
pub struct Start<'a> {
    pub task: Term,
    pub(super) heap: Heap<'a>,
    /// Every term in what it was given.
    pub(super) handed: HashSet<Term>,
    /// Whether it stands for all the levels of a recursion below its parent.
    pub is_generalised: bool,
}

/// The code with which a run begins.
#[derive(Clone, Copy)]
pub enum Entry<'a> {
    Method(Method<'a>),
    Lambda(Term, Node<'a>),
}

pub struct World<'a> {
    pub lookup: Rc<Lookup<'a>>,
    pub terms: Terms<'a>,
    pub children: Vec<Rc<Start<'a>>>,
    pub problems: BTreeSet<(Site, String)>,
    /// What earlier analyses learned, and what this one has.
    pub(super) known: Arc<Classes<'a>>,
    pub learned: Classes<'a>,
    pub(super) child_ids: HashMap<u64, usize>,
    pub(super) declared: HashMap<Term, Type<'a>>,
    pub(super) actual: HashMap<Term, Type<'a>>,
    /// The variable that last held each object.
    pub(super) names: HashMap<Term, &'a str>,
    /// The operator and operands from which each condition was first made.
    pub(super) comparisons: HashMap<Term, (Node<'a>, Term, Term)>,
    pub(super) constants: HashMap<Node<'a>, Option<Term>>,
    /// How many more statements and expressions may be evaluated.
    fuel: usize,
    /// Whether runs were left out to save some.
    was_short: bool,
}

impl<'a> Classes<'a> {
    /// Of two classes for one field, the one that is not thread-safe is kept.
    pub(super) fn learn(&mut self, field: Node<'a>, class: Type<'a>) {
        let known = self.0.entry(field).or_insert(class);
        if Family::of(class.name) == Some(Family::Plain) {
            *known = class;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        other.0.into_iter().for_each(|(field, class)| self.learn(field, class));
    }

    pub(super) fn get(&self, field: Node<'a>) -> Option<Type<'a>> {
        self.0.get(&field).copied()
    }
}

impl<'a> Start<'a> {
    /// Whether it was given what its class alone does not tell of: a lambda, or one object under two names.
    pub fn is_special(&self, terms: &Terms<'a>) -> bool {
        let given = self.heap.fields_of(self.task).into_iter().map(|field| field.1);
        let mut seen = HashSet::default();
        given
            .filter(|&value| terms.is_new(value) || matches!(terms.form(value), Form::Unknown(_)))
            .any(|object| !seen.insert(object))
            || self.heap.closures.keys().any(|closure| self.handed.contains(closure))
    }

    /// The value that the task was given for a field.
    pub fn field(&self, name: &'a str) -> Option<Term> {
        self.heap.get(self.task, name)
    }
}

impl<'a> Entry<'a> {
    /// Where its name is, below any annotations.
    pub fn site(self) -> Site {
        self.node().child("name").unwrap_or(self.node()).site()
    }

    pub fn node(self) -> Node<'a> {
        match self {
            Self::Method(method) => method.node,
            Self::Lambda(_, node) => node,
        }
    }
}

impl<'a> World<'a> {
    pub fn new(lookup: Rc<Lookup<'a>>, known: Arc<Classes<'a>>, fuel: usize) -> Self {
        Self {
            lookup,
            terms: Terms::default(),
            children: Vec::new(),
            problems: BTreeSet::new(),
            known,
            learned: Classes::default(),
            child_ids: HashMap::default(),
            declared: HashMap::default(),
            actual: HashMap::default(),
            names: HashMap::default(),
            comparisons: HashMap::default(),
            constants: HashMap::default(),
            fuel,
            was_short: false,
        }
    }

    /// An object of `class` of which nothing else is known.
    pub fn any(&mut self, class: Class<'a>) -> Rc<Start<'a>> {
        self.actual.insert(Term::THIS, Type::of(class));
        Rc::new(Start { task: Term::THIS, heap: Heap::default(), handed: HashSet::default(), is_generalised: false })
    }

    /// The code that a subtask runs.
    pub fn entries(&self, start: &Start<'a>) -> Vec<Entry<'a>> {
        if let Some((body, closure)) =
            start.heap.get(start.task, BODY).and_then(|body| Some((body, start.heap.closures.get(&body)?)))
        {
            return vec![Entry::Lambda(body, closure.node)];
        }
        let Some(class) = self.class_of(start.task) else { return Vec::new() };
        let methods = [self.lookup.task_body(class), self.lookup.implementation(class, "onCompletion", 1)];
        methods.into_iter().flatten().map(Entry::Method).collect()
    }

    /// Runs `entry` for as long as `explorer` asks, `most` times at most.
    pub fn explore(
        &mut self,
        start: &Rc<Start<'a>>,
        entry: Entry<'a>,
        explorer: &mut Explorer,
        most: usize,
    ) -> Vec<Run<'a>> {
        let mut runs = Vec::new();
        // The subtasks that these runs start have yet to be run.
        let reserve = self.fuel / 2;
        while runs.len() < most && self.fuel > 0 && explorer.advance() {
            runs.push(Machine::new(self, explorer, start.clone(), Class::around(entry.node())).run(entry));
            if self.fuel < reserve {
                self.was_short = true;
                break;
            }
        }
        if runs.is_empty() || explorer.has_branches_left() {
            self.problem(entry.site(), super::TOO_MANY_BRANCHES);
        }
        runs
    }

    pub fn class_of(&self, object: Term) -> Option<Class<'a>> {
        self.lookup.class_of(self.type_of(object)?)
    }

    pub(super) fn type_of(&self, value: Term) -> Option<Type<'a>> {
        self.actual.get(&value).or_else(|| self.declared.get(&value)).copied()
    }

    /// Notes the declared type of a value, unless a more telling one is known.
    pub(super) fn note_type(&mut self, value: Term, declared: Option<Type<'a>>) {
        let Some(declared) = declared.filter(|_| !self.terms.is_fixed(value)) else { return };
        let known = self.declared.entry(value).or_insert(declared);
        if known.is_vague() {
            *known = declared;
        }
    }

    pub(super) fn problem(&mut self, site: Site, message: impl Into<String>) {
        self.problems.insert((site, message.into()));
    }

    pub fn is_spent(&self) -> bool {
        self.fuel == 0 || self.was_short
    }

    /// Takes one unit of fuel, if there is any.
    pub(super) fn spend(&mut self) -> bool {
        self.fuel = self.fuel.saturating_sub(1);
        self.fuel > 0
    }
}
