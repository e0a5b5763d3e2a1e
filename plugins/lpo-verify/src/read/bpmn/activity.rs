//! Tasks and sub-processes, with their loops and boundary events.

use roxmltree::Node;

use super::elements::{self, Kind, Repetition, title};
use super::events::{self, Thrown, interrupts};
use super::flow::Boundary;
use super::scope::{Body, Catch, Frame, Throw};
use super::{Builder, PLENTY, Use};
use crate::net::Role;
use crate::read::xml::{id, tag};

impl Builder {
    /// `outer` is what holds it.
    pub(super) fn activity<'a, 'i>(
        &mut self,
        node: Node<'a, 'i>,
        entry: usize,
        exit: usize,
        boundaries: &[Boundary<'a, 'i>],
        outer: &mut Body<'a, 'i>,
    ) {
        let mut ready = entry;
        for &boundary in boundaries.iter().filter(|boundary| !interrupts(boundary.catch.event)) {
            ready = self.arm(ready, boundary);
            outer.splits = true;
        }
        let catches = Vec::from_iter(boundaries.iter().map(|boundary| boundary.catch));
        let frame = Frame { node, ready, done: exit, catches: &catches, may_end_early: false };
        let is_task = elements::kind(node) == Some(Kind::Task);
        let round = match (elements::repetition(node), elements::instance_count(node)) {
            _ if tag(node) == "adHocSubProcess" && !is_task => {
                self.note(node, "is ad hoc: its tasks may run in any order and number");
                return self.in_any_order(frame);
            }
            (Repetition::InParallel, _) if !is_task && is_too_free_to_share(node) => {
                self.note(node, "runs several instances at once: its tasks may run in any order and number");
                return self.in_any_order(frame);
            }
            (Repetition::InParallel, None) if is_task && self.is_shared => return self.in_any_order(frame),
            (Repetition::InParallel, None) if is_task => return outer.throws.extend(self.uncounted(frame)),
            (Repetition::InParallel, count) if !is_task => return outer.throws.extend(self.side_by_side(frame, count)),
            (_, Some(count)) => return outer.throws.extend(self.counted(frame, count)),
            (Repetition::Once, _) => frame,
            (repetition, _) => self.repeat(frame, repetition == Repetition::InSequence),
        };
        outer.throws.extend(self.once(round));
    }

    fn once<'a, 'i>(&mut self, frame: Frame<'_, 'a, 'i>) -> Vec<Throw<'a, 'i>> {
        if elements::kind(frame.node) != Some(Kind::Task) {
            return self.run(frame);
        }
        self.task(frame);
        Vec::new()
    }

    /// Lets an event that does not interrupt fire once `entry` has been reached, and returns the place that follows.
    ///
    /// It may fire after its activity has ended, which looks the same as a branch that starts late. Once the log has
    /// shown it firing, it fires when the log says so, and only then.
    pub(super) fn arm(
        &mut self,
        entry: usize,
        Boundary { catch: Catch { event, exit }, flow }: Boundary<'_, '_>,
    ) -> usize {
        let ready = self.place(format!("after arming {}", title(event)));
        let firings = events::firings(event);
        let stays_armed = i64::from(firings.is_none());
        // Then one token serves all firings, and a loop with no step in it must not pile up more.
        let unarmed = firings.is_none().then(|| self.counter(format!("not waiting for {}", title(event))));
        unarmed.into_iter().for_each(|place| self.net.initial.set(place, 1));
        let armed = self.idle_place(format!("waiting for {}", title(event)), unarmed);
        let [unlogged, logged] = self.logging_of(event);
        self.unlogged.push([unlogged, logged]);
        let arming = Vec::from_iter(unarmed.into_iter().chain([entry]));
        self.silent(event, &arming, &[ready]).postset.set(armed, firings.unwrap_or(1));
        self.transition(event, Role::OnDemand, &[armed, unlogged], &[exit, unlogged]).postset.set(armed, stays_armed);
        // Flowable shows it by the flow that is taken, and the others by the event.
        let shown = [event].into_iter().chain(flow).filter(|&shown| elements::kind(shown) != Some(Kind::Task));
        for word in shown.map(id) {
            for (state, tokens) in [(unlogged, PLENTY), (logged, 1)] {
                let firing = self.transition(event, Role::Firing, &[armed], &[armed, exit, logged]);
                firing.id = word.into();
                firing.preset.set(state, tokens);
            }
        }
        ready
    }

    /// The places that say that the log has not shown an event yet, and that it has.
    pub(super) fn logging_of(&mut self, event: Node<'_, '_>) -> [usize; 2] {
        let places = ["unlogged", "logged"].map(|state| self.counter(format!("{} is {state}", title(event))));
        self.net.initial.set(places[0], PLENTY);
        places
    }

    /// An interrupted task may be logged like any other, or without a good end, or not at all.
    fn task(&mut self, frame: Frame<'_, '_, '_>) {
        let Frame { node, ready, done, .. } = frame;
        let [during, ended] = ["during", "the end of"].map(|time| self.place(format!("{time} {}", title(node))));
        self.transition(node, Role::Step, &[ready], &[ended]).during = Some(during);
        self.silent(node, &[ended], &[done]);
        for Catch { event, exit } in frame.escapes() {
            self.silent(event, &[ready], &[exit]);
            self.silent(event, &[during], &[exit]).hidden = true;
            self.silent(event, &[ended], &[exit]);
        }
    }

