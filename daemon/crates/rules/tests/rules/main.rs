//! The rule engine, through its public interface.

mod clocks;
mod faults;
mod flows;
mod lifetimes;
mod naive;
mod property;
mod support;
mod values;
