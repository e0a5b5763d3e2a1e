//! Ordering, pairing and replay against plain definitions, and the watermark against a simulated clock.

mod model;
mod reorder;
mod runner;
mod tracker;
