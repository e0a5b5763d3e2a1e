//! Names as hashes, so that looking one up allocates nothing.

use serde::{Deserialize, Serialize};
use weir_schemas::Event;
use xxhash_rust::xxh3::xxh3_128;

/// Stands for a tuple of names. It is wide enough that collisions need no handling, and is part of saved state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub(crate) struct Key(u64, u64);

/// Neither byte occurs in UTF-8.
const END: u8 = 0xff;
const ABSENT: u8 = 0xfe;

/// Makes [`Key`]s in a buffer that it reuses.
#[derive(Debug, Default)]
pub(crate) struct Keys(Vec<u8>);

impl Key {
    /// 64 bits of it.
    pub fn short(self) -> u64 {
        self.0
    }
}

impl Keys {
    /// The key of a case, or of an instance that a stream names like one.
    #[inline]
    pub fn instance(&mut self, process: Option<&str>, case: &str) -> Key {
        self.of([process, Some(case)])
    }

    /// The key of the event's case. Events with none share one for their process.
    #[inline]
    pub fn case(&mut self, event: Event<'_>) -> Key {
        self.instance(event.process(), event.case().unwrap_or_default())
    }

    /// The key under which starts and ends pair.
    #[inline]
    pub fn pairing(&mut self, event: Event<'_>) -> Key {
        self.of([event.process(), event.case(), Some(event.activity()), event.instance()])
    }

    #[inline]
    fn of<const N: usize>(&mut self, names: [Option<&str>; N]) -> Key {
        self.0.clear();
        for name in names {
            self.0.extend_from_slice(name.unwrap_or_default().as_bytes());
            self.0.push(if name.is_some() { END } else { ABSENT });
        }
        let hash = xxh3_128(&self.0);
        Key(hash as u64, (hash >> 64) as u64)
    }
}
