//! Which rows pair, and with which others.

use std::cmp::Ordering;

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Lifecycle, digest};

/// Whether `event` is a start, or an end that has no start of its own.
#[inline]
pub fn needs_pairing(event: Event<'_>) -> bool {
    event.start().is_none() && matches!(event.lifecycle(), Lifecycle::Start | Lifecycle::End)
}

/// A hash of process, case, activity and instance. Two that collide matter only if their executions overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub u64);

impl Key {
    /// The key under which `event` pairs.
    #[inline]
    pub fn of(event: Event<'_>) -> Self {
        let names = [event.process(), event.case(), Some(event.activity()), event.instance()];
        Self(digest(0, names.map(Option::unwrap_or_default)) as u64)
    }
}

/// Orders rows of one key, time and lifecycle, so that the order in which they came decides nothing.
///
/// Resources, attributes and ids come last, so that rows from which they have been stripped sort the same.
pub(crate) fn by_content(a: Event<'_>, b: Event<'_>) -> Ordering {
    (a.status().cmp(&b.status()))
        .then_with(|| a.verify_only().cmp(&b.verify_only()))
        .then_with(|| a.resources().cmp(b.resources()))
        .then_with(|| a.reads().cmp(b.reads()))
        .then_with(|| a.attributes().cmp(&b.attributes()))
        .then_with(|| a.id().cmp(&b.id()))
}
