//! The event log, checkpoints and snapshots.
