//! Names as hashes, so that looking one up allocates nothing.

use serde::{Deserialize, Serialize};
use weir_schemas::{Event, digest};

/// Stands for a tuple of names. It is wide enough that collisions need no handling.
///
/// Two halves, since the alignment of a `u128` would pad the tables that hold it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct Key(u64, u64);

impl Key {
    pub const MIN: Self = Self(0, 0);

    /// The key of a case, or of an instance that a stream names like one.
    #[inline]
    pub fn of_instance(process: Option<&str>, case: &str) -> Self {
        Self::of([process, Some(case)])
    }

    /// The key of the event's case. Events with none share one for their process.
    #[inline]
    pub fn of_case(event: Event<'_>) -> Self {
        Self::of([event.process(), event.case()])
    }

    /// The key of the event's activity, within its process.
    pub fn of_activity(event: Event<'_>) -> Self {
        Self::of([event.process(), Some(event.activity())])
    }

    /// 64 bits of it.
    pub fn short(self) -> u64 {
        self.0
    }

    #[inline]
    fn of<const N: usize>(names: [Option<&str>; N]) -> Self {
        let hash = digest(0, names.map(Option::unwrap_or_default));
        Self(hash as u64, (hash >> 64) as u64)
    }
}
