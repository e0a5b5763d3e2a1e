//! Live sources. Each runs on a thread of its own and reports to the daemon over a [`Link`].

mod link;

pub use link::{Delivery, InputState, Link, Positions, Report, Source, SourceError, Stopped};
