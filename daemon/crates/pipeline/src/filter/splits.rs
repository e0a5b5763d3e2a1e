//! Notices a `where` that tells a start from its end, where rows must be judged as they come.

use std::collections::hash_map::Entry;

use foldhash::HashMap;
use weir_schemas::{Event, Events, Lifecycle};

use super::{Filter, pairing_key};
use weir_decode::quoted;

/// Halves that never pair would pile up, so past this many all are forgotten. A faulty condition soon shows again.
const MAX_OPEN: usize = 200_000;

/// Applies a filter row by row, in any order, and watches whether that is right.
#[derive(Default)]
pub struct SplitWatch {
    /// By pairing key: starts less ends, among the rows that were dropped and among those that were kept.
    balances: HashMap<u128, [i64; 2]>,
    has_told: bool,
}

/// A condition that cannot be judged row by row.
#[derive(Debug, thiserror::Error)]
#[error(
    "`where` must hold for both the start and the end of an execution, or for neither, but {0}; the daemon judges each \
     row as it comes, so test only what both rows carry and run `weir rebuild`, or use a one-shot command"
)]
pub struct Split(String);

impl SplitWatch {
    /// What [`Filter::apply`] gives, and the first time that it leaves half of an execution, where.
    pub fn apply(&mut self, filter: &Filter, events: &Events) -> (Events, Option<Split>) {
        if self.has_told || !filter.has_conditions() {
            return (filter.apply(events), None);
        }
        if self.balances.len() > MAX_OPEN {
            self.balances.clear();
        }
        let events = filter.select(events);
        let kept = filter.judge(&events);
        events.iter().for_each(|event| self.count(event, kept[event.row()]));
        let split = events.iter().find(|&event| self.is_split(event)).map(|event| {
            let (activity, case) = (quoted(&event.label()), quoted(event.case().unwrap_or_default()));
            Split(format!("it parts those of {activity} in the case {case}"))
        });
        let split = split.or_else(|| needs_both(filter, &events));
        self.has_told = split.is_some();
        (events.filter(|event| kept[event.row()]), split)
    }

    fn count(&mut self, event: Event<'_>, is_kept: bool) {
        let Some(key) = pairing_key(event) else { return };
        let mut entry = match self.balances.entry(key) {
            Entry::Occupied(entry) => entry,
            Entry::Vacant(entry) => entry.insert_entry([0, 0]),
        };
        entry.get_mut()[usize::from(is_kept)] += if event.lifecycle() == Lifecycle::Start { 1 } else { -1 };
        if *entry.get() == [0, 0] {
            entry.remove();
        }
    }

    /// Whether a start is left over on one side, and an end on the other.
    fn is_split(&self, event: Event<'_>) -> bool {
        let balances = pairing_key(event).and_then(|key| self.balances.get(&key));
        balances.is_some_and(|[dropped, kept]| dropped.signum() * kept.signum() < 0)
    }
}

/// A condition on the start time or the duration holds for neither half, and so would quietly drop both.
fn needs_both(filter: &Filter, events: &Events) -> Option<Split> {
    let mut names = filter.conditions.iter().flat_map(|condition| condition.names());
    let name = names.find(|name| matches!(name.as_str(), "start" | "duration"))?;
    let has_starts = events.iter().any(|event| event.lifecycle() == Lifecycle::Start);
    has_starts.then(|| Split(format!("it reads `{name}`, which neither has")))
}
