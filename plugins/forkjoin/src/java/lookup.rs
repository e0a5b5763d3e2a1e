//! What names mean: scopes, imports and inheritance. Answers are remembered, as every path asks the same questions.

use std::cell::RefCell;
use std::hash::Hash;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::class::package;
use super::{Class, Method, Node, Program, Type, Variable};

/// Bounds a chain of superclasses, which in broken code may be a cycle.
const LONGEST_LINEAGE: usize = 32;

/// How a task finishes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum TaskKind {
    /// When its body returns: `RecursiveTask`, `RecursiveAction` or a plain `ForkJoinTask`.
    Recursive,
    /// When its pending count runs out.
    Completer,
    /// It forks in `compute()`, but its superclass is not among the files.
    Presumed,
}

impl TaskKind {
    fn of_framework_class(name: &str) -> Option<Self> {
        match name {
            "RecursiveTask" | "RecursiveAction" | "ForkJoinTask" => Some(Self::Recursive),
            "CountedCompleter" => Some(Self::Completer),
            _ => None,
        }
    }
}

pub(super) struct Memo<K, V>(RefCell<HashMap<K, V>>);

impl<K, V> Default for Memo<K, V> {
    fn default() -> Self {
        Self(RefCell::default())
    }
}

impl<K: Hash + Eq + Copy, V: Clone + Default> Memo<K, V> {
    /// A question that leads back to itself gets the default answer there, which ends cycles.
    pub fn get(&self, key: K, find: impl FnOnce() -> V) -> V {
        if let Some(known) = self.0.borrow().get(&key) {
            return known.clone();
        }
        self.0.borrow_mut().insert(key, V::default());
        let found = find();
        self.0.borrow_mut().insert(key, found.clone());
        found
    }
}

/// Answers questions about a [`Program`] for one thread.
pub struct Lookup<'a> {
    pub program: &'a Program<'a>,
    classes: Memo<(Node<'a>, &'a str), Option<Class<'a>>>,
    fields: Memo<(Class<'a>, &'a str), Option<Variable<'a>>>,
    methods: Memo<(Class<'a>, &'a str), Rc<Vec<Method<'a>>>>,
    pub(super) concurrent: Memo<Node<'a>, bool>,
    pub(super) concurrent_methods: Memo<u32, Rc<HashSet<&'a str>>>,
    reassigned: Memo<u32, Rc<HashSet<&'a str>>>,
    made: Memo<Node<'a>, Option<Type<'a>>>,
}

impl<'a> Lookup<'a> {
    pub fn new(program: &'a Program<'a>) -> Self {
        Self {
            program,
            classes: Memo::default(),
            fields: Memo::default(),
            methods: Memo::default(),
            concurrent: Memo::default(),
            concurrent_methods: Memo::default(),
            reassigned: Memo::default(),
            made: Memo::default(),
        }
    }

    pub fn class_of(&self, written: Type<'a>) -> Option<Class<'a>> {
        let node = written.node.filter(|_| written.dimensions == 0)?;
        Class::at(node).or_else(|| self.class(written.path(), node))
    }

    /// The class that `path` means at `node`. The framework is modelled, so its own source is never used.
    pub fn class(&self, path: &'a str, at: Node<'a>) -> Option<Class<'a>> {
        self.classes.get((at, path), || {
            let mut names = path.split('.').map(str::trim);
            let found = match self.simple_class(names.next()?, at) {
                Some(first) => names.try_fold(first, |class, name| self.member_class(class, name)),
                None => self.qualified_class(path, at),
            };
            found.filter(|&class| !self.is_framework(class))
        })
    }

    /// The kind of task that `written` is, if it means one of the framework's classes and not a user's of that name.
    pub fn framework_kind(&self, written: Type<'a>) -> Option<TaskKind> {
        let is_users = |node: Node<'a>| Class::at(node).or_else(|| self.class(written.path(), node)).is_some();
        TaskKind::of_framework_class(written.name).filter(|_| !written.node.is_some_and(is_users))
    }

    /// Whether it is the framework's own, in the JDK or in a copy such as `jsr166y`.
    fn is_framework(&self, class: Class<'a>) -> bool {
        let (name, package) = (class.0.text_of("name"), package(class.0));
        let has = |name| self.program.top_level(package, name, class.0.file()).is_some();
        (TaskKind::of_framework_class(name).is_some() || name == "ForkJoinPool")
            && class.0.parent() == Some(class.0.root())
            && (package == "java.util.concurrent" || package.contains("jsr166") || has("ForkJoinWorkerThread"))
    }

