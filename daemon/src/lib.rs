//! Hidden-concurrency risk and runtime verification for workflow event streams.
