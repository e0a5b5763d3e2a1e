//! `CountedCompleter`: a task completes when it has had one signal more than its pending count.

use super::calls::Call;
use super::heap::COMPLETER;
use super::term::{Form, Term};
use super::{Eval, Machine};
use crate::java::TaskKind;
use crate::report::StepKind;

impl<'a> Machine<'_, 'a> {
    pub(super) fn completer_call(&mut self, call: Call<'_, 'a>) -> Eval<'a, Option<Term>> {
        let Call { receiver, name, arguments, node } = call;
        let own = receiver == self.start.task;
        match (name, arguments) {
            ("getCompleter", []) => return Ok(Some(self.completer_of(receiver))),
            ("addToPendingCount" | "setPendingCount", &[count]) if own => {
                let before = self.run.completion.pending.filter(|_| name == "addToPendingCount").unwrap_or(Term::ZERO);
                self.run.completion.pending = Some(self.world.terms.binary("+", before, count));
                self.run.completion.settled |= self.summarising > 0;
            }
            ("addToPendingCount" | "setPendingCount", [_]) => self.run.completion.settled = true,
            ("getPendingCount" | "compareAndSetPendingCount" | "decrementPendingCountUnlessZero", _) => {
                // From here on the tasks take turns by their counts, which orders them as a lock would.
                self.run.completion.by_hand |= name != "getPendingCount";
                self.run.completion.settled = true;
                self.acquire(Term::ZERO, false);
            }
            ("tryComplete" | "propagateCompletion" | "firstComplete" | "nextComplete", []) => {
                self.step(StepKind::Complete, node);
                self.run.completion.signals += i64::from(own);
                self.run.completion.settled |= !own;
                if name == "firstComplete" {
                    // What follows is done only by the last task to finish.
                    self.dismiss(|_| true);
                }
            }
            ("complete" | "quietlyComplete" | "quietlyCompleteRoot" | "completeExceptionally", _)
                if self.is_task(receiver) =>
            {
                self.step(StepKind::Complete, node);
                self.run.completion.settled = true;
                self.run.completion.completes_root |= !own || name == "quietlyCompleteRoot";
            }
            ("getRoot", []) if self.is_task(receiver) => {
                let root = self.unknown(node);
                self.world.note_type(root, self.type_of(receiver));
                return Ok(Some(root));
            }
            _ => return Ok(None),
        }
        Ok(Some(self.unknown(node)))
    }

    /// Counts on a signal from a subtask whose completer is the running task.
    pub(super) fn expect_signal(&mut self, task: Term) {
        if self.task_kind(task) == Some(TaskKind::Recursive) {
            return;
        }
        match self.completer_of(task) {
            Term::NULL => {}
            completer if completer == self.start.task => self.run.completion.signals += 1,
            _ => self.run.completion.settled = true,
        }
    }

    /// Works out, at the end of a run, how many signals the task will wait for in vain.
    pub(super) fn count_signals(&mut self) {
        if self.task_kind(self.start.task) != Some(TaskKind::Completer) || self.run.completion.settled {
            return;
        }
        // A subtask that is handed on unstarted may be started by another.
        let started = Vec::from_iter(self.run.spawns.iter().map(|spawn| spawn.task));
        let is_handed_on = |task: &Term| {
            self.run.escaped.contains(task) || started.iter().any(|&other| self.heap.reachable(other).contains(task))
        };
        if self.completing.iter().filter(|task| !started.contains(task)).any(is_handed_on) {
            return;
        }
        let completion = &mut self.run.completion;
        let pending = self.facts.value(&self.world.terms, completion.pending.unwrap_or(Term::ZERO));
        let needed = pending.or((completion.signals == 0).then_some(0)).map(|pending| pending.saturating_add(1));
        completion.lacking =
            needed.map(|needed| needed.saturating_sub(completion.signals)).filter(|&lacking| lacking > 0);
        let fields = self.frame.class.members().flat_map(|member| member.children_as("declarator"));
        for name in fields.map(|field| field.text_of("name")) {
            let terms = &mut self.world.terms;
            let value = terms.make(Form::Field(self.start.task, name));
            let is_null = terms.binary("==", value, Term::NULL);
            completion.null_fields.extend((self.facts.truth(terms, is_null) == Some(true)).then_some((name, value)));
        }
    }

    fn completer_of(&mut self, task: Term) -> Term {
        self.heap.get(task, COMPLETER).unwrap_or_else(|| self.world.terms.make(Form::Field(task, COMPLETER)))
    }
}
