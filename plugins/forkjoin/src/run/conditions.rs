//! Branch conditions: deciding them, and describing them with their boundary values.

use super::explore::{Goal, fingerprint};
use super::term::{Form, Term};
use super::{Eval, Machine};
use crate::java::Node;
use crate::report::{Boundary, BoundaryValue, Condition};

impl<'a> Machine<'_, 'a> {
    /// Whether a condition holds. Where that is open, `wish` settles it, or else the explorer does.
    pub(super) fn test(&mut self, node: Node<'a>, wish: Option<bool>) -> Eval<'a, bool> {
        let node = node.bare();
        self.nested(node, |machine| match (node.kind(), node.text_of("operator")) {
            ("binary_expression", "&&") => {
                Ok(machine.test_part(node, "left", wish)? && machine.test_part(node, "right", wish)?)
            }
            ("binary_expression", "||") => {
                Ok(machine.test_part(node, "left", wish)? || machine.test_part(node, "right", wish)?)
            }
            ("unary_expression", "!") => Ok(!machine.test_part(node, "operand", wish.map(|wish| !wish))?),
            _ => {
                let condition = machine.evaluate(node)?;
                Ok(machine.decide(condition, node, wish))
            }
        })
    }

    /// Tests the child of `node` in `role`. A missing condition holds.
    pub(super) fn test_part(&mut self, node: Node<'a>, role: &str, wish: Option<bool>) -> Eval<'a, bool> {
        node.child(role).map_or(Ok(true), |condition| self.test(condition, wish))
    }

    pub(super) fn decide(&mut self, condition: Term, node: Node<'a>, wish: Option<bool>) -> bool {
        self.narrow(condition);
        self.note_test(condition);
        if let Some(known) = self.facts.truth(&mut self.world.terms, condition) {
            return known;
        }
        let holds = wish.unwrap_or_else(|| self.choose(node));
        self.facts.assume(&mut self.world.terms, condition, holds);
        if self.is_noting() {
            let prefix = if node.parent().is_some_and(|parent| parent.kind() == "switch_label") { "case " } else { "" };
            let described = Condition::new(node.line(), format!("{prefix}{}", node.excerpt()), holds);
            let boundary = self.boundary(condition, holds);
            self.run.conditions.push(Condition { boundary, ..described });
        }
        holds
    }

    /// Asks the explorer. A branch counts anew for each caller and round, and when more tasks or locks are about.
    pub(super) fn choose(&mut self, node: Node<'a>) -> bool {
        let open = self.run.spawns.iter().filter(|spawn| spawn.is_open()).count().min(2);
        let lookup = &self.world.lookup;
        let callers = self.calls.iter().take_while(|call| lookup.is_concurrent(call.code)).count();
        let branch = fingerprint((node, &self.calls[..self.calls.len().min(callers + 1)], self.locks.len()));
        let progress = (callers == self.calls.len()).then_some((self.created.min(3), self.lap));
        self.explorer.choose(branch, (open, progress), self.frame.shown)
    }

    pub(super) fn note(&mut self, condition: impl FnOnce() -> Condition) {
        if self.is_noting() {
            self.run.conditions.push(condition());
        }
    }

    fn is_noting(&self) -> bool {
        self.frame.shown && self.explorer.goal == Goal::Paths
    }

    /// The value nearest to the other outcome at which a comparison of integers still gives this one.
    fn boundary(&mut self, condition: Term, holds: bool) -> Option<Boundary> {
        let (node, left, right) = *self.world.comparisons.get(&condition)?;
        let swapped = self.world.terms.constant(left).is_some();
        let (subject, limit, bound) = if swapped { ("right", "left", left) } else { ("left", "right", right) };
        let outwards = if swapped { -1 } else { 1 };
        let offset = match (node.text_of("operator"), holds) {
            ("<=" | ">=" | "==", true) | ("<" | ">" | "!=", false) => 0,
            ("<", true) | (">=", false) => -outwards,
            _ => outwards,
        };
        let value = match self.world.terms.constant(bound) {
            Some(bound) => BoundaryValue::Number(bound.checked_add(offset)?),
            None if matches!(self.world.terms.form(condition), Form::AtMostZero(_)) => {
                let suffix = ["- 1", "", "+ 1"][(offset + 1) as usize];
                BoundaryValue::Expression(format!("{} {suffix}", node.child(limit)?.excerpt()).trim_end().into())
            }
            None => return None,
        };
        Some(Boundary { expression: node.child(subject)?.excerpt(), value })
    }
}
