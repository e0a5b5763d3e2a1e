//! The rule engine, through its public interface.

mod business;
mod clocks;
mod families;
mod faults;
mod flows;
mod lifetimes;
mod naive;
mod prohibitions;
mod property;
mod support;
mod values;
