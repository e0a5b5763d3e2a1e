//! Which tasks get an event.

use std::collections::BTreeMap;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use weir_pairing::{Key, needs_pairing};
use weir_risk::Slices;
use weir_rules::Engine;
use weir_schemas::{Event, Events, digest};
use weir_sdk::Stream;

/// Events gather up to this size before they are dealt out, so that parcels are not tiny however many tasks there are.
const GATHERED_BYTES: usize = 32 << 20;

#[derive(Clone, Serialize, Deserialize)]
pub enum Route {
    /// A start meets its end, and a row its duplicate, in one of so many tasks. A giant case is spread over all.
    Execution(usize),
    /// All of a case goes to one of so many tasks.
    Case(usize),
    /// By time.
    Slice(Slices),
    /// By the values of keys.
    Value(weir_collisions::Plan),
    /// All to one task.
    All,
}

impl Route {
    pub fn tasks(&self) -> usize {
        match self {
            Self::Execution(tasks) | Self::Case(tasks) => *tasks,
            Self::Slice(slices) => slices.tasks(),
            Self::Value(plan) => plan.parts(),
            Self::All => 1,
        }
    }

    pub fn visit(&self, event: Event<'_>, each: &mut dyn FnMut(usize)) {
        match self {
            Self::Execution(tasks) => {
                let fingerprint = event.fingerprint().filter(|_| !needs_pairing(event));
                each(fingerprint.map_or_else(|| Key::of(event).0, |fingerprint| fingerprint as u64) as usize % tasks);
            }
            Self::Case(tasks) => each(task_of_case(event.case().unwrap_or(event.activity()), *tasks)),
            Self::Slice(slices) => slices.route(event, each),
            Self::Value(plan) => plan.route(event, each),
            Self::All => each(0),
        }
    }
}

/// The task of a case, or of an instance that has this name. The process does not count, as some rules ignore it.
pub fn task_of_case(case: &str, tasks: usize) -> usize {
    digest(0, [case]) as usize % tasks
}

/// Visits the task of the event's case, and those of the instances that `engine` correlates it to.
pub fn visit_instances(engine: &mut Engine, tasks: usize, event: Event<'_>, each: &mut dyn FnMut(usize)) {
    each(task_of_case(event.case().unwrap_or_default(), tasks));
    if engine.correlates() {
        engine.instances(event, &mut |_, case| each(task_of_case(case, tasks)));
    }
}

/// Events on their way to tasks. Each task's stay in order.
#[derive(Default)]
pub struct Dealer {
    gathered: Vec<Events>,
    bytes: usize,
}

impl Dealer {
    /// Says whether it is time to deal.
    pub fn push(&mut self, events: Events) -> bool {
        self.bytes += events.bytes();
        self.gathered.push(events);
        self.bytes >= GATHERED_BYTES
    }

    /// Sends each task the events that `visit` leads to it.
    pub fn deal(
        &mut self,
        mut visit: impl FnMut(Event<'_>, &mut dyn FnMut(usize)),
        mut send: impl FnMut(usize, Events) -> Result<()>,
    ) -> Result<()> {
        let events = Events::concat(&std::mem::take(self).gathered)?;
        let mut by_task = BTreeMap::<usize, Vec<u32>>::new();
        for (row, event) in (0..).zip(events.iter()) {
            visit(event, &mut |task| {
                let rows = by_task.entry(task).or_default();
                rows.extend((rows.last() != Some(&row)).then_some(row));
            });
        }
        by_task.into_iter().try_for_each(|(task, rows)| send(task, events.take(rows)))
    }
}
