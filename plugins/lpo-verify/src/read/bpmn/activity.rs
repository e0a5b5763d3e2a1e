//! Tasks and sub-processes, with their loops and boundary events.

use roxmltree::Node;

use super::elements::{self, Kind, Repetition, interrupts, title};
use super::flow::Body;
use super::{Builder, Use};
use crate::net::Role;
use crate::read::Fault;

/// The most instances of a multi-instance task that may run at once.
const MAX_INSTANCES: i64 = 1_000_000;

impl Builder {
    /// `boundaries` are its boundary events with their exits, and `outer` is what holds it.
    pub(super) fn activity<'a, 'i>(
        &mut self,
        node: Node<'a, 'i>,
        entry: usize,
        exit: usize,
        boundaries: &[(Node<'a, 'i>, usize)],
        outer: &mut Body<'a, 'i>,
    ) -> Result<(), Fault> {
        let mut ready = entry;
        for &(boundary, exit) in boundaries.iter().filter(|&&(boundary, _)| !interrupts(boundary)) {
            ready = self.arm(node, ready, boundary, exit);
            outer.splits = true;
        }
        let repetition = elements::repetition(node);
        let (ready, done) = self.repeat(node, repetition, ready, exit);
        if elements::kind(node) == Some(Kind::SubProcess) {
            outer.throws.extend(self.sub_process(node, ready, done, boundaries)?);
            return Ok(());
        }
        let escapes = boundaries.iter().filter(|&&(boundary, _)| interrupts(boundary)).copied();
        if repetition == Repetition::InParallel {
            self.instances(node, ready, escapes.map(|(_, exit)| exit).chain([done]));
            return Ok(());
        }
        self.transition(node, Role::Step, &[ready], &[done]);
        // An interrupted task may be logged like any other, or without a good end, or not at all.
        for (boundary, escape) in escapes {
            self.transition(node, Role::Step, &[ready], &[escape]);
            self.transition(node, Role::CutShort, &[ready], &[escape]);
            self.silent(boundary, &[ready], &[escape]);
        }
        Ok(())
    }

    /// Lets a boundary event that does not interrupt fire once `entry` has been reached, and returns the place that
    /// follows. The event may fire after its activity has ended, which looks the same as a branch that starts late.
    fn arm(&mut self, node: Node<'_, '_>, entry: usize, boundary: Node<'_, '_>, exit: usize) -> usize {
        let ready = self.place(format!("before {}", title(node)));
        let armed = self.place(format!("waiting for {}", title(boundary)));
        let firings = elements::firings(boundary);
        self.silent(node, &[entry], &[ready]).postset.set(armed, firings.unwrap_or(1));
        self.transition(boundary, Role::OnDemand, &[armed], &[exit]).postset.set(armed, firings.is_none().into());
        self.silent(boundary, &[armed], &[]);
        ready
    }

    /// The places before and after one round of an activity.
    fn repeat(&mut self, node: Node<'_, '_>, repetition: Repetition, entry: usize, exit: usize) -> (usize, usize) {
        if matches!(repetition, Repetition::Once | Repetition::InParallel) {
            return (entry, exit);
        }
        let done = self.place(format!("after {}", title(node)));
        self.silent(node, &[done], &[entry]);
        self.silent(node, &[if repetition == Repetition::InSequence { entry } else { done }], &[exit]);
        (entry, done)
    }

    /// Each instance borrows a slot, and the task is over when all slots are back.
    fn instances(&mut self, node: Node<'_, '_>, ready: usize, exits: impl Iterator<Item = usize>) {
        let open = self.place_for(Use::Held, format!("during {}", title(node)));
        let slots = self.place_for(Use::Counter, format!("instances of {}", title(node)));
        self.silent(node, &[ready], &[open]).postset.set(slots, MAX_INSTANCES);
        self.transition(node, Role::Step, &[slots], &[slots]);
        exits.for_each(|exit| self.silent(node, &[open], &[exit]).preset.set(slots, MAX_INSTANCES));
    }
}
