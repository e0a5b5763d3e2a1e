//! Parquet snapshots: the daemon writes them, and `weir serve` follows those that a Spark job writes.

mod follower;
mod layout;
mod writer;

pub use self::follower::{Follower, Following};
pub use self::layout::{JobStatus, Snapshot};
pub use self::writer::{SnapshotContents, SnapshotSchedule, SnapshotStatus, Snapshots};
