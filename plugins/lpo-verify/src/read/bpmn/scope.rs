//! How a process or sub-process ends: when its last token has gone, or by an interruption that removes them all.
//!
//! Runs of one scope that overlap share their places, so a net cannot tell whose token is whose. Then any run but the
//! last may end at any time, and the last must still account for every token.

use foldhash::HashSet;
use roxmltree::Node;

use super::elements::{is_event_sub_process, title};
use super::events::{self, Thrown, interrupts};
use super::{Builder, Use};
use crate::net::Role;
use crate::read::xml::{children, id, tag};

/// The translated content of a scope.
pub(super) struct Body<'a, 'i> {
    /// Where a token starts it.
    pub begin: usize,
    /// Where its tokens end up.
    pub ended: usize,
    /// Whether it can hold several tokens at once.
    pub splits: bool,
    /// Whether it reads the [`Runs`] of its scope.
    pub counts_runs: bool,
    /// What it throws and does not catch.
    pub throws: Vec<Throw<'a, 'i>>,
    /// Its events that catch without interrupting.
    pub listeners: Vec<Node<'a, 'i>>,
}

/// An event that throws, with the place of its token and where that goes if nothing is interrupted.
pub(super) struct Throw<'a, 'i> {
    pub event: Node<'a, 'i>,
    pub thrown: Thrown<'a>,
    pub place: usize,
    pub onwards: usize,
}

/// A boundary event or the start of an event sub-process, with the place that it leads to.
#[derive(Clone, Copy)]
pub(super) struct Catch<'a, 'i> {
    pub event: Node<'a, 'i>,
    pub exit: usize,
}

/// The places that say whether a scope's tokens are those of one run.
#[derive(Clone, Copy, Default)]
pub(super) struct Runs {
    /// It has a token for each run.
    pub active: usize,
    /// It is marked while the tokens of an interrupted run are still there.
    pub abandoned: usize,
}

/// Where a scope lies, and what can end it besides its own tokens.
#[derive(Clone, Copy)]
pub(super) struct Frame<'f, 'a, 'i> {
    pub node: Node<'a, 'i>,
    pub ready: usize,
    pub done: usize,
    pub catches: &'f [Catch<'a, 'i>],
    /// Whether it may end at any time, as on a completion condition.
    pub may_end_early: bool,
}

/// A way to interrupt a scope: by a token on `trigger` or, without one, at any time.
struct Interruption<'a, 'i> {
    event: Node<'a, 'i>,
    trigger: Option<usize>,
    exit: usize,
}

impl Builder {
    pub(super) fn process(&mut self, process: Node<'_, '_>, ready: usize, done: usize) {
        self.run(Frame { node: process, ready, done, catches: &[], may_end_early: false });
    }

    /// A run of a process or sub-process. Returns what it throws and nothing in `frame` catches.
    ///
    /// Event sub-processes that interrupt are like boundary events on the rest of its content.
    pub(super) fn run<'a, 'i>(&mut self, frame: Frame<'_, 'a, 'i>) -> Vec<Throw<'a, 'i>> {
        let node = frame.node;
        let handlers = Vec::from_iter(node.children().filter(|&inner| is_interrupting_handler(inner)));
        if handlers.is_empty() {
            return self.scope(frame, |builder| builder.body(node));
        }
        self.scope(frame, |builder| {
            let mut body = builder.empty_body(node);
            let mut catches = Vec::new();
            for handler in handlers {
                let ready = builder.place(format!("before {}", title(handler)));
                catches.extend(children(handler, "startEvent").map(|event| Catch { event, exit: ready }));
                let frame = Frame { node: handler, ready, done: body.ended, catches: &[], may_end_early: false };
                body.throws.extend(builder.run(frame));
            }
            let rest = Frame { node, ready: body.begin, done: body.ended, catches: &catches, may_end_early: false };
            body.throws.extend(builder.inner_scope(rest, false, |builder| builder.body(node)));
            body
        })
    }

    pub(super) fn scope<'a, 'i>(
        &mut self,
        frame: Frame<'_, 'a, 'i>,
        content: impl FnOnce(&mut Self) -> Body<'a, 'i>,
    ) -> Vec<Throw<'a, 'i>> {
        self.inner_scope(frame, frame.node.has_tag_name("process"), content)
    }

    pub(super) fn empty_body<'a, 'i>(&mut self, node: Node<'_, '_>) -> Body<'a, 'i> {
        let [begin, ended] = ["start", "end"].map(|end| self.place(format!("the {end} of {}", title(node))));
        Body { begin, ended, splits: false, counts_runs: false, throws: Vec::new(), listeners: Vec::new() }
    }

    fn inner_scope<'a, 'i>(
        &mut self,
        frame: Frame<'_, 'a, 'i>,
        is_outermost: bool,
        content: impl FnOnce(&mut Self) -> Body<'a, 'i>,
    ) -> Vec<Throw<'a, 'i>> {
        let Frame { node, ready, done, .. } = frame;
        let active = self.place(format!("during {}", title(node)));
        let abandoned = self.place(format!("an interrupted run of {}", title(node)));
        self.net.places[abandoned].hidden = true;
        let outer = std::mem::replace(&mut self.runs, Runs { active, abandoned });
        let first_inside = self.net.transitions.len();
        let mut body = content(self);
        let (interruptions, uncaught) = self.catch(frame, is_outermost, &mut body);
        // Tokens may reach the end of a process one by one.
        if interruptions.is_empty() && !body.counts_runs && (is_outermost || !body.splits) {
            self.silent(node, &[ready], &[body.begin]);
            self.silent(node, &[body.ended], &[done]);
        } else {
            if !interruptions.is_empty() {
                self.require_for_tests(first_inside, active);
            }
            self.enclose(frame, &body, interruptions);
        }
        self.runs = outer;
        uncaught
    }

