//! The rule engine, through its public interface.

mod clocks;
mod families;
mod faults;
mod flows;
mod lifetimes;
mod naive;
mod property;
mod support;
mod values;