    /// Each execution of a task within it borrows a slot, and it is over when all slots are back.
    fn in_any_order(&mut self, frame: Frame<'_, '_, '_>) {
        let node = frame.node;
        let open = self.place_for(Use::Held, format!("during {}", title(node)));
        let slots = self.counter(format!("instances of {}", title(node)));
        self.net.places[slots].hidden = false;
        let compensating = self.compensating;
        let compensates = elements::within(node).any(|(inner, _)| events::is_compensation(inner));
        let opening = &mut self.silent(node, &[frame.ready], &[open]).postset;
        opening.set(slots, PLENTY);
        opening.set(compensating, if compensates { PLENTY } else { 0 });
        for (task, _) in elements::within(node).filter(|&(_, kind)| kind == Kind::Task) {
            let place = if elements::is_set(task, "isForCompensation") && task != node { compensating } else { slots };
            self.transition(task, Role::Step, &[place], &[place]);
        }
        for exit in frame.escapes().map(|catch| catch.exit).chain([frame.done]) {
            self.silent(node, &[open], &[exit]).preset.set(slots, PLENTY);
        }
    }

    /// The instances of a sub-process, in one scope.
    fn side_by_side<'a, 'i>(&mut self, frame: Frame<'_, 'a, 'i>, count: Option<i64>) -> Vec<Throw<'a, 'i>> {
        let node = frame.node;
        self.note(node, "runs several instances at once: their steps are counted, but not told apart");
        self.scope(Frame { may_end_early: elements::may_end_early(node), ..frame }, |builder| {
            builder.is_shared = true;
            let instance = builder.body(node);
            builder.is_shared = false;
            let begin = builder.place(format!("the instances of {}", title(node)));
            builder.start_instances(node, begin, instance.begin, count);
            Body { begin, splits: true, ..instance }
        })
    }

    /// Any number of instances of a task. All that start must be done, unless one that is meets a completion condition.
    fn uncounted<'a, 'i>(&mut self, frame: Frame<'_, 'a, 'i>) -> Vec<Throw<'a, 'i>> {
        let node = frame.node;
        self.scope(frame, |builder| {
            let mut body = Body { splits: true, ..builder.empty_body(node) };
            let round = builder.round(Frame { catches: &[], ..frame });
            builder.start_instances(node, body.begin, round.ready, None);
            builder.task(Frame { done: body.ended, ..round });
            let completion = Throw { event: node, thrown: Thrown::Termination, place: body.ended, onwards: body.ended };
            body.throws.extend(elements::may_end_early(node).then_some(completion));
            body
        })
    }

    /// Turns a token on `begin` into one on `ready` for each instance. Without a `count` they start as they are needed.
    fn start_instances(&mut self, node: Node<'_, '_>, begin: usize, ready: usize, count: Option<i64>) {
        if let Some(count) = count {
            self.silent(node, &[begin], &[]).postset.set(ready, count);
        } else {
            let open = self.idle_place(format!("more instances of {}", title(node)), None);
            self.silent(node, &[begin], &[open]);
            self.transition(node, Role::OnDemand, &[open], &[open, ready]);
        }
    }

    /// A scope with just so many instances.
    fn counted<'a, 'i>(&mut self, frame: Frame<'_, 'a, 'i>, count: i64) -> Vec<Throw<'a, 'i>> {
        let node = frame.node;
        self.scope(frame, |builder| {
            let mut body = builder.empty_body(node);
            let round = builder.round(Frame { catches: &[], ..frame });
            if elements::repetition(node) == Repetition::InParallel {
                builder.silent(node, &[body.begin], &[]).postset.set(round.ready, count);
                builder.silent(node, &[], &[body.ended]).preset.set(round.done, count);
            } else {
                let [to_do, past] =
                    ["to do", "done"].map(|state| builder.place(format!("rounds of {} {state}", title(node))));
                builder.silent(node, &[body.begin], &[round.ready]).postset.set(to_do, count - 1);
                builder.silent(node, &[round.done, to_do], &[round.ready, past]);
                builder.silent(node, &[round.done], &[body.ended]).preset.set(past, count - 1);
            }
            body.throws = builder.once(round);
            body
        })
    }

    /// Returns the frame of one round.
    fn repeat<'f, 'a, 'i>(&mut self, frame: Frame<'f, 'a, 'i>, may_skip: bool) -> Frame<'f, 'a, 'i> {
        let round = self.round(frame);
        self.silent(frame.node, &[frame.ready], &[round.ready]);
        self.silent(frame.node, &[round.done], &[round.ready]);
        self.silent(frame.node, &[round.done], &[frame.done]);
        if may_skip {
            self.silent(frame.node, &[frame.ready], &[frame.done]);
        }
        round
    }

    fn round<'f, 'a, 'i>(&mut self, frame: Frame<'f, 'a, 'i>) -> Frame<'f, 'a, 'i> {
        let [ready, done] =
            ["before", "after"].map(|side| self.place(format!("{side} a round of {}", title(frame.node))));
        Frame { ready, done, ..frame }
    }
}

impl<'a, 'i> Frame<'_, 'a, 'i> {
    /// Its boundary events that interrupt.
    fn escapes(self) -> impl Iterator<Item = Catch<'a, 'i>> {
        self.catches.iter().copied().filter(|catch| interrupts(catch.event))
    }
}

/// Whether the instances of a sub-process cannot share their places: it has scopes of its own, whose runs would have to
/// be told apart, or its steps leave open how many instances there are.
fn is_too_free_to_share(sub_process: Node<'_, '_>) -> bool {
    let is_free = |(node, kind): (Node<'_, '_>, Kind)| {
        matches!(kind, Kind::Inclusive | Kind::Complex | Kind::SubProcess)
            || elements::is_event_sub_process(node)
            || elements::instance_count(node).is_some()
            || Thrown::by(node) == Some(Thrown::Termination)
    };
    elements::within(sub_process).filter(|&(node, _)| node != sub_process).any(is_free)
}
