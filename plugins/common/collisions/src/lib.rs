//! Finds the collisions of executions that go with failure.
//!
//! A *key* is an attribute that names an entity. Two executions *collide* when they are of different cases, share an
//! instant and have the same value of a key, unless both only read it. [`Analysis`] names the pairs of activities whose
//! collisions make a *victim* fail, during the collision or at its next execution.
//!
//! Each failure is compared with *controls*: executions of its activity that are like it in all but their collisions.
//! [`failure_lifts`] does the same with no key, for the cells of the risk matrix. Nothing here touches a file or a clock.
//!
//! On a cluster a [`Plan`] splits the values into [`Part`]s, whose evidence adds up in a [`Pool`].

mod analysis;
mod attributes;
mod collisions;
mod controls;
mod evidence;
mod exposure;
mod judge;
mod keys;
mod lift;
mod log;
mod part;
mod plan;
mod pool;
mod suspect;
#[cfg(test)]
mod tests;
mod text;
mod timeline;

pub use analysis::Analysis;
pub use attributes::for_each as for_each_attribute;
pub use evidence::Estimate;
pub use judge::Judgement;
pub use keys::{KeyChoice, Reason};
pub use lift::{Lift, Lifts, failure_lifts};
pub use log::Execution;
pub use part::Part;
pub use plan::Plan;
pub use pool::{Claim, Pool, Strikes};
pub use suspect::{Example, Party, ReadThenWrite, Suspect, SuspectRow, Verdict};
