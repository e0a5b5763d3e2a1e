//! Which code handles tasks, and which sets them up from outside.

use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::{Class, Lookup, Method, Node, Type};

impl<'a> Lookup<'a> {
    /// Whether running `code` may create, start or wait for a task.
    pub fn is_concurrent(&self, code: Node<'a>) -> bool {
        self.concurrent.get(code, || {
            let local = self.concurrent_methods(code.file());
            code.descendants().any(|node| {
                let Some(name) = node.called() else { return self.handles_task(node) };
                let qualifier =
                    node.first().filter(|first| first.role() != "name" && first.text().starts_with(char::is_uppercase));
                let helper = || self.class(qualifier?.text(), node);
                self.handles_task(node)
                    || local.contains(name)
                    || helper().is_some_and(|class| self.concurrent_methods(class.0.file()).contains(name))
            })
        })
    }

    /// The methods and constructors of a file that decide what a computation's tasks share.
    pub fn launchers(&self, file: u32) -> Vec<Method<'a>> {
        let names = self.methods_reaching(file, |node| self.creates_task(node));
        let launches =
            |node: Node<'a>| self.creates_task(node) || node.called().is_some_and(|name| names.contains(name));
        let is_launcher = |method: &Method<'a>| {
            let (code, in_task) = (method.node, self.task_kind(method.class).is_some());
            if in_task && code.kind() == "constructor_declaration" {
                // One that passes on to another is how a root task gets its defaults.
                return code.descendants().any(|node| node.role() == "constructor" && node.kind() == "this");
            }
            (!in_task || code.has_modifier("static")) && code.descendants().any(launches)
        };
        let is_code = |node: &Node<'a>| matches!(node.kind(), "method_declaration" | "constructor_declaration");
        let methods = self
            .program
            .root(file)
            .descendants()
            .filter(is_code)
            .map(|node| Method { node, class: Class::around(node) });
        let all: Vec<Method<'a>> = methods.filter(is_launcher).collect();
        // One that another calls is run from there, where more is known of its arguments.
        let calls: Vec<_> = all
            .iter()
            .flat_map(|&caller| {
                caller.node.descendants().filter(|&node| launches(node)).map(move |call| (caller, call))
            })
            .collect();
        let is_called =
            |method: Method<'a>| calls.iter().any(|&(caller, call)| caller != method && is_call_of(call, method));
        all.into_iter().filter(|&method| !is_called(method)).collect()
    }

    fn handles_task(&self, node: Node<'a>) -> bool {
        match node.called() {
            Some("fork" | "join" | "quietlyJoin" | "quietlyInvoke" | "compute") => node.arguments().next().is_none(),
            Some("invoke" | "invokeAll" | "submit" | "tryUnfork" | "adapt") => true,
            _ => self.creates_task(node),
        }
    }

    fn creates_task(&self, node: Node<'a>) -> bool {
        let class = match node.kind() {
            "object_creation_expression" => node.child("type"),
            "method_reference" if node.called() == Some("new") => node.first(),
            _ => None,
        };
        let kind = |made: Type<'a>| self.framework_kind(made).or_else(|| self.task_kind(self.class_of(made)?));
        class.map(Type::written).and_then(kind).is_some()
    }

    fn concurrent_methods(&self, file: u32) -> Rc<HashSet<&'a str>> {
        self.concurrent_methods.get(file, || Rc::new(self.methods_reaching(file, |node| self.handles_task(node))))
    }

    /// The names of a file's methods that hold a `wanted` node or call one that does.
    fn methods_reaching(&self, file: u32, wanted: impl Fn(Node<'a>) -> bool) -> HashSet<&'a str> {
        let mut callers: HashMap<&str, Vec<&str>> = HashMap::default();
        let mut open = Vec::new();
        for method in self.program.root(file).descendants().filter(|node| node.kind() == "method_declaration") {
            let name = method.text_of("name");
            method
                .descendants()
                .filter_map(Node::called)
                .for_each(|called| callers.entry(called).or_default().push(name));
            open.extend(method.descendants().any(&wanted).then_some(name));
        }
        let mut names = HashSet::default();
        while let Some(name) = open.pop() {
            // `compute` is told from `Map.compute` by its arguments, and not by name.
            if name != "compute" && names.insert(name) {
                open.extend(callers.remove(name).unwrap_or_default());
            }
        }
        names
    }
}

fn is_call_of<'a>(call: Node<'a>, method: Method<'a>) -> bool {
    call.called() == Some(method.node.text_of("name"))
        && method.accepts(call.arguments().count())
        && match call.child("object") {
            Some(object) => object.text() == method.class.0.text_of("name"),
            None => Class::around(call) == method.class,
        }
}
