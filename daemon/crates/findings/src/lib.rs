//! Keeps findings, and pushes them to webhooks and Alertmanager.
//!
//! Streams write to the [`FindingStore`]. Each [`Pusher`] follows its changes at a pace of its own, so a dead receiver
//! holds up nothing, and sends each at least once.

mod push;
mod store;

pub use push::{Protocol, PushStatus, Pusher, Target, TargetError};
pub use store::{FindingCounts, FindingStore, FindingStoreError, FindingsUpdate, Group, Query, Reader, Reported, Sort};
