//! The daemon's threads: the log's writer, its consumers, and their supervision.
//!
//! ```text
//! sources, inbox -> intake -> event log -+-> risk ---------------+-> status values, snapshots
//!                                        +-> streams -> findings +
//! ```
//!
//! Each part is handed what it uses, and publishes a status value that any thread may read. The program that links
//! this crate opens the parts and starts them.

pub mod accounts;
pub mod clock;
pub mod driver;
pub mod findings;
pub mod health;
pub mod intake;
pub mod mode;
pub mod readiness;
pub mod risk;
pub mod rules;
pub mod snapshots;
pub mod streams;
pub mod supervisor;
pub mod sync;
#[cfg(test)]
mod testing;
