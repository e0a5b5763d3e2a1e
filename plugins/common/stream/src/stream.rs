//! Streams: events in, findings out.

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, Events, RecordBatch, Time};

use crate::{Output, Result};

/// A state machine that follows cases as their events arrive.
///
/// It has no I/O and no clock, so the same calls give the same findings, and the host can recover it by
/// [`restore`](Self::restore) and replay. After an error or a panic the host drops it, with that call's output, and
/// opens another.
pub trait Stream: Send {
    /// Takes the next events, in event-time order with ties in input order. An instant is never split across calls.
    ///
    /// Start rows are delivered too. An end's `start` has been filled in by pairing, and is null for an instant.
    fn events(&mut self, events: &Events, out: &mut Output) -> Result<()>;

    /// Every event at or before `watermark` has been delivered. It never retreats, but may be given again.
    fn advance(&mut self, watermark: Time, out: &mut Output) -> Result<()>;

    /// Forgets a case, of which an event came late or is now filtered otherwise.
    ///
    /// The case's whole history follows through [`events`](Self::events), with times behind the watermark, and then
    /// the watermark again. The host withdraws the case's findings that this replay does not emit again. If history
    /// has lost part of the case there is no reset, and the late event comes by itself, unless it is a start.
    fn reset(&mut self, process: Option<&str>, case: &str) -> Result<()>;

    /// Everything needed to carry on from here.
    fn save(&self) -> Result<State>;

    /// Carries on from a saved state. Called at most once, first, on a stream with the same settings and files.
    fn restore(&mut self, state: &State) -> Result<()>;

    /// Named views of the state, such as the open cases, for snapshots, the API and jobs.
    fn tables(&self) -> Result<Vec<(String, RecordBatch)>> {
        Ok(Vec::new())
    }

    /// The time of the earliest event of a case that it still knows of.
    ///
    /// A case whose history does not reach back that far is not reset. The replay itself may begin later, if a filter
    /// has dropped the first events since they were given.
    fn earliest_event(&self, _process: Option<&str>, _case: &str) -> Result<Option<Time>> {
        Ok(None)
    }

    /// Whether some instances are not cases. An instance is named by the `process` and `case` of its findings.
    ///
    /// This and the methods below do not cross the plugin boundary.
    fn correlates(&self) -> bool {
        false
    }

    /// Whether an event with no case bears only on the others of its activity and instant. For a late one, the host then
    /// gives just those again, with no reset.
    fn isolates_caseless_events(&self) -> bool {
        false
    }

    /// Names each instance that `event` may bear on, whatever the stream's state and the event's `start`.
    fn instances(&mut self, event: Event<'_>, each: &mut dyn FnMut(Option<&str>, &str)) {
        each(event.process(), event.case().unwrap_or_default());
    }
}

/// A stream's saved state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct State {
    /// The stream's own number for the layout of `bytes`.
    pub version: u32,
    /// The state, opaque to the host.
    #[serde(with = "serde_bytes")]
    pub bytes: Vec<u8>,
}

impl State {
    /// The bytes, or an error if they were saved in another layout than `version`.
    pub fn bytes_of_version(&self, version: u32) -> Result<&[u8]> {
        if self.version != version {
            return Err(format!("the saved state has version {}, and this build reads {version}", self.version).into());
        }
        Ok(&self.bytes)
    }
}
