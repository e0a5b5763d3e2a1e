//! Ordering, pairing and replay against plain definitions, and the watermark against a simulated clock.

mod model;
mod reorder;
mod rig;
mod runner;
mod tracker;
