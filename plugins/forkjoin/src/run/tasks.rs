//! The fork/join framework: starting tasks and waiting for them.

use super::calls::Call;
use super::heap::BODY;
use super::loops::Items;
use super::term::{Form, Term};
use super::trace::{Manner, Spawn};
use super::{Eval, Machine};
use crate::java::{Node, TaskKind, Type};
use crate::report::StepKind;

/// The methods of pools, latches and phasers after which every task is taken to be over.
const WAITS_FOR_ALL: &[&str] = &[
    "arriveAndAwaitAdvance",
    "await",
    "awaitQuiescence",
    "awaitTermination",
    "helpQuiesce",
    "isQuiescent",
    "isTerminated",
];

impl<'a> Machine<'_, 'a> {
    pub(super) fn task_call(&mut self, call: Call<'_, 'a>) -> Eval<'a, Option<Term>> {
        let Call { receiver, name, arguments, node } = call;
        let on_pool = || self.type_of(receiver).is_some_and(|pool| pool.name == "ForkJoinPool");
        // An `Executor` takes a task as any `Runnable`, and may run it on the spot.
        let on_executor = || self.type_of(receiver).is_some_and(|pool| pool.name == "Executor");
        Ok(Some(match (name, arguments) {
            ("fork", []) if self.may_be_task(receiver) => self.fork(receiver, node),
            ("join" | "quietlyJoin", []) if self.may_be_task(receiver) => self.join(receiver, call)?,
            ("get", [] | [_, _]) if self.is_task(receiver) || self.may_be_lost_task(receiver) => {
                self.join(receiver, call)?
            }
            ("compute" | "invoke" | "quietlyInvoke", []) if self.is_task(receiver) => self.run_here(receiver, node)?,
            ("invoke", &[task]) if self.is_task(task) => self.run_here(task, node)?,
            ("submit" | "execute", &[task]) if on_pool() || (self.is_task(task) && !on_executor()) => {
                let task = if self.is_task(task) { task } else { self.adapt(task, node) };
                self.fork(task, node);
                if name == "execute" {
                    self.escape(task);
                }
                task
            }
            ("invokeAll", &[first, ..]) => self.invoke_all(arguments, node).map(|()| first)?,
            ("adapt", &[body, ..]) if self.heap.closures.contains_key(&body) => self.adapt(body, node),
            ("tryUnfork", []) => self.unfork(receiver, node),
            ("cancel", [_]) if self.is_task(receiver) => {
                self.escape(receiver);
                self.unknown(node)
            }
            ("isDone" | "isCompletedNormally", []) if self.is_task(receiver) => self.poll(receiver, node),
            _ if WAITS_FOR_ALL.contains(&name) => {
                self.dismiss(|_| true);
                self.unknown(node)
            }
            ("commonPool" | "getPool", []) => {
                let pool = self.world.terms.make(Form::Literal("pool"));
                self.world.actual.insert(pool, Type::library("ForkJoinPool"));
                pool
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn is_task(&self, value: Term) -> bool {
        self.task_kind(value).is_some() || self.run.spawns.iter().any(|spawn| spawn.task == value)
    }

    pub(super) fn task_kind(&self, value: Term) -> Option<TaskKind> {
        let known = self.type_of(value).filter(|known| known.dimensions == 0)?;
        self.world.lookup.framework_kind(known).or_else(|| self.world.lookup.task_kind(self.world.class_of(value)?))
    }

    /// Takes the open tasks that `which` selects to be over from here on, and not in need of a join.
    pub(super) fn dismiss(&mut self, which: impl Fn(&Spawn<'a>) -> bool) {
        let now = self.run.steps.len();
        for spawn in self.run.spawns.iter_mut().filter(|spawn| spawn.is_open() && which(spawn)) {
            spawn.dismissed.get_or_insert(now);
        }
        self.heap.forget_initial_values(&self.world.terms, self.start.task);
    }

    /// Notes that the tasks in `value` went where other code may join them. Says whether any of them is running.
    pub(super) fn escape(&mut self, value: Term) -> bool {
        if self.world.terms.is_fixed(value) || value == self.start.task {
            return false;
        }
        let members = self.heap.members.get(&value).into_iter().flatten().map(|member| member.1);
        let handles: Vec<Term> =
            members.chain([value]).filter(|&handle| self.world.terms.is_new(handle) || self.is_task(handle)).collect();
        let running = self.run.spawns.iter().any(|spawn| spawn.is_open() && handles.contains(&spawn.task));
        self.run.escaped.extend(handles);
        running
    }

    fn may_be_task(&self, value: Term) -> bool {
        self.is_task(value) || self.type_of(value).is_none_or(|known| known.is_vague() || known.name == "Future")
    }

    /// Whether it is a future out of an array or a collection, while a task that may have gone there is running.
    fn may_be_lost_task(&self, value: Term) -> bool {
        matches!(self.world.terms.form(value), Form::Element(..) | Form::Call(..))
            && self.type_of(value).is_some_and(|known| known.name == "Future")
            && self.run.spawns.iter().any(|spawn| spawn.is_open())
    }

    fn adapt(&mut self, body: Term, node: Node<'a>) -> Term {
        let task = self.allocate(node);
        self.world.actual.insert(task, Type::library("ForkJoinTask"));
        self.heap.set(task, BODY, body);
        task
    }

    fn fork(&mut self, task: Term, node: Node<'a>) -> Term {
        let step = self.step(StepKind::Fork, node);
        // Forking another's task again is part of a protocol on pending counts, whose turns cannot be followed.
        if self.is_made_here(task) || !self.run.completion.by_hand {
            self.spawn(task, Manner::Forked, step, node);
        }
        task
    }

    fn run_here(&mut self, task: Term, node: Node<'a>) -> Eval<'a> {
        let step = self.step(StepKind::Call, node);
        if task == self.start.task {
            self.run.completion.settled = true;
        } else {
            self.spawn(task, Manner::Called, step, node);
        }
        self.after_waiting(node)
    }

    fn invoke_all(&mut self, arguments: &[Term], node: Node<'a>) -> Eval<'a, ()> {
        let mut tasks = Vec::new();
        match *arguments {
            [many] if !self.is_task(many) => {
                self.each(Items::Of(many), true, node, &mut |_, task| {
                    tasks.push(task);
                    Ok(true)
                })?;
            }
            _ => tasks.extend(arguments),
        }
        let step = self.step(StepKind::Fork, node);
        for task in tasks {
            let task = if self.heap.closures.contains_key(&task) { self.adapt(task, node) } else { task };
            self.spawn(task, Manner::Invoked, step, node);
        }
        self.step(StepKind::Join, node);
        self.after_waiting(node).map(drop)
    }

    fn join(&mut self, task: Term, call: Call<'_, 'a>) -> Eval<'a> {
        if self.has_shared_accesses() {
            self.step(StepKind::Statement, call.node);
        }
        let step = self.step(StepKind::Join, call.node);
        let started = self.run.spawns.iter().any(|spawn| spawn.task == task);
        let is_foreign = !started && matches!(self.world.terms.form(task), Form::Field(..) | Form::New(_) | Form::This);
        self.run.awaited.extend(is_foreign.then_some(task));
        // A handle that was lost track of may be any of the tasks.
        let meant = |spawn: &&mut Spawn<'a>| spawn.is_open() && (spawn.task == task || (!started && !is_foreign));
        for spawn in self.run.spawns.iter_mut().filter(meant) {
            spawn.joined = Some(step);
            spawn.idle = started && spawn.work == self.work;
            spawn.serial = started && self.passage.is_some() && spawn.passage == self.passage;
        }
        self.after_waiting(call.node)
    }

    /// Polling is a way to wait, if what follows is only done once the task is.
    fn poll(&mut self, task: Term, node: Node<'a>) -> Term {
        let in_loop = node.ancestors().any(|above| matches!(above.kind(), "while_statement" | "do_statement"));
        let answer = self.unknown(node);
        let is_done = self.decide(answer, node, in_loop.then_some(true));
        self.dismiss(|spawn| is_done && spawn.task == task);
        if is_done { Term::ONE } else { Term::ZERO }
    }

    fn after_waiting(&mut self, node: Node<'a>) -> Eval<'a> {
        self.heap.forget_initial_values(&self.world.terms, self.start.task);
        if !node.called().is_some_and(|name| name.starts_with("quietly")) {
            self.may_throw(node)?;
        }
        Ok(self.unknown(node))
    }

    /// A task that is taken back has not run, and will not unless it is started again.
    fn unfork(&mut self, task: Term, node: Node<'a>) -> Term {
        let taken = self.unknown(node);
        if !self.decide(taken, node, None) {
            return Term::ZERO;
        }
        self.run.spawns.retain(|spawn| spawn.task != task || !spawn.is_open());
        Term::ONE
    }

    fn spawn(&mut self, task: Term, manner: Manner, start: usize, node: Node<'a>) {
        self.expect_signal(task);
        let child = self.child(task);
        let joined = match manner {
            Manner::Forked => None,
            Manner::Invoked => Some(start + 1),
            Manner::Called => Some(start),
        };
        let (passage, work) = (self.passage, self.work);
        let spawn = Spawn {
            task,
            child,
            node,
            manner,
            start,
            joined,
            dismissed: None,
            passage,
            serial: false,
            work,
            idle: false,
        };
        self.run.spawns.push(spawn);
    }
}
