//! Counts overlapping executions into the hidden-concurrency matrix.
