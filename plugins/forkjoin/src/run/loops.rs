//! Loops. One that handles tasks is unrolled, so that each task is an object of its own. Any other is run once, with
//! its counters standing for all their values.

use super::term::{Form, Term};
use super::{Eval, Exit, Machine};
use crate::java::{Node, Type};
use crate::report::{Condition, StepKind};

/// The rounds after which a loop of unknown length is left.
const ROUNDS: u32 = 2;
/// The rounds after which even a loop of known length is cut short.
const KNOWN_ROUNDS: u32 = 4;
/// The most known members that are visited one by one when they are not tasks.
const FEW: usize = 8;

/// What a loop or stream goes over.
#[derive(Clone, Copy)]
pub enum Items {
    Of(Term),
    /// The numbers from the first up to, but not including, the second.
    Range(Term, Term),
}

/// Does one round for an item, and says whether to go on.
pub(super) type Round<'r, 'w, 'a> = &'r mut dyn FnMut(&mut Machine<'w, 'a>, Term) -> Eval<'a, bool>;

impl<'w, 'a> Machine<'w, 'a> {
    pub(super) fn repeat(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        for init in node.children_as("init") {
            if init.kind() == "local_variable_declaration" {
                self.declare_all(init)?
            } else {
                self.evaluate(init).map(drop)?
            }
        }
        if self.handles_tasks(node) { self.unroll(node) } else { self.summarise(node) }
    }

    pub(super) fn for_each(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let source = self.evaluate_part(node, "value")?;
        let unrolled = self.handles_tasks(node);
        if !unrolled && !self.heap.members.contains_key(&source) {
            self.loosen(node)?;
        }
        let finished = self.each(Items::Of(source), unrolled, node, &mut |machine, item| {
            machine.branch(node, Some(true));
            machine.scoped(|machine| {
                machine.declare(node.text_of("name"), item, Type::declared(node));
                machine.round(node)
            })
        })?;
        self.forget_counters(node);
        if finished {
            self.branch(node, Some(false));
        }
        Ok(())
    }

