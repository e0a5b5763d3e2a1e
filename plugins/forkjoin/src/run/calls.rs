//! Calls: finding the method, following it into its source, and lambdas.

use std::rc::Rc;

use super::heap::Closure;
use super::term::{Form, Term};
use super::variables::Target;
use super::{Activation, Eval, Exit, Frame, Local, Machine};
use crate::java::{Class, Method, Node, Site, Type};

/// How many calls deep the source is followed.
const DEEPEST_CALL: usize = 12;

/// A call whose receiver and arguments have been evaluated.
#[derive(Clone, Copy)]
pub struct Call<'c, 'a> {
    pub receiver: Term,
    pub name: &'a str,
    pub arguments: &'c [Term],
    pub node: Node<'a>,
}

impl<'a> Machine<'_, 'a> {
    pub(super) fn call(&mut self, node: Node<'a>) -> Eval<'a> {
        let (name, lookup) = (node.text_of("name"), self.world.lookup.clone());
        let (receiver, class) = match node.child("object") {
            Some(object) => (self.evaluate(object)?, None),
            None => self.implicit_receiver(name, node),
        };
        let arguments = self.arguments(node)?;
        let call = Call { receiver, name, arguments: &arguments, node };
        if node.text_of("object") != "super" {
            return self.dispatch(call, class);
        }
        let inherited = lookup.lineage(self.frame.class).nth(1).map(|base| lookup.methods(base, name));
        match inherited.and_then(|methods| self.overload(&methods, &arguments)) {
            Some(method) => self.follow(method, call),
            None => self.model(call),
        }
    }

    pub(super) fn arguments(&mut self, node: Node<'a>) -> Eval<'a, Vec<Term>> {
        node.arguments().map(|argument| self.evaluate(argument)).collect()
    }

    pub(super) fn close_over(&mut self, node: Node<'a>) -> Eval<'a> {
        let receiver = match node.first().filter(|_| node.kind() == "method_reference") {
            Some(class) if class.kind().contains("type") => Some(self.class_named(Type::written(class).path(), node)),
            Some(object) => Some(self.evaluate(object)?),
            None => None,
        };
        let closure = self.allocate(node);
        self.heap.closures.insert(closure, Rc::new(Closure { node, frame: self.frame.clone(), receiver }));
        Ok(closure)
    }

    /// Calls a lambda, a method reference, or a function of which nothing is known.
    pub(super) fn apply(&mut self, function: Term, arguments: &[Term], node: Node<'a>) -> Eval<'a> {
        let Some(closure) = self.heap.closures.get(&function).cloned() else {
            arguments.iter().for_each(|&argument| self.hand_over(argument));
            return Ok(self.unknown(node));
        };
        let (code, mut frame) = (closure.node, closure.frame.clone());
        frame.shown = self.frame.shown && self.handles_tasks(code);
        if let Some(receiver) = closure.receiver {
            return self.called(node, code, frame, |machine| machine.apply_reference(code, receiver, arguments));
        }
        let parameters = self.parameters(Method { node: code, class: frame.class }, arguments, node);
        for (position, given) in parameters.into_iter().enumerate() {
            let value = if position < arguments.len() { given.value } else { self.unknown(code) };
            frame.locals.push(Local { value, ..given });
        }
        self.called(node, code, frame, |machine| match code.child("body") {
            Some(body) if body.kind() == "block" => machine.execute(body).map(|()| Term::NULL),
            _ => machine.evaluate_part(code, "body"),
        })
    }

    /// Does `work` as the body of `code`, unless that is already being run.
    pub(super) fn called(
        &mut self,
        at: Node<'a>,
        code: Node<'a>,
        frame: Frame<'a>,
        work: impl FnOnce(&mut Self) -> Eval<'a>,
    ) -> Eval<'a> {
        let recursive = self.calls.iter().any(|call| call.code == code);
        if recursive || self.calls.len() == DEEPEST_CALL {
            if !recursive {
                self.world.problem(at.site(), format!("calls are not followed more than {DEEPEST_CALL} deep"));
            }
            self.work += 1;
            frame.locals.iter().for_each(|local| self.hand_over(local.value));
            return Ok(self.unknown(at));
        }
        for (line, message) in self.world.lookup.program.errors(code.file()) {
            if (code.line()..=code.last_line()).contains(line) {
                self.world.problem(Site { file: code.file(), line: *line }, message);
            }
        }
        self.calls.push(Activation { at, code });
        let result = self.inside(frame, work);
        self.calls.pop();
        if let Err(Exit::Return(value, _)) = result { Ok(value) } else { result }
    }

    /// The method that suits the arguments best; of equals, the first.
    pub(super) fn overload(&self, methods: &[Method<'a>], arguments: &[Term]) -> Option<Method<'a>> {
        let mismatches = |method: &Method<'a>| {
            let each = method.parameters().zip(arguments).map(|(parameter, &given)| self.mismatch(parameter, given));
            each.sum::<usize>() + usize::from(method.is_variadic())
        };
        let suitable: Vec<Method<'a>> =
            methods.iter().copied().filter(|method| method.accepts(arguments.len())).collect();
        if let [only] = suitable[..] { Some(only) } else { suitable.into_iter().min_by_key(mismatches) }
    }

    pub(super) fn parameters(&mut self, method: Method<'a>, arguments: &[Term], node: Node<'a>) -> Vec<Local<'a>> {
        let count = method.parameters().count();
        let mut values = arguments.to_vec();
        let passes_array = values.len() == count
            && values.last().and_then(|&last| self.type_of(last)).is_some_and(|last| last.dimensions > 0);
        if method.is_variadic() && !passes_array {
            let rest = values.split_off((count - 1).min(values.len()));
            let (array, length) = (self.list_of(&rest, node), self.world.terms.number(rest.len() as i64));
            self.heap.set(array, "length", length);
            values.push(array);
        }
        values.resize(count, Term::NULL);
        for (parameter, &value) in method.parameters().zip(&values) {
            self.world.note_type(value, Type::declared(parameter));
        }
        method.parameter_names().zip(values).map(|(name, value)| Local { name, value }).collect()
    }

    /// How badly an argument suits a parameter; 0 if nothing speaks against it.
    fn mismatch(&self, parameter: Node<'a>, argument: Term) -> usize {
        let Some(wanted) = Type::declared(parameter) else { return 0 };
        let Some(given) = self.type_of(argument) else {
            let is_computed = matches!(self.world.terms.form(argument), Form::Sum(..) | Form::Operation(..));
            return usize::from(wanted.is_primitive() != is_computed);
        };
        usize::from(given.name != wanted.name) + 2 * usize::from(given.dimensions != wanted.dimensions)
    }

    /// The object, and the class in whose text the method is found, for a call that names no object.
    fn implicit_receiver(&mut self, name: &'a str, node: Node<'a>) -> (Term, Option<Class<'a>>) {
        let (lookup, enclosing) = (self.world.lookup.clone(), self.enclosing());
        let declaring = enclosing.iter().find(|(class, _)| !lookup.methods(*class, name).is_empty());
        let imported = || lookup.static_imports(name, node).find(|&class| !lookup.methods(class, name).is_empty());
        if let Some(&(class, object)) = declaring {
            return (object, Some(class));
        }
        if let Some(class) = imported() {
            return (self.world.terms.make(Form::Class(class)), None);
        }
        let task = enclosing.into_iter().find(|&(class, _)| lookup.task_kind(class).is_some());
        (task.map_or(self.frame.this, |(_, object)| object), None)
    }

    fn dispatch(&mut self, call: Call<'_, 'a>, lexical: Option<Class<'a>>) -> Eval<'a> {
        let Call { receiver, name, arguments, node } = call;
        if self.heap.closures.contains_key(&receiver) {
            return self.apply(receiver, arguments, node);
        }
        let lookup = self.world.lookup.clone();
        let named = if let Form::Class(class) = *self.world.terms.form(receiver) { Some(class) } else { None };
        let class = named.or_else(|| self.world.class_of(receiver)).filter(|class| !class.is_in_library());
        let runs_task = name == "compute" && arguments.is_empty() && self.is_task(receiver);
        let find = |class: Class<'a>| self.overload(&lookup.methods(class, name), arguments);
        let Some(method) = class.and_then(find).or_else(|| lexical.and_then(find)).filter(|_| !runs_task) else {
            let is_accessor = |record: &Class<'a>| {
                arguments.is_empty() && record.components().any(|component| component.text_of("name") == name)
            };
            return match class.filter(is_accessor) {
                Some(record) => self.load(Target::Field(receiver, name, lookup.field(record, name)), node),
                None => self.model(call),
            };
        };
        // A method whose body is not known may complete its task.
        self.run.completion.settled |= method.body().is_none() && receiver == self.start.task;
        let result = if method.body().is_some() { self.follow(method, call)? } else { self.model(call)? };
        self.world.note_type(result, Type::declared(method.node));
        Ok(result)
    }

    fn follow(&mut self, method: Method<'a>, call: Call<'_, 'a>) -> Eval<'a> {
        let Some(body) = method.body() else { return self.model(call) };
        let handles_tasks = self.handles_tasks(body);
        self.work += usize::from(!handles_tasks);
        let locals = self.parameters(method, call.arguments, call.node);
        let frame =
            Frame { this: call.receiver, class: method.class, locals, shown: self.frame.shown && handles_tasks };
        let is_running = |task: &&Term| self.run.spawns.iter().any(|spawn| spawn.is_open() && spawn.task == **task);
        self.keepers.extend(call.arguments.iter().filter(is_running).map(|&task| (call.receiver, task)));
        let lock = self.lock_for(method, call.receiver);
        let result = self.called(call.node, method.node, frame, |machine| {
            machine.holding(lock, |machine| machine.execute(body).map(|()| Term::NULL))
        });
        if handles_tasks && call.receiver != self.start.task && waits_in_a_loop(body) {
            // How many tasks an object keeps is seldom known, so such a loop is trusted to wait for them all.
            let mut kept = self.heap.reachable(call.receiver);
            kept.extend(self.keepers.iter().filter(|(keeper, _)| *keeper == call.receiver).map(|(_, task)| task));
            self.dismiss(|spawn| kept.contains(&spawn.task));
        }
        result
    }

    fn apply_reference(&mut self, reference: Node<'a>, receiver: Term, arguments: &[Term]) -> Eval<'a> {
        let name = reference.called().unwrap_or("");
        let call = Call { receiver, name, arguments, node: reference };
        let is_static = match *self.world.terms.form(receiver) {
            Form::Class(_) | Form::External(_) if name == "new" => {
                return self.instantiate(Type::written(reference.first().unwrap_or(reference)), arguments, reference);
            }
            Form::Class(class) => {
                let methods = self.world.lookup.methods(class, name);
                methods.iter().any(|method| method.node.has_modifier("static") && method.accepts(arguments.len()))
            }
            Form::External(_) => name == "adapt",
            _ => return self.dispatch(call, None),
        };
        match arguments.split_first().filter(|_| !is_static) {
            Some((&receiver, arguments)) => self.dispatch(Call { receiver, arguments, ..call }, None),
            None => self.dispatch(call, None),
        }
    }

    /// A call whose source is not at hand.
    fn model(&mut self, call: Call<'_, 'a>) -> Eval<'a> {
        for model in [Self::task_call, Self::completer_call, Self::stream_call] {
            if let Some(result) = model(self, call)? {
                return Ok(result);
            }
        }
        self.library_call(call)
    }
}

fn waits_in_a_loop(body: Node<'_>) -> bool {
    let waits = |node: Node<'_>| {
        matches!(node.called(), Some("get" | "join" | "quietlyJoin")) && node.arguments().next().is_none()
    };
    let is_loop = |node: &Node<'_>| {
        matches!(node.kind(), "while_statement" | "do_statement" | "for_statement" | "enhanced_for_statement")
    };
    body.descendants().filter(is_loop).any(|repeated| repeated.descendants().any(waits))
}
