//! What a subtask starts from, so that it can be run later on its own.

use std::rc::Rc;

use super::explore::fingerprint;
use super::term::{Form, Term};
use super::{Machine, Start};

impl<'a> Machine<'_, 'a> {
    /// The index of `task`, with what it can reach, among the world's children.
    pub(super) fn child(&mut self, task: Term) -> usize {
        let reachable = self.heap.reachable(task);
        // The task may fill the empty collections that it is given.
        self.heap.members.retain(|holder, members| !members.is_empty() || !reachable.contains(holder));
        let (next, key) = (self.world.children.len(), fingerprint((&reachable, self.heap.fields_of(task))));
        let index = *self.world.child_ids.entry(key).or_insert(next);
        if index == next {
            let handed = reachable.iter().flat_map(|&value| self.world.terms.within(value)).collect();
            let mut start = Start { task, heap: self.heap.clone(), handed, is_generalised: false };
            start.heap.forget_initial_values(&self.world.terms, task);
            self.generalise(&mut start);
            self.world.children.push(Rc::new(start));
        }
        index
    }

    /// A midpoint, or a depth that counts up, is never zero. That keeps subtasks out of code meant for the root.
    pub(super) fn assume_parts_are_proper(&mut self) {
        for (_, value) in self.heap.fields_of(self.start.task) {
            let terms = &mut self.world.terms;
            let (parts, constant) = terms.linear(value);
            let halves = |part: Term| match terms.form(part) {
                Form::Operation("/" | ">>" | ">>>", operands) => {
                    let halved = terms.linear(operands[0]).0;
                    halved.len() > 1 && (parts.len() > 1 || halved.iter().all(|part| part.1 > 0))
                }
                _ => false,
            };
            let counts_up = constant > 0 && matches!(parts[..], [(_, 1)]);
            if counts_up || (constant >= 0 && parts.iter().any(|part| part.1 > 0 && halves(part.0))) {
                let positive = terms.less(Term::ZERO, value);
                self.facts.assume(terms, positive, true);
            }
        }
    }

    /// Forgets the numbers that change from one level of a recursion to the next, so that a subtask stands for all
    /// the levels below it.
    fn generalise(&mut self, child: &mut Start<'a>) {
        if self.world.class_of(child.task) != self.world.class_of(self.start.task) {
            return;
        }
        for (name, value) in self.heap.fields_of(child.task) {
            let terms = &mut self.world.terms;
            let own = self.start.heap.get(self.start.task, name).and_then(|own| terms.constant(own));
            if let (Some(own), Some(value)) = (own, terms.constant(value))
                && value != own
                && value != 0
            {
                child.is_generalised = true;
                let any = terms.make(Form::Field(child.task, name));
                child.heap.set(child.task, name, terms.plus(any, i64::from(value > own)));
            }
        }
    }
}
