//! What the local variables that a loop changes may be in any one of its rounds.

use super::term::{Form, Term};
use super::{Eval, Local, Machine};
use crate::java::Node;

/// How a loop changes a variable.
#[derive(Clone, Copy, PartialEq)]
enum Drift {
    /// Always one way: up (1) or down (-1), and by one at a time or by more.
    Steady {
        direction: i64,
        by_one: bool,
    },
    Any,
}

impl Drift {
    /// With a second change in the same round, after which the variable may have passed the loop's bound.
    fn and(self, other: Self) -> Self {
        match (self, other) {
            (Self::Steady { direction, .. }, Self::Steady { direction: also, .. }) if direction == also => {
                Self::Steady { direction, by_one: false }
            }
            _ => Self::Any,
        }
    }
}

impl<'a> Machine<'_, 'a> {
    /// Turns each variable that moves steadily into a counter, and forgets the others that the loop changes.
    pub(super) fn loosen(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let changes = self.changes(node);
        let mut values = Vec::new();
        for &(local, drift) in &changes {
            let Local { name, value: initial } = self.frame.locals[local];
            let Drift::Steady { direction, by_one } = drift else {
                values.push(self.unknown(node));
                continue;
            };
            let is_steady = |bound: &(Node<'a>, bool)| {
                let varies = |part: Node<'a>| {
                    part.assigned().is_some()
                        || changes.iter().any(|change| self.frame.locals[change.0].name == part.text())
                };
                by_one && !bound.0.descendants().any(varies)
            };
            let limit = node.child("condition").and_then(|test| bound(test, name, direction));
            let mut last = None;
            if let Some((bound, strict)) = limit.filter(is_steady) {
                let bound = self.evaluate(bound)?;
                last = Some(self.world.terms.plus(bound, -direction * i64::from(strict)));
            }
            let (least, greatest) = if direction > 0 { (Some(initial), last) } else { (last, Some(initial)) };
            let origin = self.origin(node);
            values.push(self.world.terms.make(Form::Counter(origin, least, greatest)));
        }
        changes.into_iter().zip(values).for_each(|((local, _), value)| self.replace(local, value));
        Ok(())
    }

    /// After a loop, nothing is known of where its counters stopped.
    pub(super) fn forget_counters(&mut self, node: Node<'a>) {
        for (local, _) in self.changes(node) {
            let (parts, _) = self.world.terms.linear(self.frame.locals[local].value);
            if parts.iter().any(|&(part, _)| self.is_counter(part)) {
                let value = self.unknown(node);
                self.replace(local, value);
            }
        }
    }

    pub(super) fn forget_changes(&mut self, node: Node<'a>) {
        for (local, _) in self.changes(node) {
            let value = self.unknown(node);
            self.replace(local, value);
        }
    }

    fn replace(&mut self, local: usize, value: Term) {
        let old = std::mem::replace(&mut self.frame.locals[local].value, value);
        self.world.note_type(value, self.type_of(old));
    }

    /// The local variables that a loop's rounds change.
    fn changes(&self, node: Node<'a>) -> Vec<(usize, Drift)> {
        let mut changes: Vec<(usize, Drift)> = Vec::new();
        for change in node.children().filter(|part| part.role() != "init").flat_map(Node::descendants) {
            let Some(local) = change.assigned().and_then(|target| self.local(target.text())) else { continue };
            match changes.iter_mut().find(|known| known.0 == local) {
                Some((_, known)) => *known = known.and(drift(change)),
                None => changes.push((local, drift(change))),
            }
        }
        changes
    }
}

pub fn assigns(code: Node<'_>, name: &str) -> bool {
    code.descendants().filter_map(Node::assigned).any(|target| target.text() == name)
}

fn drift(change: Node<'_>) -> Drift {
    let by_one = change.text_of("right") == "1";
    match change.text_of("operator") {
        "" => Drift::Steady { direction: if change.text().contains("++") { 1 } else { -1 }, by_one: true },
        "+=" => Drift::Steady { direction: 1, by_one },
        "-=" => Drift::Steady { direction: -1, by_one },
        _ => Drift::Any,
    }
}

/// The expression at which `condition` stops the variable `name`, and whether it stops short of it.
fn bound<'a>(condition: Node<'a>, name: &str, direction: i64) -> Option<(Node<'a>, bool)> {
    let mut open = vec![condition];
    while let Some(test) = open.pop().map(Node::bare) {
        let (Some(left), Some(right)) = (test.child("left"), test.child("right")) else { continue };
        let operator = test.text_of("operator");
        let (lower, upper) = match operator {
            "&&" => {
                open.extend([right, left]);
                continue;
            }
            "<" | "<=" => (left, right),
            ">" | ">=" => (right, left),
            "!=" if direction > 0 => (left, right),
            _ => continue,
        };
        let (counter, limit) = if direction > 0 { (lower, upper) } else { (upper, lower) };
        if counter.text() == name {
            return Some((limit, !matches!(operator, "<=" | ">=")));
        }
    }
    None
}
