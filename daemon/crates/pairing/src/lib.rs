//! The only place where a start meets its end.
//!
//! Rows pair within a [`Key`], in event time, with starts first at equal times and other ties broken by content.
//!
//! 1. Of an instance, only the first start and the first end count. The others are repeats.
//! 2. Each end closes the newest open start. The starts that are left over have no end, so far.
//! 3. The other starts pair with the ends first in, first out.
//!
//! A later end may change the pairs. [`Pairing`] takes rows in any order and reports such changes. [`StartTimes`] gives
//! each end of a sorted log the start that it has at that moment. Neither touches a file or a clock.

mod changes;
mod chunks;
mod key;
mod pairing;
mod recall;
mod repeats;
mod rule;
mod start_times;
#[cfg(test)]
mod tests;

pub use changes::{Changes, Pair, RowId};
pub use chunks::{ChunkId, RowStore, Rows};
pub use key::{Key, needs_pairing};
pub use pairing::{Arrival, Limits, Pairing, PairingState};
pub use repeats::Repeats;
pub use start_times::StartTimes;
