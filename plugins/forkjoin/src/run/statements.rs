//! Statements.

use super::term::{Form, Term};
use super::{Eval, Exit, Machine};
use crate::java::{Node, Type};
use crate::report::StepKind;

impl<'a> Machine<'_, 'a> {
    pub(super) fn execute(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        self.nested(node, |machine| machine.statement(node))
    }

    /// Does `work`, and then forgets the variables that it declared.
    pub(super) fn scoped<T>(&mut self, work: impl FnOnce(&mut Self) -> Eval<'a, T>) -> Eval<'a, T> {
        let outside = self.frame.locals.len();
        let result = work(self);
        self.frame.locals.truncate(outside);
        result
    }

    pub(super) fn execute_part(&mut self, node: Node<'a>, role: &str) -> Eval<'a, ()> {
        node.child(role).map_or(Ok(()), |part| self.execute(part))
    }

    /// Evaluates the parts of a simple statement, which is a step unless a fork, call or join already stands for it.
    pub(super) fn simple<T>(&mut self, node: Node<'a>, work: impl FnOnce(&mut Self) -> Eval<'a, T>) -> Eval<'a, T> {
        let steps = self.run.steps.len();
        let result = work(self)?;
        let plain = self.run.steps.len() == steps;
        if self.frame.shown && (plain || self.has_shared_accesses()) {
            self.step(StepKind::Statement, node);
            if plain && self.handlers > 0 && node.descendants().any(|inner| inner.called().is_some()) {
                self.may_throw(node)?;
            }
        }
        Ok(result)
    }

    pub(super) fn branch(&mut self, node: Node<'a>, outcome: Option<bool>) {
        self.work += 1;
        if self.frame.shown {
            let step = self.step(StepKind::Branch, node);
            self.run.steps[step].outcome = outcome;
        }
    }

    pub(super) fn declare_all(&mut self, declaration: Node<'a>) -> Eval<'a, ()> {
        declaration.children_as("declarator").try_for_each(|declarator| self.initialise(declarator))
    }

    pub(super) fn initialise(&mut self, declarator: Node<'a>) -> Eval<'a, ()> {
        let declared = Type::declared(declarator);
        let value = self.initial_value(declarator, declared)?;
        self.declare(declarator.text_of("name"), value, declared);
        Ok(())
    }

    fn statement(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let label = || node.first().map(Node::text);
        match node.kind() {
            "block" | "constructor_body" => {
                self.scoped(|machine| node.children().try_for_each(|inner| machine.execute(inner)))
            }
            "local_variable_declaration" => self.simple(node, |machine| machine.declare_all(node)),
            "expression_statement" | "assert_statement" => self.operand(node).map(drop),
            "return_statement" => Err(Exit::Return(self.operand(node)?, node)),
            "yield_statement" => Err(Exit::Yield(self.operand(node)?)),
            "throw_statement" => {
                let exception = self.operand(node)?;
                self.run.threw = true;
                Err(Exit::Throw(Some(self.type_of(exception).unwrap_or(Type::library("Throwable")))))
            }
            "break_statement" => self.simple(node, |_| Ok(())).and(Err(Exit::Break(label()))),
            "continue_statement" => self.simple(node, |_| Ok(())).and(Err(Exit::Continue(label()))),
            "if_statement" => {
                let holds = self.test_part(node, "condition", None)?;
                self.branch(node, Some(holds));
                self.execute_part(node, if holds { "consequence" } else { "alternative" })
            }
            "for_statement" | "while_statement" | "do_statement" => self.scoped(|machine| machine.repeat(node)),
            "enhanced_for_statement" => self.for_each(node),
            "labeled_statement" => match node.children().nth(1).map(|inner| self.execute(inner)) {
                Some(Err(Exit::Break(target))) if target == label() => Ok(()),
                result => result.unwrap_or(Ok(())),
            },
            "switch_expression" => self.switch(node, false).map(drop),
            "try_statement" | "try_with_resources_statement" => self.attempt(node),
            "synchronized_statement" => {
                let monitor = self.operand(node)?;
                self.holding(Some(monitor), |machine| machine.execute_part(node, "body"))
            }
            "explicit_constructor_invocation" | "ERROR" => Ok(()),
            kind if kind.ends_with("_declaration") => Ok(()),
            _ => self.evaluate(node).map(drop),
        }
    }

    /// The value of a simple statement's expression.
    fn operand(&mut self, statement: Node<'a>) -> Eval<'a> {
        let evaluate = |machine: &mut Self| statement.first().map_or(Ok(Term::NULL), |value| machine.evaluate(value));
        if statement.kind() != "synchronized_statement" {
            return self.simple(statement, evaluate);
        }
        let monitor = evaluate(self)?;
        self.branch(statement, None);
        Ok(monitor)
    }

    pub(super) fn switch(&mut self, node: Node<'a>, has_value: bool) -> Eval<'a> {
        let subject = self.evaluate_part(node, "condition")?;
        let cases: Vec<Node<'a>> = node.child("body").into_iter().flat_map(Node::children).collect();
        let result = self.scoped(|machine| {
            let chosen = machine.select(subject, &cases, has_value)?;
            machine.branch(node, None);
            for &case in &cases[chosen..] {
                let mut statements = case.children().filter(|child| child.kind() != "switch_label");
                if case.kind() != "switch_rule" {
                    statements.try_for_each(|statement| machine.execute(statement))?;
                    continue;
                }
                return match statements.next() {
                    Some(value) if value.kind() == "expression_statement" => machine.operand(value),
                    body => body.map_or(Ok(()), |body| machine.execute(body)).map(|()| Term::NULL),
                };
            }
            Ok(Term::NULL)
        });
        match result {
            Err(Exit::Yield(value)) if has_value => Ok(value),
            Err(Exit::Break(None)) => Ok(Term::NULL),
            other => other,
        }
    }

    /// The index of the case at which a switch starts, or the number of cases if none applies.
    fn select(&mut self, subject: Term, cases: &[Node<'a>], has_value: bool) -> Eval<'a, usize> {
        let labels = cases
            .iter()
            .enumerate()
            .flat_map(|(index, case)| case.children_of_kind("switch_label").map(move |label| (index, label)));
        let (defaults, labels): (Vec<_>, Vec<_>) = labels.partition(|(_, label)| label.first().is_none());
        let tests: Vec<_> =
            labels.iter().flat_map(|&(index, label)| label.children().map(move |test| (index, test))).collect();
        let constants = self
            .world
            .class_of(subject)
            .map(|class| class.members().filter(|node| node.kind() == "enum_constant").count());
        let has_patterns = tests.iter().any(|(_, test)| test.kind() == "pattern");
        let exhaustive = defaults.is_empty() && (has_value || has_patterns || constants == Some(tests.len()));
        for (position, &(index, test)) in tests.iter().enumerate().filter(|(_, test)| test.1.kind() != "guard") {
            let matches = self.matches(subject, test)?;
            let last = (exhaustive && position + 1 == tests.len()).then_some(true);
            let guard =
                tests.get(position + 1).map(|next| next.1).filter(|next| next.kind() == "guard").and_then(Node::first);
            if self.decide(matches, test, last) && guard.map_or(Ok(true), |guard| self.test(guard, None))? {
                return Ok(index);
            }
        }
        Ok(defaults.first().map_or(cases.len(), |default| default.0))
    }

    fn matches(&mut self, subject: Term, test: Node<'a>) -> Eval<'a> {
        if let ("pattern", Some(pattern)) = (test.kind(), test.first()) {
            return Ok(self.bind(subject, pattern));
        }
        let value = self.evaluate(test)?;
        // An enum constant is named without its class.
        let is_constant = matches!(self.world.terms.form(value), Form::External(_));
        let value = if is_constant { self.world.terms.make(Form::Literal(test.text())) } else { value };
        Ok(self.world.terms.binary("==", subject, value))
    }
}