    /// The class and those of its superclasses that are among the files.
    pub fn lineage(&self, class: Class<'a>) -> impl Iterator<Item = Class<'a>> {
        std::iter::successors(Some(class), |class| self.class_of(class.extends()?)).take(LONGEST_LINEAGE)
    }

    /// The first superclass that is not among the files.
    pub fn base(&self, class: Class<'a>) -> Option<Type<'a>> {
        self.lineage(class).last()?.extends()
    }

    pub fn task_kind(&self, class: Class<'a>) -> Option<TaskKind> {
        if self.is_framework(class) {
            return None;
        }
        self.framework_kind(self.base(class)?).or_else(|| {
            let body = class.methods("compute").find(|method| method.accepts(0))?.body()?;
            body.descendants()
                .any(|node| matches!(node.called(), Some("fork" | "invokeAll")))
                .then_some(TaskKind::Presumed)
        })
    }

    /// The method that runs a task.
    pub fn task_body(&self, class: Class<'a>) -> Option<Method<'a>> {
        ["compute", "exec"].into_iter().find_map(|name| self.implementation(class, name, 0))
    }

    pub fn implementation(&self, class: Class<'a>, name: &'a str, arguments: usize) -> Option<Method<'a>> {
        self.methods(class, name).iter().copied().find(|method| method.accepts(arguments) && method.body().is_some())
    }

    /// The field `name`, declared or inherited.
    pub fn field(&self, class: Class<'a>, name: &'a str) -> Option<Variable<'a>> {
        self.fields.get((class, name), || self.supertypes(class).find_map(|class| class.field(name)))
    }

    /// The methods called `name`, declared or inherited, overriding ones first.
    pub fn methods(&self, class: Class<'a>, name: &'a str) -> Rc<Vec<Method<'a>>> {
        self.methods
            .get((class, name), || Rc::new(self.supertypes(class).flat_map(|class| class.methods(name)).collect()))
    }

    /// The classes from which a static import may bring `name` to `at`.
    pub fn static_imports(&self, name: &'a str, at: Node<'a>) -> impl Iterator<Item = Class<'a>> {
        let imports = imports(at).filter(|(import, _)| import.text().contains("static "));
        imports.filter_map(move |(import, path)| self.class(imported_from(import, path, name)?, import))
    }

    /// Whether a variable keeps the value it has once its object is constructed, as far as its own file shows.
    pub fn is_stable(&self, variable: Variable<'a>) -> bool {
        let find = || {
            let outside_constructors =
                |node: &Node<'_>| !node.ancestors().any(|above| above.kind() == "constructor_body");
            let targets =
                variable.declarator.root().descendants().filter_map(Node::assigned).filter(outside_constructors);
            Rc::new(targets.map(|target| target.child("field").unwrap_or(target).text()).collect())
        };
        variable.is_final
            || !self.reassigned.get(variable.declarator.file(), find).contains(variable.declarator.text_of("name"))
    }

    /// The class of the object that a variable's own class first makes for it.
    pub fn made_for(&self, variable: Variable<'a>) -> Option<Type<'a>> {
        self.made.get(variable.declarator, || {
            let name = variable.declarator.text_of("name");
            let assigns =
                |node: &Node<'_>| node.assigned().is_some_and(|to| to.child("field").unwrap_or(to).text() == name);
            let assigned = variable.class.0.descendants().filter(assigns).filter_map(|node| node.child("right"));
            variable.declarator.child("value").into_iter().chain(assigned).find_map(Type::made_by)
        })
    }

    fn supertypes(&self, class: Class<'a>) -> impl Iterator<Item = Class<'a>> {
        let interfaces = self.lineage(class).flat_map(Class::implements).filter_map(|written| self.class_of(written));
        self.lineage(class).chain(interfaces)
    }

    fn member_class(&self, class: Class<'a>, name: &str) -> Option<Class<'a>> {
        let members = self.lineage(class).flat_map(Class::members);
        members.filter_map(Class::at).find(|member| member.0.text_of("name") == name)
    }

    fn simple_class(&self, name: &'a str, at: Node<'a>) -> Option<Class<'a>> {
        for scope in at.ancestors() {
            let parameters = scope.child("type_parameters").into_iter().flat_map(Node::children);
            if let Some(parameter) =
                parameters.into_iter().find(|node| node.first().is_some_and(|first| first.text() == name))
            {
                return self.class_of(Type::written(parameter.children_of_kind("type_bound").next()?.first()?));
            }
            let declared = scope.children().filter_map(Class::at).find(|class| class.0.text_of("name") == name);
            let inherited = || {
                let class = Class::at(scope.parent().filter(|_| scope.kind() == "class_body")?)?;
                self.member_class(self.class_of(class.extends()?)?, name)
            };
            if let Some(class) = declared.or_else(inherited) {
                return Some(class);
            }
        }
        if let Some((_, path)) = imports(at).find(|(_, path)| path.rsplit('.').next() == Some(name)) {
            return self.qualified_class(path, at);
        }
        self.program.top_level(package(at), name, at.file()).or_else(|| {
            let mut scopes = imports(at).filter_map(|(import, path)| imported_from(import, path, name));
            scopes.find_map(|scope| self.qualified_class(&format!("{scope}.{name}"), at))
        })
    }

    fn qualified_class(&self, path: &str, at: Node<'a>) -> Option<Class<'a>> {
        path.match_indices('.').find_map(|(dot, _)| {
            let mut names = path[dot + 1..].split('.');
            let top = self.program.top_level(&path[..dot], names.next()?, at.file())?;
            names.try_fold(top, |class, name| self.member_class(class, name))
        })
    }
}

/// Each import of the file that holds `node`, with its path less any `.*`.
fn imports(node: Node<'_>) -> impl Iterator<Item = (Node<'_>, &str)> {
    node.root().children_of_kind("import_declaration").filter_map(|import| Some((import, import.first()?.text())))
}

/// The package or class in which an import would find `name`.
fn imported_from<'a>(import: Node<'a>, path: &'a str, name: &str) -> Option<&'a str> {
    if import.children_of_kind("asterisk").next().is_some() {
        Some(path)
    } else {
        path.strip_suffix(name)?.strip_suffix('.')
    }
}