    /// The ways to interrupt a scope, and what it throws further out.
    fn catch<'a, 'i>(
        &mut self,
        frame: Frame<'_, 'a, 'i>,
        is_outermost: bool,
        body: &mut Body<'a, 'i>,
    ) -> (Vec<Interruption<'a, 'i>>, Vec<Throw<'a, 'i>>) {
        let mut interruptions = Vec::new();
        let mut uncaught = Vec::new();
        let listeners = std::mem::take(&mut body.listeners);
        let inner = listeners.iter().map(|&event| Catch { event, exit: frame.done });
        let catches = Vec::from_iter(inner.chain(frame.catches.iter().copied()));
        for throw in std::mem::take(&mut body.throws) {
            let Throw { event, thrown, place, onwards } = throw;
            let find = |thrown| catches.iter().find(|catch| Thrown::by(catch.event) == Some(thrown));
            let interruption = |exit| Interruption { event, trigger: Some(place), exit };
            match (thrown, find(thrown).or_else(|| find(thrown.without_code()))) {
                (Thrown::Termination, _) => interruptions.push(interruption(frame.done)),
                (Thrown::Cancellation, Some(catch)) => interruptions.push(interruption(catch.exit)),
                // Its token stays until the interruption, which may come at any time anyway.
                (_, Some(catch)) if interrupts(catch.event) && !listeners.contains(&catch.event) => {}
                (_, Some(_)) => _ = self.silent(event, &[place], &[onwards]),
                (_, None) if !is_outermost => uncaught.push(throw),
                // Engines differ in whether that ends the process, or just the path.
                (_, None) => {
                    self.silent(event, &[place], &[onwards]);
                    interruptions.extend((!matches!(thrown, Thrown::Escalation(_))).then(|| interruption(frame.done)));
                }
            }
        }
        // The code of any task may throw an error or an escalation too.
        for &Catch { event, exit } in frame.catches.iter().filter(|catch| interrupts(catch.event)) {
            if interruptions.iter().all(|interruption| interruption.exit != exit) {
                interruptions.push(Interruption { event, trigger: None, exit });
            }
        }
        if frame.may_end_early {
            interruptions.push(Interruption { event: frame.node, trigger: None, exit: frame.done });
        }
        (interruptions, uncaught)
    }

    /// Puts a body between two places, with a test that nothing is left inside.
    fn enclose<'a, 'i>(
        &mut self,
        frame: Frame<'_, 'a, 'i>,
        body: &Body<'_, '_>,
        mut interruptions: Vec<Interruption<'a, 'i>>,
    ) {
        let Frame { node, ready, done, .. } = frame;
        let Runs { active, abandoned } = self.runs;
        let inside = abandoned..self.uses.len();
        let room = self.room(format!("the end of all in {}", title(node)), inside.clone());
        self.uses[body.ended] = Use::Held;
        self.silent(node, &[ready], &[active, body.begin]);
        self.silent(node, &[body.ended], &[]);
        self.when_empty(node, room, active, done);
        self.silent(node, &[active, active], &[active, done]).hidden = true;

        for &Interruption { event, trigger, exit } in &interruptions {
            let from = Vec::from_iter(trigger.into_iter().chain([active, active]));
            self.silent(event, &from, &[active, exit, abandoned]).hidden = true;
        }
        if !interruptions.is_empty() {
            interruptions.push(Interruption { event: node, trigger: Some(abandoned), exit: done });
        }
        interruptions.sort_by_key(|interruption| interruption.exit);
        for same_exit in interruptions.chunk_by(|a, b| a.exit == b.exit) {
            // An interruption further out waits until this one is over.
            let stopping = self.place_for(Use::Held, format!("{} is being stopped", title(node)));
            for &Interruption { event, trigger, .. } in same_exit {
                let from = Vec::from_iter(trigger.into_iter().chain([active]));
                self.silent(event, &from, &[stopping]).hidden = trigger == Some(abandoned);
            }
            for place in inside.clone() {
                if self.uses[place] == Use::Flow {
                    self.transition(node, Role::Cleanup, &[stopping, place], &[stopping]).hidden = true;
                }
            }
            let Interruption { event, exit, .. } = same_exit[0];
            self.when_empty(event, room, stopping, exit);
            if tag(event) == "startEvent" && matches!(Thrown::by(event), Some(Thrown::Error(_))) {
                self.end_waits(node, stopping);
            }
        }
    }

    /// When an event sub-process catches an error, Flowable logs the waits that this ends as if their events had come.
    fn end_waits(&mut self, scope: Node<'_, '_>, stopping: usize) {
        let active = self.runs.active;
        // Where tasks run in any order, waits are no steps at all.
        let caught = self.net.transitions.iter().filter(|transition| transition.role == Role::Catch);
        let steps = HashSet::from_iter(caught.map(|transition| transition.id.clone()));
        for wait in
            scope.descendants().filter(|&node| tag(node) == "intermediateCatchEvent" && steps.contains(id(node)))
        {
            for (from, to) in
                [(&[active][..], &[stopping][..]), (&[stopping], &[stopping]), (&[active; 2], &[active; 2])]
            {
                self.transition(wait, Role::Catch, from, to).hidden = true;
            }
        }
    }
}

pub(super) fn is_interrupting_handler(node: Node<'_, '_>) -> bool {
    let interrupts = |event| interrupts(event) && !events::is_compensation(event);
    is_event_sub_process(node) && children(node, "startEvent").any(interrupts)
}
