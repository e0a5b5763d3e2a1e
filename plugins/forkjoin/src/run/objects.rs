//! Creating objects and arrays.

use super::heap::{COMPLETER, OUTER, Stored};
use super::library::Family;
use super::term::{Form, Term};
use super::{Eval, Frame, Machine};
use crate::java::{Class, Method, Node, Type};

impl<'a> Machine<'_, 'a> {
    pub(super) fn create(&mut self, node: Node<'a>) -> Eval<'a> {
        let Some(written) = node.child("type").map(Type::written) else { return Ok(self.unknown(node)) };
        let arguments = self.arguments(node)?;
        self.instantiate(Class::at(node).map_or(written, Type::of), &arguments, node)
    }

    pub(super) fn instantiate(&mut self, written: Type<'a>, arguments: &[Term], node: Node<'a>) -> Eval<'a> {
        let object = self.allocate(node);
        let class = self.world.lookup.class_of(written).filter(|class| !class.is_in_library());
        self.world.actual.insert(object, class.map_or(Type { exact: true, ..written }, Type::of));
        self.world.note_type(object, Some(written));
        let Some(class) = class else {
            self.create_in_library(object, written, arguments, node);
            return Ok(object);
        };
        if let Some(outer) = self.surroundings(class, node) {
            self.heap.set(object, OUTER, outer);
        }
        self.created += usize::from(self.is_task(object));
        self.constructing.push(object);
        let (work, result) = (self.work, self.construct(class, object, arguments, node));
        self.work = work;
        self.constructing.pop();
        result.map(|()| object)
    }

    /// The value that a declarator gives its variable.
    pub(super) fn initial_value(&mut self, declarator: Node<'a>, declared: Option<Type<'a>>) -> Eval<'a> {
        match declarator.child("value") {
            Some(value) if value.kind() == "array_initializer" => self.create_array(value, declared),
            _ => self.evaluate_part(declarator, "value"),
        }
    }

    pub(super) fn create_array(&mut self, node: Node<'a>, of: Option<Type<'a>>) -> Eval<'a> {
        let array = self.allocate(node);
        let dimensions: usize = node.children_as("dimensions").map(|part| part.text().matches('[').count()).sum();
        let written = of.map(|of| Type { dimensions: of.dimensions + dimensions, ..of });
        self.world.note_type(array, written);
        let holds_objects = written.is_none_or(|of| of.dimensions <= 1 && of.name.starts_with(char::is_uppercase));
        if holds_objects {
            self.heap.members.insert(array, Vec::new());
        }
        let listed = Some(node).filter(|node| node.kind() == "array_initializer").or_else(|| node.child("value"));
        let mut length = None;
        for size in node.children_of_kind("dimensions_expr").filter_map(Node::first) {
            length = length.or(Some(self.evaluate(size)?));
        }
        let mut index = Term::ZERO;
        for element in listed.into_iter().flat_map(Node::children) {
            let value = self.evaluate(element)?;
            self.put(array, index, value);
            index = self.world.terms.plus(index, 1);
        }
        self.heap.set(array, "length", length.unwrap_or(index));
        Ok(array)
    }

    pub(super) fn is_made_here(&self, object: Term) -> bool {
        matches!(self.world.terms.form(object), Form::New(origin) if origin.task == self.start.task)
    }

    fn create_in_library(&mut self, object: Term, written: Type<'a>, arguments: &[Term], node: Node<'a>) {
        if !Family::of(written.name).is_some_and(Family::is_collection) {
            return;
        }
        let is_capacity = |&argument: &Term| {
            self.world.terms.linear(argument).0 != [(argument, 1)]
                || matches!(
                    self.world.terms.form(argument),
                    Form::Field(_, "length") | Form::Operation(..) | Form::Call("size", ..)
                )
                || self.type_of(argument).is_some_and(Type::is_integer)
        };
        let copied = arguments.first().filter(|argument| !is_capacity(argument));
        self.heap.members.insert(object, Vec::new());
        if let Some(&source) = copied {
            self.append_all(object, source, node);
        }
    }

    /// What an object of `class` made here sees around it: the captured variables, or the outer object.
    fn surroundings(&mut self, class: Class<'a>, node: Node<'a>) -> Option<Term> {
        let outer = class.outer().filter(|_| !class.0.has_modifier("static"))?;
        if class.is_local() && self.frame.class == outer {
            let scope = self.allocate(node);
            self.heap.set(scope, OUTER, self.frame.this);
            self.frame.locals.iter().for_each(|local| self.heap.set(scope, local.name, local.value));
            return Some(scope);
        }
        let (lookup, enclosing) = (self.world.lookup.clone(), self.enclosing());
        if class.is_local() {
            let (_, sibling) =
                enclosing.into_iter().find(|(other, _)| other.is_local() && other.outer() == Some(outer))?;
            return Some(self.outer_of(sibling));
        }
        enclosing
            .into_iter()
            .find(|&(other, _)| lookup.lineage(other).any(|base| base == outer))
            .map(|(_, object)| object)
    }

    pub(super) fn construct(
        &mut self,
        class: Class<'a>,
        object: Term,
        arguments: &[Term],
        node: Node<'a>,
    ) -> Eval<'a, ()> {
        let constructor = self.overload(&class.constructors().collect::<Vec<Method<'a>>>(), arguments);
        let code = constructor.map_or(class.0, |constructor| constructor.node);
        let locals = constructor.map(|constructor| self.parameters(constructor, arguments, node)).unwrap_or_default();
        let frame = Frame { this: object, class, locals, shown: false };
        let result = self.called(node, code, frame, |machine| {
            let body = constructor.and_then(Method::body);
            let explicit = body.and_then(|body| body.children_of_kind("explicit_constructor_invocation").next());
            let passed = match explicit {
                Some(explicit) => machine.arguments(explicit)?,
                None if class.is_anonymous() => arguments.to_vec(),
                None => Vec::new(),
            };
            match explicit.filter(|explicit| explicit.text_of("constructor") == "this") {
                Some(explicit) => machine.construct(class, object, &passed, explicit)?,
                None => machine.construct_base(class, object, &passed, explicit.unwrap_or(node))?,
            }
            if constructor.is_none() {
                for (component, &value) in class.components().zip(arguments) {
                    machine.heap.set(object, component.text_of("name"), value);
                }
            }
            body.map_or(Ok(()), |body| machine.execute(body)).map(|()| object)
        });
        result.map(drop)
    }

    /// Runs the superclass's constructor and then the class's own initialisers.
    fn construct_base(&mut self, class: Class<'a>, object: Term, arguments: &[Term], node: Node<'a>) -> Eval<'a, ()> {
        let is_reference =
            |declarator: &Node<'a>| Type::declared(*declarator).is_some_and(|declared| !declared.is_primitive());
        for declarator in class.members().flat_map(instance_fields).filter(is_reference) {
            self.heap.fields.insert((object, declarator.text_of("name")), Stored { value: Term::NULL, stable: false });
        }
        let base = self.world.lookup.lineage(class).nth(1);
        match base {
            Some(base) => self.construct(base, object, arguments, node)?,
            None if class.extends().is_some_and(|base| base.name == "CountedCompleter") => {
                self.heap.set(object, COMPLETER, arguments.first().copied().unwrap_or(Term::NULL));
                self.completing.extend((arguments.first() == Some(&self.start.task)).then_some(object));
            }
            None => {}
        }
        let frame = Frame { this: object, class, locals: Vec::new(), shown: false };
        self.inside(frame, |machine| machine.run_initialisers(class, object))
    }

    fn run_initialisers(&mut self, class: Class<'a>, object: Term) -> Eval<'a, ()> {
        for member in class.members() {
            if member.kind() == "block" {
                self.execute(member)?;
            }
            for declarator in instance_fields(member).filter(|declarator| declarator.child("value").is_some()) {
                let name = declarator.text_of("name");
                let value = self.initial_value(declarator, Type::declared(declarator))?;
                self.set_field(object, name, self.world.lookup.field(class, name), value, declarator);
            }
        }
        Ok(())
    }
}

/// The declarators of a class's member, if it declares fields that are not static.
fn instance_fields(member: Node<'_>) -> impl Iterator<Item = Node<'_>> {
    let declares_them = member.kind() == "field_declaration" && !member.has_modifier("static");
    member.children_as("declarator").filter(move |_| declares_them)
}
