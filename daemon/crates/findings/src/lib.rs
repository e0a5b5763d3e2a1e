//! Keeps findings, and pushes them to webhooks and Alertmanager.
//!
//! Streams write to the [`Ledger`]. Each [`Pusher`] follows its changes at a pace of its own, so a dead receiver holds
//! up nothing, and sends each at least once.

mod ledger;
mod push;

pub use ledger::{Ledger, LedgerError, Query, Reader, Report, Tally};
pub use push::{Progress, Protocol, Pusher, Target, TargetError};
