//! What a [`Runner`](crate::Runner) drives.

use weir_schemas::{Doubt, Event, Events, Finding, Time};

/// Why a [`Stream`] failed. Its state can no longer be trusted.
pub type StreamError = Box<dyn std::error::Error + Send + Sync>;

/// What one call of a [`Stream`] gave.
#[derive(Debug, Default)]
pub struct Found {
    /// Findings, new or changed.
    pub findings: Vec<Finding>,
    /// The instances among theirs of which the stream may have forgotten earlier events.
    pub doubts: Vec<Doubt>,
}

/// Checks events in event-time order. An instance is named by the `process` and `case` that its findings carry.
///
/// A replay is [`Self::reset`] for some instances, then [`Self::events`] with their history, then [`Self::advance`]
/// with an unchanged watermark. What it finds meanwhile must be all that holds of those instances, and it must leave
/// other instances alone. Where history has lost part of an instance, its late events are given with no reset.
pub trait Stream {
    /// Takes sorted, paired events. Limits that fall due between them are the stream's to fire.
    fn events(&mut self, events: &Events) -> Result<Found, StreamError>;

    /// Every event at or before `watermark` has been given, so a limit that fell due before it was missed.
    fn advance(&mut self, watermark: Time) -> Result<Found, StreamError>;

    /// Forgets an instance.
    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<(), StreamError>;

    /// The time of the earliest event of an instance that it still knows of. A replay must reach back that far.
    fn earliest_event(&self, _process: Option<&str>, _case: &str) -> Option<Time> {
        None
    }

    /// Whether some instances are not cases, so that [`Self::instances`] must be asked.
    fn correlates(&self) -> bool {
        false
    }

    /// Names each instance that `event` may bear on, whatever the stream's state and the event's `start`.
    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        each(event.process(), event.case().unwrap_or_default());
    }
}
