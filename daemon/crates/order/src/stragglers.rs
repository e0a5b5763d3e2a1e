//! Waiting events that are saved with the state, so that history need not keep them.

use serde::{Deserialize, Serialize};
use weir_schemas::{Events, Time};

/// The most bytes of them. Any more are a backlog, for which history is held.
pub(crate) const MAX_BYTES: usize = 32 << 20;

/// An event far ahead of the others may wait for longer than history lasts.
#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Stragglers {
    /// They are all that still waits of the entries before this position.
    pub before: u64,
    /// Sorted.
    #[serde(with = "batches")]
    pub batches: Vec<Events>,
}

impl Stragglers {
    /// Lets go of those that `watermark` has passed.
    pub fn drop_through(&mut self, watermark: Time) {
        self.batches.retain_mut(|events| {
            let passed = events.times().partition_point(|&time| time <= watermark.0);
            if passed > 0 {
                *events = events.slice(passed..events.len());
            }
            !events.is_empty()
        });
    }
}

mod batches {
    use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
    use weir_schemas::Events;

    use crate::ipc;

    pub fn serialize<S: Serializer>(batches: &[Events], serializer: S) -> Result<S::Ok, S::Error> {
        let encoded: Result<Vec<_>, _> = batches.iter().map(ipc::encode).collect();
        encoded.map_err(ser::Error::custom)?.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<Events>, D::Error> {
        let encoded = Vec::<Vec<u8>>::deserialize(deserializer)?;
        encoded.into_iter().map(|bytes| ipc::decode(bytes.into()).map_err(de::Error::custom)).collect()
    }
}
