//! `try`, and the points inside it at which an exception may arise.

use super::{Eval, Exit, Machine};
use crate::java::{Node, Type};
use crate::report::Condition;

impl<'a> Machine<'_, 'a> {
    pub(super) fn attempt(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let catches = usize::from(node.children_of_kind("catch_clause").next().is_some());
        let points = self.throw_points;
        self.handlers += catches;
        let mut result = self.scoped(|machine| machine.guarded(node));
        // A handler is reached even if nothing in the body is known to throw.
        if catches > 0 && points == self.throw_points && !matches!(result, Err(Exit::Throw(_) | Exit::Stop)) {
            result = self.may_throw(node).and(result);
        }
        self.handlers -= catches;
        if let Err(Exit::Throw(exception)) = result
            && let Some(handler) = self.handler(node, exception)
        {
            result = self.scoped(|machine| machine.handle(handler));
            if exception.is_none() {
                // The normal paths tell whether the tasks are joined; that this one skipped some joins is no news.
                self.dismiss(|_| true);
            }
        }
        match node.children_of_kind("finally_clause").next().and_then(Node::first) {
            Some(cleanup) if !matches!(result, Err(Exit::Stop)) => self.execute(cleanup).and(result),
            _ => result,
        }
    }

    /// Lets `node` throw, if something would catch that. One exception a run is enough to reach each handler.
    pub(super) fn may_throw(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        self.throw_points += 1;
        if self.handlers == 0 || self.run.threw || self.choose(node) {
            return Ok(());
        }
        self.run.threw = true;
        let what = if node.kind().starts_with("try") { "the try block".into() } else { node.excerpt() };
        self.note(|| Condition::new(node.site().line, format!("{} throws", what.trim_end_matches(';')), true));
        Err(Exit::Throw(None))
    }

    fn guarded(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let resources = || node.child("resources").into_iter().flat_map(Node::children);
        for resource in resources().filter(|resource| resource.child("value").is_some()) {
            self.simple(resource, |machine| machine.initialise(resource))?;
        }
        let result = self.execute_part(node, "body");
        if resources().any(|resource| resource.text().contains("ForkJoinPool")) {
            self.dismiss(|_| true);
        }
        result
    }

    fn handler(&mut self, node: Node<'a>, exception: Option<Type<'a>>) -> Option<Node<'a>> {
        let handlers: Vec<Node<'a>> = node.children_of_kind("catch_clause").collect();
        let Some(exception) = exception else {
            let (&last, others) = handlers.split_last()?;
            return Some(others.iter().copied().find(|&handler| self.choose(handler)).unwrap_or(last));
        };
        let lookup = self.world.lookup.clone();
        let classes = lookup.class_of(exception).into_iter().flat_map(|class| lookup.lineage(class));
        let mut names: Vec<&str> = classes.filter_map(|class| class.extends()).map(|base| base.name).collect();
        names.extend([exception.name, "Throwable", "Exception", "RuntimeException"]);
        let catches = |handler: &Node<'a>| {
            handler.first().is_some_and(|caught| caught.descendants().any(|part| names.contains(&part.text())))
        };
        handlers.into_iter().find(catches)
    }

    fn handle(&mut self, handler: Node<'a>) -> Eval<'a, ()> {
        let exception = self.unknown(handler);
        self.declare(handler.first().map_or("", |parameter| parameter.text_of("name")), exception, None);
        self.branch(handler, None);
        self.execute_part(handler, "body")
    }
}
