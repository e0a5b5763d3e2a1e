//! The code that sets tasks up from outside.

use super::{Class, Lookup, Method, Node};

impl<'a> Lookup<'a> {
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
}

fn is_call_of<'a>(call: Node<'a>, method: Method<'a>) -> bool {
    call.called() == Some(method.node.text_of("name"))
        && method.accepts(call.arguments().count())
        && match call.child("object") {
            Some(object) => object.text() == method.class.0.text_of("name"),
            None => Class::around(call) == method.class,
        }
}