    /// Does a round for each item, and says whether it came to the end of them.
    pub(super) fn each(
        &mut self,
        items: Items,
        unrolled: bool,
        node: Node<'a>,
        round: Round<'_, 'w, 'a>,
    ) -> Eval<'a, bool> {
        let size = match items {
            Items::Range(from, to) => self.world.terms.minus(to, from),
            Items::Of(source) => {
                self.touch_all(source, false, node);
                if let Some(members) = self.members(source).filter(|members| unrolled || members.len() <= FEW) {
                    return members.into_iter().try_fold(true, |going, member| Ok(going && round(self, member)?));
                }
                self.size(source)
            }
        };
        let (noted, first_step) = (self.run.conditions.len(), self.run.steps.len());
        let (mut rounds, mut going) = (0, true);
        while going && (unrolled || rounds == 0) {
            let index = self.world.terms.number(rounds.into());
            let more = self.world.terms.less(index, size);
            if !self.quietly(rounds, |machine| Ok(machine.decide(more, node, (rounds >= ROUNDS).then_some(false))))? {
                break;
            }
            if rounds == ROUNDS {
                self.cut_short(first_step);
                break;
            }
            rounds += 1;
            self.note_rounds(node, noted, rounds);
            let index = if unrolled { index } else { self.counter_below(size, node) };
            let item = match items {
                Items::Of(source) => self.element(source, index),
                Items::Range(from, _) => self.world.terms.binary("+", from, index),
            };
            going = self.in_summary(!unrolled, |machine| round(machine, item))?;
        }
        self.note_rounds(node, noted, rounds);
        Ok(going)
    }

    pub(super) fn handles_tasks(&self, code: Node<'a>) -> bool {
        let gets = || code.descendants().any(|node| node.called() == Some("get") && node.arguments().next().is_none());
        self.world.lookup.is_concurrent(code) || (self.run.spawns.iter().any(|spawn| spawn.is_open()) && gets())
    }

    fn unroll(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let (noted, first_step, choices) = (self.run.conditions.len(), self.run.steps.len(), self.explorer.position());
        for rounds in 0.. {
            self.note_rounds(node, noted, rounds);
            if rounds > 0 || node.kind() != "do_statement" {
                let goes_on = self.quietly(rounds, |machine| {
                    machine.test_part(node, "condition", (rounds >= ROUNDS).then_some(false))
                })?;
                let limit = if self.explorer.position() == choices { KNOWN_ROUNDS } else { ROUNDS };
                if is_endless(node) && rounds > limit {
                    return Err(Exit::Stop);
                }
                let cut = goes_on && rounds >= limit && !is_endless(node);
                self.branch(node, Some(goes_on && !cut));
                if cut {
                    self.cut_short(first_step);
                }
                if cut || !goes_on {
                    break;
                }
            }
            self.note_rounds(node, noted, rounds + 1);
            if !self.round(node)? {
                break;
            }
        }
        Ok(())
    }

    fn summarise(&mut self, node: Node<'a>) -> Eval<'a, ()> {
        let (noted, before) = (self.run.conditions.len(), self.frame.locals.clone());
        let entered = node.kind() == "do_statement" || self.quietly(0, |machine| machine.enters(node))?;
        self.note_rounds(node, noted, entered.into());
        if node.kind() == "do_statement" {
            self.loosen(node)?;
        } else {
            self.branch(node, Some(entered));
        }
        if !entered {
            let assigned_by_test =
                |name| node.child("condition").is_some_and(|test| super::counters::assigns(test, name));
            let restored = self.frame.locals.iter_mut().zip(before).filter(|(local, _)| !assigned_by_test(local.name));
            restored.for_each(|(local, old)| *local = old);
            return Ok(());
        }
        let mut going = self.in_summary(true, |machine| machine.round(node))?;
        if going && is_endless(node) {
            // The loop's head must lead to the round that leaves it as well as to one that does not.
            self.branch(node, Some(true));
            self.forget_changes(node);
            going = self.in_summary(true, |machine| machine.round(node))?;
            if going {
                return Err(Exit::Stop);
            }
        }
        if going && node.kind() == "do_statement" {
            self.quietly(1, |machine| machine.test_part(node, "condition", Some(false)))?;
        }
        self.forget_counters(node);
        if going {
            self.branch(node, Some(false));
        }
        Ok(())
    }

    /// Whether a loop is entered, leaving its variables as they are in any one of its rounds.
    fn enters(&mut self, node: Node<'a>) -> Eval<'a, bool> {
        let is_simple = |test: &Node<'a>| {
            let pure =
                |part: Node<'a>| part.assigned().is_none() && matches!(part.called(), None | Some("size" | "length"));
            test.descendants().all(pure)
        };
        let first = node.child("condition").filter(is_simple).map(|test| self.test(test, None)).transpose()?;
        if first == Some(false) {
            return Ok(false);
        }
        self.loosen(node)?;
        // The counters' bounds already say what the condition does.
        let narrowed = self.narrowed.len();
        let holds = self.test_part(node, "condition", first)?;
        self.narrowed.truncate(narrowed);
        Ok(holds || first.is_some())
    }

    /// Runs a loop's body and update, and says whether the loop goes on.
    fn round(&mut self, node: Node<'a>) -> Eval<'a, bool> {
        let label =
            node.parent().filter(|parent| parent.kind() == "labeled_statement").and_then(Node::first).map(Node::text);
        match self.execute_part(node, "body") {
            Err(Exit::Break(None)) => return Ok(false),
            Err(Exit::Continue(target)) if target.is_none() || target == label => {}
            result => result?,
        }
        node.children_as("update").try_for_each(|update| self.evaluate(update).map(drop))?;
        Ok(true)
    }

    /// The rounds that are left out would have joined the remaining tasks, if those that were run joined any.
    fn cut_short(&mut self, first_step: usize) {
        self.run.completion.settled = true;
        if self.run.steps[first_step..].iter().any(|step| step.kind == StepKind::Join) {
            self.dismiss(|spawn| spawn.start < first_step);
        }
    }

    fn counter_below(&mut self, size: Term, node: Node<'a>) -> Term {
        let (origin, last) = (self.origin(node), self.world.terms.plus(size, -1));
        self.world.terms.make(Form::Counter(origin, Some(Term::ZERO), Some(last)))
    }

    fn in_summary<T>(&mut self, summary: bool, work: impl FnOnce(&mut Self) -> Eval<'a, T>) -> Eval<'a, T> {
        self.summarising += usize::from(summary);
        let result = work(self);
        self.summarising -= usize::from(summary);
        result
    }

    /// Tests a loop's condition without listing it, as the number of rounds says it all.
    fn quietly(&mut self, rounds: u32, test: impl FnOnce(&mut Self) -> Eval<'a, bool>) -> Eval<'a, bool> {
        let noted = self.run.conditions.len();
        self.lap = rounds;
        let result = test(self);
        self.lap = 0;
        self.run.conditions.truncate(noted);
        result
    }

    /// Sets the number of rounds in the loop's entry among the conditions, which is at index `noted`.
    fn note_rounds(&mut self, node: Node<'a>, noted: usize, rounds: u32) {
        if self.run.conditions.len() == noted {
            self.note(|| {
                let subject = ["condition", "value", "object"].into_iter().find_map(|role| node.child(role));
                let each = if node.child("condition").is_some() { "" } else { "each of " };
                let text = subject.map_or("true".into(), |subject| format!("{each}{}", subject.bare().excerpt()));
                Condition::new(node.site().line, text, false)
            });
        }
        if let Some(condition) = self.run.conditions.get_mut(noted).filter(|_| self.frame.shown) {
            (condition.holds, condition.rounds) = (rounds > 0, Some(rounds));
        }
    }
}

fn is_endless(node: Node<'_>) -> bool {
    node.child("condition").is_none_or(|condition| condition.bare().kind() == "true")
}
