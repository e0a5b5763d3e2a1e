//! Runtime verification: is each running case in order and on time?
//!
//! [`Rules`] are compiled from TOML. An [`Engine`] follows their instances through events in event-time order and
//! reports findings. Neither touches a file or a clock.
//!
//! The method is from Oditis and Bicevskis, "Asynchronous Runtime Verification of Business Processes: Proof of Concept".

mod bits;
mod calendar;
mod engine;
mod flow;
mod language;
mod picture;
mod rule;

pub use engine::{Engine, Latency, OpenInstance, RuleStatistics};
pub use language::{RuleError, RuleErrors, RuleFile, Rules};
pub use rule::Rule;
