//! Ranks groups of tests by the concurrency they cover.
